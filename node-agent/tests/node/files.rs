//! Documents, and the tools that edit, find and export, through the gate.

use std::{fs, path::Path};

use aedile_crds::{Class, Phase};
use serde_json::{Value, json};

use crate::world::{IBAN, World, read, script, write, yaml};

async fn world() -> World {
    let mut world = World::new().await;
    let tools: Value = yaml("['file_*', 'notebook_*', table_export, code_context]");
    (world.policy["tools"]["allow"], world.agent["tools"]) = (tools.clone(), tools);
    world
}

fn fixture(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("documents/fixtures").join(name)).unwrap()
}

fn notebook(source: &str) -> String {
    json!({"nbformat": 4, "metadata": {}, "cells": [{"cell_type": "markdown", "metadata": {}, "source": source}]}).to_string()
}

fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("file_edit", json!({"path": path, "old_text": old, "new_text": new}))
}

/// Each call that puts `text` into the folder at `dir`, which has a `note.txt` and a `note.ipynb`.
fn writes(dir: &str, text: &str) -> [(&'static str, Value); 3] {
    [
        edit(&format!("{dir}/note.txt"), "old", text),
        (
            "notebook_edit",
            json!({"path": format!("{dir}/note.ipynb"), "operations": [{"op": "insert", "source": text}]}),
        ),
        ("table_export", json!({"path": format!("{dir}/note.csv"), "rows": [text]})),
    ]
}

#[tokio::test]
async fn a_canary_that_any_tool_brings_in_stays_inside() {
    let world = world().await;
    world.file("/tenders/text/canary-name.txt", format!("old {IBAN}"));
    world.file("/tenders/book/n.ipynb", notebook(IBAN));
    world.file("/tenders/code/AGENTS.md", IBAN);
    let mut cases = vec![
        (("file_glob", json!({"pattern": "/tenders/text/*"})), "canary-name"),
        (("file_grep", json!({"pattern": "DE[^8]", "path": "/tenders/text"})), "No match"),
        (edit("/tenders/text/canary-name.txt", "absent", ""), "does not have old_text"),
        (("notebook_read", json!({"path": "/tenders/book/n.ipynb"})), IBAN),
        (("code_context", json!({"folder": "/tenders/code"})), IBAN),
    ];
    for (name, canary) in [
        ("contract.pdf", "Hosting"),
        ("contract.docx", "Hosting"),
        ("pitch.pptx", "Our offer"),
        ("fees.xlsx", "Fees of the year"),
        ("fees.xls", "Fees of the year"),
        ("fees.ods", "Fees of the year"),
    ] {
        world.file(&format!("/tenders/{name}"), fixture(name));
        // The IBAN is on another page, in the notes, or on a hidden sheet.
        let page = if name.ends_with("pdf") { 2 } else { 1 };
        cases.push((("file_read", json!({"path": format!("/tenders/{name}"), "page": page})), canary));
    }
    let _worker = world.start().await;
    for (call, canary) in cases {
        world.all_answer(script(std::slice::from_ref(&call)));
        let run = world.ask("Look.").await;
        assert_eq!((run.phase, run.class), (Phase::Succeeded, Class::Confidential), "{call:?}");
        assert!(run.answer.unwrap().contains(canary), "{call:?}");
        assert!(!world.outside.saw(canary) && !world.eu.saw(canary), "{call:?}");
    }
    world.assert_verifies().await;
}

#[tokio::test]
async fn no_tool_writes_a_canary_into_a_folder_that_is_not_cleared_for_it() {
    let world = world().await;
    world.file("/matters/secret.txt", "canary");
    for dir in ["/matters", "/wiki", "/tenders"] {
        world.file(&format!("{dir}/note.txt"), "old");
        world.file(&format!("{dir}/note.ipynb"), notebook("old"));
    }
    let calls = [
        &writes("/wiki", "x")[..],
        &[read("secret.txt")],
        &writes("/tenders", "canary"),
        &writes("/matters", "canary"),
    ];
    world.all_answer(script(&calls.concat()));
    let _worker = world.start().await;
    let run = world.ask("Copy.").await;
    assert_eq!((run.phase, run.tool_calls, run.refusals), (Phase::Succeeded, 4, 6));
    let decisions = world.decisions(run.run).await;
    for (tool, name) in
        [("file_edit", "note.txt"), ("notebook_edit", "note.ipynb"), ("table_export", "note.csv")]
    {
        let has_canary = |dir| {
            fs::read_to_string(world.path(&format!("{dir}/{name}"))).is_ok_and(|text| text.contains("canary"))
        };
        assert!(has_canary("/matters") && !has_canary("/tenders"), "{tool}");
        for refusal in ["ReadOnly", "AboveClearance"] {
            assert!(decisions.contains(&format!("{tool} Refused({refusal})")), "{decisions:?}");
        }
    }
    world.assert_verifies().await;
}

#[tokio::test]
async fn what_file_read_is_denied_no_other_tool_tells() {
    let mut world = world().await;
    world.policy["tools"]["deny"] = yaml("[{tool: file_read, argument: '/tenders/hr/**'}]");
    world.file("/tenders/hr/canary.ipynb", notebook("canary"));
    world.file("/tenders/hr/pay.ipynb", notebook("canary"));
    world.file("/tenders/hr/AGENTS.md", "canary");
    let path = "/tenders/hr/pay.ipynb";
    world.all_answer(script(&[
        ("notebook_read", json!({"path": path})),
        ("file_grep", json!({"pattern": "can", "path": path})),
        ("file_glob", json!({"pattern": "/tenders/**"})),
        ("code_context", json!({"folder": "/tenders/hr"})),
        edit(path, "can", "tin"),
    ]));
    let _worker = world.start().await;
    assert_eq!(world.ask("Look.").await.answer.unwrap(), format!("{path} may not be read."));
    assert!([&world.inside, &world.eu, &world.outside].iter().all(|stub| !stub.saw("canary")));
}

#[tokio::test]
async fn a_bad_document_is_an_error_for_the_model_and_the_run_goes_on_inside() {
    let world = world().await;
    world.file("/tenders/cut.docx", &fixture("contract.docx")[..4000]);
    world.all_answer(script(&[read("/tenders/cut.docx"), write("/matters/after.txt", "x")]));
    let _worker = world.start().await;
    let run = world.ask("Read.").await;
    assert_eq!((run.phase, run.class, run.tool_calls), (Phase::Succeeded, Class::Restricted, 2));
    assert!(world.inside.saw("/tenders/cut.docx is damaged"));
}
