use std::collections::BTreeMap;

use aedile_crds::{AgentSpec, Class, Invalid, LabelSelector, PolicySpec, RunSpec, SubstrateSpec, TimeSpan};

use crate::parse;

fn paths(result: Result<(), Vec<Invalid>>) -> String {
    result.err().unwrap_or_default().into_iter().map(|fault| fault.path).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_substrates_faults_are_named_by_path() {
    let cases = [
        ("openai: {baseUrl: 'https://a.example/v1', model: m}", ""),
        ("", "spec"),
        ("openai: {baseUrl: 'http://a', model: m}, anthropic: {baseUrl: 'http://a', model: m}", "spec"),
        (
            "quality: 101, openai: {baseUrl: a.example, model: ''}",
            "spec.quality spec.openai.baseUrl spec.openai.model",
        ),
        ("openai: {baseUrl: 'https://me:key@a.example', model: m}", "spec.openai.baseUrl"),
        (
            "openai: {baseUrl: 'https://a.example?v=1', model: m, headers: {a b: c}}",
            "spec.openai.baseUrl spec.openai.headers.a b",
        ),
        (
            "openai: {baseUrl: 'http://a', model: m, apiKeySecretRef: {name: ../x, key: ..}}",
            "spec.openai.apiKeySecretRef.name spec.openai.apiKeySecretRef.key",
        ),
        ("llamaServer: {model: {url: 'https://a.example/m.gguf'}}", "spec.llamaServer.model.sha256"),
        (
            "llamaServer: {model: {repo: a/b, file: ../../c}, parallel: 0}",
            "spec.llamaServer.model.file spec.llamaServer.parallel",
        ),
        ("llamaServer: {model: {path: m.gguf}}", "spec.llamaServer.model.volume"),
    ];
    for (fields, expected) in cases {
        let spec: SubstrateSpec = parse(&format!("{{jurisdiction: eu, maxClass: public, {fields}}}"));
        assert_eq!(paths(spec.validate()), expected, "{fields}");
    }
}

#[test]
fn a_policys_faults_are_named_by_path() {
    let cases = [
        ("", ""),
        (
            "folders: [{name: a, volume: {}}, {name: a, writable: true, subPath: /x, volume: {configMap: {name: c}}}]",
            "spec.folders[1].name spec.folders[0].volume spec.folders[1].writable spec.folders[1].subPath",
        ),
        (
            "classification: {rules: [{class: internal}, {class: internal, terms: [' ']}]}",
            "spec.classification.rules[0] spec.classification.rules[1].terms[0]",
        ),
        (
            "placement: [{class: public, allow: []}, {class: public, allow: [A]}]",
            "spec.placement[1].class spec.placement[1].allow[0]",
        ),
        ("placement: [{class: confidential, allow: [], onUnavailable: brief, briefClass: internal}]", ""),
        (
            "placement: [{class: confidential, allow: [], onUnavailable: brief}]",
            "spec.placement[0].briefClass",
        ),
        (
            "placement: [{class: internal, allow: [], onUnavailable: brief, briefClass: internal}]",
            "spec.placement[0].briefClass",
        ),
        (
            "placement: [{class: restricted, allow: [], onUnavailable: brief, briefClass: public}]",
            "spec.placement[0].onUnavailable",
        ),
        (
            "limits: {budget: {steps: 0, wallClock: 0s}}",
            "spec.limits.budget.steps spec.limits.budget.wallClock",
        ),
    ];
    for (fields, expected) in cases {
        let spec: PolicySpec = parse(&format!("{{namespaceSelector: {{}}, {fields}}}"));
        assert_eq!(paths(spec.validate()), expected, "{fields}");
    }
}

#[test]
fn an_agents_and_a_runs_faults_are_named_by_path() {
    let agent: AgentSpec = parse(
        "{mission: ' ', model: {substrates: [], temperature: 3}, folders: [{name: a, subPath: b/../..}]}",
    );
    assert_eq!(
        paths(agent.validate()),
        "spec.mission spec.model.substrates spec.model.temperature spec.folders[0].subPath"
    );
    let run = RunSpec {
        agent: Some("Helper".into()),
        message: Some("é".repeat(aedile_crds::MAX_RUN_MESSAGE + 1)),
        ..RunSpec::default()
    };
    assert_eq!(paths(run.validate()), "spec.agent spec.message");
}

#[test]
fn a_misspelt_key_is_refused_at_any_depth() {
    for yaml in [
        "{namespaceSelector: {matchLabel: {a: b}}}",
        "{namespaceSelector: {}, runtime: {tolerations: [{keys: a}]}}",
    ] {
        assert!(serde_yaml::from_str::<PolicySpec>(yaml).unwrap_err().to_string().contains("unknown field"));
    }
}

#[test]
fn omitted_and_empty_differ_and_a_folder_is_restricted_by_default() {
    let spec: PolicySpec =
        parse("{namespaceSelector: {}, tools: {allow: []}, folders: [{name: a, volume: {}}]}");
    assert_eq!(spec.folders[0].class, Class::Restricted);
    assert_eq!(serde_json::to_string(&spec.tools).unwrap(), r#"{"allow":[]}"#);
    assert_eq!(serde_json::to_string(&PolicySpec::default()).unwrap(), r#"{"namespaceSelector":{}}"#);
}

#[test]
fn a_time_span_is_written_in_its_largest_exact_unit() {
    for (given, written) in [("1h30m", "90m"), ("720h", "30d"), ("1500ms", "1500ms"), ("120s", "2m")] {
        assert_eq!(parse::<TimeSpan>(given).to_string(), written);
    }
    assert!(serde_yaml::from_str::<TimeSpan>("'10'").is_err());
}

#[test]
fn selectors_match_as_kubernetes_does() {
    let labels = BTreeMap::from([("org".to_owned(), "legal".to_owned())]);
    let cases = [
        ("{}", true),
        ("{matchLabels: {org: legal}}", true),
        ("{matchLabels: {org: legal, tier: gold}}", false),
        ("{matchExpressions: [{key: org, operator: In, values: [sales, legal]}]}", true),
        ("{matchExpressions: [{key: org, operator: NotIn, values: [legal]}]}", false),
        ("{matchExpressions: [{key: tier, operator: NotIn, values: [gold]}]}", true),
        ("{matchExpressions: [{key: tier, operator: Exists}]}", false),
        ("{matchExpressions: [{key: tier, operator: DoesNotExist}]}", true),
    ];
    for (selector, expected) in cases {
        assert_eq!(parse::<LabelSelector>(selector).matches(&labels), expected, "{selector}");
    }
}
