use serde_json::Value;

use super::{assert_current, code, table};
use crate::schema::kinds;

/// Kubernetes documents these itself.
const KUBERNETES_TYPES: [&str; 3] = ["resources", "tolerations", "conditions"];

#[test]
fn the_resource_reference_is_current() {
    let mut page = "# Resource reference\n\nEvery field of `aedile.dev/v1alpha1`, as `kubectl explain` has it. A field \
        is required only where\nthe object around it is given. [Resources](../resources.md) explains their life \
        on a cluster.\n"
        .to_owned();
    for (kind, schema) in kinds() {
        let mut rows = Rows::default();
        rows.add(&schema, "");
        let fields = table(["Field", "Type", "Meaning"], &rows.rows);
        page += &format!("\n## {}\n{fields}", kind.as_str().unwrap());
    }
    assert_current("resources.md", &page);
}

#[derive(Default)]
struct Rows<'a> {
    rows: Vec<[String; 3]>,
    /// The fields of each object so far, with its path.
    described: Vec<(&'a Value, String)>,
}

impl<'a> Rows<'a> {
    fn add(&mut self, object: &'a Value, prefix: &str) {
        for (name, field) in object["properties"].as_object().into_iter().flatten() {
            let path = format!("{prefix}{name}");
            let (inner, list) = field.get("items").map_or((field, ""), |items| (items, "[]"));
            let mut facts = type_of(field);
            if object["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into())) {
                facts += "; required";
            }
            if let Some(default) = field.get("default").filter(|default| !default.is_object()) {
                facts += &format!("; default {}", literal(default));
            }
            let mut meaning = field["description"].as_str().unwrap().to_owned();
            let fields = inner.get("properties").filter(|_| !KUBERNETES_TYPES.contains(&name.as_str()));
            let same = self.described.iter().find(|(known, _)| Some(*known) == fields);
            if let Some((_, first)) = same {
                meaning += &format!(" Its fields are those of `{first}`.");
            }
            let fields = fields.filter(|_| same.is_none());
            self.rows.push([code(path.strip_prefix("spec.").unwrap_or(&path)), facts, meaning]);
            if let Some(fields) = fields {
                self.described.push((fields, path.strip_prefix("spec.").unwrap_or(&path).to_owned()));
                self.add(inner, &format!("{path}{list}."));
            }
        }
    }
}

fn type_of(schema: &Value) -> String {
    if let Some(choices) = schema["enum"].as_array() {
        return choices.iter().map(literal).collect::<Vec<_>>().join(", ");
    }
    // The largest 32-bit number is no limit that anyone chose.
    let most = |key: &str| schema[key].as_f64().filter(|most| *most != f64::from(u32::MAX));
    match (schema["type"].as_str(), most("maximum").or(most("maxLength")).or(most("maxItems"))) {
        (Some("array"), Some(most)) => format!("list (up to {most}) of {}", type_of(&schema["items"])),
        (Some("array"), None) => format!("list of {}", type_of(&schema["items"])),
        (Some("object"), _) if schema["additionalProperties"].is_object() => {
            format!("map of {}", type_of(&schema["additionalProperties"]))
        }
        (Some(name), Some(most)) => format!("{name} (up to {most})"),
        (Some(name), None) => name.to_owned(),
        (None, _) => "any".to_owned(),
    }
}

fn literal(value: &Value) -> String {
    value.as_str().map_or_else(|| code(value), code)
}
