//! Runs that start other runs.

use std::time::Duration;

use aedile_crds::Class::{Internal, Public, Restricted};
use aedile_crds::{Phase, StepState, StepStatus};
use aedile_ledger::api::{Cause, ChildrenRequest, ClaimRequest, MAX_WAIT, RunFilter, Submission};
use aedile_ledger::entry::{Answer, MAX_DEPTH, MAX_OPEN_CHILDREN, Origin, Spawn, Stop};
use aedile_ledger::verify::Problem;
use aedile_ledger::{AuditApi, Entry, Error, Event, Reason, RunId, StepId, UserApi};
use aedile_policies::Caps;

use crate::fixture::{ANSWER, INPUT, ORG, World, eventually, forge, offline, parked, stop};
use crate::samples::{self, label, result};
use crate::site::Store;

on_both_stores!(
    a_child_starts_at_its_label_and_its_outcome_comes_back_at_no_lower_one,
    a_parent_is_parked_only_while_all_its_descendants_are,
    a_parent_that_parks_too_late_is_woken_at_once,
    ending_cancelling_and_abandoning_reach_every_descendant,
    depth_and_breadth_are_bounded_and_an_id_is_used_once,
    parents_take_no_room_and_their_children_go_before_newer_runs,
    a_family_is_erased_with_its_root,
    a_recovery_cancels_a_family_and_verifies,
    verify_names_a_child_or_an_outcome_that_does_not_match,
    a_view_shows_the_last_state_of_each_step,
);

fn about(parent: RunId, children: &[RunId], wait: Duration) -> ChildrenRequest {
    ChildrenRequest { parent, children: children.to_vec(), wait }
}

fn answer(class: aedile_crds::Class) -> [Event; 2] {
    [result(class), Event::Stopped(Stop { detail: Some(1), ..Stop::new(Phase::Succeeded, class) })]
}

async fn a_child_starts_at_its_label_and_its_outcome_comes_back_at_no_lower_one(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    world.ledger.submit(Submission { class: Some(Internal), ..samples::submission(ORG) }).await.unwrap();
    let mut parent = node.claim(1, &[]).await.remove(0);
    let lower = samples::spawn(parent.lease.run, 1, Public, Caps::default());
    assert_eq!(node.refusal(&parent, Event::Spawned(Box::new(lower))).await, Cause::ClassFell);

    let mut child = node.spawn(&mut parent, Internal, Caps::default()).await;
    let (parent_id, id) = (parent.lease.run, child.lease.run);
    assert_eq!(child.journal[0].payload().unwrap().text().unwrap(), INPUT);
    let view = world.ledger.run(id, false).await.unwrap();
    assert_eq!((view.parent, view.class, view.by), (Some(parent_id), Internal, samples::submission(ORG).by));
    let outside = samples::inference(world.policy().await, Public, "outside");
    assert_eq!(node.refusal(&child, outside).await, Cause::ClassFell);
    let joined = |label| Event::Joined { child: id, label };
    assert_eq!(node.refusal(&parent, joined(label(Restricted))).await, Cause::NotAllowed);

    let (polled, ended) = tokio::join!(
        node.api.children(about(parent_id, &[id], MAX_WAIT)),
        node.append(&mut child, answer(Restricted))
    );
    ended.unwrap();
    let outcome = polled.unwrap().ended.remove(0);
    assert_eq!((outcome.phase, outcome.text.as_deref()), (Phase::Succeeded, Some(ANSWER)));
    let stranger = world.node().await.api.children(about(parent_id, &[id], MAX_WAIT)).await;
    assert!(matches!(stranger, Err(Error::Refused(_))));

    assert_eq!(node.refusal(&parent, joined(label(Internal))).await, Cause::ClassFell);
    node.append(&mut parent, [joined(outcome.label.clone())]).await.unwrap();
    assert_eq!(node.refusal(&parent, joined(outcome.label)).await, Cause::NotAllowed);
    assert_eq!(world.ledger.run(parent_id, false).await.unwrap().class, Restricted);
    for (filter, only) in [
        (RunFilter { roots: true, ..RunFilter::default() }, parent_id),
        (RunFilter { root: Some(parent_id), ..RunFilter::default() }, id),
    ] {
        assert_eq!(Vec::from_iter(world.ledger.runs(filter).await.unwrap().iter().map(|it| it.run)), [only]);
    }
    assert_eq!(world.verify().await.unwrap().counts.runs, 2);
}

