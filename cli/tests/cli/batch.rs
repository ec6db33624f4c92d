//! `aedile batch`.

use std::{fs, path::Path};

use aedile_stub::{Latch, Reply, Request};
use serde_json::{Value, json};

use crate::desk::{Desk, Ended, assert_says, object};

fn echo(request: &Request) -> Reply {
    Reply::say(format!("={}", request.user_text()))
}

async fn desk(table: &str) -> Desk {
    let desk = Desk::new().await;
    fs::write(desk.path("in.csv"), table).unwrap();
    desk.inside.answer(echo);
    desk.outside.answer(echo);
    desk
}

async fn batch(desk: &Desk, words: &str) -> Ended {
    desk.write_manifests();
    desk.aedile(&format!("batch -f all.yaml {words}")).await
}

fn copy_fixture(desk: &Desk, name: &str, to: &str) {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../node-agent/documents/fixtures");
    fs::copy(fixtures.join(name), desk.path(to)).unwrap();
}

/// One column of `out.json`.
fn column(desk: &Desk, name: &str) -> Value {
    let rows: Vec<Value> = serde_json::from_slice(&fs::read(desk.path("out.json")).unwrap()).unwrap();
    rows.iter().map(|row| row[name].clone()).collect()
}

#[tokio::test]
async fn each_row_gets_its_own_run_and_class_and_keeps_its_columns() {
    let table =
        "\u{feff}Questions\r\n\r\nid;Question\r\n007;Why?\r\n;\r\n008;Is ann@example.com {id}?\r\n009;\r\n";
    let mut desk = desk(table).await;
    desk.policy["classification"]["rules"] = json!([{"class": "confidential", "detectors": ["email"]}]);
    let ended = batch(&desk, "reviewer in.csv {question}").await.exited(3);
    assert_says(&ended.stdout, &["3 items: 2 succeeded, 1 failed. The results are in in-results.csv"]);
    let results = fs::read_to_string(desk.path("in-results.csv")).unwrap();
    assert_eq!(
        results.lines().map(|line| line.rsplit_once(';').unwrap().0).collect::<Vec<_>>(),
        [
            "\u{feff}id;Question;answer;status;class;error",
            "007;Why?;'=Why?;Succeeded;public;",
            "008;Is ann@example.com {id}?;'=Is ann@example.com {id}?;Succeeded;confidential;",
            "009;;;Failed;;its message is empty",
        ]
    );
    assert!(desk.outside.saw("Why?") && !desk.outside.saw("ann@"));
    assert_eq!(fs::read_to_string(desk.path("in.csv")).unwrap(), table);
}

#[tokio::test]
async fn a_killed_batch_goes_on_in_order_and_does_nothing_twice() {
    let rows: Vec<_> = (0..40).map(|number| number.to_string()).collect();
    let (desk, latch) = (desk(&format!("n\n{}", rows.join("\n"))).await, Latch::default());
    let held = latch.clone();
    desk.outside.answer(move |request| match request.user_text().as_str() {
        "3" | "20" => echo(request).held_by(&held),
        _ => echo(request),
    });
    desk.write_manifests();
    let mut first = desk.start("batch -f all.yaml reviewer in.csv {n} -o out.json --parallel 2");
    // Both places are then taken by an item that is held back, so all the others before it are done.
    desk.outside.wait_for_calls(21).await;
    first.kill().await.unwrap();
    assert!(!desk.path("out.json").exists());

    latch.release();
    let reversed: Vec<_> = rows.iter().rev().cloned().collect();
    fs::write(desk.path("in.csv"), format!("n\n{}", reversed.join("\n"))).unwrap();
    let summary = batch(&desk, "reviewer in.csv {n} -o out.json --json").await.json(0);
    assert!(summary["succeeded"] == 40 && summary["alreadyDone"].as_u64() >= Some(19), "{summary}");
    assert_eq!(column(&desk, "answer"), reversed.iter().map(|row| format!("={row}")).collect::<Value>());
    assert_eq!(desk.outside.calls().len(), 42);

    batch(&desk, "reviewer in.csv {n} -o out.json --name afresh").await.exited(0);
    assert_eq!(desk.outside.calls().len(), 82);
}

#[tokio::test]
async fn failed_items_run_again_only_when_asked_and_held_ones_are_resumed() {
    let mut desk = desk("ask\nfine\nfails\nann@example.com\n").await;
    desk.policy["classification"]["rules"] = json!([{"class": "restricted", "detectors": ["email"]}]);
    desk.policy["placement"][1]["allow"] = json!([]);
    desk.policy["limits"] = json!({"budget": {"steps": 1}});
    desk.outside.answer(|request| match request.user_text().as_str() {
        "fails" => Reply::call("file_read", json!({"path": "/notices/absent"})),
        _ => echo(request),
    });
    let words = "reviewer in.csv {ask} -o out.json";
    assert_says(&batch(&desk, words).await.exited(3).stderr, &["--retries 1", "resumes the held"]);
    assert_eq!(column(&desk, "status"), json!(["Succeeded", "Failed", "Held"]));

    desk.policy["placement"][1]["allow"] = json!(["inside"]);
    desk.outside.answer(echo);
    batch(&desk, words).await.exited(3);
    assert_eq!(column(&desk, "status"), json!(["Succeeded", "Failed", "Succeeded"]));
    batch(&desk, &format!("{words} --retries 5")).await.exited(0);
    assert_eq!((column(&desk, "error"), desk.outside.calls().len()), (json!([null, null, null]), 3));
}

