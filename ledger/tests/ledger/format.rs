//! Our formats against other people's implementations.

use aedile_crds::Class::Public;
use aedile_ledger::proof::{Inclusion, Inclusions};
use aedile_ledger::{AuditApi, Checkpoint, Digest, MAX_BATCH_ENTRIES, UserApi};
use signed_note::{Note, StandardVerifier, VerifierList};
use tlog_tiles::{Hash, check_record, check_tree, record_hash};

use crate::fixture::{ORG, World};
use crate::samples::{self, result};
use crate::site::Store;

on_both_stores!(
    independent_implementations_accept_our_checkpoints_and_proofs,
    a_checkpoint_survives_a_shell_and_a_witness_but_not_an_edit,
    the_ledger_splits_its_own_entries_into_batches_that_verify,
    an_independent_implementation_accepts_a_runs_proof_after_a_rotation,
);

/// Checks the note's signature and reads it, with none of our code.
fn open_note(key: &str, checkpoint: &Checkpoint) -> tlog_tiles::Checkpoint {
    let note = Note::from_bytes(checkpoint.to_string().as_bytes()).unwrap();
    let (verified, _) =
        note.verify(&VerifierList::new(vec![Box::new(StandardVerifier::new(key).unwrap())])).unwrap();
    assert_eq!(verified.len(), 1);
    tlog_tiles::Checkpoint::from_bytes(note.text()).unwrap()
}

fn hashes(proof: Vec<Digest>) -> Vec<Hash> {
    proof.into_iter().map(|digest| Hash(digest.0)).collect()
}

async fn independent_implementations_accept_our_checkpoints_and_proofs(store: Store) {
    let world = World::new(store).await;
    let (node, key) = (world.node().await, world.ledger.verifier_key().await.unwrap().to_string());
    let mut trees = vec![open_note(&key, &world.ledger.checkpoint(ORG).await.unwrap())];
    let mut claim = world.start(&node).await;
    for entries in [1, 1, 10, 1, 15, 1, 1, 31, 37, 27, 171] {
        node.append(&mut claim, vec![result(Public); entries]).await.unwrap();
        trees.push(open_note(&key, &world.ledger.checkpoint(ORG).await.unwrap()));
    }
    let export = world.export().await;
    let bodies: Vec<_> =
        export.lines().filter_map(|line| line.split_once(r#","entry":"#)?.1.strip_suffix('}')).collect();

    for (index, new) in trees.iter().enumerate() {
        for old in &trees[..=index] {
            let proof = hashes(world.ledger.consistency_proof(ORG, old.size(), new.size()).await.unwrap());
            check_tree(&proof, new.size(), *new.hash(), old.size(), *old.hash()).unwrap();

            let position = old.size() - 1;
            let proof = hashes(world.ledger.inclusion_proof(ORG, position, new.size()).await.unwrap());
            let leaf = record_hash(bodies[position as usize].as_bytes());
            check_record(&proof, new.size(), *new.hash(), position, leaf).unwrap();
        }
    }
}

async fn a_checkpoint_survives_a_shell_and_a_witness_but_not_an_edit(store: Store) {
    let world = World::new(store).await;
    let (checkpoint, key) = (world.ledger.checkpoint(ORG).await.unwrap(), world.key.verifier_key());
    let note = checkpoint.to_string();

    assert_eq!(note.trim_end().parse(), Ok(checkpoint));
    assert_eq!(format!("{key}\n").parse(), Ok(key.clone()));
    assert!(format!("{note}\u{2014} witness AAAAAAAA\n").parse::<Checkpoint>().unwrap().is_signed_by(&key));
    assert!(!note.replacen("\n1\n", "\n2\n", 1).parse::<Checkpoint>().unwrap().is_signed_by(&key));
}

async fn the_ledger_splits_its_own_entries_into_batches_that_verify(store: Store) {
    let world = World::new(store).await;
    let names: Vec<_> = (0..=MAX_BATCH_ENTRIES).map(|number| format!("team-{number}")).collect();
    let mut resources = samples::resources(&names.iter().map(String::as_str).collect::<Vec<_>>());
    let in_one_org = |name| (name, [(aedile_crds::ORG_LABEL.into(), ORG.into())].into());
    resources.namespaces = names.into_iter().map(in_one_org).collect();
    let namespaces = resources.namespaces.len() as u64;
    world.publish(&resources).await;
    // Withdrawing them all is one unbroken series of entries.
    world.publish(&samples::resources(&[])).await;

    assert_eq!(world.verify().await.unwrap().counts.policies, 2 * (namespaces + 1));
}

async fn an_independent_implementation_accepts_a_runs_proof_after_a_rotation(store: Store) {
    let world = World::new(store).await;
    let run = world.finish_a_run(&world.node().await).await;
    let world = world.rotate().await;

    let key = world.ledger.verifier_key().await.unwrap().to_string();
    let Inclusions { checkpoint, entries } = world.ledger.prove(run).await.unwrap().logs.remove(0);
    let tree = open_note(&key, &checkpoint);
    assert_eq!(entries.len(), 8);
    for Inclusion { position, entry, path } in entries {
        check_record(&hashes(path), tree.size(), *tree.hash(), position, record_hash(entry.as_bytes()))
            .unwrap();
    }
}
