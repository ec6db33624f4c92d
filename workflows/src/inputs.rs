//! A workflow's inputs: their schema, their defaults, and reading one from text.

use aedile_crds::JsonObject;
use jsonschema::{PatternOptions, Validator};
use serde_json::{Map, Value, json};

const FAULTS_LISTED: usize = 5;

pub struct Inputs {
    schema: Value,
    validator: Validator,
}

impl Inputs {
    /// With no schema, any object is accepted. Like every error here, this one quotes no value.
    pub fn new(schema: &JsonObject) -> Result<Self, String> {
        let mut keywords = schema.0.clone();
        if *keywords.entry("type").or_insert("object".into()) != "object" {
            return Err("must be a JSON Schema of type object".into());
        }
        // A misspelt input would otherwise be ignored, and its default used in silence.
        let is_open = |key: &String| ["$ref", "allOf", "anyOf", "oneOf", "if"].contains(&key.as_str());
        if keywords.contains_key("properties") && !keywords.keys().any(is_open) {
            keywords.entry("additionalProperties").or_insert(false.into());
        }
        let schema = Value::Object(keywords);
        let options = jsonschema::options().offline().with_pattern_options(PatternOptions::regex());
        let validator = options.build(&schema).map_err(|fault| {
            format!("is not a JSON Schema, at \"{}\": {}", fault.instance_path(), fault.masked())
        })?;
        Ok(Self { schema, validator })
    }

    /// The inputs with their defaults filled in, if they then match the schema.
    pub fn accept(&self, mut inputs: Value) -> Result<Value, String> {
        fill(&self.schema, &mut inputs);
        let faults: Vec<_> = (self.validator.iter_errors(&inputs).take(FAULTS_LISTED))
            .map(|fault| {
                format!("inputs{}: {}", fault.instance_path().as_str().replace('/', "."), fault.masked())
            })
            .collect();
        if faults.is_empty() { Ok(inputs) } else { Err(faults.join("; ")) }
    }

    /// Like [`Self::accept`], from the message that a run was submitted with. That is a JSON object, or a
    /// list of `[KEY, TEXT]` from a command line or a row of cells, whose sender does not have the schema.
    pub fn accept_text(&self, message: &str) -> Result<Value, String> {
        let malformed = |_| "a workflow's inputs must be a JSON object";
        match serde_json::from_str(message).map_err(malformed)? {
            pairs @ Value::Array(_) => {
                self.accept(self.read(serde_json::from_value(pairs).map_err(malformed)?)?)
            }
            inputs => self.accept(inputs),
        }
    }

    fn read(&self, pairs: Vec<(String, String)>) -> Result<Value, String> {
        let mut inputs = Map::new();
        for (key, text) in pairs {
            match (inputs.get_mut(&key), typed(&self.schema["properties"][&key], &text)) {
                (None, value) => drop(inputs.insert(key, value)),
                (Some(Value::Array(items)), Value::Array(more)) => items.extend(more),
                (Some(_), _) => return Err(format!("inputs.{key}: it is given twice, and is not a list")),
            }
        }
        Ok(inputs.into())
    }
}

/// Text stays text unless the schema wants something else, which is read as JSON. One item may stand for a list.
fn typed(schema: &Value, text: &str) -> Value {
    let takes = |kind: &str| {
        let types = &schema["type"];
        types == kind || types.as_array().is_some_and(|types| types.iter().any(|listed| listed == kind))
    };
    if takes("string") || schema["type"].is_null() {
        return text.into();
    }
    // Spreadsheets write TRUE and FALSE.
    let parsed = serde_json::from_str(&if takes("boolean") { text.to_lowercase() } else { text.to_owned() });
    match parsed {
        Ok(list @ Value::Array(_)) => list,
        _ if takes("array") && !text.trim_start().starts_with('[') => json!([typed(&schema["items"], text)]),
        parsed => parsed.unwrap_or_else(|_| text.into()),
    }
}

fn fill(schema: &Value, value: &mut Value) {
    match value {
        Value::Object(fields) => {
            for (key, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default") {
                    fields.entry(key).or_insert_with(|| default.clone());
                }
                fields.get_mut(key).into_iter().for_each(|field| fill(property, field));
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill(&schema["items"], item)),
        _ => {}
    }
}
