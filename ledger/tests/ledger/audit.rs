//! Pages of a log, and proofs for one run.

use aedile_crds::Class::{Public, Restricted};
use aedile_ledger::api::{Cause, EntryFilter};
use aedile_ledger::proof::RunProof;
use aedile_ledger::verify::Problem;
use aedile_ledger::{AuditApi, Error, SecretKey, UserApi};

use crate::fixture::{ORG, World};
use crate::samples::result;
use crate::site::Store;

on_both_stores!(
    entries_are_filtered_and_paged,
    a_page_that_matches_nothing_stops_before_the_end_of_a_long_log,
    a_runs_proof_is_checked_offline_and_cannot_be_edited,
);

/// The positions on each page.
async fn pages(world: &World, mut filter: EntryFilter) -> Vec<Vec<u64>> {
    let mut pages = Vec::new();
    loop {
        let page = world.ledger.page(ORG, filter.clone()).await.unwrap();
        assert!(page.entries.iter().all(|logged| logged.payload.is_none()));
        pages.push(page.entries.iter().map(|logged| logged.position).collect());
        if page.next == page.size {
            return pages;
        }
        filter.from = Some(page.next);
    }
}

async fn entries_are_filtered_and_paged(store: Store) {
    // 0 policy, 1 submitted, 2 enrolled, 3 to 9 the run, and 10 another's submitted.
    let world = World::new(store).await;
    let (run, _) = (world.finish_a_run(&world.node().await).await, world.submit().await);
    let all = EntryFilter::default;

    for (filter, expected) in [
        (
            EntryFilter { limit: Some(4), from: Some(2), ..all() },
            vec![vec![2, 3, 4, 5], vec![6, 7, 8, 9], vec![10]],
        ),
        (EntryFilter { run: Some(run), limit: Some(5), ..all() }, vec![vec![1, 3, 4, 5, 6], vec![7, 8, 9]]),
        (EntryFilter { kind: Some("submitted".into()), ..all() }, vec![vec![1, 10]]),
        (EntryFilter { class: Some(Restricted), ..all() }, vec![vec![6, 7, 8, 9]]),
        (EntryFilter { class: Some(Public), kind: Some("inference".into()), ..all() }, vec![vec![3]]),
        (EntryFilter { namespace: Some(ORG.into()), ..all() }, vec![vec![0, 1, 3, 4, 5, 6, 7, 8, 9, 10]]),
        (EntryFilter { namespace: Some("other".into()), run: Some(run), ..all() }, vec![vec![]]),
        (EntryFilter { from: Some(u64::MAX), ..all() }, vec![vec![]]),
    ] {
        assert_eq!(pages(&world, filter.clone()).await, expected, "{filter:?}");
    }
    let misspelt = world.ledger.page(ORG, EntryFilter { kind: Some("tools".into()), ..all() }).await;
    assert!(misspelt.unwrap_err().to_string().contains("tool, analysis"));
    assert!(matches!(world.ledger.page("other", all()).await, Err(Error::UnknownOrganisation(_))));
}

async fn a_page_that_matches_nothing_stops_before_the_end_of_a_long_log(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let mut claim = world.start(&node).await;
    for _ in 0..2 {
        node.append(&mut claim, vec![result(Public); 4000]).await.unwrap();
    }
    world.ledger.cancel(claim.lease.run, "admin").await.unwrap();

    let filter = EntryFilter { kind: Some("stopped".into()), ..EntryFilter::default() };
    assert_eq!(pages(&world, filter).await, [vec![], vec![8003]]);
}

async fn a_runs_proof_is_checked_offline_and_cannot_be_edited(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let mut runs = Vec::new();
    for _ in 0..5 {
        runs.push(world.finish_a_run(&node).await);
    }
    let file = serde_json::to_string(&world.ledger.prove(runs[3]).await.unwrap()).unwrap();
    let (proof, key) = (serde_json::from_str::<RunProof>(&file).unwrap(), world.key.verifier_key());
    let proven = serde_json::to_value(proof.check(&key).unwrap()).unwrap();
    assert_eq!(proven, serde_json::to_value(world.ledger.entries(runs[3], 0, false).await.unwrap()).unwrap());

    let problem = |edit: &dyn Fn(&mut RunProof)| {
        let mut edited = proof.clone();
        edit(&mut edited);
        edited.check(&key).unwrap_err().problem
    };
    let gap = |expected| Problem::Breach(Cause::OutOfSequence { expected });
    assert_eq!(problem(&|proof| proof.logs[0].entries[1].entry.push(' ')), Problem::NotIncluded);
    assert_eq!(problem(&|proof| proof.logs[0].entries[1].position += 1), Problem::NotIncluded);
    assert_eq!(problem(&|proof| proof.logs[0].entries[1].position = u64::MAX), Problem::NotIncluded);
    assert_eq!(problem(&|proof| proof.logs[0].entries[1].path.truncate(2)), Problem::NotIncluded);
    assert_eq!(problem(&|proof| drop(proof.logs[0].entries.remove(4))), gap(4));
    assert_eq!(problem(&|proof| proof.run = runs[0]), gap(0));
    assert_eq!(problem(&|proof| proof.logs.clear()), Problem::NoOpenRun);
    let foreign = World::new(store).await.ledger.checkpoint(ORG).await.unwrap();
    assert_eq!(problem(&|proof| proof.logs[0].checkpoint = foreign.clone()), Problem::CheckpointSignature);
    assert_eq!(proof.check(&SecretKey::generate().verifier_key()).unwrap_err().problem, Problem::OtherLedger);
}
