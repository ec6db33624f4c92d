use std::{env, fs, path::Path};

use aedile_crds::{
    Detector,
    definitions::{custom_resources, unknown_keys_admission},
};
use serde_json::{Value, json};

const REGENERATE: &str = "AEDILE_REGENERATE=1 cargo test -p aedile-crds";

fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

/// Every named field below the root, with its path.
fn fields(crd: &Value) -> Vec<(String, &Value)> {
    let mut found = Vec::new();
    let root = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    let mut pending = vec![(text(&crd["spec"]["names"]["kind"]).to_owned(), root)];
    while let Some((path, schema)) = pending.pop() {
        for (name, field) in
            schema.get("items").unwrap_or(schema)["properties"].as_object().into_iter().flatten()
        {
            found.push((format!("{path}.{name}"), field));
            pending.push((format!("{path}.{name}"), field));
        }
    }
    found
}

#[test]
fn the_charts_yaml_is_current() {
    let crds = custom_resources()
        .map(|crd| (format!("crds/{}.yaml", text(&crd["spec"]["names"]["plural"])), vec![crd]));
    let admission = ("policy-admission.yaml".to_owned(), unknown_keys_admission().to_vec());
    for (file, objects) in crds.into_iter().chain([admission]) {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../charts/aedile/templates").join(&file);
        let documents: Vec<_> = objects.iter().map(|object| serde_yaml::to_string(object).unwrap()).collect();
        let expected = format!("# Generated from crds/src by: {REGENERATE}\n{}", documents.join("---\n"));
        assert!(!expected.contains("{{"), "Helm would read part of {file} as a template");
        if env::var_os("AEDILE_REGENERATE").is_some() {
            fs::write(&path, &expected).unwrap();
        }
        assert!(fs::read_to_string(&path).unwrap() == expected, "{file} is out of date; run: {REGENERATE}");
    }
}

#[test]
fn every_field_has_a_description() {
    for crd in custom_resources() {
        let fields = fields(&crd);
        assert!(fields.len() > 10);
        for (path, field) in fields {
            assert!(field["description"].as_str().is_some_and(|text| text.ends_with('.')), "{path} has none");
        }
    }
}

#[test]
fn each_definition_fits_the_annotation_that_kubectl_apply_writes() {
    for crd in custom_resources() {
        assert!(crd.to_string().len() < 128 * 1024);
    }
}

#[test]
fn a_new_object_does_not_count_as_ready() {
    for crd in custom_resources() {
        let (_, status) = fields(&crd).into_iter().find(|(path, _)| path.ends_with(".status")).unwrap();
        assert_eq!(status["default"], json!({"observedGeneration": -1}));
    }
}

#[test]
fn every_object_of_a_policy_keeps_unknown_keys_and_is_checked_at_admission() {
    let [_, policy, ..] = custom_resources();
    let [admission, _] = unknown_keys_admission();
    let expression = text(&admission["spec"]["variables"][0]["expression"]);
    let objects: Vec<_> = (fields(&policy).into_iter())
        .map(|(path, field)| (path, field.get("items").unwrap_or(field)))
        .filter(|(path, schema)| path.starts_with("Policy.spec") && schema.get("properties").is_some())
        .collect();
    for (path, schema) in &objects {
        assert_eq!(schema["x-kubernetes-preserve-unknown-fields"], true, "{path}");
    }
    // One more, for the keys beside `spec`.
    assert_eq!(expression.matches(".map(key,").count(), objects.len() + 1);
}

#[test]
fn detectors_are_named_as_the_schema_names_them() {
    let [_, policy, ..] = custom_resources();
    let (_, detectors) = fields(&policy).into_iter().find(|(path, _)| path.ends_with(".detectors")).unwrap();
    assert_eq!(detectors["items"]["enum"], json!(Detector::ALL.map(Detector::name)));
}
