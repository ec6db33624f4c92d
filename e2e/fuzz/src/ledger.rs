//! The ledger's formats, starting from what the first release stored.

use std::{collections::HashMap, sync::LazyLock};

use aedile_ledger::{
    Batch, Checkpoint, Digest, Entry, Event, Payload, Record, SecretKey, VerifierKey,
    proof::RunProof,
    verify::{Fault, Report, Verifier},
};
use serde_json::{Value, json};

use crate::{Target, pieces, seeds};

macro_rules! fixture {
    ($name:literal) => {
        include_str!(concat!("../../../ledger/tests/fixtures/v1/", $name))
    };
}

const EXPORT: &str = fixture!("export.jsonl");
const PROOF: &str = fixture!("proof.json");
static KEY: LazyLock<SecretKey> = LazyLock::new(|| SecretKey::from_pem(fixture!("ledger.key")).unwrap());
static GENUINE: LazyLock<Report> = LazyLock::new(|| verify([EXPORT.as_bytes()]).unwrap());

fn verify<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<Report, Fault> {
    let mut verifier = Verifier::new(KEY.verifier_key(), None);
    pieces.into_iter().try_for_each(|piece| verifier.feed(piece))?;
    verifier.finish()
}

fn bodies() -> impl Iterator<Item = &'static str> {
    EXPORT.lines().filter_map(|line| line.split_once(r#","entry":"#)?.1.strip_suffix('}'))
}

fn record(body: &str) -> Record {
    serde_json::from_str(&json!({"body": body}).to_string()).unwrap()
}

/// What is read can be written, on one line, and reads back the same.
pub const ENTRIES: Target = Target {
    seeds: || seeds(bodies()),
    check: |input| {
        let entry = record(str::from_utf8(input).ok()?).entry().ok()?;
        let written = serde_json::to_string(&entry).unwrap();
        assert!(!written.contains('\n'));
        assert_eq!(record(&written).entry().unwrap(), entry);
        Some(())
    },
};

/// Decoding loses nothing but white space around a payload.
pub const BATCHES: Target = Target {
    seeds: || {
        let payload = Payload::new(&json!({"text": "Fee?"})).unwrap();
        let with_payload = |body| Record::new(record(body).entry().unwrap(), Some(payload.clone())).unwrap();
        seeds(
            bodies().map(|body| Batch::sign(&KEY, "legal", vec![record(body), with_payload(body)]).encode()),
        )
    },
    check: |input| {
        let batch = Batch::decode(input).ok()?;
        let encoded = batch.encode();
        assert!(encoded == input || encoded.len() < input.len());
        assert_eq!(Batch::decode(&encoded).unwrap().encode(), encoded);
        for record in batch.records() {
            if let (Ok(entry), Some(payload)) = (record.entry(), record.payload()) {
                assert_eq!(entry.payload, Some(payload.digest()));
            }
        }
        Some(())
    },
};

/// Only the genuine export verifies, and the verdict does not depend on how it arrives.
pub const EXPORTS: Target = Target {
    seeds: || seeds([EXPORT]),
    check: |input| {
        let verdict = verify([input]);
        assert_eq!(verify(pieces(input)), verdict);
        assert_eq!(verdict.ok()?, *GENUINE);
        Some(())
    },
};

/// Checkpoints, keys and proofs read back as they are written, and none vouches for anything new.
pub const CHECKPOINTS: Target = Target {
    seeds: || seeds([&GENUINE.checkpoint.to_string(), fixture!("verifier-key"), PROOF]),
    check: |input| {
        let text = str::from_utf8(input).ok()?;
        let proven = |proof| {
            let logged = serde_json::from_str::<RunProof>(proof).ok()?.check(&KEY.verifier_key()).ok()?;
            Some(logged.into_iter().map(|logged| (logged.position, logged.leaf)).collect::<Vec<_>>())
        };
        if let Ok(checkpoint) = text.parse::<Checkpoint>() {
            assert_eq!(checkpoint.to_string().parse(), Ok(checkpoint.clone()));
            let claim = |it: &Checkpoint| (it.origin().to_owned(), it.size(), it.root());
            assert!(
                !checkpoint.is_signed_by(&GENUINE.key) || claim(&checkpoint) == claim(&GENUINE.checkpoint)
            );
        } else if let Ok(key) = text.parse::<VerifierKey>() {
            assert_eq!(key.to_string().parse(), Ok(key));
        } else {
            let entries = proven(text)?;
            assert!(proven(PROOF).unwrap().starts_with(&entries));
        }
        Some(())
    },
};

/// Stands for the digest of the policy in force, which changes whenever the policy is mutated.
const CITED: &str = "@POLICY";

/// The input is entries, one to a line, which are signed here so that mutations get past the signature.
/// Whatever the verifier then accepts keeps the architecture's promise about placement.
pub const HISTORIES: Target = Target {
    seeds: || {
        let mut log: String = bodies().flat_map(|body| [body, "\n"]).collect();
        for record in bodies().map(record) {
            log = match record.entry().unwrap().event {
                Event::Policy { .. } => log.replace(&record.leaf().to_string(), CITED),
                Event::Enrolled { key, .. } => log.replace(&key.to_string(), &KEY.public().to_string()),
                _ => log,
            };
        }
        seeds([log.split_inclusive('\n').take(6).collect(), log])
    },
    check: |input| {
        let (mut policy, mut log) = (String::new(), Vec::new());
        for line in str::from_utf8(input).ok()?.lines() {
            let body = line.replace(CITED, &policy);
            let Ok(entry) = record(&body).entry() else { continue };
            if let Event::Policy { .. } = entry.event {
                policy = Digest::leaf(body.as_bytes()).to_string();
            }
            log.push((body, entry));
        }
        let fault = Verifier::new(KEY.verifier_key(), None).feed(signed(&log).as_bytes()).err();
        let accepted = fault.as_ref().map_or(log.len(), |fault| fault.position.unwrap() as usize);

        let mut in_force = HashMap::new();
        for (_, Entry { namespace, event, .. }) in &log[..accepted] {
            match event {
                Event::Policy { rules, .. } => drop(in_force.insert(namespace, rules)),
                Event::Inference { label, placement, .. } => {
                    let Some(substrate) = placement.destination() else { continue };
                    let rules = in_force[namespace].as_ref().unwrap();
                    assert!(rules.substrates[substrate].max_class >= label.class());
                }
                _ => {}
            }
        }
        fault.is_none().then_some(())
    },
};

/// An export's header, and the entries as one batch.
fn signed(log: &[(String, Entry)]) -> String {
    let key = KEY.verifier_key().to_string();
    let origin = format!("{}/legal", key.split('+').next().unwrap());
    let keys = json!({"first": KEY.public()});
    let header = json!({"export": 1, "org": "legal", "generation": 0, "closed": false, "origin": origin, "keys": keys});
    let batch = Batch::sign(&KEY, "legal", log.iter().map(|(body, _)| record(body)).collect());
    let signature = aedile_ledger::Signature(*batch.encode().first_chunk().unwrap());

    let lines = log.iter().enumerate().map(|(position, (body, entry))| {
        let mut place: Value =
            json!({"position": position, "step": entry.step(), "leaf": Digest::leaf(body.as_bytes())});
        if position + 1 == log.len() {
            (place["signer"], place["signature"]) = (json!(KEY.public()), json!(signature));
        }
        format!("{},\"entry\":{body}}}\n", place.to_string().trim_end_matches('}'))
    });
    format!("{header}\n{}", lines.collect::<String>())
}
