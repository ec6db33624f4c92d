use super::*;
use crate::catalog::{
    Compiled, PolicySource, Problem, ProblemKind, Resources, SHARED_POOL, Subject, compile, model_pool,
};

const MATTERS: &str = "folders: [{name: matters, volume: {persistentVolumeClaim: {claimName: matters}}}]";

fn selecting(org: &str, fields: &str) -> PolicySource {
    yaml::<PolicySpec>(&format!(
        "{{namespaceSelector: {{matchLabels: {{aedile.dev/org: {org}}}}}, {fields}}}"
    ))
    .into()
}

fn resources() -> Resources {
    let labelled =
        |name: &str, org: &str| (name.to_owned(), BTreeMap::from([("aedile.dev/org".into(), org.into())]));
    Resources {
        namespaces: BTreeMap::from([
            labelled("legal", "law"),
            labelled("courts", "law"),
            labelled("sales", "sales"),
        ]),
        substrates: substrates(),
        policies: BTreeMap::from([("floor".into(), policy("tools: {allow: [file_read]}").into())]),
        ..Resources::default()
    }
}

fn held(compiled: &Compiled) -> Vec<&str> {
    let namespaces = compiled.catalog.namespaces.iter();
    namespaces.filter(|(_, namespace)| namespace.policy.is_err()).map(|(name, _)| name.as_str()).collect()
}

#[test]
fn organisations_never_share_a_pool_that_has_folders() {
    let mut resources = resources();
    resources.policies.insert("law".into(), selecting("law", MATTERS));
    let pool = |compiled: &Compiled, namespace: &str| compiled.catalog.namespaces[namespace].pool.clone();
    let compiled = compile(&resources);
    assert_eq!(pool(&compiled, "legal"), pool(&compiled, "courts"));
    assert_eq!(pool(&compiled, "sales"), SHARED_POOL);

    resources.policies.insert("sales".into(), selecting("sales", MATTERS));
    let compiled = compile(&resources);
    assert_ne!(pool(&compiled, "sales"), pool(&compiled, "legal"));
}

#[test]
fn a_pool_gets_only_the_secrets_of_its_own_policies() {
    let mut resources = resources();
    let terms = "classification: {rules: [{class: restricted, termsFrom: {secretKeyRef: {name: clients, key: terms}}}]}";
    resources.policies.insert("law".into(), selecting("law", &format!("{MATTERS}, {terms}")));
    let catalog = compile(&resources).catalog;
    assert_eq!(catalog.pools[&catalog.namespaces["legal"].pool].secrets.first().unwrap().name, "clients");
    assert!(catalog.pools[SHARED_POOL].secrets.is_empty());
}

#[test]
fn an_invalid_policy_holds_what_it_selects_or_last_selected() {
    let with = |source| {
        let mut resources = resources();
        resources.policies.insert("law".into(), source);
        compile(&resources)
    };
    let bad_glob = selecting("law", "tools: {deny: [{tool: '*', argument: 'hr/**'}]}");
    assert_eq!(held(&with(bad_glob.clone())), ["courts", "legal"]);
    assert_eq!(
        held(&with(PolicySource { last_selected: ["sales".into()].into(), ..bad_glob })),
        ["courts", "legal", "sales"]
    );

    let unreadable = PolicySource {
        spec: Err("unknown key".into()),
        selector: None,
        last_selected: ["legal".into()].into(),
    };
    assert_eq!(held(&with(unreadable.clone())), ["legal"]);
    assert_eq!(
        held(&with(PolicySource { last_selected: [].into(), ..unreadable })),
        ["courts", "legal", "sales"]
    );
}

#[test]
fn a_bad_pattern_is_reported_by_its_place_and_not_quoted() {
    let mut resources = resources();
    resources.policies.insert(
        "law".into(),
        selecting("law", "classification: {rules: [{class: restricted, patterns: ['Heron(']}]}"),
    );
    let compiled = compile(&resources);
    assert_eq!(held(&compiled), ["courts", "legal"]);
    assert!(compiled.problems[0].path.starts_with("spec.classification.rules[0]"));
    assert!(!format!("{:?}", compiled.problems).contains("Heron"));
}

