//! Clearing a model call: as it is, redacted, or as a brief.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use aedile_crds::{Class, OnUnavailable, Phase};
use aedile_engine::{Completion, Expect, Message, ModelRequest};
use aedile_ledger::{
    Event, Payload, Reason,
    entry::{Failure, Usage},
};
use aedile_policies::{
    Form, Health, Label, Obstacle, Placement, PlacementFacts, Rules, Verdict, candidates, place,
    redact::{Mapping, Restorer},
};

use crate::{
    Clearance, Ending, Gate, Halt, Perimeter, brief,
    halt::Grounds,
    material::{RESTORED, findings},
    payload::{Found, Note, Reply, Sending},
    state::{Kind, said},
    window::tokens,
};

/// Low enough for any tokeniser, so that the estimate rules out no substrate that would do. One that
/// overflows all the same says so, and the step passes to the next.
pub(crate) const BYTES_PER_TOKEN: usize = 5;

/// An answer that stops short must not pass for a whole one.
const CUT_OFF: &str = "\n\n[The answer was cut off at the token limit.]";

/// A request, and the one substrate that it may go to.
pub struct ModelCall {
    pub substrate: String,
    pub request: Arc<ModelRequest>,
}

/// What the gate cleared, for following the call.
pub struct Placed {
    pub substrate: String,
    pub class: Class,
    /// The call only writes a brief; the step itself is still to be taken.
    pub briefs: bool,
    /// The reply may be the run's answer, so the caller is shown it as it comes.
    pub answers: bool,
    /// How the other permitted substrates stood.
    pub others: Vec<Verdict>,
    /// Puts the values back into the reply as it streams.
    pub restorer: Restorer,
}

/// One form of the conversation that could be sent.
pub(crate) struct Candidate {
    pub form: Form,
    pub request: Arc<ModelRequest>,
    /// Of its system prompt and messages.
    bytes: usize,
    pub label: Label,
    sending: Option<Sending>,
}

impl Candidate {
    pub fn new(form: Form, request: ModelRequest, label: Label) -> Self {
        let bytes = request.system.len() + request.messages.iter().map(Message::bytes).sum::<usize>();
        Self { form, request: Arc::new(request), bytes, label, sending: None }
    }

    fn compacts(&self) -> bool {
        self.sending.as_ref().is_some_and(|sending| sending.compacts)
    }
}

impl Gate {
    /// The substrates whose health bears on the next model call.
    pub fn substrates_in_question(&mut self, perimeter: &Arc<Perimeter>) -> Vec<String> {
        let rules = &perimeter.policy.rules;
        let label = self.classify(perimeter);
        match rules.rule_for(label.class()).map(|(_, rule)| rule.on_unavailable) {
            Some(OnUnavailable::Redact | OnUnavailable::Brief) => rules.substrates.keys().cloned().collect(),
            _ => {
                let facts = PlacementFacts {
                    only: self.state.agent.model.substrates.clone(),
                    ..PlacementFacts::default()
                };
                let possible = candidates(rules, &label, &facts)
                    .into_iter()
                    .filter(|(_, verdict)| *verdict == Verdict::Down);
                possible.map(|(name, _)| name.to_owned()).collect()
            }
        }
    }

    /// `constrains` says whether a substrate can hold a reply to a schema.
    pub async fn clear_inference(
        &mut self,
        perimeter: &Arc<Perimeter>,
        health: BTreeMap<String, Health>,
        constrains: impl Fn(&str) -> bool,
    ) -> Result<(Clearance<ModelCall>, Placed), Halt> {
        let rules = &perimeter.policy.rules;
        let time_left = self.state.budget(rules).for_step(&self.state.spent)?;
        let mut candidate = self.candidate(perimeter, &health)?;
        loop {
            let facts = self.facts(&candidate, &health);
            let placement = place(rules, &candidate.label, &facts);
            let others = (candidates(rules, &candidate.label, &facts).into_iter())
                .filter_map(|(name, verdict)| (Some(name) != placement.destination()).then_some(verdict))
                .collect();
            let decision = Event::Inference {
                policy: perimeter.digest,
                label: candidate.label.clone(),
                facts,
                placement: placement.clone(),
            };
            if let Some(ending) = ending(&placement) {
                return Err(Halt::End(ending.on(Grounds::Decision(decision.into(), None))));
            }
            let payload = candidate.sending.as_ref().map(Payload::new).transpose()?;
            let receipt = self.commit(decision, payload).await?;
            let Some(substrate) = placement.destination().map(str::to_owned) else {
                candidate = self.redact(candidate, perimeter);
                continue;
            };
            let briefs = matches!(placement, Placement::Brief(_));
            let answers = !briefs && !candidate.compacts() && self.state.conversation.is_answering();
            let redacted = candidate.form == Form::Redacted;
            let restorer =
                if redacted { self.state.mapping.restorer() } else { Mapping::default().restorer() };
            let class = candidate.label.class();
            let request = match () {
                () if briefs => Arc::new(brief::commission(&candidate.request)),
                () if candidate.compacts() => candidate.request,
                () => self.shaped(candidate, constrains(&substrate)),
            };
            let placed = Placed { substrate: substrate.clone(), class, briefs, answers, others, restorer };
            return Ok((self.clear(&receipt, 0, ModelCall { substrate, request }, time_left).await?, placed));
        }
    }

