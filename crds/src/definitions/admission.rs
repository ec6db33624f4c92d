//! A CEL expression, made from the Policy schema, that lists the path of every unknown key.

use serde_json::{Value, json};

use super::{policy, root_schema};
use crate::GROUP;

const NAME: &str = "aedile-policy-keys";

/// A ValidatingAdmissionPolicy and its binding, which refuse a Policy that has an unknown key.
pub fn unknown_keys_admission() -> [Value; 2] {
    let mut crd = policy();
    let root = root_schema(&mut crd);
    for unchecked in ["apiVersion", "kind", "metadata", "status"] {
        root["properties"][unchecked] = json!({});
    }
    let object = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": NAME}, "spec": spec});
    let rules = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [{
            "apiGroups": [GROUP],
            "apiVersions": ["v1alpha1"],
            "resources": ["policies"],
            "operations": ["CREATE", "UPDATE"],
        }]},
        "variables": [{"name": "unknown", "expression": unknown_keys(root, "dyn(object)", "", 0)}],
        "validations": [{
            "expression": "variables.unknown == ''",
            "message": "the Policy has unknown keys; `aedile policy check` lists them",
            "messageExpression": "'the Policy has unknown keys:' + variables.unknown",
        }],
    });
    [
        object("ValidatingAdmissionPolicy", rules),
        object(
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": NAME, "validationActions": ["Deny"]}),
        ),
    ]
}

/// An expression for the unknown keys at and below `value`, each after a space. `prefix` is the
/// path so far, as the inside of a CEL string.
fn unknown_keys(schema: &Value, value: &str, prefix: &str, depth: usize) -> String {
    let properties = || schema["properties"].as_object().into_iter().flatten();
    let known = properties().map(|(name, _)| format!("'{name}'")).collect::<Vec<_>>().join(", ");
    let mut terms = vec![format!("{value}.map(key, !(key in [{known}]), ' {prefix}' + key).join()")];
    for (name, property) in properties() {
        let field = format!("{value}.{name}");
        let below = if property.get("properties").is_some() {
            unknown_keys(property, &field, &format!("{prefix}{name}."), depth + 1)
        } else if property["items"].get("properties").is_some() {
            let (index, item) = (format!("i{depth}"), format!("item{depth}"));
            let prefix = format!("{prefix}{name}[' + string({index}) + '].");
            let each = unknown_keys(&property["items"], &item, &prefix, depth + 1);
            format!("{field}.transformList({index}, {item}, {each}).join()")
        } else {
            continue;
        };
        terms.push(format!("(!has({field}) ? '' : {below})"));
    }
    terms.join(&format!("\n{}+ ", "  ".repeat(depth)))
}
