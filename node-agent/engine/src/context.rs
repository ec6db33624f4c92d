//! The messages that a model is sent, and how they are kept within its context window.

use std::sync::Arc;

use crate::{Message, ModelRequest, ToolResult};

/// No result is cut to less than this.
const LEAST_RESULT_BYTES: usize = 512;
const MOST_SUMMARY_TOKENS: usize = 1024;
const SUMMARISE: &str = "You write the notes from which an assistant will continue its work once the transcript \
    below is gone. Say what was asked, what has been done, what was learnt and what remains. Keep exact names, \
    paths and numbers. Write only the notes.";

#[derive(Clone, Debug, PartialEq)]
pub struct Context {
    /// Shared with the call in flight, so that no step copies it.
    request: Arc<ModelRequest>,
    /// Of the system prompt and the messages.
    bytes: usize,
    /// Which message is the caller's. Those before it are earlier turns.
    task: usize,
    /// Half the size of the last request that a substrate found too long.
    room: Option<usize>,
}

impl Context {
    /// The last message of `opening` is the caller's.
    pub(crate) fn new(opening: ModelRequest) -> Self {
        let task = opening.messages.len().saturating_sub(1);
        Self { bytes: measure(&opening), task, request: Arc::new(opening), room: None }
    }

    pub fn request(&self) -> &Arc<ModelRequest> {
        &self.request
    }

    /// For all but the system prompt and the messages.
    pub fn settings(&mut self) -> &mut ModelRequest {
        Arc::make_mut(&mut self.request)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// What the caller asked.
    pub fn task(&self) -> &str {
        if let Some(Message::User(text)) = self.request.messages.get(self.task) { text } else { "" }
    }

    pub(crate) fn push(&mut self, message: Message) {
        self.bytes += message.bytes();
        self.settings().messages.push(message);
    }

    /// How many bytes the messages may take, where the substrates declare room for `declared`.
    pub fn room(&self, declared: Option<usize>) -> Option<usize> {
        self.room.into_iter().chain(declared).min()
    }

    /// The request for a summary of the older messages, if they need one to stay within `room`.
    pub fn compaction(&self, room: usize) -> Option<ModelRequest> {
        if self.bytes <= room || !self.is_worth_compacting(room) {
            return None;
        }
        let older = &self.request.messages[..self.recent().max(self.task + 1)];
        let share = fair_share(older.iter().map(Message::bytes).collect(), room * 3 / 4);
        Some(ModelRequest {
            system: SUMMARISE.to_owned(),
            messages: vec![Message::User(transcript(older, share))],
            temperature: Some(0.0),
            max_tokens: Some((room / 24).clamp(64, MOST_SUMMARY_TOKENS) as u32),
            ..ModelRequest::default()
        })
    }

    /// Leaves the summary, the caller's message and the latest turn. Returns where the last two were.
    pub fn compact(&mut self, summary: &str) -> (usize, usize) {
        let (task, recent) = (self.task, self.recent().max(self.task + 1));
        let messages = &mut self.settings().messages;
        messages.drain(task + 1..recent);
        messages.splice(..task, [Message::User(format!("Notes on the work so far:\n{summary}"))]);
        (self.task, self.bytes) = (1, measure(&self.request));
        (task, recent)
    }

    /// Whether [`shrink`](Self::shrink) would make the next request a smaller one.
    pub fn can_shrink(&self) -> bool {
        let room = self.halved();
        let is_long = |message: &Message| {
            matches!(message, Message::Tool { .. }) && message.bytes() > result_limit(room)
        };
        room >= LEAST_RESULT_BYTES
            && (self.is_worth_compacting(room) || self.request.messages.iter().any(is_long))
    }

    /// After a substrate found the request too long. Returns the results that it cut.
    pub fn shrink(&mut self) -> Vec<usize> {
        let room = *self.room.insert(self.halved());
        let mut shortened = Vec::new();
        for (index, message) in self.settings().messages.iter_mut().enumerate() {
            if let Message::Tool { result: ToolResult { text, .. }, .. } = message
                && cut(text, result_limit(room))
            {
                shortened.push(index);
            }
        }
        self.bytes = measure(&self.request);
        shortened
    }

    /// The most that the next of `awaited` results may add. No summary can replace the latest turn, so the
    /// results of one reply share what a single one could take.
    pub(crate) fn result_limit(&self, declared: Option<usize>, awaited: usize) -> usize {
        let Some(room) = self.room(declared) else { return usize::MAX };
        let results = self.request.messages.iter().rev().take_while(|it| matches!(it, Message::Tool { .. }));
        let left = result_limit(room).saturating_sub(results.map(Message::bytes).sum());
        (left / awaited.max(1)).max(LEAST_RESULT_BYTES)
    }

    fn halved(&self) -> usize {
        self.room.map_or(self.bytes, |room| room.min(self.bytes)) / 2
    }

    /// Where the latest turn begins: at the model's last reply to this task, or else at the task.
    fn recent(&self) -> usize {
        let replies = |message: &Message| matches!(message, Message::Assistant { .. });
        self.request.messages.iter().rposition(replies).unwrap_or(0).max(self.task)
    }

    /// A summary alone is not summarised again, so compaction always makes progress.
    fn is_worth_compacting(&self, room: usize) -> bool {
        let older = self.request.messages[..self.recent()].iter().enumerate();
        let sizes: Vec<_> =
            older.filter(|(index, _)| *index != self.task).map(|(_, message)| message.bytes()).collect();
        sizes.len() > 1 && sizes.iter().sum::<usize>() > room / 4
    }
}

fn measure(request: &ModelRequest) -> usize {
    request.system.len() + request.messages.iter().map(Message::bytes).sum::<usize>()
}

fn result_limit(room: usize) -> usize {
    (room / 2).max(LEAST_RESULT_BYTES)
}

/// The size to which the longest must be cut for all to fit in `room`.
fn fair_share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (index, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - index);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

/// Shortens `text` to `limit` bytes, a notice included, and says whether it had to.
pub fn cut(text: &mut String, limit: usize) -> bool {
    const NOTICE: &str = "\n[The rest was cut: it is too long for the model. Ask for a smaller part.]";
    let is_long = text.len() > limit.max(NOTICE.len());
    if is_long {
        text.truncate(text.floor_char_boundary(limit.saturating_sub(NOTICE.len())));
        text.push_str(NOTICE);
        text.shrink_to_fit();
    }
    is_long
}

/// The messages as one text, each cut to `limit` bytes.
pub fn transcript(messages: &[Message], limit: usize) -> String {
    let turns = messages.iter().map(|message| {
        let (speaker, mut text) = match message {
            Message::User(text) => ("User", text.clone()),
            Message::Tool { result, .. } => ("Tool result", result.text.clone()),
            Message::Assistant { text, tool_calls } => {
                let calls = tool_calls.iter().map(|call| format!("\n{} {}", call.name, call.arguments));
                ("Assistant", [text.clone()].into_iter().chain(calls).collect())
            }
        };
        cut(&mut text, limit);
        format!("{speaker}: {text}")
    });
    turns.collect::<Vec<_>>().join("\n\n")
}
