//! JSON Schemas as model servers want them.

use aedile_engine::ToolSpec;
use serde_json::{Value, json};

/// Both formats refuse parameters that do not say that they are an object. References stay as they
/// are, with the definitions beside them: writing them out would never end for a type that holds itself.
pub(super) fn parameters(tool: &ToolSpec) -> Value {
    let mut schema = tool.parameters.as_object().cloned().unwrap_or_default();
    let referred =
        schema.get("$ref").and_then(Value::as_str).and_then(|reference| reference.strip_prefix('#'));
    if let Some(Value::Object(root)) = referred.and_then(|pointer| tool.parameters.pointer(pointer)) {
        schema.remove("$ref");
        schema = root.clone().into_iter().chain(schema).collect();
    }
    schema.insert("type".into(), "object".into());
    schema.entry("properties").or_insert_with(|| json!({}));
    schema.into()
}

/// Whether Anthropic's constrained output takes the schema: closed objects, and no bounds or references.
pub(super) fn is_strict(schema: &Value) -> bool {
    let is_closed = schema["type"] != "object" || schema["additionalProperties"] == false;
    let is_taken = |(keyword, value): (&String, &Value)| match keyword.as_str() {
        "properties" => value.as_object().is_some_and(|properties| properties.values().all(is_strict)),
        "items" => is_strict(value),
        "type" | "required" | "additionalProperties" | "enum" | "const" | "title" | "description" => true,
        _ => false,
    };
    is_closed && schema.as_object().is_some_and(|keywords| keywords.iter().all(is_taken))
}

#[cfg(test)]
mod tests {
    use aedile_engine::schema::check;

    use super::*;

    fn tree(definitions: &str) -> ToolSpec {
        let reference = json!({"$ref": format!("#/{definitions}/node")});
        let node =
            json!({"properties": {"size": {"type": "integer"}, "left": reference, "right": {"$ref": "#"}}});
        let parameters = json!({"$ref": reference["$ref"], definitions: {"node": node}});
        ToolSpec { name: format!("{definitions}.walk"), description: String::new(), parameters }
    }

    #[test]
    fn parameters_are_an_object_whose_references_resolve() {
        let tools = [tree("$defs"), tree("definitions")];
        let nested = |size: Value| json!({"left": {"right": {"size": size}}});
        for tool in &tools {
            let schema = parameters(tool);
            assert_eq!(
                (&schema["type"], &schema["properties"]["size"]["type"]),
                (&json!("object"), &json!("integer"))
            );
            assert!(
                check(&schema, &nested(json!(1))).is_ok() && check(&schema, &nested(json!("1"))).is_err()
            );
        }
    }
}
