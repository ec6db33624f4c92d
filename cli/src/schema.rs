//! `aedile schema`: one JSON Schema for every kind of manifest, with which editors complete and check them.

use aedile_crds::{API_VERSION, definitions::custom_resources};
use serde_json::{Map, Value, json};

use crate::{exit::Exit, output};

pub fn run() -> anyhow::Result<Exit> {
    output::json(&of_manifests()).map(|()| Exit::Success)
}

/// Each kind's name and schema, as the API server has them.
pub fn kinds() -> [(Value, Value); 5] {
    custom_resources().map(|mut crd| {
        (crd["spec"]["names"]["kind"].take(), crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take())
    })
}

/// It says nothing of other programs' objects, which may share a file with aedile's.
pub fn of_manifests() -> Value {
    let names = kinds().map(|(kind, _)| kind);
    let has = |key: &str, value: Value| json!({"required": [key], "properties": {key: {"const": value}}});
    let each = kinds().map(|(kind, mut schema)| {
        adapt_to_editors(&mut schema);
        let fields = &mut schema["properties"];
        (fields["apiVersion"], fields["kind"], fields["status"]) = (json!({}), json!({}), json!({}));
        let text = json!({"type": "string"});
        fields["metadata"] = json!({"required": ["name"], "properties": {"name": text, "namespace": text}});
        json!({"if": has("kind", kind), "then": schema})
    });
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "aedile manifest",
        "properties": {"apiVersion": {"examples": [API_VERSION]}, "kind": {"examples": names}},
        "if": has("apiVersion", API_VERSION.into()),
        "then": {"properties": {"kind": {"enum": names}}, "allOf": each},
    })
}

/// Kubernetes refuses unknown keys without the schema saying so. An editor must be told.
fn adapt_to_editors(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|key, _| key != "format" && !key.starts_with("x-kubernetes-"));
    for (key, inner) in schema.iter_mut() {
        match key.as_str() {
            "properties" => {
                inner.as_object_mut().into_iter().flat_map(Map::values_mut).for_each(adapt_to_editors)
            }
            "items" | "additionalProperties" => adapt_to_editors(inner),
            _ => {}
        }
    }
    if schema.contains_key("properties") {
        schema.insert("additionalProperties".into(), false.into());
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::manifests::{self, Kind};

    #[test]
    fn it_accepts_the_reference_manifests_and_finds_a_slip() {
        let schema = jsonschema::validator_for(&of_manifests()).unwrap();
        let manifests =
            manifests::inspect(&[Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/reference")]);
        for kind in [Kind::Substrate, Kind::Policy, Kind::Agent, Kind::Workflow, Kind::Run] {
            assert!(manifests.documents(kind).next().is_some(), "{kind:?}");
            for (name, document) in manifests.documents(kind) {
                let mut object = document.to_json();
                assert_eq!(schema.validate(&object).map_err(|error| error.to_string()), Ok(()), "{name}");
                object["spec"]["misspelt"] = true.into();
                assert!(!schema.is_valid(&object), "{name}");
            }
        }
        assert!(!schema.is_valid(&json!({"apiVersion": API_VERSION, "kind": "Agnet"})));
        assert!(
            schema.is_valid(&json!({"apiVersion": "kyverno.io/v1", "kind": "Policy", "spec": {"rules": []}}))
        );
    }
}
