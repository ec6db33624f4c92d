//! Everything that has entered a run, each piece with its label.

use std::borrow::Cow;

use aedile_crds::Class;
use aedile_engine::{Message, ModelRequest, ToolCall, ToolResult, ToolSpec};
use aedile_policies::{
    Label,
    classify::{Classifier, Finding},
    redact::Mapping,
};

use crate::{
    Perimeter,
    payload::{Analysed, Found},
};

/// The cause given to text whose placeholders were put back. The values may no longer be
/// recognisable where the model put them.
pub(crate) const RESTORED: &str = "restored";

/// The mission, and then one piece for each message of the conversation.
pub(crate) struct Material {
    pub pieces: Vec<Piece>,
    /// Every label in the run's journal, joined.
    pub recorded: Label,
    /// For each of the first pieces, its label together with all before it.
    sums: Vec<Label>,
}

pub(crate) struct Piece {
    /// As it may be sent in a redacted request: a reply keeps the placeholders it was written with.
    pub message: Message,
    pub restored: Option<Message>,
    pub origin: Origin,
    /// What was recorded when it entered the run.
    pub entered: Label,
    pub analyses: Vec<Analysed>,
    pub found: Option<Found>,
    /// Absent until it has been scanned under the rules in force.
    pub scan: Option<Scan>,
}

pub(crate) enum Origin {
    Typed,
    /// A model wrote it, having seen all the pieces before it.
    Reply,
    /// A model wrote it from a redacted conversation or a brief.
    ReducedReply,
    /// The engine wrote it, from no material but what its label covers.
    Engine,
    Tool {
        sources: Vec<String>,
    },
    /// It stands for older pieces, and has their sources.
    Summary {
        sources: Vec<String>,
    },
}

impl Origin {
    /// The paths that the piece tells of.
    pub fn sources(&self) -> &[String] {
        if let Self::Tool { sources } | Self::Summary { sources } = self { sources } else { &[] }
    }
}

#[derive(Default)]
pub(crate) struct Scan {
    pub label: Label,
    /// The same, leaving out the values that were restored in it.
    written: Label,
    /// How many of the policy's analyzers have had their turn.
    pub analysed: usize,
    /// What they found, each with the index of its text in [`texts`].
    entities: Vec<(usize, Finding)>,
    /// The message with placeholders, and what is still found in that.
    redacted: Option<(Message, Label)>,
}

impl Scan {
    pub fn add_source(&mut self, cause: &str, class: Class) {
        [&mut self.label, &mut self.written]
            .into_iter()
            .for_each(|label| label.add_source(cause, class, false));
    }

    pub fn add_entities(&mut self, entities: impl Iterator<Item = (usize, Finding)>) {
        for (text, finding) in entities {
            for label in [&mut self.label, &mut self.written] {
                label.add_finding(&finding.cause, finding.class, false);
            }
            self.entities.push((text, finding));
            self.redacted = None;
        }
    }
}

impl Piece {
    pub fn new(message: Message, origin: Origin, entered: Label) -> Self {
        Self { message, restored: None, origin, entered, analyses: Vec::new(), found: None, scan: None }
    }

    pub fn label(&self) -> &Label {
        self.scan.as_ref().map_or(&self.entered, |scan| &scan.label)
    }

    pub fn scan(&mut self, perimeter: &Perimeter) {
        if self.scan.is_some() {
            return;
        }
        let Perimeter { classifier, policy, .. } = perimeter;
        let mut label = self.entered.without_findings();
        let known = self.found.take().filter(|found| found.rules == classifier.fingerprint());
        let found = known.unwrap_or_else(|| Found::by(classifier, findings(classifier, &self.message)));
        label.join(&self.found.insert(found).label);
        let written = label.clone();
        if let Some(restored) = &self.restored {
            label.add_finding(RESTORED, self.entered.findings, false);
            label.join(&findings(classifier, restored));
        }
        if matches!(self.origin, Origin::Typed) {
            label.add_source("default", policy.rules.default_class, false);
        }
        self.origin.sources().iter().for_each(|path| label.join(&perimeter.source(path)));
        self.scan = Some(Scan { label, written, ..Scan::default() });
    }

