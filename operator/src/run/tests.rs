use std::sync::Arc;

use aedile_crds::{Phase, Run, RunStatus, StepState, StepStatus, Target};
use aedile_ledger::{
    Reason, RunId,
    api::{Health, RunView},
};
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::{Action, Readiness, fair_share, next, sift};
use crate::{
    cluster::Observed,
    feed::{Link, Runs},
    fixtures::{World, from_json, object},
    status::{READY, STALLED},
};

const FOLDERS: &str = "{namespaceSelector: {}, folders: [{name: docs, volume: {configMap: {name: docs}}}]}";

fn run() -> Observed<Run> {
    object("question", "{agent: helper, message: Hello}")
}

fn view(phase: Phase, revision: u64) -> RunView {
    from_json(json!({
        "run": RunId::generate(), "org": "legal", "namespace": "legal", "agent": "helper", "by": "run/question",
        "object": {"name": "question", "uid": "question"}, "phase": phase, "class": "internal", "awaits": [],
        "steps": 2, "toolCalls": 1, "refusals": 0, "usage": aedile_ledger::entry::Usage::default(), "entries": 5,
        "revision": revision, "submitted": "2027-01-01T00:00:00Z", "updated": "2027-01-01T00:00:00Z",
    }))
}

fn add_agent(world: &mut World, spec: &str) {
    world.sources.agents = vec![Arc::new(object("helper", spec))];
}

/// What a new Run waits for, once the other controllers have had their turn.
fn wait(world: &mut World) -> String {
    world.write_statuses();
    let readiness =
        Readiness::new(world.snapshot(), world.sources.policies.clone(), world.sources.substrates.clone());
    let agent = world.sources.agents.first().map(Arc::as_ref);
    match next(&run(), Link::Current, None, |spec| {
        readiness.check("legal", spec, |_| agent.map(|agent| readiness.standing(agent)))
    }) {
        Some(Action::Submit) => "nothing".to_owned(),
        Some(Action::Report(report)) => report.outcome.message,
        None | Some(Action::Cancel(_)) => panic!("it neither starts nor says why"),
    }
}

fn mirrored(run: &Observed<Run>, link: Link, view: Option<&RunView>) -> Option<RunStatus> {
    match next(run, link, view, |_| Ok(())) {
        Some(Action::Report(report)) => Some(report.status(run, Timestamp::UNIX_EPOCH)),
        None => None,
        Some(Action::Submit | Action::Cancel(_)) => panic!("it went to the ledger"),
    }
}

#[test]
fn a_run_waits_for_each_thing_in_turn_and_names_it() {
    let world = &mut World::applied();
    assert_eq!(wait(world), "spec.agent: Agent \"helper\" does not exist in this namespace");
    add_agent(world, "{mission: m, folders: [{name: docs}]}");
    assert!(wait(world).starts_with("Agent \"helper\": spec.folders[0]"));
    world.put_policy(object("files", FOLDERS));
    assert!(
        wait(world)
            .starts_with("Policy \"files\": spec.folders[0].volume: ConfigMap \"docs\" does not exist")
    );
    world.inventory.config_maps.insert("docs".into());
    assert!(wait(world).ends_with("its pods are starting"));
    world.start_pods();
    assert_eq!(wait(world), "Substrate \"outside\": no node-agent has reported on it yet");
    world.health = [("outside".into(), Health::Ready), ("inside".into(), Health::Loading)].into();
    assert_eq!(wait(world), "Substrate \"inside\": the model is loading", "its folder will raise the class");
    world.health.insert("inside".into(), Health::Down { reason: "Unreachable".into() });
    assert_eq!(wait(world), "nothing", "one allowed substrate is ready, and no other is on its way");
}

#[test]
fn a_substrate_that_has_been_ready_leaves_the_decision_to_the_policy() {
    let world = &mut World::working();
    add_agent(world, "{mission: m}");
    world.health.insert("outside".into(), Health::Down { reason: "Unreachable".into() });
    assert_eq!(wait(world), "nothing");
}

#[test]
fn a_run_does_not_overtake_a_policy_that_was_applied_before_it() {
    let world = &mut World::working();
    add_agent(world, "{mission: m}");
    let snapshot = world.snapshot();
    world.put_policy(object("stricter", "{namespaceSelector: {}}"));
    let readiness =
        Readiness::new(snapshot, world.sources.policies.clone(), world.sources.substrates.clone());
    assert_eq!(
        readiness
            .check("legal", &run().spec.unwrap(), |_| Some(readiness.standing(&world.sources.agents[0]))),
        Err(None)
    );
}

#[test]
fn a_workflows_run_waits_for_all_that_its_steps_run_and_then_shows_them() {
    let world = &mut World::working();
    let run: Observed<Run> = object("audit", "{workflow: outer, inputs: {year: 2026}}");
    world.sources.workflows = vec![
        Arc::new(object("outer", "steps: [{name: a, workflow: inner}]")),
        Arc::new(object("inner", "steps: [{name: a, agent: helper, message: Hello}]")),
    ];
    let obstacle = |world: &World| {
        let sources = &world.sources;
        let readiness =
            Readiness::new(world.snapshot(), sources.policies.clone(), sources.substrates.clone());
        let verdict = readiness.check("legal", run.spec.as_ref().unwrap(), |target| match target {
            Target::Agent(_) => sources.agents.first().map(|agent| readiness.standing(agent)),
            Target::Workflow(name) => {
                sources.workflows.iter().find(|it| it.name() == name).map(|it| readiness.standing(it))
            }
        });
        verdict.err().map(|outcome| outcome.unwrap().message)
    };
    assert!(obstacle(world).unwrap().starts_with("Workflow \"inner\": spec.steps[0].agent"));
    add_agent(world, "{mission: m, folders: [{name: docs}]}");
    assert!(obstacle(world).unwrap().starts_with("Agent \"helper\": spec.folders[0]"));
    add_agent(world, "{mission: m}");
    assert_eq!(obstacle(world), None);

    let progress = vec![StepStatus { name: "a".into(), state: StepState::Running, ..StepStatus::default() }];
    let view = RunView { progress: progress.clone(), ..view(Phase::Running, 1) };
    assert_eq!(mirrored(&run, Link::Current, Some(&view)).unwrap().workflow_steps, progress);
}

