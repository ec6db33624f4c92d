//! The rows of a CSV file or of a sheet. A CSV file is never held in memory.

use std::{
    fs::File,
    io::{self, Cursor, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use csv::StringRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{
    distinct,
    layout::{Sample, extent},
};
use crate::{Fault, MAX_FILE_BYTES, Unit, is_document, text::with_line_feeds};

const DELIMITERS: [u8; 4] = *b"|\t;,";
/// No text has it, so it splits nothing.
const NO_DELIMITER: u8 = 0;
const SAMPLE_ROWS: usize = 100;
const SAMPLE_BYTES: u64 = 1 << 20;
/// As in Excel.
const MAX_COLUMNS: usize = 16_384;
/// No run could be given more. A file with no line break, or with an open quote, is one row.
const MAX_ROW_BYTES: u64 = 8 << 20;
/// How far the CSV reader reads beyond the end of a row.
const READ_AHEAD: usize = 8 << 10;
const MAX_CSV_BYTES: u64 = 1 << 30;
/// Added as a last row. If it ends up in a cell instead, a quote was left open.
const END: &str = "\n\u{ffff}";

/// Each message follows the name of the file.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Document(#[from] Fault),
    #[error("is larger than {0} MiB; it has to be split first")]
    TooLarge(u64),
    #[error("is not text in UTF-8 or UTF-16 near line {0}; save it as \"CSV UTF-8\" or as a workbook")]
    NotText(u64),
    #[error("has no sheets")]
    NoSheets,
    #[error("has no sheet {wanted:?}; it has {}", known.join(", "))]
    UnknownSheet { wanted: String, known: Vec<String> },
    #[error("has no rows below a header")]
    Empty,
    #[error("has more than {MAX_COLUMNS} columns; remove those that are not needed")]
    TooWide,
    #[error(
        "has a row of more than {mib} MiB near line {0}; look for a quote that is never closed",
        mib = MAX_ROW_BYTES >> 20
    )]
    LongRow(u64),
    #[error("has a quote in the row that starts near line {0} which is never closed")]
    OpenQuote(u64),
    #[error(
        "has {cells} cells near line {line}, and {columns} in its header; put a cell that holds {delimiter:?} in quotes"
    )]
    Ragged { line: u64, cells: usize, columns: usize, delimiter: char },
}

impl From<csv::Error> for ReadError {
    fn from(error: csv::Error) -> Self {
        match error.kind() {
            csv::ErrorKind::Utf8 { pos, .. } => Self::NotText(pos.as_ref().map_or(1, csv::Position::line)),
            _ => Self::Io(error.into()),
        }
    }
}

pub struct Table {
    /// Distinct, and none empty.
    pub columns: Vec<String>,
    /// Rows below the header that are not empty.
    pub length: usize,
    /// That of the file, or a comma.
    pub delimiter: u8,
    source: Source,
    /// What the rows are split at.
    split: u8,
    /// A space follows each delimiter, as when the file was typed.
    is_spaced: bool,
    /// Rows that are not empty, up to and with the header.
    above: usize,
    /// Where each column is among a row's cells.
    kept: Vec<usize>,
}

enum Source {
    Csv(PathBuf),
    Sheet(Arc<[u8]>),
}

impl Table {
    /// Reads all of it once, so that a fault in the last row is known before the first is used. The
    /// header is the first row that has the `wanted` columns. It blocks.
    pub fn open(path: &Path, sheet: Option<&str>, wanted: &[String]) -> Result<Self, ReadError> {
        let source = Source::open(path, sheet)?;
        let sample = source.sample(wanted)?;
        let (split, above) = (sample.delimiter, sample.header(wanted) + 1);
        let mut rows = source.rows(split)?.skip(above - 1);
        let header = rows.next().ok_or(ReadError::Empty)??;
        let (mut length, mut used) = (0, Vec::new());
        note_use(&header, &mut used)?;
        for row in rows {
            let row = row?;
            // A sheet may have cells under no heading. In a CSV file, they have slipped there.
            if matches!(source, Source::Csv(_)) && extent(&row) > header.len() {
                let (cells, columns) = (extent(&row), header.len());
                return Err(ReadError::Ragged { line: line(&row), cells, columns, delimiter: split.into() });
            }
            note_use(&row, &mut used)?;
            length += 1;
        }
        if length == 0 {
            return Err(ReadError::Empty);
        }
        let kept: Vec<_> = (0..used.len()).filter(|&column| used[column]).collect();
        let columns = distinct(kept.iter().map(|&column| header.get(column).unwrap_or_default()));
        let delimiter = if split == NO_DELIMITER { b',' } else { split };
        let is_spaced = header.len() > 1 && header.iter().skip(1).all(|name| name.starts_with(' '));
        Ok(Self { columns, length, delimiter, source, split, is_spaced, above, kept })
    }