async fn a_parent_is_parked_only_while_all_its_descendants_are(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let mut root = world.start(&node).await;
    let mut middle = node.spawn(&mut root, Public, Caps::default()).await;
    let mut held = node.spawn(&mut middle, Public, Caps::default()).await;
    let mut asking = node.spawn(&mut middle, Public, Caps::default()).await;
    let [root_id, middle_id, held_id, asking_id] = [&root, &middle, &held, &asking].map(|it| it.lease.run);
    let both =
        async |wait| node.api.children(about(middle_id, &[held_id, asking_id], wait)).await.unwrap().parked;

    node.append(&mut held, [parked(Phase::Held, Reason::NoPermittedSubstrate, None)]).await.unwrap();
    assert_eq!(both(Duration::ZERO).await, None);
    node.append(&mut asking, [parked(Phase::Waiting, Reason::PlanApproval, None)]).await.unwrap();
    assert_eq!(both(MAX_WAIT).await, Some(Phase::Waiting));
    for parent in [&mut middle, &mut root] {
        node.append(parent, [parked(Phase::Waiting, Reason::Children, None)]).await.unwrap();
    }

    let world = world.restart().await;
    let node = world.node().await;
    assert!(node.claim(9, &[]).await.is_empty());
    assert_eq!(world.ledger.run(root_id, false).await.unwrap().reason, Some(Reason::PlanApproval));
    for _twice in 0..2 {
        assert_eq!(world.ledger.answer(root_id, Answer::Approve, "ada").await.unwrap().phase, Phase::Pending);
    }
    let mut woken = node.claim(9, &[]).await;
    let mut expected = [root_id, middle_id, asking_id];
    expected.sort();
    assert_eq!(Vec::from_iter(woken.iter().map(|claim| claim.lease.run)), expected);
    for claim in &mut woken {
        node.append(claim, [result(Public)]).await.unwrap();
    }
    world.ledger.resume(root_id, "ada").await.unwrap();
    assert_eq!(world.phase(held_id).await, Phase::Pending);
    world.verify().await.unwrap();
}

async fn a_parent_that_parks_too_late_is_woken_at_once(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let mut parent = world.start(&node).await;
    let mut child = node.spawn(&mut parent, Public, Caps::default()).await;
    node.append(&mut child, [parked(Phase::Held, Reason::Sealed, None)]).await.unwrap();
    world.ledger.cancel(child.lease.run, "ada").await.unwrap();
    node.append(&mut parent, [parked(Phase::Held, Reason::Children, None)]).await.unwrap();

    let mut parent = node.claim(1, &[]).await.remove(0);
    let ended = node.api.children(about(parent.lease.run, &[child.lease.run], MAX_WAIT)).await.unwrap().ended;
    assert_eq!(ended[0].phase, Phase::Cancelled);
    node.append(&mut parent, [stop(Phase::Failed, Public)]).await.unwrap();
    world.verify().await.unwrap();
}

