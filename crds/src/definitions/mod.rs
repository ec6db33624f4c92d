//! What a cluster needs in order to serve the resources: their CRDs, and the admission policy that
//! keeps Policies free of unknown keys. The chart holds them as YAML, and a test keeps it current.

mod admission;

pub use admission::unknown_keys_admission;
use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::{Agent, Policy, Run, Substrate, Workflow};

/// The CustomResourceDefinition of each kind.
pub fn custom_resources() -> [Value; 5] {
    let substrate = [text("Jurisdiction", ".spec.jurisdiction"), text("Max Class", ".spec.maxClass")];
    let run = [
        text("Runs", ".spec['agent','workflow']"),
        text("Phase", ".status.phase"),
        text("Class", ".status.class"),
        json!({"name": "Steps", "type": "integer", "jsonPath": ".status.steps"}),
    ];
    [
        definition::<Substrate>(&substrate),
        policy(),
        definition::<Agent>(&[]),
        definition::<Workflow>(&[text("Schedule", ".spec.schedule.cron")]),
        definition::<Run>(&run),
    ]
}

/// A client that does not ask for strict validation has unknown keys pruned in silence, and a
/// misspelt `deny` would allow what it was meant to refuse. So they are kept, to be refused later.
fn policy() -> Value {
    let keep_unknown = &mut |schema: &mut Value| {
        if schema.get("properties").is_some() {
            schema["x-kubernetes-preserve-unknown-fields"] = true.into();
        }
    };
    let mut crd = definition::<Policy>(&[]);
    let root = root_schema(&mut crd);
    keep_unknown(root);
    visit(&mut root["properties"]["spec"], keep_unknown);
    crd
}

fn definition<K: CustomResourceExt>(own_columns: &[Value]) -> Value {
    let mut crd = json!(K::crd());
    // Uninstalling the chart would otherwise delete every object of the kind.
    crd["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
    crd["spec"]["versions"][0]["additionalPrinterColumns"] = [own_columns, &common_columns()].concat().into();
    let root = root_schema(&mut crd);
    // Flux and kubectl count an object without a status as ready.
    root["properties"]["status"]["default"] = json!({"observedGeneration": -1});
    visit(root, &mut adapt_to_kubernetes);
    crd
}

fn common_columns() -> [Value; 4] {
    let ready = |field| format!(r#".status.conditions[?(@.type=="Ready")].{field}"#);
    [
        text("Ready", &ready("status")),
        text("Reason", &ready("reason")),
        json!({"name": "Message", "type": "string", "jsonPath": ready("message"), "priority": 1}),
        json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
    ]
}

fn text(name: &str, path: &str) -> Value {
    json!({"name": name, "type": "string", "jsonPath": path})
}

fn root_schema(crd: &mut Value) -> &mut Value {
    &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
}

fn adapt_to_kubernetes(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    // Without `nullable`, the API server drops a null, so that it means the same as an absent key.
    schema.remove("nullable");
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if schema.get("format").is_some_and(|format| format == "uint32") {
        schema.insert("format".into(), "int64".into());
        schema.entry("maximum").or_insert(u32::MAX.into());
    }
    if schema.get("format").is_some_and(|format| format == "uint64") {
        schema.insert("format".into(), "int64".into());
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

fn visit(schema: &mut Value, change: &mut impl FnMut(&mut Value)) {
    change(schema);
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(|property| visit(property, change));
    }
    if let Some(items) = schema.get_mut("items") {
        visit(items, change);
    }
    if let Some(values) = schema.get_mut("additionalProperties").filter(|values| values.is_object()) {
        visit(values, change);
    }
}
