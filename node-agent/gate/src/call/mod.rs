//! The gate of one request to the gateway.
//!
//! A request is no run: it has no journal, and each attempt at it is one entry that stands alone. A
//! [`CallGate`] classifies its [`Body`] under one policy, [decides](CallGate::decide) as for a run's model
//! call, and turns the ledger's receipt into a [`Clearance`] and a [`Tab`], which records what came of it.

mod body;
mod scan;
mod tab;

use std::{cell::OnceCell, collections::BTreeMap, sync::Arc, time::Duration};

use aedile_crds::{Class, OnUnavailable};
use aedile_ledger::{
    Digest, Entry, Event, Receipt, Record, RunId, StepId,
    entry::{Call, Failure, Served, Usage},
};
use aedile_policies::{
    Form, Health, Label, Placement, PlacementFacts, Verdict, candidates, place, redact::Mapping,
};

use self::scan::{Entities, Prose};
pub use self::{
    body::{Body, Text},
    tab::Tab,
};
pub use crate::recorder::NotRecorded;
use crate::{
    AnalyzerCall, Clearance, Entity, LeaseClock, Perimeter, Recorder, analysis::finding, clearance::Terms,
    inference::BYTES_PER_TOKEN,
};

/// The endpoint that an app called, and so the format of its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    ChatCompletions,
    Messages,
    Embeddings,
}

pub struct Request {
    pub api: Api,
    pub by: String,
    pub org: String,
    pub namespace: String,
    /// Without its `model`, which is not sent.
    pub body: Arc<Body>,
    /// Of the bytes that came, with a salt that only the caller is given.
    pub digest: Digest,
    /// What the caller says that it is, at the least.
    pub class: Option<Class>,
    /// It holds an image, token numbers or the like.
    pub unreadable: bool,
    pub needs_tools: bool,
    pub text_bytes: usize,
    /// The most tokens that it asks for, or 0.
    pub output_limit: u64,
}

/// A request, and the one substrate that it may go to.
pub struct Forward {
    pub substrate: String,
    pub api: Api,
    pub body: Arc<Body>,
    /// The answer will have placeholders to restore.
    pub redacted: bool,
}

pub struct CallGate<'a> {
    request: &'a Request,
    perimeter: &'a Perimeter,
    recorder: &'a Arc<Recorder>,
    lease: &'a LeaseClock,
    /// The substrates that the request's `model` narrows the choice to.
    only: Option<Vec<String>>,
    label: Label,
    /// How many of the policy's analyzers have had their turn.
    analysed: usize,
    entities: Entities,
    redacted: Option<Redacted>,
}

struct Redacted {
    body: Arc<Body>,
    label: Label,
    mapping: Mapping,
}

/// Where an attempt may go. Nothing has been recorded yet.
pub struct Decision(Call);

impl Decision {
    pub fn placement(&self) -> &Placement {
        &self.0.placement
    }

    /// The class of what would be sent.
    pub fn class(&self) -> Class {
        self.0.label.class()
    }
}

pub enum Cleared {
    /// With the placeholders of a request that was redacted.
    Placed(Box<Clearance<Forward>>, Box<Tab>, Option<Mapping>),
    /// The entry that says why nothing may be sent.
    Refused(StepId),
}

impl<'a> CallGate<'a> {
    pub fn classify(
        request: &'a Request,
        only: Option<Vec<String>>,
        perimeter: &'a Perimeter,
        recorder: &'a Arc<Recorder>,
        lease: &'a LeaseClock,
    ) -> Self {
        let mut label = scan::findings(&perimeter.classifier, &request.body);
        label.add_source("default", perimeter.policy.rules.default_class, false);
        request.class.into_iter().for_each(|class| label.add_source("caller", class, false));
        if request.unreadable {
            label.add_source("unreadable", Class::Restricted, false);
        }
        Self {
            request,
            perimeter,
            recorder,
            lease,
            only,
            label,
            analysed: 0,
            entities: Entities::new(),
            redacted: None,
        }
    }

    /// Clears the request for the next analyzer that has yet to see it. Call it until there is none.
    pub async fn clear_analysis(&mut self) -> Result<Option<Clearance<AnalyzerCall>>, NotRecorded> {
        let Request { org, namespace, body, .. } = self.request;
        for (name, analyzer) in self.perimeter.policy.material.analyzers.iter().skip(self.analysed) {
            if self.label.provenance >= analyzer.class {
                // Nothing that it found could change where the text may go.
            } else if self.label.class() > analyzer.max_class {
                // It may not look, so whatever it might have found is taken to be there.
                self.label.add_source(&format!("{name}#analyzer:unseen"), analyzer.class, false);
            } else {
                let (id, label) = (RunId::call(), self.label.clone());
                let decision =
                    Event::Analysis { policy: self.perimeter.digest, label, analyzer: name.clone() };
                let record = Record::new(Entry::of_call(namespace, id, decision), None)?;
                let receipt = self.recorder.record(org, id, vec![record]).await?;
                let call = AnalyzerCall { analyzer: analyzer.clone(), texts: vec![Prose::of(body).text] };
                return Ok(Some(self.clearance(&receipt, id, self.label.clone(), call).await));
            }
            self.analysed += 1;
        }
        Ok(None)
    }

