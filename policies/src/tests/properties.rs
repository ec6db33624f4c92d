//! The promises, over policies, health and histories that nobody thought of.

use aedile_crds::{OnUnavailable, Preference};
use proptest::{
    collection::{btree_map, vec},
    option,
    prelude::*,
    sample::{select, subsequence},
    test_runner::RngSeed,
};

use super::*;
use crate::{Form, Permission, Placement, ToolFacts, Trail, Write, permit, place};

const NAMES: &[&str] = &["local", "plain", "eu", "frontier", "gone"];

fn class() -> impl Strategy<Value = Class> {
    select(&Class::ALL)
}

fn names(of: &'static [&'static str]) -> impl Strategy<Value = Vec<String>> {
    subsequence(of, 0..=of.len()).prop_shuffle().prop_map(|names| names.into_iter().map(Into::into).collect())
}

fn any_policy() -> impl Strategy<Value = PolicySpec> {
    use OnUnavailable::{Brief, Hold, Queue, Redact};
    use Preference::{Cost, Latency, Privacy, Quality};
    let rule = (
        names(NAMES),
        subsequence(&[Privacy, Latency, Cost, Quality], 0..3),
        option::of(select(&[Hold, Queue, Redact, Brief])),
        class(),
    );
    let tools = || names(&["file_*", "file_read", "*_write"]);
    let folder = option::of((class(), any::<bool>()));
    (btree_map(class(), rule, 0..=4), option::of(tools()), tools(), folder).prop_map(|(rules, allow, ask, folder)| {
        let mut spec = policy(&folder.map_or(String::new(), |(class, writable)| {
            format!("folders: [{{name: f, class: {class}, writable: {writable}, volume: {{hostPath: {{path: /f}}}}}}]")
        }));
        (spec.tools.allow, spec.tools.ask) = (allow, ask);
        spec.placement = (rules.into_iter())
            .map(|(class, (allow, prefer, on_unavailable, brief))| {
                let brief_class = (on_unavailable == Some(Brief)).then_some(brief);
                aedile_crds::PlacementRule { class, allow, prefer, on_unavailable, brief_class }
            })
            .collect();
        spec
    })
}

fn any_label() -> impl Strategy<Value = Label> {
    (class(), class(), prop::bool::weighted(0.2)).prop_map(|(provenance, findings, sealed)| Label {
        provenance,
        findings,
        sealed,
        ..Label::default()
    })
}

fn any_facts() -> impl Strategy<Value = PlacementFacts> {
    let health =
        prop_oneof![3 => (0..50u32).prop_map(Health::Up), 1 => Just(Health::Down), 1 => Just(Health::Failed)];
    let form = prop_oneof![4 => Just(Form::Whole), 1 => Just(Form::Redacted), 1 => Just(Form::Brief)];
    (form, any::<bool>(), 0..2000u64, option::weighted(0.2, names(NAMES)), vec(health, NAMES.len())).prop_map(
        |(form, needs_tools, tokens, only, health)| {
            let health = NAMES.iter().map(|name| (*name).to_owned()).zip(health).collect();
            PlacementFacts { form, needs_tools, tokens, only, health, embeddings: false }
        },
    )
}

fn stated(spec: &PolicySpec, class: Class) -> Option<&aedile_crds::PlacementRule> {
    spec.placement.iter().find(|rule| rule.class == class)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(0xAED11E),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn nothing_is_placed_above_a_clearance(policies in vec(any_policy(), 0..3), label in any_label(), facts in any_facts()) {
        let placement = place(&combined(&policies), &label, &facts);
        if let Some(name) = placement.destination() {
            prop_assert!(substrates()[name].max_class >= label.class());
            prop_assert!(matches!(facts.health[name], Health::Up(_)));
        }
        if matches!(placement, Placement::Redact | Placement::Brief(_)) {
            prop_assert!(!label.sealed && facts.form == Form::Whole);
        }
        prop_assert!(!(matches!(placement, Placement::Brief(_)) && label.class() == Class::Restricted));
    }

    #[test]
    fn another_policy_never_places_what_the_first_forbids(
        first in any_policy(), mut policies in vec(any_policy(), 1..3), at in 0..2usize, label in any_label(), facts in any_facts(),
    ) {
        policies.insert(at, first.clone());
        let placement = place(&combined(&policies), &label, &facts);
        if let Some(rule) = stated(&first, label.class()) {
            prop_assert!(placement.destination().is_none_or(|name| rule.allow.iter().any(|allowed| allowed == name)));
            match placement {
                Placement::Redact => prop_assert_eq!(rule.on_unavailable, Some(OnUnavailable::Redact)),
                Placement::Brief(_) => {
                    let crosses_at = combined(&policies).placement[&label.class()].brief_class;
                    prop_assert!(rule.brief_class.is_some() && crosses_at >= rule.brief_class);
                }
                _ => {}
            }
        }
    }

    #[test]
    fn another_policy_never_permits_what_the_first_forbids(
        mut first in any_policy(), second in any_policy(), label in any_label(), writes: bool, consented: bool,
    ) {
        // What it has no list or folder for, it does not forbid.
        first.tools.allow.get_or_insert_default();
        let write = (writes && !first.folders.is_empty()).then(|| Write { folder: "f".into(), granted: true });
        let tool = if write.is_some() { "file_write" } else { "file_read" };
        let facts = ToolFacts { tool: Some(tool.into()), write, consented, ..ToolFacts::default() };
        let alone = permit(&combined(std::slice::from_ref(&first)), &label, &facts);
        match permit(&combined(&[first, second]), &label, &facts) {
            Permission::Allowed => prop_assert_eq!(alone, Permission::Allowed),
            Permission::Ask => prop_assert!(!matches!(alone, Permission::Refused(_))),
            Permission::Refused(_) => {}
        }
    }

    #[test]
    fn no_history_lowers_a_class_without_a_redact_or_brief_entry(
        policy in any_policy(), history in vec((any_label(), any_facts()), 1..12),
    ) {
        let rules = combined(&[policy]);
        let (mut trail, mut highest, mut reduced) = (Trail::default(), Class::Public, false);
        for (label, facts) in history {
            let placement = place(&rules, &label, &facts);
            let mut next = trail.clone();
            if next.inference(&rules, &label, facts.form, &placement).is_ok() {
                prop_assert!(label.class() >= highest || reduced);
                (trail, highest) = (next, highest.max(label.class()));
                reduced = matches!(placement, Placement::Redact | Placement::Brief(_));
            }
        }
    }
}