async fn ending_cancelling_and_abandoning_reach_every_descendant(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    for how in ["end", "cancel", "abandon"] {
        let mut root = world.start(&node).await;
        let mut child = node.spawn(&mut root, Public, Caps::default()).await;
        let grandchild = node.spawn(&mut child, Public, Caps::default()).await;
        let mut reasons = [Reason::ParentEnded; 2];
        match how {
            "end" => drop(node.append(&mut root, [stop(Phase::Failed, Public)]).await.unwrap()),
            "cancel" => drop(world.ledger.cancel(root.lease.run, "ada").await.unwrap()),
            _ => {
                node.append(&mut root, [Event::Abandoned { child: child.lease.run }]).await.unwrap();
                reasons[0] = Reason::Abandoned;
            }
        }
        for (claim, reason) in [&child, &grandchild].into_iter().zip(reasons) {
            let view = world.ledger.run(claim.lease.run, false).await.unwrap();
            assert_eq!((view.phase, view.reason), (Phase::Cancelled, Some(reason)), "{how}");
            assert_eq!(node.refusal(claim, result(Public)).await, Cause::LeaseLost);
        }
    }
    let mut hasty = world.start(&node).await;
    let spawn = samples::spawn(hasty.lease.run, 1, Public, Caps::default());
    node.append(&mut hasty, [Event::Spawned(Box::new(spawn.clone())), stop(Phase::Failed, Public)])
        .await
        .unwrap();
    assert_eq!(world.phase(spawn.child).await, Phase::Cancelled);
    world.verify().await.unwrap();
}

async fn depth_and_breadth_are_bounded_and_an_id_is_used_once(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let mut deepest = world.start(&node).await;
    for _ in 0..MAX_DEPTH {
        deepest = node.spawn(&mut deepest, Public, Caps::default()).await;
    }
    let spawned =
        |parent, seq| Event::Spawned(Box::new(samples::spawn(parent, seq, Public, Caps::default())));
    assert_eq!(node.refusal(&deepest, spawned(deepest.lease.run, 1)).await, Cause::TooDeep);

    let mut wide = world.start(&node).await;
    let id = wide.lease.run;
    for child in [deepest.lease.run, id, RunId::call()] {
        let taken = Spawn { child, ..samples::spawn(id, 1, Public, Caps::default()) };
        assert_eq!(node.refusal(&wide, Event::Spawned(Box::new(taken))).await, Cause::NotAllowed);
    }
    node.append(&mut wide, (1..=MAX_OPEN_CHILDREN as u32).map(|seq| spawned(id, seq))).await.unwrap();
    assert_eq!(node.refusal(&wide, spawned(id, 0)).await, Cause::TooManyChildren);
}

async fn parents_take_no_room_and_their_children_go_before_newer_runs(store: Store) {
    let world = World::new(store).await;
    world.publish_rules(&[ORG], |rules| rules.limits.concurrent_runs = Some(1)).await;
    let node = world.node().await;
    let mut parent = world.start(&node).await;
    eventually(async || RunId::generate().to_string()[..13] != parent.lease.run.to_string()[..13]).await;
    world.submit().await;
    let spawns = [1, 2].map(|seq| samples::spawn(parent.lease.run, seq, Public, Caps::default()));
    node.append(&mut parent, spawns.clone().map(|spawn| Event::Spawned(Box::new(spawn)))).await.unwrap();

    let mut first = node.claim(9, &[parent.lease]).await;
    assert_eq!(Vec::from_iter(first.iter().map(|claim| claim.lease.run)), [spawns[0].child]);
    node.append(&mut first[0], answer(Public)).await.unwrap();
    world.publish(&samples::resources(&[ORG])).await;
    let only =
        ClaimRequest { max: 9, holding: vec![parent.lease], only: Some(parent.lease.run), wait: MAX_WAIT };
    let relatives = node.api.claim(only).await.unwrap();
    assert_eq!(Vec::from_iter(relatives.iter().map(|claim| claim.lease.run)), [spawns[1].child]);
}

