//! Giving the ledger a new key.

use aedile_ledger::verify::{Problem, verify};
use aedile_ledger::{AuditApi, Entry, Error, Event, OperatorApi, SecretKey, UserApi};

use crate::fixture::{ORG, World, forge, object, offline};
use crate::samples::{resources, submission};
use crate::site::Store;

on_both_stores!(
    any_of_the_keys_verifies_all_and_extends_a_checkpoint_under_any,
    a_rotation_starts_no_run_again_and_supersedes_no_policy,
    only_the_present_key_hands_over_and_only_once,
    a_retired_key_and_a_key_that_was_not_handed_over_to_are_not_believed,
    a_backup_from_before_a_rotation_is_handed_over_again_and_recovered,
);

async fn any_of_the_keys_verifies_all_and_extends_a_checkpoint_under_any(store: Store) {
    let mut world = World::new(store).await;
    let (mut keys, mut kept, mut runs) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..3 {
        runs.push(world.finish_a_run(&world.node().await).await);
        keys.push(world.key.clone());
        kept.push(world.ledger.checkpoint(ORG).await.unwrap());
        world = world.rotate().await;
    }
    keys.push(world.key.clone());
    world.publish(&resources(&[ORG, "later"])).await;

    for key in &keys {
        for since in &kept {
            assert_eq!(world.verify_since(key, Some(since)).await.unwrap().key, world.key.verifier_key());
        }
        let key = key.verifier_key();
        assert_eq!(world.ledger.prove(runs[0]).await.unwrap().check(&key).unwrap().len(), 8);
        verify(world.ledger.export("later").await.unwrap(), &key, None).await.unwrap().unwrap();
    }
    let handover = format!(r#""signer":"{}","#, keys[2].public());
    let export = world.export().await;
    assert!(export.lines().rfind(|line| line.contains("rotated")).unwrap().contains(&handover));
}

async fn a_rotation_starts_no_run_again_and_supersedes_no_policy(store: Store) {
    let world = World::new(store).await;
    let (first, policy) = (OperatorApi::submit(&world.ledger, object("once")).await, world.policy().await);

    let world = world.rotate().await;
    world.publish(&resources(&[ORG])).await;
    assert_eq!(
        (OperatorApi::submit(&world.ledger, object("once")).await, world.policy().await),
        (first, policy)
    );
}

async fn only_the_present_key_hands_over_and_only_once(store: Store) {
    let old = World::new(store).await;
    let new = SecretKey::generate();
    let open = async |key: &SecretKey, previous: Option<&SecretKey>| {
        World::open(old.site.clone(), key.clone(), |config| config.previous_key = previous.cloned()).await
    };
    let complaint = async |key, previous| match open(key, previous).await {
        Err(Error::Unusable(complaint)) => complaint,
        other => panic!("{:?}", other.err()),
    };
    let stranger = SecretKey::generate();
    assert!(complaint(&new, None).await.contains("another key"));
    assert!(complaint(&new, Some(&stranger)).await.contains("another key"));

    let (one, two) = tokio::join!(open(&new, Some(&old.key)), open(&new, Some(&old.key)));
    assert_eq!((one.unwrap().size().await, two.unwrap().size().await), (2, 2));
    assert!(complaint(&old.key, Some(&new)).await.contains("retired"));

    // The replica that still has the old key signs nothing more.
    assert!(old.ledger.checkpoint(ORG).await.unwrap_err().is_retryable());
    assert!(UserApi::submit(&old.ledger, submission(ORG)).await.unwrap_err().is_retryable());
    assert!(old.ledger.failed().await.to_string().contains("rotated"));
}

async fn a_retired_key_and_a_key_that_was_not_handed_over_to_are_not_believed(store: Store) {
    let world = World::new(store).await;
    let (retired, before, material) = (world.key.clone(), world.export().await, world.policy().await);
    let world = world.rotate().await;
    let export = world.export().await;

    let entry = Entry { namespace: Some(ORG.into()), ..Entry::new(Event::Policy { rules: None, material }) };
    let forged = forge((&export, 2), &retired, &entry);
    assert_eq!(offline(&world, forged.as_bytes()).unwrap_err().problem, Problem::WrongSigner);
    assert_eq!(offline(&world, before.as_bytes()), Err(Problem::OtherLedger.into()));

    let usurper = World { key: SecretKey::generate(), ..world.twin().await };
    let renamed = export.replacen(&world.key.public().to_string(), &usurper.key.public().to_string(), 1);
    assert_eq!(offline(&usurper, renamed.as_bytes()), Err(Problem::OtherLedger.into()));
}

async fn a_backup_from_before_a_rotation_is_handed_over_again_and_recovered(store: Store) {
    let world = World::new(store).await.backed_up().await;
    let old = world.key.clone();
    let world = world.rotate().await;
    world.ledger.close().await.unwrap();
    world.site.restore().await;

    let world =
        World::open(world.site, world.key, |config| config.previous_key = Some(old.clone())).await.unwrap();
    assert_eq!(world.verify().await.unwrap_err().problem, Problem::Cut { size: 2 });
    world.ledger.recover(ORG, "admin").await.unwrap();
    world.verify_since(&old, None).await.unwrap();
    verify(world.ledger.export_closed(ORG, 0).await.unwrap(), &old.verifier_key(), None)
        .await
        .unwrap()
        .unwrap();
}
