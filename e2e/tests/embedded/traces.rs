//! What an OpenTelemetry collector receives.

use aedile_e2e::{CANARY, Report, exit};
use aedile_stub::{Reply, Stub};
use serde_json::json;

use crate::workspace::Workspace;

#[tokio::test]
async fn a_trace_has_each_step_of_a_run_and_no_material() {
    let (mut workspace, collector) = (Workspace::new().await, Stub::start().await);
    collector.answer(|_| Reply::status(200).body(""));
    workspace.team.contracts["data"][CANARY] = json!(CANARY);
    // A made-up tool and a server's error are material too.
    workspace.team.inside.queue([Reply::status(500).body(CANARY), Reply::call(CANARY, json!({}))]);

    let run = workspace.run(&format!("read {CANARY}")).env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url());
    let report: Report = run.env("AEDILE_LOG", "aedile=trace").exits(exit::SUCCESS).await.json();

    assert!(collector.calls().iter().all(|call| call.path == "/v1/traces"));
    for fact in
        [&report.run, &report.steps[0].id, "model call", "tool call", "file_read", "restricted", "overloaded"]
    {
        assert!(collector.saw(fact), "{fact}");
    }
    assert!(!collector.saw(CANARY));
}
