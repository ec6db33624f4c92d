//! Why each substrate won or lost a model call.

use aedile_crds::{Class, Preference};
use aedile_policies::{Label, PlacementFacts, PlacementRule, Rules, Verdict, candidates};
use schemars::JsonSchema;
use serde::Serialize;

use crate::keyword;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Candidate {
    pub substrate: String,
    pub jurisdiction: Option<String>,
    pub max_class: Option<Class>,
    #[schemars(with = "String")]
    verdict: Verdict,
    pub chosen: bool,
    pub why: String,
}

pub fn explain(rules: &Rules, label: &Label, facts: &PlacementFacts) -> Vec<Candidate> {
    let class = label.class();
    let ranked = candidates(rules, label, facts);
    let winner = ranked.first().map_or("", |(name, _)| name);
    let explain = |&(name, verdict): &(&str, Verdict)| {
        let substrate = rules.substrates.get(name);
        let chosen = verdict == Verdict::Eligible && name == winner;
        let why = match verdict {
            Verdict::Eligible if chosen => "chosen".to_owned(),
            Verdict::Eligible => match deciding_preference(rules, label, facts, winner, name) {
                Some(preference) => format!("{winner} is better on {}", keyword(&preference)),
                None => format!("{winner} comes earlier in the rule"),
            },
            Verdict::NotAllowed => format!("not allowed for {class}"),
            Verdict::NotChosenByAgent => "not among the agent's substrates".to_owned(),
            Verdict::Missing => "there is no such Substrate".to_owned(),
            Verdict::NotCleared => format!("not cleared for {class}"),
            Verdict::OnlyEmbeddings => "only makes embeddings".to_owned(),
            Verdict::NoTools => "cannot call tools".to_owned(),
            Verdict::ContextTooSmall => format!("its context is too small for about {} tokens", facts.tokens),
            Verdict::Down => "down".to_owned(),
            Verdict::Failed => "has already failed this step".to_owned(),
        };
        Candidate {
            substrate: name.to_owned(),
            jurisdiction: substrate.map(|substrate| substrate.jurisdiction.clone()),
            max_class: substrate.map(|substrate| substrate.max_class),
            verdict,
            chosen,
            why,
        }
    };
    ranked.iter().map(explain).collect()
}

/// Ranks the two again on each preference alone, with the loser first so that it wins a tie.
fn deciding_preference(
    rules: &Rules,
    label: &Label,
    facts: &PlacementFacts,
    winner: &str,
    loser: &str,
) -> Option<Preference> {
    let (class, rule) = rules.rule_for(label.class())?;
    let mut trial = rules.clone();
    rule.prefer.iter().copied().find(|preference| {
        let allow = vec![loser.to_owned(), winner.to_owned()];
        trial.placement.insert(class, PlacementRule { allow, prefer: vec![*preference], ..rule.clone() });
        candidates(&trial, label, facts).first().is_some_and(|(first, _)| *first == winner)
    })
}
