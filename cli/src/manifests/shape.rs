//! Reading a document as a type. Serde stops at the first fault, so the type's schema finds them all.

use std::{any::TypeId, collections::HashMap};

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    Document, Problem, suggest,
    yaml::{Content, Node},
};

/// Keys of any object that its type need not have.
const ENVELOPE: [&str; 3] = ["apiVersion", "kind", "status"];

/// The schemas of the types read so far.
#[derive(Default)]
pub struct Shapes(HashMap<TypeId, Value>);

impl Shapes {
    pub fn read<T>(&mut self, document: &Document) -> Result<T, Vec<Problem>>
    where
        T: DeserializeOwned + JsonSchema + 'static,
    {
        let schema = self.0.entry(TypeId::of::<T>()).or_insert_with(|| {
            let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
            settings.into_generator().into_root_schema_for::<T>().to_value()
        });
        let mut check = Check { document, problems: Vec::new() };
        check.node(&document.root, schema, "");
        if !check.problems.is_empty() {
            return Err(check.problems);
        }
        serde_path_to_error::deserialize(document.to_json())
            .map_err(|error| vec![document.problem(&error.path().to_string(), error.inner().to_string())])
    }
}

struct Check<'a> {
    document: &'a Document,
    problems: Vec<Problem>,
}

impl Check<'_> {
    fn node(&mut self, node: &Node, schema: &Value, path: &str) {
        let choices = choices(schema);
        let message = match (&node.content, schema["type"].as_str()) {
            _ if !choices.is_empty() => match node.text().unwrap_or_default() {
                word if choices.contains(&word) => return,
                word => format!("unknown value; {}", suggest(word, &choices)),
            },
            (Content::Map(_), Some("object")) => return self.fields(node, schema, path),
            (Content::List(items), Some("array")) => {
                for (index, item) in items.iter().enumerate() {
                    self.node(item, &schema["items"], &format!("{path}[{index}]"));
                }
                return;
            }
            (_, None)
            | (Content::Scalar(Value::String(_)), Some("string"))
            | (Content::Scalar(Value::Bool(_)), Some("boolean"))
            | (Content::Scalar(Value::Number(_)), Some("number")) => return,
            (Content::Scalar(Value::Number(number)), Some("integer")) if !number.is_f64() => return,
            (_, Some("string")) => "expected text; put it in quotes".into(),
            (_, Some("boolean")) => "expected true or false".into(),
            (_, Some("integer")) => "expected a whole number".into(),
            (_, Some("array")) => "expected a list".into(),
            (_, Some("object")) => "expected keys with values".into(),
            (_, Some(other)) => format!("expected a {other}"),
        };
        self.problems.push(self.document.problem(path, message));
    }

    fn fields(&mut self, node: &Node, schema: &Value, path: &str) {
        let Content::Map(fields) = &node.content else { return };
        let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
        let Some(known) = schema["properties"].as_object() else {
            return fields
                .iter()
                .for_each(|(key, field)| self.node(field, &schema["additionalProperties"], &below(key)));
        };
        let mut hints = Vec::new();
        for (key, field) in fields {
            if let Some(schema) = known.get(key) {
                self.node(field, schema, &below(key));
            } else if !(path.is_empty() && ENVELOPE.contains(&key.as_str())) {
                let hint = suggest(key, &known.keys().map(String::as_str).collect::<Vec<_>>());
                self.problems.push(self.document.problem(&below(key), format!("unknown key; {hint}")));
                hints.push(hint);
            }
        }
        for key in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            let misspelt = hints.iter().any(|hint| hint.contains(&format!("`{key}`")));
            if !fields.contains_key(key) && !misspelt {
                self.problems.push(self.document.problem(&below(key), "is required"));
            }
        }
    }
}

/// The words that an enum allows. A schema gives documented variants a branch each.
fn choices(schema: &Value) -> Vec<&str> {
    let list = |key| schema[key].as_array().into_iter().flatten();
    list("enum")
        .filter_map(Value::as_str)
        .chain(list("oneOf").chain(list("anyOf")).flat_map(choices))
        .collect()
}