#[tokio::test]
async fn a_workbook_is_read_and_written_and_an_answers_fields_become_columns() {
    let desk = desk("").await;
    copy_fixture(&desk, "fees.ods", "fees.ods");
    desk.outside.answer(|request| Reply::say(json!({"fee": 1, "seen": request.user_text()}).to_string()));
    batch(&desk, "reviewer fees.ods Check").await.exited(0);
    // The results are a table like any other.
    batch(&desk, "reviewer fees-results.xlsx {code}- -o out.json").await.exited(0);
    assert_eq!((column(&desk, "Code"), column(&desk, "fee (2)")), (json!(["007", ""]), json!(["1", "1"])));
    assert_eq!(
        column(&desk, "seen")[0],
        "Check\n\nClient: Müller, \"M\" & Co\nCode: 007\nFee: 4200\nDue: 2026-03-01"
    );
}

#[tokio::test]
async fn an_answer_with_too_many_fields_for_columns_stays_whole() {
    let desk = desk("a\n1\n").await;
    let answer = (0..=200).map(|field| (field.to_string(), 1)).collect::<Value>().to_string();
    desk.outside.queue([Reply::say(&answer)]);
    batch(&desk, "reviewer in.csv {a} -o out.json").await.exited(0);
    assert_eq!(column(&desk, "answer"), json!([answer]));
}

#[tokio::test]
async fn a_folders_files_are_restricted_unless_the_caller_or_their_folder_says_otherwise() {
    let desk = desk("").await;
    copy_fixture(&desk, "contract.docx", "contracts/b.docx");
    copy_fixture(&desk, "locked.pdf", "contracts/c.pdf");
    copy_fixture(&desk, "scan.pdf", "contracts/d.pdf");
    fs::write(desk.path("contracts/~$b.docx"), "a lock").unwrap();
    batch(&desk, "reviewer contracts {text} -o out.json").await.exited(3);
    assert_eq!(column(&desk, "path"), json!(["a.txt", "b.docx", "c.pdf", "d.pdf"]));
    assert_says(&column(&desk, "error").to_string(), &["null,null,\"the file needs a password"]);
    assert!(desk.inside.saw("Hosting") && desk.outside.calls().is_empty());

    batch(&desk, "reviewer contracts {text} -o out.json --class public").await.exited(3);
    assert_eq!(column(&desk, "class"), json!(["public", "public", null, "restricted"]));
    batch(&desk, "reviewer contracts /contracts/{path} -o out.json --glob *.docx").await.exited(0);
    assert_eq!(column(&desk, "answer"), json!(["=/contracts/b.docx"]));
}

#[tokio::test]
async fn a_workflow_takes_cells_as_typed_inputs() {
    let mut desk = desk("Client,Fee\nAcme,20\nBolt,\nCrane,many\n").await;
    let fields = json!({"client": {"type": "string"}, "fee": {"type": "integer", "default": 1}});
    let spec = json!({
        "inputs": {"type": "object", "properties": fields},
        "steps": [{"name": "ask", "agent": "reviewer", "message": "${inputs.client} ${inputs.fee + 1}"}],
        "output": "${steps.ask.output}",
    });
    desk.more.push(object("Workflow", "bill", spec));
    batch(&desk, "workflow/bill in.csv --input client={Client} --input fee={Fee} -o out.json")
        .await
        .exited(3);
    assert_eq!(column(&desk, "answer"), json!(["=Acme 21", "=Bolt 2", null]));
    assert_says(&column(&desk, "error").to_string(), &["fee"]);
}

#[tokio::test]
async fn a_workflows_step_exports_its_items_and_their_answers() {
    let mut desk = desk("").await;
    desk.policy["tools"]["allow"] = json!(["table_export"]);
    desk.more.push(object("Agent", "echo", json!({"mission": "Repeat."})));
    let arguments = json!({"path": "out.csv", "items": "${inputs.names}", "rows": "${steps.ask.output}"});
    let spec = json!({
        "folders": [{"name": "notices", "write": true}],
        "consents": ["write"],
        "steps": [
            {"name": "ask", "forEach": "${inputs.names}", "agent": "echo", "message": "${item}"},
            {"name": "export", "tool": "table_export", "arguments": arguments},
        ],
    });
    desk.more.push(object("Workflow", "all", spec));
    desk.write_manifests();
    desk.aedile(r#"run -f all.yaml workflow/all {"names":["a","b"]}"#).await.exited(0);
    let written = fs::read_to_string(desk.path("notices/out.csv")).unwrap();
    assert_eq!(written, "\u{feff}item,answer\r\na,'=a\r\nb,'=b\r\n");
}

#[tokio::test]
async fn a_mistake_is_named_before_anything_runs() {
    let desk = desk("a,b\n1,2\n").await;
    fs::write(desk.path("open.csv"), "a,b\n1,2\n\"3,4\n").unwrap();
    std::os::unix::fs::symlink("in.csv", desk.path("link.csv")).unwrap();
    for (words, cause) in [
        ("reviewer in.csv {c}", "there is no column \"c\"; there are a, b"),
        ("reviewer in.csv", "needs a message"),
        ("reviewer open.csv {a}", "open.csv has a quote in the row that starts near line 3"),
        ("reviewer in.csv {a} -o link.csv", "only ever read"),
        ("reviewer contracts {path} -o contracts/out.csv", "only ever read"),
        ("reviewer in.csv {a} -o out.txt", ".xlsx, .csv or .json"),
        ("reviewer in.csv {a} --glob *.csv", "is for a folder"),
        ("nobody in.csv {a}", "there is no agent \"nobody\""),
    ] {
        assert_says(&batch(&desk, words).await.exited(1).stderr, &[cause]);
    }
    assert!(desk.outside.calls().is_empty() && !desk.path("in-results.csv").exists());
}
