//! Clearing a model call: as it is, redacted, or as a brief.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use aedile_crds::{Class, OnUnavailable, Phase};
use aedile_engine::{Completion, ModelRequest};
use aedile_ledger::{
    Event, Payload, Reason,
    entry::{Failure, Usage},
};
use aedile_policies::{
    Form, Health, Label, Obstacle, Placement, PlacementFacts, Verdict, candidates, place,
    redact::{Mapping, Restorer},
};

use crate::{
    Clearance, Ending, Gate, Halt, Perimeter, brief,
    material::{RESTORED, findings, texts},
    payload::{Note, Redaction, Reply},
    state::{Kind, said},
};

/// Low enough for any tokeniser, so that the estimate rules out no substrate that would do. One that
/// overflows all the same says so, and the step passes to the next.
pub(crate) const BYTES_PER_TOKEN: usize = 5;

/// An answer that stops short must not pass for a whole one.
const CUT_OFF: &str = "\n\n[The answer was cut off at the token limit.]";

/// A request, and the one substrate that it may go to.
pub struct ModelCall {
    pub substrate: String,
    pub request: ModelRequest,
}

/// What the gate cleared, for following the call.
pub struct Placed {
    pub substrate: String,
    pub class: Class,
    /// The call only writes a brief; the step itself is still to be taken.
    pub briefs: bool,
    /// How the other permitted substrates stood.
    pub others: Vec<Verdict>,
    /// Puts the values back into the reply as it streams.
    pub restorer: Restorer,
}

/// One form of the conversation that could be sent.
pub(crate) struct Offer {
    pub form: Form,
    pub request: ModelRequest,
    pub label: Label,
    pub payload: Option<Payload>,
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

    pub async fn clear_inference(
        &mut self,
        perimeter: &Arc<Perimeter>,
        health: BTreeMap<String, Health>,
    ) -> Result<(Clearance<ModelCall>, Placed), Halt> {
        let rules = &perimeter.policy.rules;
        let time_left = self.state.budget(rules).for_step(&self.state.spent)?;
        let whole = Offer {
            form: Form::Whole,
            label: self.classify(perimeter),
            request: self.state.request(rules),
            payload: None,
        };
        let mut offer = match &self.state.brief {
            Some((summary, policy)) if *policy == perimeter.digest => {
                brief::offer(summary, whole, perimeter)?
            }
            _ => whole,
        };
        loop {
            let facts = PlacementFacts {
                form: offer.form,
                needs_tools: !offer.request.tools.is_empty(),
                tokens: tokens(&offer.request),
                only: self.state.agent.model.substrates.clone(),
                health: health.clone(),
            };
            let placement = place(rules, &offer.label, &facts);
            let others = (candidates(rules, &offer.label, &facts).into_iter())
                .filter_map(|(name, verdict)| (Some(name) != placement.destination()).then_some(verdict))
                .collect();
            let decision = Event::Inference {
                policy: perimeter.digest,
                label: offer.label.clone(),
                facts,
                placement: placement.clone(),
            };
            if let Some(ending) = ending(&placement) {
                return Err(Halt::End(Ending { decision: Some(Box::new(decision)), ..ending }));
            }
            let receipt = self.commit(decision, offer.payload.take()).await?;
            let briefs = matches!(placement, Placement::Brief(_));
            let Some(substrate) = placement.destination().map(str::to_owned) else {
                offer = self.redact(offer, perimeter)?;
                continue;
            };
            let request = if briefs { brief::commission(&offer.request) } else { offer.request };
            let restorer = if offer.form == Form::Redacted {
                self.state.mapping.restorer()
            } else {
                Mapping::default().restorer()
            };
            let placed =
                Placed { substrate: substrate.clone(), class: offer.label.class(), briefs, others, restorer };
            return Ok((self.clear(receipt, ModelCall { substrate, request }, time_left).await, placed));
        }
    }

    pub async fn model_replied(
        &mut self,
        perimeter: &Perimeter,
        mut completion: Completion,
        took: Duration,
    ) -> Result<(), Halt> {
        if completion.truncated && completion.tool_calls.is_empty() {
            completion.text.push_str(CUT_OFF);
        }
        let mut label = self.sent()?;
        let usage = completion.usage.map(|usage| Usage { input: usage.input, output: usage.output });
        let redacted =
            self.state.open.as_ref().is_some_and(|open| open.kind == Kind::Inference(Form::Redacted));
        let reply = if redacted { self.restore(completion) } else { Reply { completion, written: None } };
        if reply.written.is_some() {
            label.add_finding(RESTORED, self.state.material.recorded.findings, false);
        }
        label.join(&findings(&perimeter.classifier, &said(&reply.completion)));
        self.result(Event::Result { label, usage, failure: None }, reply, took).await
    }

    /// Records why a model or an analyzer gave no answer. `text` may echo the request, so it is a payload.
    pub async fn step_failed(&mut self, failure: Failure, text: &str, took: Duration) -> Result<(), Halt> {
        // The text never enters the conversation, so it leaves the findings there redactable.
        let label = self.state.open.as_ref().map(|open| open.label.clone()).unwrap_or_default();
        self.result(Event::Result { label, usage: None, failure: Some(failure) }, Note { text }, took)
            .await?;
        self.flush().await
    }

    /// What is left is classified from scratch. If the findings cannot be taken out, it is the same
    /// material under the same label, and is held as such.
    fn redact(&self, whole: Offer, perimeter: &Perimeter) -> Result<Offer, Halt> {
        let mut mapping = self.state.mapping.clone();
        let Some((request, left)) =
            self.state.material.redacted(&whole.request, &perimeter.classifier, &mut mapping)
        else {
            return Ok(Offer { form: Form::Redacted, ..whole });
        };
        let mut label = whole.label.without_findings();
        label.join(&left);
        let payload =
            (mapping != self.state.mapping).then(|| Payload::new(&Redaction { mapping })).transpose()?;
        Ok(Offer { form: Form::Redacted, request, label, payload })
    }

    fn restore(&self, written: Completion) -> Reply {
        let mapping = &self.state.mapping;
        let mut completion = Completion { text: mapping.restore(&written.text), ..written.clone() };
        completion.tool_calls.iter_mut().for_each(|call| mapping.restore_json(&mut call.arguments));
        Reply { written: (completion != written).then_some(written), completion }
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

pub(crate) fn tokens(request: &ModelRequest) -> u64 {
    let tools = request.tools.iter().map(|tool| tool.name.len() + tool.description.len());
    let messages = request.messages.iter().flat_map(texts).map(|text| text.len());
    let bytes = request.system.len() + tools.chain(messages).sum::<usize>();
    (bytes / BYTES_PER_TOKEN) as u64 + u64::from(request.max_tokens.unwrap_or(0))
}
