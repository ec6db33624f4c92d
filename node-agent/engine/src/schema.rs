//! Checking JSON against a schema, in words that a model can act on.

use serde_json::Value;

const MOST_FAULTS: usize = 5;

/// The error says where `value` does not fit, and quotes none of its values. No reference is fetched.
/// A schema that cannot be understood asks for nothing: whoever wrote it checks for themselves.
pub fn check(schema: &Value, value: &Value) -> Result<(), String> {
    let Ok(validator) = jsonschema::validator_for(schema) else { return Ok(()) };
    let faults =
        validator.iter_errors(value).take(MOST_FAULTS).map(|fault| match fault.instance_path().as_str() {
            "" => fault.masked().to_string(),
            path => format!("at {path}, {}", fault.masked()),
        });
    let faults: Vec<_> = faults.collect();
    if faults.is_empty() { Ok(()) } else { Err(faults.join("; ")) }
}

/// The JSON in a reply, if it fits `schema`.
pub(crate) fn read(schema: &Value, reply: &str) -> Result<Value, String> {
    let value = serde_json::from_str(unfenced(reply)).map_err(|error| format!("it is not JSON ({error})"))?;
    check(schema, &value).map(|()| value)
}

/// Models like to put JSON in a Markdown code block.
pub(crate) fn unfenced(reply: &str) -> &str {
    let reply = reply.trim();
    let inside = reply.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inside.map_or(reply, |inside| inside.trim_start_matches("json").trim())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_fault_names_its_place_and_not_its_value() {
        let schema =
            json!({"type": "object", "required": ["fee", "term"], "properties": {"fee": {"type": "number"}}});
        let faults = check(&schema, &json!({"fee": "secret"})).unwrap_err();
        assert!(faults.contains("/fee") && faults.contains("\"term\" is a required"), "{faults}");
        assert!(!faults.contains("secret"), "{faults}");
        assert!(read(&schema, "```json\n{\"fee\": 1, \"term\": 2}\n```").is_ok());
    }

    #[test]
    fn schemas_that_refer_to_themselves_are_followed_as_far_as_the_value_goes() {
        let node = json!({"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}});
        let list = json!({"$ref": "#/$defs/node", "$defs": {"node": node}});
        assert_eq!(check(&list, &json!({"next": {"next": {}}})), Ok(()));
        assert!(check(&list, &json!({"next": {"next": 1}})).unwrap_err().contains("/next/next"));
        let circle =
            json!({"$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#/$defs/b"}, "b": {"$ref": "#/$defs/a"}}});
        assert_eq!(check(&circle, &json!({})), Ok(()));
    }
}
