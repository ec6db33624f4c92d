use aedile_crds::Class::{Confidential, Internal, Public, Restricted};

use super::*;
use crate::{ClassFell, Form, Obstacle, Placement, Trail, Verdict, candidates, place};

const ALL: &[&str] = &["local", "plain", "eu", "frontier"];

fn placed(name: &str) -> Placement {
    Placement::Placed(name.into())
}

#[test]
fn preferences_rank_in_their_order_and_allow_breaks_ties() {
    let mut facts = up(ALL);
    facts.health.insert("eu".into(), Health::Up(2));
    for (prefer, best) in [
        ("[]", "eu"),
        ("[quality]", "frontier"),
        ("[latency]", "eu"),
        ("[cost]", "plain"),
        ("[privacy]", "plain"),
        ("[privacy, quality]", "local"),
    ] {
        let rules = rules(&[&format!(
            "placement: [{{class: public, allow: [eu, frontier, plain, local], prefer: {prefer}}}]"
        )]);
        assert_eq!(place(&rules, &from(Public), &facts), placed(best), "{prefer}");
        assert_eq!(candidates(&rules, &from(Public), &facts)[0], (best, Verdict::Eligible), "{prefer}");
    }
}

#[test]
fn each_loser_has_its_reason() {
    let rules = rules(&[
        "placement: [{class: internal, allow: [frontier, plain, local, gone]}, {class: public, allow: [eu]}]",
    ]);
    let facts = PlacementFacts { needs_tools: true, tokens: 1001, ..up(ALL) };
    assert_eq!(
        candidates(&rules, &from(Internal), &facts),
        [
            ("frontier", Verdict::NotCleared),
            ("plain", Verdict::NoTools),
            ("local", Verdict::ContextTooSmall),
            ("gone", Verdict::Missing),
            ("eu", Verdict::NotAllowed),
        ]
    );
    assert_eq!(place(&rules, &from(Internal), &facts), Placement::Hold(Obstacle::AllDown));
}

#[test]
fn a_class_without_a_rule_uses_the_next_higher_and_never_a_lower() {
    let rules =
        rules(&["placement: [{class: public, allow: [frontier]}, {class: confidential, allow: [local]}]"]);
    assert_eq!(place(&rules, &from(Internal), &up(ALL)), placed("local"));
    assert_eq!(place(&rules, &from(Restricted), &up(ALL)), Placement::Hold(Obstacle::NonePermitted));
}

#[test]
fn an_agent_narrows_the_choice_and_cannot_widen_it() {
    let rules = rules(&["placement: [{class: internal, allow: [eu, local]}]"]);
    let only = |name: &str| PlacementFacts { only: Some(vec![name.into()]), ..up(ALL) };
    assert_eq!(place(&rules, &from(Internal), &only("local")), placed("local"));
    assert_eq!(place(&rules, &from(Internal), &only("plain")), Placement::Hold(Obstacle::NonePermitted));
}

#[test]
fn a_run_queues_only_for_what_could_take_it() {
    let rules = rules(&["placement: [{class: internal, allow: [frontier, eu], onUnavailable: queue}]"]);
    assert_eq!(place(&rules, &from(Internal), &up(&["frontier"])), Placement::Queue(vec!["eu".into()]));
    let facts = PlacementFacts { only: Some(vec!["frontier".into()]), ..up(ALL) };
    assert_eq!(place(&rules, &from(Internal), &facts), Placement::Hold(Obstacle::NonePermitted));
}

#[test]
fn only_unsealed_findings_are_redacted_and_only_once() {
    let rules = rules(&["placement: [{class: confidential, allow: [local], onUnavailable: redact}]"]);
    let down = up(&[]);
    assert_eq!(place(&rules, &found(Confidential), &down), Placement::Redact);
    assert_eq!(place(&rules, &from(Confidential), &down), Placement::Hold(Obstacle::AllDown));
    let sealed = Label { sealed: true, ..found(Confidential) };
    assert_eq!(place(&rules, &sealed, &down), Placement::Hold(Obstacle::Sealed));
    let again = PlacementFacts { form: Form::Redacted, ..down };
    assert_eq!(place(&rules, &found(Confidential), &again), Placement::Hold(Obstacle::AllDown));
}

const BRIEFS: &str = "placement: [{class: confidential, allow: [plain], onUnavailable: brief, briefClass: internal}, \
    {class: internal, allow: [eu]}]";

#[test]
fn a_brief_needs_both_a_writer_and_a_reader() {
    let decide = |names| {
        place(&rules(&[BRIEFS]), &from(Confidential), &PlacementFacts { needs_tools: true, ..up(names) })
    };
    assert_eq!(decide(&["plain", "eu"]), Placement::Brief("plain".into()));
    assert_eq!(decide(&["plain"]), Placement::Hold(Obstacle::NonePermitted));
    assert_eq!(decide(&["eu"]), Placement::Hold(Obstacle::NonePermitted));
}

#[test]
fn a_trail_lets_a_class_fall_only_as_far_as_the_reduction_before_it() {
    let rules = rules(&[BRIEFS]);
    let mut briefed = Trail::default();
    briefed.inference(&rules, &from(Confidential), Form::Whole, &Placement::Brief("plain".into())).unwrap();
    let next = |label, form| briefed.clone().inference(&rules, &label, form, &placed("eu"));
    assert_eq!(next(from(Internal), Form::Brief), Ok(()));
    assert_eq!(next(from(Public), Form::Brief), Err(ClassFell));
    assert_eq!(next(from(Internal), Form::Redacted), Err(ClassFell));
    assert_eq!(next(from(Internal), Form::Whole), Err(ClassFell));

    briefed.inference(&rules, &from(Internal), Form::Brief, &placed("eu")).unwrap();
    assert_eq!(briefed.tool(&from(Public)), Err(ClassFell));
    assert_eq!(briefed.inference(&rules, &from(Internal), Form::Brief, &placed("eu")), Err(ClassFell));
}
