//! Budgets that runs share, and an organisation's quotas.

use aedile_crds::Class::Public;
use aedile_crds::Phase;
use aedile_ledger::api::{Cause, Meter, Quota, Spent, UsageFilter};
use aedile_ledger::entry::{Failure, Usage};
use aedile_ledger::{Batch, Entry, Error, Event, Record, UserApi};
use aedile_policies::Caps;
use futures::future::join_all;

use crate::fixture::{Node, ORG, World, records, stop};
use crate::samples::{self, inference, label, result, tool};
use crate::site::Store;

on_both_stores!(
    nested_and_parallel_runs_on_two_replicas_spend_exactly_the_budget,
    a_batch_names_only_the_runs_that_do_not_fit,
    tokens_are_reserved_before_a_call_and_settled_after_it,
    time_that_children_share_counts_once,
    the_policy_in_force_caps_a_shared_budget,
    a_quota_covers_every_run_of_the_organisation_and_outlasts_a_restart,
);

fn came_to(usage: Option<Usage>, failure: Option<Failure>) -> Event {
    Event::Result { label: label(Public), usage, failure }
}

async fn nested_and_parallel_runs_on_two_replicas_spend_exactly_the_budget(store: Store) {
    let world = World::new(store).await;
    let twin = world.twin().await;
    let (node, policy) = (world.node().await, world.policy().await);
    let steps = |steps| Caps { steps: Some(steps), ..Caps::default() };
    let mut root = world.start(&node).await;
    let mut middle = node.spawn(&mut root, Public, steps(25)).await;
    let mut workers = Vec::new();
    for _ in 0..4 {
        workers.push(node.spawn(&mut middle, Public, steps(6)).await);
        workers.push(node.spawn(&mut root, Public, steps(25)).await);
    }
    let replicas = [&world, &twin].map(|replica| Node::of(replica, node.key.clone()));
    let work = workers.iter_mut().enumerate().map(|(index, claim)| {
        let node = &replicas[index / 2 % 2];
        async move {
            let mut taken = 0;
            loop {
                match node.append(claim, [inference(policy, Public, "outside"), result(Public)]).await {
                    Ok(_) => taken += 1,
                    Err(Error::Refused(refusals)) if refusals[0].cause == Cause::OverBudget(Meter::Steps) => {
                        break taken;
                    }
                    Err(error) => panic!("{error}"),
                }
            }
        }
    });
    let taken: Vec<u32> = join_all(work).await;
    assert_eq!(taken.iter().sum::<u32>(), 25);
    assert!(taken.iter().step_by(2).sum::<u32>() <= 6, "{taken:?}");
    assert_eq!(
        node.refusal(&root, inference(policy, Public, "outside")).await,
        Cause::OverBudget(Meter::Steps)
    );
    let view = world.ledger.run(root.lease.run, false).await.unwrap();
    assert_eq!((view.steps, view.spent.steps, view.spent.tokens), (0, 25, 25 * 1460));
    world.verify().await.unwrap();
}

async fn a_batch_names_only_the_runs_that_do_not_fit(store: Store) {
    let world = World::new(store).await;
    let (node, policy) = (world.node().await, world.policy().await);
    let (mut parent, mut children) = (world.start(&node).await, Vec::new());
    for _ in 0..3 {
        children.push(node.spawn(&mut parent, Public, Caps { tool_calls: Some(2), ..Caps::default() }).await);
    }
    let batch = |claims: &[_]| {
        Batch::sign(
            &node.key,
            ORG,
            claims.iter().flat_map(|claim| records(claim, [tool(policy, Public)])).collect(),
        )
    };
    let Err(Error::Refused(refusals)) = node.api.append(batch(&children)).await else { panic!() };
    let named: Vec<_> = refusals.iter().map(|refusal| (refusal.run, refusal.cause)).collect();
    assert_eq!(named, [(children[2].lease.run, Cause::OverBudget(Meter::ToolCalls))]);

    let fitting = batch(&children[..2]);
    for _resent in 0..2 {
        node.api.append(fitting.clone()).await.unwrap();
    }
    assert_eq!(world.ledger.run(parent.lease.run, false).await.unwrap().spent.tool_calls, 2);
}

async fn tokens_are_reserved_before_a_call_and_settled_after_it(store: Store) {
    let world = World::new(store).await;
    let (node, policy) = (world.node().await, world.policy().await);
    let (mut parent, budget) = (world.start(&node).await, Caps { tokens: Some(2000), ..Caps::default() });
    let mut one = node.spawn(&mut parent, Public, budget).await;
    let mut other = node.spawn(&mut parent, Public, budget).await;
    let call = || inference(policy, Public, "outside");
    let spent = async || {
        let Spent { steps, tokens, .. } = world.ledger.run(parent.lease.run, false).await.unwrap().spent;
        (steps, tokens)
    };

    node.append(&mut one, [call()]).await.unwrap();
    assert_eq!(node.refusal(&other, call()).await, Cause::OverBudget(Meter::Tokens));
    node.append(&mut one, [came_to(None, Some(Failure::Unreachable))]).await.unwrap();
    assert_eq!(spent().await, (0, 0));
    node.append(&mut other, [call(), came_to(Some(Usage { input: 500, output: 100 }), None)]).await.unwrap();
    assert_eq!(spent().await, (1, 600));
    node.append(&mut one, [call(), came_to(None, None)]).await.unwrap();
    assert_eq!(spent().await, (2, 2000));
    world.verify().await.unwrap();
}

