//! `notebook_read`: a notebook's cells, with the text of their outputs.

use std::sync::Arc;

use aedile_documents::Document;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::file_read::{default_limit, first_line, show};
use super::notebook::{Notebook, Object, joined};
use super::{Plan, Tool, arguments, parameters};
use crate::files::{Content, Folders, Reader};

pub(super) const TOOL: Tool = Tool {
    name: "notebook_read",
    description: "Read the cells of a Jupyter notebook, with their outputs.",
    writes: false,
    parameters: parameters::<Arguments>,
    prepare,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// /FOLDER/file.ipynb, or a path within the first folder
    path: String,
    /// First line to read
    #[serde(default = "first_line")]
    offset: usize,
}

fn prepare(folders: &Folders, given: &Value) -> Result<Plan, String> {
    let Arguments { path, offset } = arguments(given)?;
    Ok(Plan::reading(folders.place(&path)?, move |place, report| {
        let mut reader = Reader::default();
        let file = match reader.read(place) {
            Ok(file) => file,
            Err(fault) => return report.fail_to_read(place, fault),
        };
        match Notebook::parse(file.text()) {
            Ok(notebook) => {
                let cells = Content::Document(Arc::new(document(notebook).into()));
                show(place, &cells, 0..cells.text().len(), offset, default_limit(), report);
            }
            Err(problem) => {
                report.stand_for(place, &file);
                report.fail(place, problem);
            }
        }
    }))
}

/// What is shown is taken out of the notebook, and all that is left of it is the `rest`.
fn document(Notebook { cells, fields }: Notebook) -> Document {
    let mut document = Document::default();
    for (index, mut cell) in cells.into_iter().enumerate() {
        document.push(&format!("[Cell {index}: {}]", take(&mut cell, "cell_type")));
        document.push(&take(&mut cell, "source"));
        let outputs = cell.get_mut("outputs").and_then(Value::as_array_mut).into_iter().flatten();
        for output in outputs.filter_map(Value::as_object_mut) {
            document.push("[Output]");
            document.push(&output_text(output));
        }
        document.push_rest(&Value::from(cell).to_string());
    }
    document.push_rest(&Value::from(fields).to_string());
    document
}

fn output_text(output: &mut Object) -> String {
    if let Some(data) = output.get_mut("data").and_then(Value::as_object_mut) {
        let forms = data.keys().cloned().collect::<Vec<_>>().join(", ");
        data.retain(|form, _| !matches!(form.as_str(), "image/png" | "image/jpeg" | "image/gif"));
        return data.remove("text/plain").map_or(format!("[Not shown: {forms}]"), |text| joined(&text));
    }
    if output.contains_key("ename") {
        return format!("{}: {}", take(output, "ename"), take(output, "evalue"));
    }
    take(output, "text")
}

fn take(object: &mut Object, key: &str) -> String {
    joined(&object.remove(key).unwrap_or_default())
}
