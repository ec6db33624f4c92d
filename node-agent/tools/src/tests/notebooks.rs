use std::fs;

use aedile_crds::Class;
use serde_json::{Value, json};

use super::{IBAN, World, assert_fails};

fn notebook() -> Value {
    let outputs = json!([
        {"output_type": "stream", "name": "stdout", "text": ["a\n", "b\n"]},
        {"output_type": "display_data", "metadata": {}, "data": {"image/png": "iVBORw0KGgo="}},
        {"output_type": "error", "ename": "KeyError", "evalue": "'x'", "traceback": []},
    ]);
    json!({"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": {"name": "python3"}}, "cells": [
        {"id": "a", "cell_type": "markdown", "metadata": {}, "source": "# Fees"},
        {"id": "b", "cell_type": "code", "metadata": {"old": 1}, "source": ["x = 1\n", "x"], "execution_count": 3, "outputs": outputs},
    ]})
}

#[test]
fn cells_are_shown_with_their_outputs_under_the_label_of_the_whole_file() {
    let (world, mut notebook) = (World::new(), notebook());
    let read = |notebook: &Value| {
        world.file("docs/n", notebook.to_string()).call("notebook_read", json!({"path": "n"}))
    };
    let shown = read(&notebook);
    let lines: Vec<_> = shown.text.lines().map(|line| line.split_once(": ").unwrap().1).collect();
    assert_eq!(
        lines.join("|"),
        "[Cell 0: markdown]|# Fees|[Cell 1: code]|x = 1|x|[Output]|a|b|[Output]|[Not shown: image/png]|[Output]|KeyError: 'x'"
    );
    assert_eq!(shown.label.class(), Class::Public);
    notebook["cells"][1]["outputs"][1]["data"]["text/html"] = json!([IBAN]);
    assert_eq!(read(&notebook).label.provenance, Class::Confidential);
    assert_fails(&read(&json!({"nbformat": 3})), "nbformat 4");
    let broken = world.file("docs/n", format!("{{\n{IBAN}")).call("notebook_read", json!({"path": "n"}));
    assert_fails(&broken, "breaks at line 2");
    assert_eq!(broken.label.provenance, Class::Confidential);
}

#[test]
fn operations_apply_in_order_and_keep_the_rest() {
    let (world, mut expected) = (World::new(), notebook());
    let operations = json!([
        {"op": "delete", "index": 0},
        {"op": "edit", "index": 0, "source": "y = 2\ny"},
        {"op": "update_metadata", "index": 0, "metadata": {"old": null, "tags": ["t"]}},
        {"op": "update_metadata", "metadata": {"title": "Fees"}},
        {"op": "insert", "cell_type": "markdown", "source": "End"},
    ]);
    let done = world
        .file("docs/n", expected.to_string())
        .call("notebook_edit", json!({"path": "n", "operations": operations}));
    assert_eq!(done.text, "Changed the notebook, which now has 2 cells, in /docs/n.");

    let text = fs::read_to_string(world.path("docs/n")).unwrap();
    let saved: Value = serde_json::from_str(&text).unwrap();
    expected["metadata"]["title"] = json!("Fees");
    expected["cells"] = json!([
        {"id": "b", "cell_type": "code", "metadata": {"tags": ["t"]}, "source": ["y = 2\n", "y"], "execution_count": null, "outputs": []},
        {"id": saved["cells"][1]["id"].as_str().unwrap(), "cell_type": "markdown", "metadata": {}, "source": ["End"]},
    ]);
    assert_eq!(saved, expected);
    assert!(text.starts_with("{\n \"cells\": [\n  {\n") && text.ends_with("}\n"));
}

#[test]
fn one_bad_operation_leaves_the_notebook_as_it_was() {
    let world = World::new();
    let operations = json!([{"op": "delete", "index": 0}, {"op": "edit", "index": 1, "source": ""}]);
    let failed = world
        .file("docs/n", notebook().to_string())
        .call("notebook_edit", json!({"path": "n", "operations": operations}));
    assert_fails(&failed, "is unchanged: operations[1] needs an index below 1");
    assert_eq!(fs::read_to_string(world.path("docs/n")).unwrap(), notebook().to_string());
}
