//! Random graphs with random failures: the budget holds, and no label is lowered.

use std::collections::BTreeMap;

use aedile_crds::{Class, Phase};
use aedile_ledger::{Reason, RunId, UserApi};
use aedile_stub::Request;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::world::World;

const SEEDS: u64 = 40;
const FILES: [(&str, Class); 3] =
    [("/tenders/f", Class::Public), ("/wiki/f", Class::Internal), ("/matters/f", Class::Restricted)];

/// A step's tag is in its messages, so the servers can tell whose a request is.
struct Generator {
    rng: Rng,
    workflows: Value,
    /// By tag: the class of the file that it reads, and the tags of the steps that it depends on.
    steps: BTreeMap<String, (Class, Vec<String>)>,
}

impl Generator {
    /// `given` are the steps that its inputs were made from. Returns the tags of all the steps in it.
    fn workflow(&mut self, name: &str, level: usize, given: &[String]) -> Vec<String> {
        let (mut steps, mut tags) = (Vec::new(), Vec::<Vec<String>>::new());
        for index in 0..self.rng.usize(1..=7 - 2 * level) {
            let (tag, mut sources) = (format!("{name}-s{index}"), given.to_vec());
            let mut step = json!({"name": format!("s{index}"), "continueOnError": self.rng.u8(..5) > 0});
            let mut mention = |rng: &mut Rng| {
                let earlier = rng.usize(..=2 * index);
                sources.extend_from_slice(tags.get(earlier)?);
                Some(format!("steps.s{earlier}.output"))
            };
            let quoted =
                mention(&mut self.rng).map_or(String::new(), |output| format!("${{{output} == null}}"));
            if let Some(output) = mention(&mut self.rng) {
                step["when"] =
                    json!(format!("${{{output} {} null}}", if self.rng.u8(..4) > 0 { "!=" } else { "==" }));
            }
            if self.rng.bool() {
                step["forEach"] = json!(vec![0; self.rng.usize(1..4)]);
                step["parallelism"] = json!(self.rng.u8(1..4));
            }
            if self.rng.bool() {
                (step["retries"], step["retryDelay"]) = (json!(1), json!("1ms"));
            }
            let (path, class) = FILES[self.rng.usize(..FILES.len())];
            let (order, class) = match self.rng.u8(..6) {
                0 => ("fail".to_owned(), Class::Public),
                1 | 2 => (format!("read {path}"), class),
                _ => ("say".to_owned(), Class::Public),
            };
            let mut own = vec![tag.clone()];
            if level < 3 && self.rng.u8(..5) == 0 {
                (step["workflow"], step["inputs"]) = (json!(tag), json!({"given": quoted}));
                own.extend(self.workflow(&tag, level + 1, &sources));
            } else {
                (step["agent"], step["message"]) = (json!("clerk"), json!(format!("{order} {quoted} {tag}")));
            }
            self.steps.insert(tag, (class, sources));
            steps.push(step);
            tags.push(own);
        }
        self.workflows[name] = json!({"steps": steps});
        tags.concat()
    }

    /// The least class that the step's requests may have, given the files that were in fact read.
    fn least(&self, tag: &str, read: &[&str]) -> Class {
        let own = |source: &String| {
            if read.contains(&source.as_str()) { self.steps[source].0 } else { Class::Public }
        };
        self.steps[tag]
            .1
            .iter()
            .map(|source| own(source).max(self.least(source, read)))
            .fold(Class::Public, Class::max)
    }
}

fn tag(request: &Request) -> String {
    request.user_text().rsplit(' ').next().unwrap().to_owned()
}

