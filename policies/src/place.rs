//! Where a model call may go, and what happens if it can go nowhere.

use std::{cmp::Ordering, collections::BTreeMap};

use aedile_crds::{Class, OnUnavailable, Preference};
use serde::{Deserialize, Serialize};

use crate::{Label, PlacementRule, Rules};

/// What the gate knew of a model call, apart from its label.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PlacementFacts {
    #[serde(default, skip_serializing_if = "Form::is_whole")]
    pub form: Form,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_tools: bool,
    /// The call asks for embeddings, not for text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub embeddings: bool,
    /// An estimate of the context that the call needs.
    pub tokens: u64,
    /// The substrates that the agent narrows the choice to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only: Option<Vec<String>>,
    /// A substrate that is not listed is down.
    pub health: BTreeMap<String, Health>,
}

/// What is sent: the conversation, or something made from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Form {
    #[default]
    Whole,
    Redacted,
    Brief,
}

impl Form {
    fn is_whole(&self) -> bool {
        *self == Self::Whole
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Health {
    /// With its latency in milliseconds.
    Up(u32),
    /// It is up, but its loaded model turned out unable to call tools.
    WithoutTools(u32),
    Down,
    /// It is up, but has failed this very step.
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Placement {
    /// The call goes to this substrate.
    Placed(String),
    Hold(Obstacle),
    /// The run waits for one of these substrates.
    Queue(Vec<String>),
    /// Nothing crosses; the redacted conversation is placed as a step of its own.
    Redact,
    /// The conversation goes to this substrate, which writes a brief of it.
    Brief(String),
}

impl Placement {
    /// The substrate that this decision sends material to.
    pub fn destination(&self) -> Option<&str> {
        match self {
            Self::Placed(substrate) | Self::Brief(substrate) => Some(substrate),
            Self::Hold(_) | Self::Queue(_) | Self::Redact => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Obstacle {
    /// No substrate could take the call even if all were up.
    NonePermitted,
    AllDown,
    /// The rule would redact or brief, which the material forbids.
    Sealed,
}

/// A substrate's standing for one call: the first test that it fails, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    NotAllowed,
    NotChosenByAgent,
    Missing,
    NotCleared,
    OnlyEmbeddings,
    NoTools,
    ContextTooSmall,
    Down,
    Failed,
    Eligible,
}

impl Verdict {
    /// Whether the substrate could take the call later. One that was deleted counts as down.
    pub fn is_temporary(self) -> bool {
        matches!(self, Self::Missing | Self::Down | Self::Failed)
    }
}

/// Decides a model call. The ledger and `verify` call this again on what was recorded.
pub fn place(rules: &Rules, label: &Label, facts: &PlacementFacts) -> Placement {
    let class = label.class();
    let Some((_, rule)) = rules.rule_for(class) else { return Placement::Hold(Obstacle::NonePermitted) };
    let need = Need::of(class, facts);
    if let Some(substrate) = need.best(rules) {
        return Placement::Placed(substrate.to_owned());
    }

    let awaited: Vec<String> =
        rule.allow.iter().filter(|name| need.verdict(rules, rule, name).is_temporary()).cloned().collect();
    let hold = Placement::Hold(if awaited.is_empty() { Obstacle::NonePermitted } else { Obstacle::AllDown });
    match rule.on_unavailable {
        OnUnavailable::Queue if !awaited.is_empty() => Placement::Queue(awaited),
        OnUnavailable::Hold | OnUnavailable::Queue => hold,
        // What was redacted or briefed once is not reduced again.
        _ if facts.form != Form::Whole => hold,
        _ if label.sealed => Placement::Hold(Obstacle::Sealed),
        OnUnavailable::Redact if label.provenance < class => Placement::Redact,
        OnUnavailable::Redact => hold,
        OnUnavailable::Brief => {
            brief_writer(rules, rule, need).map_or(hold, |name| Placement::Brief(name.to_owned()))
        }
    }
}

/// Every substrate that the rules know, with its verdict: the eligible first, best first.
pub fn candidates<'a>(rules: &'a Rules, label: &Label, facts: &PlacementFacts) -> Vec<(&'a str, Verdict)> {
    let need = Need::of(label.class(), facts);
    let rule = rules.rule_for(need.class).map(|(_, rule)| rule);
    let allowed = rule.map_or(&[][..], |rule| &rule.allow);
    let others = rules.substrates.keys().filter(|name| !allowed.contains(name));
    let mut all: Vec<_> = (allowed.iter().chain(others))
        .map(|name| (name.as_str(), rule.map_or(Verdict::NotAllowed, |rule| need.verdict(rules, rule, name))))
        .collect();
    all.sort_by(|a, b| match (a.1 == Verdict::Eligible, b.1 == Verdict::Eligible, rule) {
        (true, true, Some(rule)) => need.rank(rules, rule, a.0, b.0),
        (a, b, _) => b.cmp(&a),
    });
    all
}

/// A brief is worth writing only if something could take it.
fn brief_writer<'a>(rules: &'a Rules, rule: &PlacementRule, need: Need<'_>) -> Option<&'a str> {
    let class = rule.brief_class.filter(|class| *class < need.class && need.class < Class::Restricted)?;
    Need { class, tokens: 0, ..need }.best(rules)?;
    Need { tools: false, only: None, ..need }.best(rules)
}

#[derive(Clone, Copy)]
struct Need<'a> {
    class: Class,
    tools: bool,
    embeddings: bool,
    tokens: u64,
    only: Option<&'a [String]>,
    health: &'a BTreeMap<String, Health>,
}

impl<'a> Need<'a> {
    fn of(class: Class, facts: &'a PlacementFacts) -> Self {
        Self {
            class,
            tools: facts.needs_tools,
            embeddings: facts.embeddings,
            tokens: facts.tokens,
            only: facts.only.as_deref(),
            health: &facts.health,
        }
    }

    /// Of equally good substrates, the first in `allow`.
    fn best<'r>(&self, rules: &'r Rules) -> Option<&'r str> {
        let (_, rule) = rules.rule_for(self.class)?;
        let eligible = rule.allow.iter().filter(|name| self.verdict(rules, rule, name) == Verdict::Eligible);
        eligible.min_by(|a, b| self.rank(rules, rule, a, b)).map(String::as_str)
    }

    fn verdict(&self, rules: &Rules, rule: &PlacementRule, name: &String) -> Verdict {
        if !rule.allow.contains(name) {
            return Verdict::NotAllowed;
        }
        if self.only.is_some_and(|only| !only.contains(name)) {
            return Verdict::NotChosenByAgent;
        }
        match (rules.substrates.get(name), self.health.get(name)) {
            (None, _) => Verdict::Missing,
            (Some(substrate), _) if substrate.max_class < self.class => Verdict::NotCleared,
            (Some(substrate), _) if substrate.only_embeddings && !self.embeddings => Verdict::OnlyEmbeddings,
            (_, Some(Health::WithoutTools(_))) if self.tools => Verdict::NoTools,
            (Some(substrate), _) if self.tools && !substrate.tools => Verdict::NoTools,
            (Some(substrate), _) if substrate.context_window.is_some_and(|window| window < self.tokens) => {
                Verdict::ContextTooSmall
            }
            (_, None | Some(Health::Down)) => Verdict::Down,
            (_, Some(Health::Failed)) => Verdict::Failed,
            (_, Some(Health::Up(_) | Health::WithoutTools(_))) => Verdict::Eligible,
        }
    }

    /// Orders two eligible substrates; the lesser is the better.
    fn rank(&self, rules: &Rules, rule: &PlacementRule, a: &str, b: &str) -> Ordering {
        let (first, second) = (&rules.substrates[a], &rules.substrates[b]);
        let latency = |name: &str| match self.health.get(name) {
            Some(Health::Up(milliseconds) | Health::WithoutTools(milliseconds)) => *milliseconds,
            _ => u32::MAX,
        };
        let by = |preference: &Preference| match preference {
            Preference::Privacy => second.max_class.cmp(&first.max_class),
            Preference::Latency => latency(a).cmp(&latency(b)),
            Preference::Cost => first.cost.cmp(&second.cost),
            Preference::Quality => second.quality.cmp(&first.quality),
        };
        rule.prefer.iter().map(by).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
}
