//! A workflow's `${…}`.

use aedile_crds::WorkflowSpec;
use aedile_workflows::{Graph, Progress};
use serde_json::{Value, json};

use crate::{Target, seeds};

fn render(template: &str, text: &str) -> Option<Value> {
    let spec = WorkflowSpec { output: Some(template.into()), ..WorkflowSpec::default() };
    let inputs = json!({"text": text, "n": 2, "fee": 2.5, "names": ["a", "é"], "row": {"z": null}});
    Progress::new(Graph::compile(&spec).ok()?, inputs).output().ok()
}

/// Any text can be escaped, text that is substituted is never read as a template, and an expression gives
/// the same value each time.
pub const TEMPLATES: Target = Target {
    seeds: || {
        seeds([
            "${inputs.n + 1} of ${inputs.names.join(', ')}: $${plain}",
            r#"${ {'}': "\"}", 'b': inputs.row}.map(key, key) }"#,
            "${inputs.names.filter(name, name.matches('^a')).map(name, name.substring(0, 1).size() * 2)}",
            "${has(inputs.row.z) ? json('[1]')[0] : int(inputs.fee) % inputs.n}",
            "${inputs.text.replace('a', 'b').split('e') + [string(inputs.fee), inputs.?no.orValue('')]}",
        ])
    },
    check: |input| {
        let text = str::from_utf8(input).ok()?;
        assert_eq!(render(&text.replace("${", "$${"), ""), Some(text.into()));
        assert_eq!(render("<${inputs.text}>", text), Some(format!("<{text}>").into()));
        let value = render(text, "a fee")?;
        assert_eq!(render(text, "a fee"), Some(value));
        Some(())
    },
};
