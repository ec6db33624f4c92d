//! The workflow of `examples/reference/`, for a team with scripted models.

use std::fs;

use aedile_stub::{Reply, Request};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Team, repository};

/// What the reviewer writes to `/drafts/fees.md`.
pub const FEE_REPORT: &str = r#"Fees: [{"fee":4200},{"fee":12000}]"#;

impl Team {
    /// Readies the team for the example, and returns its Workflow and its `extractor`, moved to the
    /// team's namespace and folder. The team's own agent is the `reviewer`.
    pub fn add_fee_audit(&mut self) -> [Value; 2] {
        self.add_drafts();
        self.contracts["data"]["large.txt"] = json!("Monthly fee: 12,000 EUR\n");
        self.inside.answer(auditor);
        self.outside.answer(auditor);
        let mut extractor = self.example("agents.yaml", "Agent", "extractor");
        extractor["spec"]["folders"] = json!([{"name": "contracts"}]);
        [self.example("workflows.yaml", "Workflow", "fee-audit"), extractor]
    }

    /// The example's Run, over the team's two contracts.
    pub fn fee_audit_run(&self) -> Value {
        let mut run = self.example("workflows.yaml", "Run", "fee-audit-now");
        run["spec"]["inputs"]["contracts"] = json!(["contract.txt", "large.txt"]);
        run
    }

    fn example(&self, file: &str, kind: &str, name: &str) -> Value {
        let text = fs::read_to_string(repository("examples/reference").join(file)).expect("the example");
        let mut objects =
            serde_yaml::Deserializer::from_str(&text).map(|part| Value::deserialize(part).expect("YAML"));
        let mut found =
            objects.find(|it| it["kind"] == kind && it["metadata"]["name"] == name).expect("the object");
        found["metadata"]["namespace"] = json!(self.name);
        found
    }
}

/// The example's model, which also does all that a [`scripted_model`](crate::scripted_model) does.
pub fn auditor(request: &Request) -> Reply {
    let message = request.user_text();
    let file = message.strip_prefix("What is the monthly fee in ").map(|rest| rest.trim_end_matches('?'));
    let fees = message.strip_prefix("Write /drafts/fees.md from ").map(|rest| rest.trim_end_matches('.'));
    match (file, fees, request.tool_results().last()) {
        (Some(file), _, None) => Reply::call("file_read", json!({"path": file})),
        (Some(_), _, Some(contract)) => {
            let fee = contract.split_once("Monthly fee:").map_or("", |(_, fee)| fee);
            Reply::say(format!(r#"{{"fee": {}}}"#, fee.matches(char::is_numeric).collect::<String>()))
        }
        (_, Some(fees), None) => {
            Reply::call("file_write", json!({"path": "/drafts/fees.md", "content": format!("Fees: {fees}")}))
        }
        _ => crate::scripted_model(request),
    }
}