#[test]
fn every_phase_has_its_kstatus_and_settles() {
    for phase in Phase::ALL {
        let (mut run, view) = (run(), view(phase, 1));
        run.status = mirrored(&run, Link::Current, Some(&view)).unwrap();
        assert_eq!((run.status.phase, run.status.steps), (Some(phase), Some(2)));
        assert_eq!(run.is(READY), phase == Phase::Succeeded);
        assert_eq!(run.is(STALLED), matches!(phase, Phase::Held | Phase::Failed | Phase::Cancelled));
        assert_eq!(mirrored(&run, Link::Current, Some(&view)), None);
    }
}

#[test]
fn a_status_has_a_short_answer_but_never_a_servers_words() {
    let status = |view: RunView| mirrored(&run(), Link::Current, Some(&view)).unwrap();
    let answered =
        |answer: String| status(RunView { answer: Some(answer), ..view(Phase::Succeeded, 1) }).answer;
    assert_eq!(answered("Yes.".into()).as_deref(), Some("Yes."));
    assert_eq!(answered("y".repeat(100_000)), None);

    let failed = RunView {
        reason: Some(Reason::SubstrateError),
        detail: Some("canary".into()),
        ..view(Phase::Failed, 1)
    };
    let text = json!(status(failed)).to_string();
    assert!(text.contains("SubstrateError") && !text.contains("canary"));
}

#[test]
fn a_run_that_the_ledger_has_lost_is_not_submitted_again() {
    let mut run = run();
    run.status = mirrored(&run, Link::Current, Some(&view(Phase::Running, 1))).unwrap();
    assert_eq!(mirrored(&run, Link::CatchingUp, None), None);
    assert_eq!(mirrored(&run, Link::Down, None), None);
    let lost = mirrored(&run, Link::Current, None).unwrap();
    assert_eq!(
        (lost.phase, lost.common.conditions[0].reason.as_str()),
        (Some(Phase::Failed), "UnknownToLedger")
    );
}

#[test]
fn a_new_run_is_pending_while_the_ledger_is_down_and_a_blank_one_fails() {
    assert_eq!(mirrored(&run(), Link::Down, None).unwrap().phase, Some(Phase::Pending));
    let blank = object("blank", "{agent: helper, message: ' '}");
    assert_eq!(mirrored(&blank, Link::Current, None).unwrap().phase, Some(Phase::Failed));
}

#[test]
fn a_late_reply_does_not_take_a_run_back() {
    let mut runs = Runs::default();
    runs.note(view(Phase::Succeeded, 7));
    runs.note(view(Phase::Pending, 1));
    assert_eq!(runs.views["question"].phase, Phase::Succeeded);
}

#[test]
fn cancel_ends_a_run_whether_or_not_it_was_submitted() {
    let run = object("question", "{agent: helper, message: Hello, cancel: true}");
    assert!(matches!(
        next(&run, Link::Current, Some(&view(Phase::Held, 1)), |_| Ok(())),
        Some(Action::Cancel(_))
    ));
    assert_eq!(mirrored(&run, Link::Current, None).unwrap().phase, Some(Phase::Cancelled));
    let finished = view(Phase::Succeeded, 2);
    assert_eq!(mirrored(&run, Link::Current, Some(&finished)).unwrap().phase, Some(Phase::Succeeded));
}

#[test]
fn a_finished_run_costs_nothing_until_its_answer_is_erased() {
    let erased = view(Phase::Succeeded, 2);
    let answered = RunView { answer: Some("Yes.".into()), revision: 1, ..erased.clone() };
    let mut run = run();
    run.status = mirrored(&run, Link::Current, Some(&answered)).unwrap();
    let left_after = |view: &RunView| {
        let (mut known, mut runs) = (Runs::default(), vec![Arc::new(run.clone())]);
        known.note(view.clone());
        assert!(sift(&mut known, &mut runs).is_empty());
        (known.views.len(), runs.len())
    };
    assert_eq!((left_after(&answered), left_after(&erased)), ((0, 0), (1, 1)));
    assert_eq!(mirrored(&run, Link::Current, Some(&erased)).unwrap().answer, None);
}

#[test]
fn only_an_unfinished_run_without_its_object_is_an_orphan() {
    for (phase, orphans) in [(Phase::Queued, 1), (Phase::Failed, 0)] {
        let mut known = Runs::default();
        known.note(view(phase, 1));
        let namesake = Observed { metadata: from_json(json!({"name": "question", "uid": "new"})), ..run() };
        assert_eq!(sift(&mut known, &mut vec![Arc::new(namesake)]).len(), orphans);
        assert_eq!(known.views.len(), orphans);
    }
}

#[test]
fn a_flood_in_one_namespace_leaves_room_for_another() {
    let due = ["busy", "busy", "busy", "busy", "quiet"].into_iter().enumerate().map(|(index, namespace)| {
        (index, Arc::new(Observed { metadata: from_json(json!({"namespace": namespace})), ..run() }))
    });
    let share: Vec<_> = fair_share(due.collect(), 3).into_iter().map(|(index, _)| index).collect();
    assert_eq!(share, [0, 4, 1]);
}