#[test]
fn a_missing_required_policy_holds_everything() {
    let compiled = compile(&Resources { required_policies: ["baseline".into()].into(), ..resources() });
    assert_eq!(held(&compiled), ["courts", "legal", "sales"]);
}

#[test]
fn an_agent_stays_in_force_while_its_bad_references_are_named() {
    let mut resources = resources();
    let agent = "{mission: m, model: {substrates: [gone]}, tools: [file_raed, file_write, 'file_*'], folders: [{name: hr}]}";
    resources.agents.insert(("legal".into(), "clerk".into()), yaml(agent));
    let compiled = compile(&resources);
    assert!(compiled.catalog.namespaces["legal"].agents.contains_key("clerk"));
    assert!(compiled.problems.iter().all(|problem| problem.kind == ProblemKind::Unresolved));
    let named: Vec<_> = compiled
        .problems
        .iter()
        .map(|problem| (problem.path.as_str(), problem.message.split('"').nth(1).unwrap()))
        .collect();
    assert_eq!(
        named,
        [
            ("spec.folders[0].name", "hr"),
            ("spec.model.substrates[0]", "gone"),
            ("spec.tools[0]", "file_raed"),
            ("spec.tools[1]", "file_write"),
        ]
    );
}

#[test]
fn model_pools_have_short_distinct_names() {
    assert_eq!(model_pool("local"), "model-local");
    assert_ne!(model_pool("qwen3.5"), model_pool("qwen3-5"));
    assert!(model_pool(&"a".repeat(253)).len() <= 50);
}

#[test]
fn a_workflow_is_invalid_for_its_own_faults_and_unresolved_for_what_it_runs() {
    let mut resources = resources();
    let runs = |other: &str| format!("steps: [{{name: a, workflow: {other}}}]");
    let leaf =
        "{folders: [{name: hr}], steps: [{name: a, agent: gone, message: m}, {name: b, tool: file_write}]}";
    for (name, spec) in [
        ("four", runs("three")),
        ("three", runs("two")),
        ("two", runs("leaf")),
        ("leaf", leaf.into()),
        ("loop", runs("loop")),
        ("mixed", "steps: [{name: a, tool: file_read, message: m, parallelism: 2}]".into()),
        ("typo", "steps: [{name: a, tool: file_read, needs: [b]}]".into()),
        ("user", runs("typo")),
    ] {
        resources.workflows.insert(("legal".into(), name.into()), yaml(&spec));
    }

    let compiled = compile(&resources);

    assert_eq!(
        Vec::from_iter(compiled.catalog.namespaces["legal"].workflows.keys()),
        ["leaf", "three", "two", "user"]
    );
    let describe = |problem: &Problem| {
        let Subject::Workflow { name, .. } = &problem.subject else { panic!("{problem:?}") };
        format!("{name} {:?} {}", problem.kind, problem.path)
    };
    assert_eq!(
        Vec::from_iter(compiled.problems.iter().map(describe)),
        [
            "four Invalid spec.steps[0].workflow",
            "leaf Unresolved spec.folders[0].name",
            "leaf Unresolved spec.steps[0].agent",
            "leaf Unresolved spec.steps[1].tool",
            "loop Invalid spec.steps[0].workflow",
            "loop Unresolved spec.steps[0].workflow",
            "mixed Invalid spec.steps[0].message",
            "mixed Invalid spec.steps[0].parallelism",
            "typo Invalid spec.steps[0].needs[0]",
            "user Unresolved spec.steps[0].workflow",
        ]
    );
    assert!(compiled.problems[0].message.ends_with("3 deep, and these go on: four, three, two, leaf"));
}
