//! Never write `fixtures/v1` again: a release that cannot read it has broken every stored ledger.
//!
//! It has three runs: one that was erased, one that succeeded, and a Run object's that is Pending. Its key
//! was rotated before the third. `verifier-key` is the old key, and `ledger.key` the new.

use aedile_crds::Phase;
use aedile_ledger::api::RunFilter;
use aedile_ledger::proof::RunProof;
use aedile_ledger::verify::{Report, Verifier};
use aedile_ledger::{Checkpoint, OperatorApi, SecretKey, UserApi, VerifierKey, move_to_postgres};

use crate::fixture::{ANSWER, World, object, stop};
use crate::site::{Site, Store};

on_both_stores!(its_database_still_opens_and_goes_on,);

fn verifier_key() -> VerifierKey {
    include_str!("../fixtures/v1/verifier-key").parse().unwrap()
}

fn verify(export: &str, since: Option<Checkpoint>) -> Report {
    let mut verifier = Verifier::new(verifier_key(), since);
    verifier.feed(export.as_bytes()).unwrap();
    verifier.finish().unwrap()
}

fn report() -> Report {
    verify(include_str!("../fixtures/v1/export.jsonl"), None)
}

#[test]
fn its_export_and_its_proof_still_verify() {
    assert_eq!((report().counts.runs, report().counts.erasures), (3, 1));
    let proof: RunProof = serde_json::from_str(include_str!("../fixtures/v1/proof.json")).unwrap();
    assert_eq!(proof.check(&verifier_key()).unwrap().len(), 8);
}

async fn its_database_still_opens_and_goes_on(store: Store) {
    let site = Site::new(store).await;
    std::fs::write(site.file(), include_bytes!("../fixtures/v1/ledger.db")).unwrap();
    if store == Store::Postgres {
        move_to_postgres(&site.file(), &site.database()).await.unwrap();
    }
    let key = SecretKey::from_pem(include_str!("../fixtures/v1/ledger.key")).unwrap();
    let world = World::open(site, key, |_| {}).await.unwrap();

    let [pending, succeeded, erased] = &world.ledger.runs(RunFilter::default()).await.unwrap()[..] else {
        panic!()
    };
    assert!(erased.erased);
    let named = RunFilter { object: Some("pending".into()), ..RunFilter::default() };
    assert_eq!(world.ledger.runs(named).await.unwrap(), std::slice::from_ref(pending));
    assert_eq!(world.ledger.run(succeeded.run, true).await.unwrap().answer.as_deref(), Some(ANSWER));
    assert_eq!(OperatorApi::submit(&world.ledger, object("pending")).await.unwrap(), *pending);
    let node = world.node().await;
    node.append(&mut node.claim(1, &[]).await[0], [stop(Phase::Succeeded, pending.class)]).await.unwrap();
    world.finish_a_run(&node).await;
    assert_eq!(verify(&world.export().await, Some(report().checkpoint)).counts.runs, 4);
}
