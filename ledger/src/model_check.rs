//! Explores every order in which two nodes can claim, lose and write one run, through the transitions
//! that the ledger uses. A lease may lapse at any moment and a batch may arrive however late, so what
//! holds here does not depend on any clock.

use std::collections::BTreeSet;

use aedile_crds::{Class, Phase};
use aedile_policies::Label;
use stateright::{Checker, Model, Property};

use crate::api::Lease;
use crate::entry::Stop;
use crate::run::Run;
use crate::{Entry, Event, PublicKey, RunId, SecretKey};

const MOST_CLAIMS: u32 = 3;
const MOST_ENTRIES: u32 = 5;

/// What a node believes. It keeps believing it after the run has been taken away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Belief {
    node: usize,
    fence: u32,
    next: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct World {
    /// The run's row, as it is stored.
    row: String,
    beliefs: BTreeSet<Belief>,
    /// The claim that has not since been released, stopped or superseded.
    rightful: Option<(usize, u32)>,
    usurped: bool,
    late_entry_refused: bool,
    cancelled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Claim(usize),
    Lapse,
    Renew,
    Release,
    /// A node's next entry: a result, or a stop in this phase.
    Append(Belief, Option<Phase>),
    Resume,
    Cancel,
}

struct Fence {
    id: RunId,
    keys: [PublicKey; 2],
}

impl Fence {
    fn by_ledger(&self, seq: u32, event: Event) -> Entry {
        Entry { fence: None, ..self.by_node(0, seq, event) }
    }

    fn by_node(&self, fence: u32, seq: u32, event: Event) -> Entry {
        Entry { time: 0, ..Entry::of_run("legal", Lease { run: self.id, fence }, seq, event) }
    }

    fn append(&self, run: &Run, belief: Belief, stop: Option<Phase>) -> Option<Run> {
        let result = Event::Result { label: Label::default(), usage: None, failure: None };
        let event = stop.map_or(result, |phase| Event::Stopped(Stop::new(phase, Class::Public)));
        let (entry, mut run) = (self.by_node(belief.fence, belief.next, event), run.clone());
        run.check_lease(&entry, self.keys[belief.node])
            .and_then(|()| run.follow(&entry, None))
            .ok()
            .map(|_| run)
    }
}

fn run(world: &World) -> Run {
    serde_json::from_str(&world.row).unwrap()
}

impl Model for Fence {
    type State = World;
    type Action = Action;

    fn init_states(&self) -> Vec<World> {
        let submitted =
            Event::Submitted { agent: "a".into(), by: "someone".into(), class: None, origin: None };
        let row = serde_json::to_string(
            &Run::submitted(&self.by_ledger(0, submitted), "legal", Vec::new()).unwrap(),
        )
        .unwrap();
        vec![World {
            row,
            beliefs: BTreeSet::new(),
            rightful: None,
            usurped: false,
            late_entry_refused: false,
            cancelled: false,
        }]
    }

    fn actions(&self, world: &World, actions: &mut Vec<Action>) {
        let run = run(world);
        if run.claimable && run.fence < MOST_CLAIMS {
            actions.extend([0, 1].map(Action::Claim));
        }
        if run.holder.is_some() {
            actions.extend([Action::Lapse, Action::Renew, Action::Release]);
        }
        if run.history.next < MOST_ENTRIES {
            actions.extend([Action::Resume, Action::Cancel]);
            for belief in &world.beliefs {
                actions.extend(
                    [None, Some(Phase::Held), Some(Phase::Succeeded)]
                        .map(|stop| Action::Append(*belief, stop)),
                );
            }
        }
    }

    fn next_state(&self, world: &World, action: Action) -> Option<World> {
        let (mut world, mut run) = (world.clone(), run(world));
        let next = run.history.next;
        match action {
            Action::Claim(node) => {
                let Lease { fence, .. } = run.claim(self.keys[node]);
                world.beliefs.insert(Belief { node, fence, next });
                world.rightful = Some((node, fence));
            }
            Action::Lapse => run.claimable = true,
            Action::Renew => run.claimable = false,
            Action::Release => {
                run.release();
                world.rightful = None;
            }
            Action::Append(belief, stop) => match self.append(&run, belief, stop) {
                Some(after) => {
                    run = after;
                    world.usurped |=
                        world.rightful != Some((belief.node, belief.fence)) || belief.next != next;
                    world.rightful = world.rightful.filter(|_| stop.is_none());
                    // The old belief stays too: its batch can be delivered again.
                    world.beliefs.insert(Belief { next: next + 1, ..belief });
                }
                None => world.late_entry_refused |= belief.next == next && belief.fence < run.fence,
            },
            Action::Resume => {
                run.follow(&self.by_ledger(next, Event::Resumed { by: "someone".into() }), None).ok()?;
            }
            Action::Cancel => {
                let stop = Event::Stopped(Stop::new(Phase::Cancelled, Class::Public));
                run.follow(&self.by_ledger(next, stop), None).ok()?;
                (world.rightful, world.cancelled) = (None, true);
            }
        }
        world.row = serde_json::to_string(&run).unwrap();
        Some(world)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always("only the latest claim writes, and each entry once", |_, world: &World| {
                !world.usurped
            }),
            Property::always("at most one belief can write", |model: &Self, world: &World| {
                let run = run(world);
                world.beliefs.iter().filter(|belief| model.append(&run, **belief, None).is_some()).count()
                    <= 1
            }),
            Property::always("a cancelled run stays cancelled", |_, world: &World| {
                !world.cancelled || (run(world).phase() == Phase::Cancelled && !run(world).claimable)
            }),
            Property::sometimes("only the fence keeps a late entry out", |_, world: &World| {
                world.late_entry_refused
            }),
            Property::sometimes("a run succeeds on its third claim", |_, world: &World| {
                (run(world).phase(), run(world).fence) == (Phase::Succeeded, MOST_CLAIMS)
            }),
        ]
    }
}

#[test]
fn the_fence_admits_one_writer_whatever_the_order() {
    let model = Fence { id: RunId::generate(), keys: [(); 2].map(|()| SecretKey::generate().public()) };
    let checker = model.checker().spawn_bfs().join();
    println!("{} states", checker.unique_state_count());
    checker.assert_properties();
}
