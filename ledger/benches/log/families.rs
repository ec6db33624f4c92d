//! The ledger's share of a workflow's step, and of a run that is parked.

use aedile_crds::Class::Public;
use aedile_crds::Phase;
use aedile_ledger::api::{ChildrenRequest, ClaimRequest, MAX_WAIT};
use aedile_ledger::entry::Stop;
use aedile_ledger::{Event, Ledger, Reason};
use aedile_policies::Caps;

use crate::{Node, Result, samples};

/// A parent runs `total` children of one model call each, `width` at a time.
pub async fn children(ledger: &Ledger, width: u32, total: usize) -> Result<usize> {
    let node = Node::enrol(ledger).await?;
    let mut parent = node.take(ledger, 1).await?;
    let (lease, mut events, mut done) = (parent[0].lease, Vec::new(), 0);
    while done < total {
        let first = parent[0].next + events.len() as u32;
        let spawns =
            (first..first + width).map(|seq| samples::spawn(lease.run, seq, Public, Caps::default()));
        events.extend(spawns.map(|spawn| Event::Spawned(Box::new(spawn))));
        node.append(&mut parent, &events).await?;

        let mut claims =
            node.api.claim(ClaimRequest { max: width, holding: vec![lease], ..Default::default() }).await?;
        node.append(&mut claims, &[samples::inference(node.policy, Public, "outside")]).await?;
        let end = Event::Stopped(Stop { detail: Some(2), ..Stop::new(Phase::Succeeded, Public) });
        node.append(&mut claims, &[samples::result(Public), end]).await?;

        let children = claims.iter().map(|claim| claim.lease.run).collect();
        let ended =
            node.api.children(ChildrenRequest { parent: lease.run, children, wait: MAX_WAIT }).await?.ended;
        events = ended.into_iter().map(|it| Event::Joined { child: it.child, label: it.label }).collect();
        done += events.len();
    }
    events.push(Event::Stopped(Stop::new(Phase::Succeeded, Public)));
    node.append(&mut parent, &events).await?;
    Ok(done)
}

/// Leaves that many runs Waiting, each with a deadline.
pub async fn park(ledger: &Ledger, runs: usize) -> Result<usize> {
    const AT_ONCE: usize = 1000;
    let node = Node::enrol(ledger).await?;
    let stop =
        Stop { reason: Some(Reason::Question), until: Some(i64::MAX), ..Stop::new(Phase::Waiting, Public) };
    for _ in 0..runs / AT_ONCE {
        node.append(&mut node.take(ledger, AT_ONCE).await?, &[Event::Stopped(stop.clone())]).await?;
    }
    Ok(runs)
}