    pub async fn model_replied(
        &mut self,
        perimeter: &Perimeter,
        mut completion: Completion,
        took: Duration,
    ) -> Result<(), Halt> {
        let kind = self.state.open.front().map(|open| open.kind);
        if let Some(Kind::Inference(_)) = kind {
            self.state.conversation.tidy(&mut completion);
            self.misused = None;
        }
        if completion.truncated && completion.tool_calls.is_empty() {
            completion.text.push_str(CUT_OFF);
        }
        let mut label = self.sent()?;
        let usage = completion.usage.map(|usage| Usage { input: usage.input, output: usage.output });
        let mut reply = if kind == Some(Kind::Inference(Form::Redacted)) {
            self.restore(completion)
        } else {
            Reply { completion, written: None, found: None }
        };
        let found = findings(&perimeter.classifier, &said(&reply.completion));
        label.join(&found);
        if reply.written.is_some() {
            label.add_finding(RESTORED, self.state.material.recorded.findings, false);
        } else {
            reply.found = Some(Found::by(&perimeter.classifier, found));
        }
        self.result(Event::Result { label, usage, failure: None }, reply, took).await
    }

    /// Records why a model or an analyzer gave no answer. `text` may echo the request, so it is a payload.
    pub async fn step_failed(&mut self, failure: Failure, text: &str, took: Duration) -> Result<(), Halt> {
        self.failed(failure, Note::new(text), took).await
    }

    /// Records that the last substrate that could take the request found it too long. Returns whether
    /// the next will be shorter.
    pub async fn overflowed(&mut self, text: &str, took: Duration) -> Result<bool, Halt> {
        let shrinks = self.state.conversation.context.can_shrink();
        self.failed(Failure::ContextOverflow, Note { shrinks, ..Note::new(text) }, took).await?;
        Ok(shrinks)
    }

    async fn failed(&mut self, failure: Failure, note: Note, took: Duration) -> Result<(), Halt> {
        // The text never enters the conversation, so it leaves the findings there redactable.
        let label = self.state.open.front().map(|open| open.label.clone()).unwrap_or_default();
        self.result(Event::Result { label, usage: None, failure: Some(failure) }, note, took).await?;
        self.flush().await
    }

    /// What is to be placed first: a brief that was written, a call that makes room, or the conversation.
    fn candidate(
        &mut self,
        perimeter: &Arc<Perimeter>,
        health: &BTreeMap<String, Health>,
    ) -> Result<Candidate, Halt> {
        let (rules, label) = (&perimeter.policy.rules, self.classify(perimeter));
        if let Some(compaction) = self.compaction(rules, &label, health)? {
            return Ok(compaction);
        }
        let (bytes, conversation) = (self.state.conversation.context.bytes(), &self.state.conversation);
        let request = conversation.context.request();
        let input = tokens(bytes, &request.tools);
        let max_tokens = self.state.reply_limit(rules, &label, input, self.state.agent.model.max_tokens)?;
        self.state.conversation.context.settings().max_tokens = max_tokens;
        let request = self.state.conversation.context.request().clone();
        let whole = Candidate { form: Form::Whole, request, bytes, label, sending: None };
        match &self.state.brief {
            Some((summary, policy)) if *policy == perimeter.digest => {
                brief::candidate(summary, &whole, &self.offered.label, perimeter)
            }
            _ => Ok(whole),
        }
    }