    fn redacted(&self, classifier: &Classifier, mapping: &mut Mapping) -> Option<(Message, Label)> {
        if let Some(known) = self.scan.as_ref().and_then(|scan| scan.redacted.clone()) {
            return Some(known);
        }
        let message = self.with_placeholders(classifier, mapping)?;
        let left = findings(classifier, &message);
        Some((message, left))
    }

    fn with_placeholders(&self, classifier: &Classifier, mapping: &mut Mapping) -> Option<Message> {
        let entities = self.scan.iter().flat_map(|scan| &scan.entities);
        let mut redacted = texts(&self.message).into_iter().enumerate().map(|(index, text)| {
            let mut found = classifier.findings(&text);
            found.extend(entities.clone().filter(|(at, _)| *at == index).map(|(_, finding)| finding.clone()));
            match self.origin {
                Origin::ReducedReply => mapping.redact_reply(&text, &found),
                _ => mapping.redact(&text, &found),
            }
        });
        let text = redacted.next()?;
        Some(match &self.message {
            Message::User(_) => Message::User(text),
            Message::Tool { call_id, result } => Message::Tool {
                call_id: call_id.clone(),
                result: ToolResult { text, is_error: result.is_error },
            },
            Message::Assistant { tool_calls, .. } => {
                let calls = tool_calls.iter().zip(redacted).map(|(call, arguments)| {
                    Some(ToolCall { arguments: serde_json::from_str(&arguments).ok()?, ..call.clone() })
                });
                Message::Assistant { text, tool_calls: calls.collect::<Option<_>>()? }
            }
        })
    }
}

impl Material {
    pub fn new(pieces: Vec<Piece>, recorded: Label) -> Self {
        Self { pieces, recorded, sums: Vec::new() }
    }

    /// Scans the pieces that are new, or have changed.
    pub fn scan(&mut self, perimeter: &Perimeter) {
        for index in self.sums.len()..self.pieces.len() {
            self.pieces[index].scan(perimeter);
            self.sums.push(self.label_through(index + 1));
        }
    }

    /// The pieces from number `index` on may no longer have the labels that they had.
    pub fn changed_from(&mut self, index: usize) {
        self.sums.truncate(index);
    }

    /// The label of the first `count` pieces together.
    pub fn label_through(&self, count: usize) -> Label {
        let summed = &self.sums[..count.min(self.sums.len())];
        let start = summed.last().cloned().unwrap_or_default();
        self.pieces.iter().take(count).skip(summed.len()).fold(start, |before, piece| {
            let mut label = if matches!(piece.origin, Origin::Reply) { before.fixed() } else { before };
            label.join(piece.label());
            label
        })
    }

    /// The label of the whole conversation, which is never below one that was recorded.
    pub fn label(&self, tools: &Label) -> Label {
        let mut label = self.label_through(self.pieces.len());
        label.join(tools);
        label.sealed |= self.recorded.sealed;
        // What today's rules no longer find, redaction would not remove.
        for (cause, class) in &self.recorded.causes {
            if label.causes.get(cause) < Some(class) {
                label.add_source(cause, *class, false);
            }
        }
        label
    }

    /// The label of the arguments of the `nth` call that has no result yet, from 0.
    pub fn next_call(&self, nth: usize) -> Label {
        self.call_before(self.pieces.len() + nth)
    }

    /// The label of the arguments of the call whose result is, or will be, piece number `result`.
    pub fn call_before(&self, result: usize) -> Label {
        let replies = |piece: &Piece| matches!(piece.origin, Origin::Reply | Origin::ReducedReply);
        let Some(index) = self.pieces.iter().take(result).rposition(replies) else { return Label::default() };
        let piece = &self.pieces[index];
        // A reply's first text is its prose, so this is the place of the call's arguments.
        let at = result - index;
        let untouched = piece
            .restored
            .as_ref()
            .is_some_and(|restored| texts(restored).get(at) == texts(&piece.message).get(at));
        if let Some(scan) = piece.scan.as_ref().filter(|_| untouched) {
            return scan.written.clone();
        }
        let mut label = piece.entered.clone();
        label.join(piece.label());
        if matches!(piece.origin, Origin::Reply) {
            label.join(&self.label_through(index).fixed());
        }
        label
    }

