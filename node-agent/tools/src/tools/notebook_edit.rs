//! `notebook_edit`: operations on a notebook's cells, all of them or none.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::notebook::{Notebook, Object};
use super::{Plan, Tool, arguments, parameters, rewrite::rewrite};
use crate::files::Folders;

pub(super) const TOOL: Tool = Tool {
    name: "notebook_edit",
    description: "Change the cells of a Jupyter notebook. Operations apply in order; if one fails, none does.",
    writes: true,
    parameters: parameters::<Arguments>,
    prepare,
};

const MAX_OPERATIONS: usize = 1000;
/// The `nbformat_minor` from which every cell has an id, and before which none may.
const WITH_IDS: u64 = 5;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// /FOLDER/file.ipynb, or a path within the first folder
    path: String,
    operations: Vec<Operation>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Operation {
    op: Op,
    /// The cell, from 0. Without it, insert appends and update_metadata changes the notebook's
    index: Option<usize>,
    /// The whole text of the cell, for edit and insert
    source: Option<String>,
    /// For insert
    #[serde(default)]
    cell_type: CellType,
    /// The keys to set, for update_metadata. null removes one
    metadata: Option<Object>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Op {
    Edit,
    Insert,
    Delete,
    UpdateMetadata,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum CellType {
    #[default]
    Code,
    Markdown,
    Raw,
}

fn prepare(folders: &Folders, given: &Value) -> Result<Plan, String> {
    let Arguments { path, operations } = arguments(given)?;
    if !(1..=MAX_OPERATIONS).contains(&operations.len()) {
        return Err(format!("operations has from 1 to {MAX_OPERATIONS} items."));
    }
    Ok(rewrite(folders.place(&path)?, move |saved| {
        let mut notebook = Notebook::parse(saved)?;
        for (number, operation) in operations.into_iter().enumerate() {
            operation
                .apply(&mut notebook)
                .map_err(|problem| format!("is unchanged: operations[{number}] {problem}"))?;
        }
        let done = format!("Changed the notebook, which now has {} cells,", notebook.cells.len());
        Ok((notebook.into_json()?, done))
    }))
}

impl Operation {
    fn apply(self, Notebook { cells, fields }: &mut Notebook) -> Result<(), String> {
        let count = cells.len();
        let index = |end: usize| {
            let index = self.index.filter(|index| *index < end);
            index.ok_or_else(|| format!("needs an index below {end}; cells are counted from 0"))
        };
        let source = || self.source.as_deref().ok_or("needs source");
        match self.op {
            Op::Edit => set_source(&mut cells[index(count)?], source()?),
            Op::Delete => drop(cells.remove(index(count)?)),
            Op::Insert => {
                let mut cell = Object::from_iter([
                    ("cell_type".into(), json!(self.cell_type)),
                    ("metadata".into(), json!({})),
                ]);
                if fields.get("nbformat_minor").and_then(Value::as_u64) >= Some(WITH_IDS) {
                    cell.insert("id".into(), uuid::Uuid::now_v7().to_string().into());
                }
                set_source(&mut cell, source()?);
                cells.insert(if self.index.is_some() { index(count + 1)? } else { count }, cell);
            }
            Op::UpdateMetadata => {
                let owner = if self.index.is_some() { &mut cells[index(count)?] } else { fields };
                let metadata = owner.entry("metadata").or_insert(json!({})).as_object_mut();
                let metadata = metadata.ok_or("met metadata that is not an object")?;
                for (key, value) in self.metadata.ok_or("needs metadata")? {
                    if value.is_null() {
                        metadata.remove(&key)
                    } else {
                        metadata.insert(key, value)
                    };
                }
            }
        }
        Ok(())
    }
}

/// The outputs were those of the old source.
fn set_source(cell: &mut Object, source: &str) {
    cell.insert("source".into(), source.split_inclusive('\n').collect());
    if cell.get("cell_type") == Some(&json!(CellType::Code)) {
        cell.extend([("outputs".into(), json!([])), ("execution_count".into(), Value::Null)]);
    }
}
