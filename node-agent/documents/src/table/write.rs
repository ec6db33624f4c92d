//! A table as a workbook, as CSV or as JSON. No cell becomes a formula, a date or a link.

use std::{
    borrow::Cow,
    io::{self, BufWriter, Write},
    path::Path,
};

use rust_xlsxwriter::{Workbook, XlsxError};
use serde_json::Value;

/// Excel's limit, in UTF-16 units.
const MAX_CELL: usize = 32_767;
const CUT: &str = " [Cut. CSV and JSON have the whole text.]";
/// Excel keeps no more of a number.
const MAX_DIGITS: usize = 15;
const COLUMN_WIDTH: f64 = 20.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Xlsx,
    Csv { delimiter: u8 },
    Json,
}

impl Format {
    /// By the extension.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "xlsx" => Some(Self::Xlsx),
            "csv" => Some(Self::Csv { delimiter: b',' }),
            "json" => Some(Self::Json),
            _ => None,
        }
    }

    /// How many rows fit below the header.
    pub fn max_rows(self) -> usize {
        if self == Self::Xlsx { (1 << 20) - 1 } else { usize::MAX }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Csv(#[from] csv::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Xlsx(#[from] XlsxError),
}

pub struct Writer<W: Write> {
    sink: Sink<W>,
    rows: u32,
    cut: usize,
}

enum Sink<W: Write> {
    Xlsx(Box<Workbook>, W),
    Csv(Box<csv::Writer<W>>),
    Json(Vec<String>, BufWriter<W>),
}

impl<W: Write + Send> Writer<W> {
    /// A workbook's rows wait in a nameless file in `spool`, or without one in memory.
    pub fn new(
        format: Format,
        columns: &[String],
        mut out: W,
        spool: Option<&Path>,
    ) -> Result<Self, WriteError> {
        let sink = match format {
            Format::Xlsx => {
                let mut workbook = Box::new(Workbook::new());
                let sheet = match spool {
                    Some(folder) => workbook.set_tempdir(folder)?.add_worksheet_with_constant_memory()?,
                    None => workbook.add_worksheet(),
                };
                let bold = rust_xlsxwriter::Format::new().set_bold();
                for (column, name) in (0..).zip(columns) {
                    sheet.write_string_with_format(0, column, fitting(name), &bold)?;
                    sheet.set_column_width(column, COLUMN_WIDTH)?;
                }
                sheet.set_freeze_panes(1, 0)?;
                Sink::Xlsx(workbook, out)
            }
            Format::Csv { delimiter } => {
                // Without the mark, Excel takes the file for the computer's legacy encoding.
                out.write_all("\u{feff}".as_bytes())?;
                let mut builder = csv::WriterBuilder::new();
                let mut csv = builder.delimiter(delimiter).terminator(csv::Terminator::CRLF).from_writer(out);
                csv.write_record(columns.iter().map(|name| inert(name.into()).into_owned()))?;
                Sink::Csv(Box::new(csv))
            }
            Format::Json => {
                out.write_all(b"[")?;
                let keys = columns.iter().map(serde_json::to_string).collect::<Result<_, _>>()?;
                Sink::Json(keys, BufWriter::new(out))
            }
        };
        Ok(Self { sink, rows: 0, cut: 0 })
    }

    /// Takes one cell for each column. A list or an object is written as its JSON.
    pub fn row(&mut self, cells: &[Value]) -> Result<(), WriteError> {
        self.rows += 1;
        match &mut self.sink {
            Sink::Xlsx(workbook, _) => {
                let sheet = workbook.worksheet_from_index(0)?;
                for (column, cell) in (0..).zip(cells) {
                    let text = text(cell);
                    let exact = cell.is_f64() || text.len() <= MAX_DIGITS;
                    match (cell, cell.as_f64().filter(|_| exact)) {
                        (_, Some(number)) => sheet.write_number(self.rows, column, number)?,
                        (Value::Bool(truth), _) => sheet.write_boolean(self.rows, column, *truth)?,
                        _ => {
                            let fitting = fitting(&text);
                            self.cut += usize::from(matches!(fitting, Cow::Owned(_)));
                            sheet.write_string(self.rows, column, fitting)?
                        }
                    };
                }
            }
            Sink::Csv(csv) => {
                cells.iter().try_for_each(|cell| csv.write_field(inert(text(cell)).as_bytes()))?;
                csv.write_record(None::<&[u8]>)?;
            }
            Sink::Json(keys, out) => {
                out.write_all(if self.rows == 1 { b"\n  {" } else { b",\n  {" })?;
                for (column, (key, cell)) in keys.iter().zip(cells).enumerate() {
                    write!(out, "{}{key}: {cell}", if column == 0 { "" } else { ", " })?;
                }
                out.write_all(b"}")?;
            }
        }
        Ok(())
    }

    /// Returns how many cells were too long for a workbook, and say so at their end.
    pub fn finish(self) -> Result<usize, WriteError> {
        match self.sink {
            Sink::Xlsx(mut workbook, out) => workbook.save_to_writer(out)?,
            Sink::Csv(mut csv) => csv.flush()?,
            Sink::Json(_, mut out) => out.write_all(b"\n]\n").and_then(|()| out.flush())?,
        }
        Ok(self.cut)
    }
}

fn text(cell: &Value) -> Cow<'_, str> {
    match cell {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

fn fitting(text: &str) -> Cow<'_, str> {
    if text.len() <= MAX_CELL || text.encode_utf16().count() <= MAX_CELL {
        return text.into();
    }
    let mut units = CUT.len();
    let fits = |character: &char| {
        units += character.len_utf16();
        units <= MAX_CELL
    };
    text.chars().take_while(fits).chain(CUT.chars()).collect()
}

/// A spreadsheet would run what starts as a formula does, even in quotes. A signed number is harmless.
fn inert(text: Cow<'_, str>) -> Cow<'_, str> {
    let is_number = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit() || b".,".contains(&byte));
    let start = text.trim_start();
    let acts =
        start.starts_with(['=', '@']) || start.strip_prefix(['+', '-']).is_some_and(|rest| !is_number(rest));
    if acts { format!("'{text}").into() } else { text }
}
