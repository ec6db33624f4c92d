//! Keeping a request within a model's context window, and the labels of what is left out.

use std::collections::BTreeSet;

use aedile_engine::{Exhausted, ToolSpec};
use aedile_policies::{Label, PlacementFacts, Rules, Verdict, candidates};

use crate::{
    Gate,
    inference::BYTES_PER_TOKEN,
    material::{Origin, Piece},
    state::State,
};

/// Few enough that a conversation is made smaller before it overflows.
const SAFE_BYTES_PER_TOKEN: u64 = 3;
const LEAST_ROOM: usize = 1024;
/// The longest reply under a budget of tokens, if the agent sets no limit.
const REPLY_TOKENS: u64 = 4096;

/// An estimate of the tokens in messages of this size, and these tools.
pub(crate) fn tokens(bytes: usize, tools: &[ToolSpec]) -> u64 {
    let described = tools.iter().map(|tool| tool.name.len() + tool.description.len());
    ((bytes + described.sum::<usize>()) / BYTES_PER_TOKEN) as u64
}

impl State {
    /// The most tokens that the reply may have: `asked`, within what the budget leaves after `input`.
    pub fn reply_limit(
        &self,
        rules: &Rules,
        label: &Label,
        input: u64,
        asked: Option<u32>,
    ) -> Result<Option<u32>, Exhausted> {
        let Some(left) = self.budget(rules).for_reply(&self.spent, input)? else { return Ok(asked) };
        let fitting =
            || self.window(rules, label).map_or(REPLY_TOKENS, |window| REPLY_TOKENS.min(window / 4));
        Ok(asked.map_or_else(fitting, u64::from).min(left).try_into().ok())
    }

    /// Puts a summary, which has the label of the whole run, in place of the older messages.
    pub fn compact(&mut self, summary: &str, label: Label) {
        let (task, recent) = self.conversation.context.compact(summary);
        let summary = self.conversation.context.request().messages[0].clone();
        // The mission is the first piece, and no message.
        let pieces = &mut self.material.pieces;
        let sources: BTreeSet<_> =
            pieces[..=recent].iter().flat_map(|piece| piece.origin.sources()).collect();
        let origin = Origin::Summary { sources: sources.into_iter().cloned().collect() };
        pieces.drain(task + 2..recent + 1);
        pieces.splice(1..task + 1, [Piece::new(summary, origin, label)]);
        self.material.changed_from(0);
    }

    /// What was found in a result may be in the part that is cut, so it counts as provenance.
    pub fn shrink(&mut self) {
        for index in self.conversation.context.shrink() {
            let piece = &mut self.material.pieces[index + 1];
            piece.message = self.conversation.context.request().messages[index].clone();
            (piece.entered, piece.analyses, piece.found, piece.scan) =
                (piece.entered.fixed(), Vec::new(), None, None);
            self.material.changed_from(index + 1);
        }
    }

    /// The largest context window of the substrates that could take a step, if they all declare one.
    fn window(&self, rules: &Rules, label: &Label) -> Option<u64> {
        let facts = PlacementFacts { only: self.agent.model.substrates.clone(), ..PlacementFacts::default() };
        let possible =
            candidates(rules, label, &facts).into_iter().filter(|(_, verdict)| *verdict == Verdict::Down);
        let mut windows = possible.map(|(name, _)| rules.substrates.get(name)?.context_window);
        windows.try_fold(0, |largest, window| Some(window?.max(largest))).filter(|largest| *largest > 0)
    }
}

impl Gate {
    /// The most that a result with this label may add. One that is the run's answer is sent to no model.
    pub(crate) fn result_limit(&self, rules: &Rules, label: &Label) -> usize {
        if self.state.conversation.is_answering() {
            return usize::MAX;
        }
        let mut run = self.state.material.recorded.clone();
        run.join(label);
        self.state.conversation.result_limit(self.declared_room(rules, &run))
    }

    /// How many bytes of messages that window has room for, beside the tools and a reply.
    pub(crate) fn declared_room(&self, rules: &Rules, label: &Label) -> Option<usize> {
        let window = self.state.window(rules, label)?;
        let reply = u64::from(self.state.agent.model.max_tokens.unwrap_or(0)).min(window / 2);
        let bytes = usize::try_from((window - reply).saturating_mul(SAFE_BYTES_PER_TOKEN)).ok()?;
        Some(bytes.saturating_sub(self.offered.bytes).max(LEAST_ROOM))
    }
}
