//! `aedile policy`.

mod cases;
mod check;
mod diff;
mod effective;
mod sign;

use std::fs;

use serde_json::{Value, json};

use crate::desk::{Desk, Ended};

const IBAN: &str = "DE89370400440532013000";

/// Runs `aedile policy WORDS -f all.yaml` on the desk's manifests, with no state folder and no cluster.
async fn offline(desk: &Desk, words: &str) -> Ended {
    desk.write_manifests();
    Ended::of(desk.bare(&format!("policy {words} -f all.yaml")).spawn().unwrap()).await
}

/// Account numbers stay inside, and are redacted while that is down.
fn guard_accounts(desk: &mut Desk) {
    desk.policy["classification"]["rules"] = json!([{"class": "confidential", "detectors": ["iban"]}]);
    let rule = json!({"class": "confidential", "allow": ["inside"], "onUnavailable": "redact"});
    desk.policy["placement"].as_array_mut().unwrap().push(rule);
}

fn write(desk: &Desk, name: &str, text: &str) {
    fs::write(desk.path(name), text).unwrap();
}

/// One text for each item of a list, made of the values at `pointers`.
fn rows(list: &Value, pointers: &[&str]) -> Vec<String> {
    let row = |item: &Value| {
        let cells = pointers.iter().filter_map(|pointer| item.pointer(pointer)?.as_str());
        cells.collect::<Vec<_>>().join(" ")
    };
    list.as_array().unwrap().iter().map(row).collect()
}
