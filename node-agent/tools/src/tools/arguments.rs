//! The schema of a tool's parameters, and reading what a model gave for them.

use globset::{GlobBuilder, GlobMatcher};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::Value;

const MAX_GLOB_BYTES: usize = 4096;
const MAX_GLOB_GROUPS: usize = 32;

pub(super) fn matcher(parameter: &str, glob: &str) -> Result<GlobMatcher, String> {
    // Compiling a glob that nests too deeply, or is too long, panics.
    if glob.len() > MAX_GLOB_BYTES || glob.matches('{').count() > MAX_GLOB_GROUPS {
        return Err(format!(
            "{parameter} has at most {MAX_GLOB_BYTES} bytes and {MAX_GLOB_GROUPS} pairs of braces."
        ));
    }
    let built = GlobBuilder::new(glob).literal_separator(true).build();
    built
        .map(|glob| glob.compile_matcher())
        .map_err(|error| format!("{parameter} is not valid: {}.", error.kind()))
}

/// Models write null for a parameter that they leave out.
pub(super) fn arguments<T: DeserializeOwned>(arguments: &Value) -> Result<T, String> {
    let given = arguments.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let given = serde::de::value::MapDeserializer::new(given.map(|(name, value)| (name.as_str(), value)));
    serde_path_to_error::deserialize(given).map_err(|error: serde_path_to_error::Error<serde_json::Error>| {
        format!("The arguments do not fit the tool: {error}")
    })
}

/// The schema without the keywords that cost tokens and that some model servers refuse.
pub(super) fn parameters<T: JsonSchema>() -> Value {
    let plain = RecursiveTransform(|schema: &mut Schema| {
        for keyword in ["$schema", "title", "format"] {
            schema.remove(keyword);
        }
    });
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.with_transform(plain).into_generator().into_root_schema_for::<T>().to_value()
}

pub(super) fn first_folder() -> String {
    ".".into()
}