    /// Spares [`redacted`](Self::redacted) from scanning any piece twice. `mapping` must be the same each time.
    pub fn redact_new(&mut self, classifier: &Classifier, mapping: &mut Mapping) {
        for piece in &mut self.pieces {
            if piece.scan.as_ref().is_some_and(|scan| scan.redacted.is_none()) {
                piece.scan.get_or_insert_default().redacted = piece.redacted(classifier, mapping);
            }
        }
    }

    /// `whole` with its findings replaced by placeholders, and what is still found in that. Fails if
    /// a finding is part of the structure of a tool call.
    pub fn redacted(
        &self,
        whole: &ModelRequest,
        classifier: &Classifier,
        mapping: &mut Mapping,
    ) -> Option<(ModelRequest, Label)> {
        let pieces = self.pieces.iter().map(|piece| piece.redacted(classifier, mapping));
        let (mut messages, labels): (Vec<_>, Vec<_>) = pieces.collect::<Option<_>>()?;
        let left = joined(labels.into_iter());
        let Message::User(system) = messages.remove(0) else { return None };
        Some((reworded(whole, system, messages), left))
    }
}

/// A request that has the settings and tools of `whole`, and says something else.
pub(crate) fn reworded(whole: &ModelRequest, system: String, messages: Vec<Message>) -> ModelRequest {
    let (notice, tools, expect) = (whole.notice.clone(), whole.tools.clone(), whole.expect.clone());
    ModelRequest { system, notice, messages, tools, expect, ..*whole }
}

/// The parts of a message that can be redacted: its text, then the arguments of each call.
pub(crate) fn texts(message: &Message) -> Vec<Cow<'_, str>> {
    match message {
        Message::User(text) | Message::Tool { result: ToolResult { text, .. }, .. } => vec![text.into()],
        Message::Assistant { text, tool_calls } => [text.into()]
            .into_iter()
            .chain(tool_calls.iter().map(|call| call.arguments.to_string().into()))
            .collect(),
    }
}

/// What is found in everything that sending `message` would send.
pub(crate) fn findings(classifier: &Classifier, message: &Message) -> Label {
    let mut all = texts(message);
    if let Message::Assistant { tool_calls, .. } = message {
        all.extend(tool_calls.iter().flat_map(|call| [Cow::from(&call.id), Cow::from(&call.name)]));
    }
    joined(all.iter().map(|text| classifier.label(text)))
}

/// What is found in the descriptions of tools, and their size. They are never redacted, so it counts as provenance.
pub(crate) fn described(classifier: &Classifier, tools: &[ToolSpec]) -> (Label, usize) {
    let text = |tool: &ToolSpec| format!("{}\n{}\n{}", tool.name, tool.description, tool.parameters);
    let texts: Vec<_> = tools.iter().map(text).collect();
    (joined(texts.iter().map(|text| classifier.label(text))).fixed(), texts.iter().map(String::len).sum())
}

fn joined(labels: impl Iterator<Item = Label>) -> Label {
    labels.fold(Label::default(), |mut sum, label| {
        sum.join(&label);
        sum
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use aedile_ledger::Digest;
    use aedile_policies::EffectivePolicy;
    use serde_json::json;

    use super::*;

    fn perimeter(term: &str, default_class: Class) -> Perimeter {
        let mut policy = EffectivePolicy { rules: Default::default(), material: Default::default() };
        let rule = serde_json::from_value(json!({"class": "restricted", "terms": [term]})).unwrap();
        (policy.rules.default_class, policy.material.classification) =
            (default_class, [("p#0".into(), rule)].into());
        let classifier = Arc::new(policy.material.classifier(|_| None).unwrap());
        Perimeter::new(Digest::leaf(default_class.name().as_bytes()), policy, classifier).unwrap()
    }

    #[test]
    fn text_is_scanned_again_only_by_other_rules() {
        // A record that the text belies shows whether it was believed.
        let found = Found::by(&perimeter("Heron", Class::Public).classifier, Label::default());
        for (term, default, class) in [
            ("Heron", Class::Public, Class::Public),
            ("Heron", Class::Internal, Class::Internal),
            ("Osprey", Class::Public, Class::Restricted),
        ] {
            let mut piece =
                Piece::new(Message::User("Heron and Osprey".into()), Origin::Typed, Label::default());
            piece.found = Some(found.clone());
            piece.scan(&perimeter(term, default));
            assert_eq!(piece.label().class(), class);
        }
    }
}
