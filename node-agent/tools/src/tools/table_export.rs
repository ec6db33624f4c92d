//! `table_export`: rows as a workbook, CSV or JSON, written as `aedile batch` writes its results.

use std::path::Path;

use aedile_documents::table::{Format, WriteError, Writer, distinct};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Plan, Tool, arguments, parameters};
use crate::files::{Folders, MAX_FILE_BYTES};
use crate::report::printable;

pub(super) const TOOL: Tool = Tool {
    name: "table_export",
    description: "Write rows as a table in a .xlsx, .csv or .json file.",
    writes: true,
    parameters: parameters::<Arguments>,
    prepare,
};

const MAX_COLUMNS: usize = 1000;
const MAX_CELLS: usize = 1_000_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// /FOLDER/file.xlsx, .csv or .json
    path: String,
    /// An object for each row, such as {"client": "Acme", "fee": 4200}
    #[schemars(extend("items" = {}))]
    rows: Vec<Value>,
    /// What each row is the result of, to put before it
    #[serde(default)]
    #[schemars(extend("items" = {}))]
    items: Vec<Value>,
    /// The columns to write, in order. All, if left out
    #[serde(default)]
    columns: Vec<String>,
    /// Replace the file if there is one
    #[serde(default)]
    overwrite: bool,
}

/// Where a column's cells come from.
struct Column {
    of_items: bool,
    /// A field of each value. Without one, the values that have no fields.
    field: Option<String>,
}

fn prepare(folders: &Folders, given: &Value) -> Result<Plan, String> {
    let given: Arguments = arguments(given)?;
    let format = Format::of(Path::new(&given.path)).ok_or("path ends in .xlsx, .csv or .json.")?;
    if !given.items.is_empty() && given.items.len() != given.rows.len() {
        return Err(format!("items has one value for each of the {} rows.", given.rows.len()));
    }
    let columns = given.layout()?;
    if given.rows.len().saturating_mul(columns.len()) > MAX_CELLS {
        return Err(format!("A table has at most {MAX_CELLS} cells. Write several."));
    }
    Ok(Plan::at(folders.place(&given.path)?, move |place, report| {
        if !given.overwrite && place.exists() {
            return report.fail(place, "exists already; choose another name, or set overwrite");
        }
        let written = match given.table(format, &columns) {
            Ok((file, _)) if file.len() > MAX_FILE_BYTES => {
                Err(format!("would be larger than {} MiB", MAX_FILE_BYTES >> 20))
            }
            Ok((file, cut)) => place.write(&file).map(|()| cut).map_err(|fault| fault.to_string()),
            Err(error) => Err(format!("cannot be written: {error}")),
        };
        match written {
            Err(problem) => report.fail(place, problem),
            Ok(cut) => {
                report.line(&format!("Wrote {} rows to {}.", given.rows.len(), printable(place.path())));
                if cut > 0 {
                    report.notice(format_args!("Cells cut as too long for a workbook: {cut}."));
                }
            }
        }
    }))
}

impl Column {
    fn name(&self) -> &str {
        self.field.as_deref().unwrap_or(if self.of_items { "item" } else { "answer" })
    }

    fn cell<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        match &self.field {
            Some(field) => value.get(field),
            None => Some(value).filter(|value| !value.is_object()),
        }
    }
}

impl Arguments {
    fn layout(&self) -> Result<Vec<(String, Column)>, String> {
        let mut all = Vec::new();
        for (values, of_items) in [(&self.items, true), (&self.rows, false)] {
            // A step's item that failed is null, and makes an empty row.
            let plain = values.iter().any(|value| !value.is_object() && !value.is_null());
            let fields = values.iter().filter_map(Value::as_object).flat_map(|object| object.keys());
            let fields = std::collections::BTreeSet::from_iter(fields).into_iter().cloned().map(Some);
            all.extend(
                plain.then_some(None).into_iter().chain(fields).map(|field| Column { of_items, field }),
            );
        }
        if all.len().max(self.columns.len()) > MAX_COLUMNS {
            return Err(format!("A table has at most {MAX_COLUMNS} columns."));
        }
        let names = distinct(all.iter().map(Column::name));
        let mut all: Vec<_> = names.iter().cloned().zip(all).collect();
        if self.columns.is_empty() {
            let answer = || ("answer".into(), Column { of_items: false, field: None });
            return Ok(if all.is_empty() { vec![answer()] } else { all });
        }
        let has_rows = self.rows.iter().any(|row| !row.is_null());
        let choose = |name: &String| match all.iter().position(|(known, _)| known == name) {
            Some(at) => Ok(all.remove(at)),
            None if has_rows => {
                Err(format!("columns names each of these at most once: {}.", names.join(", ")))
            }
            None => Ok((name.clone(), Column { of_items: false, field: Some(name.clone()) })),
        };
        self.columns.iter().map(choose).collect()
    }

    fn table(&self, format: Format, columns: &[(String, Column)]) -> Result<(Vec<u8>, usize), WriteError> {
        let (mut file, names) =
            (Vec::new(), columns.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>());
        let mut writer = Writer::new(format, &names, &mut file, None)?;
        for (number, row) in self.rows.iter().enumerate() {
            let cell = |column: &Column| {
                column.cell(if column.of_items { &self.items[number] } else { row }).cloned()
            };
            writer.row(
                &columns.iter().map(|(_, column)| cell(column).unwrap_or_default()).collect::<Vec<_>>(),
            )?;
        }
        let cut = writer.finish()?;
        Ok((file, cut))
    }
}