    /// A summary is made only where the conversation may go as it is.
    fn compaction(
        &self,
        rules: &Rules,
        label: &Label,
        health: &BTreeMap<String, Health>,
    ) -> Result<Option<Candidate>, Halt> {
        let context = &self.state.conversation.context;
        let room = context.room(self.declared_room(rules, label)).filter(|_| self.state.brief.is_none());
        let Some(request) = room.and_then(|room| context.compaction(room)) else { return Ok(None) };
        let mut candidate = Candidate::new(Form::Whole, request, label.clone());
        candidate.sending = Some(Sending { compacts: true, ..Sending::default() });
        let request = Arc::make_mut(&mut candidate.request);
        request.max_tokens =
            self.state.reply_limit(rules, label, tokens(candidate.bytes, &[]), request.max_tokens)?;
        let placement = place(rules, label, &self.facts(&candidate, health));
        Ok(matches!(placement, Placement::Placed(_)).then_some(candidate))
    }

    fn facts(
        &self,
        Candidate { form, request, bytes, .. }: &Candidate,
        health: &BTreeMap<String, Health>,
    ) -> PlacementFacts {
        PlacementFacts {
            form: *form,
            needs_tools: !request.tools.is_empty(),
            tokens: tokens(*bytes, &request.tools) + u64::from(request.max_tokens.unwrap_or(0)),
            only: self.state.agent.model.substrates.clone(),
            health: health.clone(),
            ..PlacementFacts::default()
        }
    }

    /// Says in the request what form the reply must have, now that its destination is known.
    fn shaped(&mut self, Candidate { request, .. }: Candidate, constrained: bool) -> Arc<ModelRequest> {
        let conversation = &mut self.state.conversation;
        let expect = match (conversation.expect(!request.tools.is_empty()), &self.misused) {
            (Expect::Anything, Some(tool)) if constrained => Expect::Call(tool.clone()),
            (expect, _) => expect,
        };
        let shape = |request: &mut ModelRequest| {
            (request.expect, request.constrained) = (expect.clone(), constrained)
        };
        // Letting go of the conversation's own request first spares it from being copied.
        let reduced = Some(request).filter(|request| !Arc::ptr_eq(request, conversation.context.request()));
        shape(conversation.context.settings());
        let Some(mut request) = reduced else { return conversation.context.request().clone() };
        shape(Arc::make_mut(&mut request));
        request
    }

    /// What is left is classified from scratch. If the findings cannot be taken out, it is the same
    /// material under the same label, and is held as such.
    fn redact(&mut self, whole: Candidate, Perimeter { classifier, .. }: &Perimeter) -> Candidate {
        let mapping = self.placeholders.get_or_insert_with(|| self.state.mapping.clone());
        self.state.material.redact_new(classifier, mapping);
        let Some((request, left)) = self.state.material.redacted(&whole.request, classifier, mapping) else {
            return Candidate { form: Form::Redacted, ..whole };
        };
        let mut label = whole.label.without_findings();
        label.join(&left);
        let sending =
            mapping.beyond(&self.state.mapping).map(|new| Sending { mapping: Some(new), compacts: false });
        Candidate { sending, ..Candidate::new(Form::Redacted, request, label) }
    }

    fn restore(&self, written: Completion) -> Reply {
        let mapping = &self.state.mapping;
        let mut completion = Completion { text: mapping.restore(&written.text), ..written.clone() };
        completion.tool_calls.iter_mut().for_each(|call| mapping.restore_json(&mut call.arguments));
        Reply { written: (completion != written).then_some(written), completion, found: None }
    }
}

fn ending(placement: &Placement) -> Option<Ending> {
    Some(match placement {
        Placement::Placed(_) | Placement::Brief(_) | Placement::Redact => return None,
        Placement::Queue(awaits) => {
            Ending { awaits: awaits.clone(), ..Ending::new(Phase::Queued, Reason::SubstratesDown) }
        }
        Placement::Hold(Obstacle::NonePermitted) => Ending::held(Reason::NoPermittedSubstrate),
        Placement::Hold(Obstacle::AllDown) => Ending::held(Reason::SubstratesDown),
        Placement::Hold(Obstacle::Sealed) => Ending::held(Reason::Sealed),
    })
}