    /// Takes the answer to the call that was last cleared. It can only raise the class.
    pub fn analysed(&mut self, entities: &[Entity]) {
        let Some((name, analyzer)) = self.perimeter.policy.material.analyzers.iter().nth(self.analysed)
        else {
            return;
        };
        let prose = OnceCell::new();
        for finding in entities.iter().map(|entity| finding(name, analyzer, entity)) {
            self.label.add_finding(&finding.cause, finding.class, false);
            prose.get_or_init(|| Prose::of(&self.request.body)).divide(&finding, &mut self.entities);
        }
        self.analysed += 1;
    }

    /// The substrates whose health bears on the decision.
    pub fn substrates_in_question(&self) -> impl Iterator<Item = &str> {
        let rules = &self.perimeter.policy.rules;
        let rule = rules.rule_for(self.label.class()).map(|(_, rule)| rule);
        let chosen = move |name: &&String| {
            rule.is_some_and(|rule| rule.on_unavailable == OnUnavailable::Redact || rule.allow.contains(name))
                && self.only.as_ref().is_none_or(|only| only.contains(name))
        };
        rules.substrates.keys().filter(chosen).map(String::as_str)
    }

    pub fn decide(&mut self, health: BTreeMap<String, Health>) -> Decision {
        let (request, rules) = (self.request, &self.perimeter.policy.rules);
        let reserved = Usage {
            input: request.text_bytes.div_ceil(BYTES_PER_TOKEN) as u64,
            output: request.output_limit,
        };
        let embeddings = request.api == Api::Embeddings;
        // Each text of a batch has the context to itself.
        let tokens = if embeddings { 0 } else { reserved.input.saturating_add(reserved.output) };
        let (needs_tools, only) = (request.needs_tools, self.only.clone());
        let mut facts = PlacementFacts { form: Form::Whole, needs_tools, embeddings, tokens, only, health };
        let (mut label, mut original) = (self.label.clone(), None);
        let mut placement = place(rules, &label, &facts);
        if placement == Placement::Redact {
            original = Some(std::mem::replace(&mut label, self.redact().label.clone()));
            facts.form = Form::Redacted;
            placement = place(rules, &label, &facts);
        }
        let (by, policy) = (request.by.clone(), self.perimeter.digest);
        Decision(Call { by, policy, request: request.digest, label, original, facts, placement, reserved })
    }

    /// How the substrates stood, but for the one that was chosen.
    pub fn others(&self, Decision(call): &Decision) -> Vec<Verdict> {
        let all = candidates(&self.perimeter.policy.rules, &call.label, &call.facts).into_iter();
        all.filter_map(|(name, verdict)| (Some(name) != call.placement.destination()).then_some(verdict))
            .collect()
    }

    /// Returns once the decision is on disk. A request is never briefed: there is no run to go on from a brief.
    pub async fn clear(&self, Decision(call): &Decision) -> Result<Cleared, NotRecorded> {
        let (Request { api, by, org, namespace, body, .. }, id) = (self.request, RunId::call());
        let record = Record::new(Entry::of_call(namespace, id, Event::Call(Box::new(call.clone()))), None)?;
        let Placement::Placed(substrate) = &call.placement else {
            self.recorder.record(org, id, vec![record]).await?;
            return Ok(Cleared::Refused(StepId { run: id, seq: 0 }));
        };
        let (by, reserved, failure) = (by.clone(), call.reserved, Some(Failure::Abandoned));
        let served = Served { by, substrate: substrate.clone(), reserved, usage: None, failure };
        let (receipt, tab) =
            Tab::new(self.recorder.clone(), org.clone(), namespace.clone(), id, served).open(record).await?;

        let redacted = self.redacted.as_ref().filter(|_| call.facts.form == Form::Redacted);
        let body = redacted.map_or(body, |redacted| &redacted.body).clone();
        let forward = Forward { substrate: substrate.clone(), api: *api, body, redacted: redacted.is_some() };
        let clearance = self.clearance(&receipt, id, call.label.clone(), forward).await;
        Ok(Cleared::Placed(clearance.into(), tab.into(), redacted.map(|redacted| redacted.mapping.clone())))
    }

    /// What is left is classified from scratch. If the findings cannot be taken out, it is the same
    /// material under the same label, and is held as such.
    fn redact(&mut self) -> &Redacted {
        let (classifier, whole) = (&self.perimeter.classifier, &self.request.body);
        self.redacted.get_or_insert_with(|| match scan::redacted(classifier, whole, &self.entities) {
            Some((body, mapping)) => {
                let mut label = self.label.without_findings();
                label.join(&scan::findings(classifier, &body));
                Redacted { body: body.into(), label, mapping }
            }
            None => Redacted { body: whole.clone(), label: self.label.clone(), mapping: Mapping::default() },
        })
    }

    /// After an outage, a receipt can come before the lease is renewed.
    async fn clearance<T>(&self, receipt: &Receipt, id: RunId, label: Label, step: T) -> Clearance<T> {
        if !self.lease.is_live() {
            self.lease.live().await;
        }
        let terms = Terms {
            id: StepId { run: id, seq: 0 },
            label,
            lease: self.lease.clone(),
            time_left: Duration::MAX,
        };
        Clearance::new(receipt, step, terms)
    }
}