    /// Each has one cell for each column.
    pub fn rows(
        &self,
    ) -> Result<impl Iterator<Item = Result<Vec<String>, ReadError>> + Send + use<>, ReadError> {
        let (kept, is_spaced) = (self.kept.clone(), self.is_spaced);
        let cell = move |row: &StringRecord, column| {
            let cell = row.get(column).unwrap_or_default();
            with_line_feeds(if is_spaced { cell.trim() } else { cell }.into()).into_owned()
        };
        let rows = self.source.rows(self.split)?.skip(self.above);
        Ok(rows.map(move |row| row.map(|row| kept.iter().map(|&column| cell(&row, column)).collect())))
    }
}

/// A column with neither a name nor a value is a margin.
fn note_use(row: &StringRecord, used: &mut Vec<bool>) -> Result<(), ReadError> {
    if extent(row) > MAX_COLUMNS {
        return Err(ReadError::TooWide);
    }
    used.resize(used.len().max(extent(row)), false);
    used.iter_mut().zip(row).for_each(|(used, cell)| *used |= !cell.trim().is_empty());
    Ok(())
}

fn line(row: &StringRecord) -> u64 {
    row.position().map_or(1, csv::Position::line)
}

impl Source {
    fn open(path: &Path, sheet: Option<&str>) -> Result<Self, ReadError> {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        file.by_ref().take(SAMPLE_BYTES).read_to_end(&mut bytes)?;
        let is_csv = !bytes.starts_with(b"PK\x03\x04") && !is_document(&bytes);
        let limit = if is_csv { MAX_CSV_BYTES } else { MAX_FILE_BYTES as u64 };
        if file.metadata()?.len() > limit {
            return Err(ReadError::TooLarge(limit >> 20));
        }
        if is_csv {
            return sheet.map_or(Ok(Self::Csv(path.to_owned())), |_| Err(ReadError::NoSheets));
        }
        file.read_to_end(&mut bytes)?;
        let document = crate::read(&bytes)?;
        let (_, first) = document.sheets().next().ok_or(ReadError::NoSheets)?;
        let part = match sheet {
            Some(wanted) => document.sheet(wanted).ok_or_else(|| ReadError::UnknownSheet {
                wanted: wanted.to_owned(),
                known: document.sheets().map(|(name, _)| name.to_owned()).collect(),
            })?,
            None => (document.parts.iter())
                .find(|part| matches!(part.unit, Unit::Sheet { hidden: false, .. }) && !part.span.is_empty())
                .unwrap_or(first),
        };
        Ok(Self::Sheet(document.text[part.span.clone()].as_bytes().into()))
    }

    fn text(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Csv(path) => Box::new(
                DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(File::open(path)?),
            ),
            Self::Sheet(text) => Box::new(Cursor::new(text.clone())),
        })
    }

    fn sample(&self, wanted: &[String]) -> Result<Sample, ReadError> {
        let mut start = Vec::new();
        self.text()?.take(SAMPLE_BYTES).read_to_end(&mut start)?;
        let split = |delimiter| {
            let rows = records(start.as_slice(), delimiter).map_while(Result::ok).filter(is_filled);
            Sample { delimiter, rows: rows.take(SAMPLE_ROWS).collect() }
        };
        if let Self::Sheet(_) = self {
            return Ok(split(b','));
        }
        let best = DELIMITERS.map(&split).into_iter().max_by_key(|sample| sample.merit(wanted));
        Ok(best.filter(|best| !best.is_one_column(wanted)).unwrap_or_else(|| split(NO_DELIMITER)))
    }

    /// The rows that are not empty.
    fn rows(
        &self,
        delimiter: u8,
    ) -> io::Result<impl Iterator<Item = Result<StringRecord, ReadError>> + Send + use<>> {
        let rows = records(self.text()?.chain(END.as_bytes()), delimiter);
        Ok(rows.filter_map(|row| match row {
            Err(error) => Some(Err(error)),
            Ok(row) if row.as_slice() == &END[1..] || !is_filled(&row) => None,
            Ok(row) if row.as_slice().ends_with(END) => Some(Err(ReadError::OpenQuote(line(&row)))),
            Ok(row) if row.as_slice().contains('\0') => Some(Err(ReadError::NotText(line(&row)))),
            Ok(row) => Some(Ok(row)),
        }))
    }
}

/// Excel's first line `sep=;` counts as empty, and so does the fence around a table pasted from a chat.
fn is_filled(row: &StringRecord) -> bool {
    let text = row.as_slice();
    let is_hint = line(row) == 1 && text.len() <= 5 && text.starts_with("sep=");
    extent(row) > 0 && !is_hint && !matches!(text, "```" | "```csv")
}

fn records(text: impl Read, delimiter: u8) -> impl Iterator<Item = Result<StringRecord, ReadError>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter).buffer_capacity(READ_AHEAD);
    let mut reader = builder.from_reader(text.take(0));
    std::iter::from_fn(move || {
        let mut row = StringRecord::new();
        reader.get_mut().set_limit(MAX_ROW_BYTES + READ_AHEAD as u64);
        let read = reader.read_record(&mut row);
        match reader.get_ref().limit() {
            0 => Some(Err(ReadError::LongRow(line(&row)))),
            _ => read.map(|found| found.then_some(row)).map_err(ReadError::from).transpose(),
        }
    })
}