async fn time_that_children_share_counts_once(store: Store) {
    let world = World::new(store).await;
    let (node, policy) = (world.node().await, world.policy().await);
    let (mut parent, budget) =
        (world.start(&node).await, Caps { wall_clock_ms: Some(1500), ..Caps::default() });
    let mut last = node.spawn(&mut parent, Public, budget).await;
    for (start, end, so_far) in [(1000, 2000, 1000), (1200, 2100, 1100), (9000, 9400, 1500)] {
        let events = [(1, start, tool(policy, Public)), (2, end, came_to(None, None))];
        let timed =
            events.map(|(seq, time, event)| Entry { time, ..Entry::of_run(ORG, last.lease, seq, event) });
        let records = timed.map(|entry| Record::new(entry, None).unwrap());
        node.api.append(Batch::sign(&node.key, ORG, records.into())).await.unwrap();
        assert_eq!(world.ledger.run(parent.lease.run, false).await.unwrap().spent.wall_clock_ms, so_far);
        last = node.spawn(&mut parent, Public, budget).await;
    }
    assert_eq!(node.refusal(&last, tool(policy, Public)).await, Cause::OverBudget(Meter::WallClock));
}

async fn the_policy_in_force_caps_a_shared_budget(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let mut child = node.spawn(&mut world.start(&node).await, Public, Caps::default()).await;
    node.append(&mut child, [tool(world.policy().await, Public)]).await.unwrap();
    world.publish_rules(&[ORG], |rules| rules.limits.workflow.tool_calls = Some(1)).await;
    node.append(&mut child, [tool(world.policy().await, Public)]).await.unwrap();
    world.publish_rules(&[ORG], |rules| rules.limits.tool_calls = Some(2)).await;
    let refused = node.refusal(&child, tool(world.policy().await, Public)).await;
    assert_eq!(refused, Cause::OverBudget(Meter::ToolCalls));
}

async fn a_quota_covers_every_run_of_the_organisation_and_outlasts_a_restart(store: Store) {
    let world = World::new(store).await;
    let priced = |rules: &mut aedile_policies::Rules| {
        let outside = rules.substrates.get_mut("outside").unwrap();
        (outside.input_cost, outside.cost, rules.limits.cost_per_day) = (1_000_000, 6_000_000, Some(9000));
    };
    world.publish_rules(&[ORG, "sales"], priced).await;
    let (node, policy) = (world.node().await, world.policy().await);
    let call = || inference(policy, Public, "outside");
    for _ in 0..2 {
        let events = [call(), result(Public), stop(Phase::Succeeded, Public)];
        node.append(&mut world.start(&node).await, events).await.unwrap();
    }

    // Two calls cost 1,700 each, and a third reserves 7,000.
    let world = world.restart().await;
    let node = world.node().await;
    let Cause::OverQuota { quota, until } = node.refusal(&world.start(&node).await, call()).await else {
        panic!()
    };
    assert_eq!((quota, until % 86_400_000), (Quota::CostPerDay, 0));
    world.ledger.submit(samples::submission("sales")).await.unwrap();
    let mut other = node.claim(9, &[]).await.into_iter().find(|claim| claim.org == "sales").unwrap();
    let sales = world.ledger.in_force("sales").await.unwrap().leaf;
    node.append(&mut other, [inference(sales, Public, "outside"), result(Public)]).await.unwrap();

    let legal = UsageFilter { namespace: Some(ORG.into()), ..UsageFilter::default() };
    let report = world.ledger.usage(legal.clone()).await.unwrap();
    let ([row], [quota]) = (&report.rows[..], &report.quotas[..]) else { panic!("{report:?}") };
    assert_eq!((&*row.spender, &*row.substrate), ("agent/reviewer", "outside"));
    assert_eq!((row.requests, row.input, row.output, row.cost), (2, 2800, 120, 3400));
    assert_eq!((quota.limit, quota.used), (9000, 3400));
    assert_eq!(world.ledger.usage(UsageFilter::default()).await.unwrap().rows.len(), 2);
    let yesterday = row.day.yesterday().ok();
    let earlier = UsageFilter { from: yesterday, to: yesterday, ..legal.clone() };
    assert_eq!(world.ledger.usage(earlier).await.unwrap().rows, []);
    assert!(matches!(
        world.ledger.usage(UsageFilter { to: yesterday, ..legal }).await,
        Err(Error::Invalid(_))
    ));
}