/// Model calls and tool calls, by the run and all under it. Each run is at least at the class of its children.
async fn spent(world: &World, root: RunId) -> (u32, u32) {
    let (mut pending, mut steps, mut tool_calls) = (vec![(root, Class::Public)], 0, 0);
    while let Some((run, start)) = pending.pop() {
        let view = world.ledger.run(run, false).await.unwrap();
        assert!(view.phase.is_finished() && view.class >= start, "{view:?}");
        let events = world.events(run).await;
        let count = |kind: &str| events.iter().filter(|event| event.kind() == kind).count() as u32;
        let refunded = |event: &&aedile_ledger::Event| {
            matches!(event, aedile_ledger::Event::Result { failure: Some(_), .. })
        };
        steps += count("inference") - events.iter().filter(refunded).count() as u32;
        tool_calls += count("tool");
        pending.extend(
            world.spawns(run).await.iter().map(|spawn| (spawn.child, spawn.label.class().max(start))),
        );
    }
    (steps, tool_calls)
}

/// The nested workflows that did not succeed. Such a one may have ended before it heard from a step.
async fn cut_short(world: &World, root: RunId) -> Vec<String> {
    let (mut pending, mut names) = (world.spawns(root).await, Vec::new());
    while let Some(spawn) = pending.pop() {
        let view = world.ledger.run(spawn.child, false).await.unwrap();
        let name = view.agent.strip_prefix("workflow/").filter(|_| view.phase != Phase::Succeeded);
        names.extend(name.map(str::to_owned));
        pending.extend(world.spawns(spawn.child).await);
    }
    names
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_graph_passes_its_budget_or_lowers_a_label() {
    let mut world = World::with_workflows("{}").await;
    FILES.iter().for_each(|(path, _)| world.file(path, "text"));
    let _worker = world.start().await;
    let (mut reasons, mut raised) = (Vec::new(), 0);

    for seed in 0..SEEDS {
        let mut graph = Generator { rng: Rng::with_seed(seed), workflows: json!({}), steps: BTreeMap::new() };
        graph.workflow("main", 1, &[]);
        let budget = (graph.rng.u32(1..16), graph.rng.u32(0..6));
        graph.workflows["main"]["budget"] = json!({"steps": budget.0, "toolCalls": budget.1});
        // The seed in the mission tells this graph's requests from any that an earlier one left on their way.
        (world.workflows, world.agent["mission"]) = (graph.workflows.clone(), json!(format!("Seed {seed}.")));
        world.publish().await;

        let view = world.until(world.launch(json!({})).await, Phase::is_finished).await;

        let servers = [
            (&world.inside, Class::Restricted),
            (&world.eu, Class::Internal),
            (&world.outside, Class::Public),
        ];
        let calls: Vec<_> = (servers.iter())
            .flat_map(|(stub, cleared)| stub.calls().into_iter().map(|call| (call, *cleared)))
            .filter(|(call, _)| call.system() == format!("Seed {seed}."))
            .collect();
        let answered = calls.iter().filter(|(call, _)| !call.user_text().starts_with("fail")).count() as u32;
        let (steps, tool_calls) = spent(&world, view.run).await;
        assert!(
            answered.max(steps) <= budget.0 && tool_calls <= budget.1,
            "seed {seed}: {answered} {steps} {tool_calls}"
        );

        let cut_short = cut_short(&world, view.run).await;
        let read: Vec<_> = calls
            .iter()
            .filter(|(call, _)| !call.tool_results().is_empty())
            .map(|(call, _)| tag(call))
            .filter(|tag| !cut_short.iter().any(|name| tag.starts_with(&format!("{name}-"))))
            .collect();
        let read: Vec<_> = read.iter().map(String::as_str).collect();
        for (call, cleared) in &calls {
            let least = graph.least(&tag(call), &read);
            assert!(least <= *cleared, "seed {seed}: {} is {least} in {:#}", tag(call), graph.workflows);
            raised += usize::from(least > Class::Public);
        }
        if view.phase == Phase::Succeeded {
            assert!(read.iter().all(|tag| graph.steps[*tag].0 <= view.class), "seed {seed}");
        }
        reasons.push(view.reason);
    }

    assert!(raised > 0, "no step depended on a sensitive one");
    for expected in [None, Some(Reason::BudgetSteps), Some(Reason::StepFailed)] {
        assert!(reasons.contains(&expected), "no graph ended with {expected:?}");
    }
    world.assert_verifies().await;
}