async fn a_family_is_erased_with_its_root(store: Store) {
    let world = World::new(store).await;
    world.publish_rules(&[ORG], |rules| rules.retention_ms = Some(0)).await;
    let node = world.node().await;
    let mut root = world.start(&node).await;
    let mut child = node.spawn(&mut root, Public, Caps::default()).await;
    node.spawn(&mut child, Public, Caps::default()).await;
    node.append(&mut child, [stop(Phase::Failed, Public)]).await.unwrap();

    let world = world.restart().await;
    let refused = world.ledger.erase(child.lease.run, "ada").await.unwrap_err();
    assert!(refused.to_string().ends_with(&root.lease.run.to_string()), "{refused}");
    assert!(matches!(world.ledger.erase(root.lease.run, "ada").await, Err(Error::WrongPhase { .. })));
    assert!(!world.ledger.run(child.lease.run, false).await.unwrap().erased);
    world.ledger.cancel(root.lease.run, "ada").await.unwrap();
    world.ledger.erase(root.lease.run, "ada").await.unwrap();
    assert!(!String::from_utf8_lossy(&world.site.contents().await).contains(INPUT));
    assert_eq!(world.verify().await.unwrap().counts.erasures, 3);
}

async fn a_recovery_cancels_a_family_and_verifies(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let mut root = world.start(&node).await;
    let child = node.spawn(&mut root, Public, Caps::default()).await;
    let world = world.backed_up().await;
    world.submit().await;
    let world = world.restored().await;
    assert_eq!(world.ledger.recover(ORG, "ada").await.unwrap().cancelled.len(), 2);
    assert_eq!(world.ledger.run(child.lease.run, false).await.unwrap().reason, Some(Reason::Recovered));
    world.verify().await.unwrap();
}

async fn verify_names_a_child_or_an_outcome_that_does_not_match(store: Store) {
    let world = World::new(store).await;
    let (node, policy) = (world.node().await, world.policy().await);
    let mut parent = world.start(&node).await;
    let budget = Caps { steps: Some(0), ..Caps::default() };
    let mut ended = node.spawn(&mut parent, Public, budget).await;
    node.append(&mut ended, answer(Restricted)).await.unwrap();
    let running = node.spawn(&mut parent, Restricted, budget).await;
    let (export, size) = (world.export().await, world.size().await);
    let problem = |size, signer, entry| {
        offline(&world, forge((&export, size), signer, &entry).as_bytes()).unwrap_err().problem
    };

    let joined = |child| Entry::of_run(ORG, parent.lease, 3, Event::Joined { child, label: label(Public) });
    assert_eq!(problem(size, &node.key, joined(ended.lease.run)), Problem::Breach(Cause::ClassFell));
    assert_eq!(problem(size, &node.key, joined(running.lease.run)), Problem::Breach(Cause::NotAllowed));
    let step = Entry::of_run(ORG, running.lease, 1, samples::inference(policy, Restricted, "inside"));
    assert!(matches!(problem(size, &node.key, step), Problem::Breach(Cause::OverBudget(_))));

    let origin = Origin {
        label: label(Public),
        parent: Some(StepId { run: parent.lease.run, seq: 2 }),
        continues: None,
    };
    for origin in [Some(Box::new(origin)), None] {
        let event = Event::Submitted { agent: "reviewer".into(), by: "ada".into(), class: None, origin };
        let lowered = Entry { fence: None, ..Entry::of_run(ORG, running.lease, 0, event) };
        assert_eq!(problem(size - 1, &world.key, lowered), Problem::Breach(Cause::NotAllowed));
    }
}

async fn a_view_shows_the_last_state_of_each_step(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let mut claim = world.start(&node).await;
    let status = |name: &str, state| StepStatus { name: name.into(), state, ..StepStatus::default() };
    let steps =
        [("fees", StepState::Running), ("report", StepState::Running), ("fees", StepState::Succeeded)];
    let events =
        steps.map(|(name, state)| Event::Progress { step: status(name, state), label: label(Internal) });
    node.append(&mut claim, events).await.unwrap();
    let view = world.ledger.run(claim.lease.run, false).await.unwrap();
    assert_eq!(view.progress, [status("fees", StepState::Succeeded), status("report", StepState::Running)]);
    assert_eq!(view.class, Internal);
    let view = world.ledger.cancel(claim.lease.run, "ada").await.unwrap();
    assert_eq!(view.progress, [status("fees", StepState::Succeeded), status("report", StepState::Cancelled)]);
}
