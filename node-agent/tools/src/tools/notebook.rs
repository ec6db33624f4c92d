//! Jupyter notebooks of nbformat 4. What a tool does not touch is kept as it is.

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Map, Value};

pub(super) type Object = Map<String, Value>;

pub(super) struct Notebook {
    pub cells: Vec<Object>,
    /// Every field but `cells`.
    pub fields: Object,
}

impl Notebook {
    /// The error follows the file's path, and quotes nothing of it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut fields: Object = serde_json::from_str(text)
            .map_err(|error| format!("is not a notebook: its JSON breaks at line {}", error.line()))?;
        if fields.get("nbformat") != Some(&4.into()) {
            return Err(
                "is not a notebook of nbformat 4; Jupyter converts an older one when it saves it".into()
            );
        }
        let cells = serde_json::from_value(fields.remove("cells").unwrap_or_default());
        Ok(Self { cells: cells.map_err(|_| "is not a notebook: it has no list of cells")?, fields })
    }

    /// As Jupyter writes it, so that version control shows the edit alone.
    pub fn into_json(mut self) -> Result<String, String> {
        self.fields.insert("cells".into(), self.cells.into());
        let mut json = Vec::new();
        let mut serializer = Serializer::with_formatter(&mut json, PrettyFormatter::with_indent(b" "));
        self.fields.serialize(&mut serializer).map_err(|_| "cannot be written as JSON")?;
        Ok(String::from_utf8_lossy(&json).into_owned() + "\n")
    }
}

/// A text is saved as one string, or as a list of its lines.
pub(super) fn joined(text: &Value) -> String {
    match text {
        Value::Array(lines) => lines.iter().map(joined).collect(),
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
