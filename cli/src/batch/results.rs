//! The results: the source's columns, then what each run gave.
//!
//! Rows wait in a nameless file, because which fields the answers have is known only after the last.

use std::{
    fs::File,
    io::{BufReader, BufWriter, Seek},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use aedile_crds::Phase;
use aedile_documents::table::{Format, Writer, distinct};
use aedile_ledger::api::RunView;
use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::items::Items;
use crate::{draft::Draft, exit::Usage, output};

/// An answer that would make more columns than this stays whole.
const MAX_FIELDS: usize = 200;
const ABOUT_THE_RUN: [&str; 4] = ["status", "class", "error", "run"];

pub struct Results {
    out: PathBuf,
    folder: PathBuf,
    format: Format,
    spool: BufWriter<File>,
    columns: Vec<String>,
    /// Of the answers that are JSON objects.
    fields: Vec<String>,
    has_plain_answers: bool,
}

#[derive(Serialize, Deserialize)]
struct Row {
    cells: Vec<String>,
    answer: Option<String>,
    fields: Map<String, Value>,
    about: [Value; 4],
}

impl Results {
    /// Whatever would keep the results from being written is said now, before anything runs.
    pub fn new(source: &Path, out: Option<&Path>, items: &Items) -> anyhow::Result<Self> {
        let out = out.map_or_else(|| beside(source), |out| Ok(out.to_owned()))?;
        let format = match Format::of(&out) {
            Some(Format::Csv { .. }) => Format::Csv { delimiter: items.delimiter },
            Some(format) if items.length <= format.max_rows() => format,
            Some(format) => bail!(Usage(format!(
                "a workbook holds {} rows, too few for this batch; use --out with .csv or .json",
                format.max_rows()
            ))),
            None => bail!(Usage("--out ends in .xlsx, .csv or .json".into())),
        };
        let folder = Draft::of(&out)?.folder().canonicalize()?;
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        if identity(&out) == identity(source) || folder.starts_with(source.canonicalize()?) {
            bail!(Usage(
                "--out would write to the source, which is only ever read; choose another place".into()
            ));
        }
        let (spool, columns) = (BufWriter::new(tempfile::tempfile_in(&folder)?), items.columns.clone());
        Ok(Self { out, folder, format, spool, columns, fields: Vec::new(), has_plain_answers: false })
    }

    pub fn add(&mut self, cells: Vec<String>, outcome: Result<RunView, String>) -> anyhow::Result<()> {
        let (about, answer) = match outcome {
            Ok(view) => {
                ([json!(view.phase), json!(view.class), json!(error(&view)), json!(view.run)], view.answer)
            }
            Err(problem) => ([json!(Phase::Failed), Value::Null, json!(problem), Value::Null], None),
        };
        let fields = answer.as_deref().and_then(|answer| self.fields_of(answer));
        let answer = answer.filter(|_| fields.is_none());
        self.has_plain_answers |= answer.is_some();
        let row = Row { cells, answer, fields: fields.unwrap_or_default(), about };
        serde_json::to_writer(&mut self.spool, &row).with_context(|| unwritable(&self.out))
    }

    fn fields_of(&mut self, answer: &str) -> Option<Map<String, Value>> {
        let fields: Map<_, _> = serde_json::from_str(answer).ok()?;
        let new: Vec<_> = fields.keys().filter(|name| !self.fields.contains(name)).cloned().collect();
        let fits = !fields.is_empty() && self.fields.len() + new.len() <= MAX_FIELDS;
        fits.then(|| self.fields.extend(new)).map(|()| fields)
    }

    /// It blocks.
    pub fn write(self) -> anyhow::Result<PathBuf> {
        let Self { out, folder, format, spool, columns, fields, has_plain_answers } = self;
        let with_answer = has_plain_answers || fields.is_empty();
        let names = columns.iter().map(String::as_str).chain(with_answer.then_some("answer"));
        let names = distinct(names.chain(fields.iter().map(String::as_str)).chain(ABOUT_THE_RUN));
        let mut draft = Draft::of(&out)?;
        let write = || {
            let mut spool = spool.into_inner()?;
            spool.rewind()?;
            let mut writer = Writer::new(format, &names, draft.file(), Some(&folder))?;
            for row in serde_json::Deserializer::from_reader(BufReader::new(spool)).into_iter() {
                let mut row: Row = row?;
                let cells =
                    row.cells.into_iter().map(Value::from).chain(with_answer.then(|| row.answer.into()));
                let fields = fields.iter().map(|name| row.fields.remove(name).unwrap_or_default());
                writer.row(&cells.chain(fields).chain(row.about).collect::<Vec<_>>())?;
            }
            anyhow::Ok(writer.finish()?)
        };
        let cut = write().with_context(|| unwritable(&out))?;
        if cut > 0 {
            output::warn(format_args!(
                "cells cut as too long for a workbook: {cut}; --out with .csv has them whole"
            ));
        }
        draft.keep().map(|()| out)
    }
}

fn beside(source: &Path) -> anyhow::Result<PathBuf> {
    let source = if source.file_name().is_some() { source.to_owned() } else { source.canonicalize()? };
    let is_csv = matches!(Format::of(&source), Some(Format::Csv { .. }));
    let mut name =
        if source.is_dir() { source.file_name() } else { source.file_stem() }.unwrap_or_default().to_owned();
    name.push(if is_csv { "-results.csv" } else { "-results.xlsx" });
    Ok(source.with_file_name(name))
}

fn error(view: &RunView) -> Option<String> {
    if view.phase == Phase::Succeeded {
        let why = if view.erased {
            "the answer has been erased"
        } else {
            "reading the answer needs `get` on `runs/log`"
        };
        return view.answer.is_none().then(|| why.into());
    }
    let parts: Vec<_> = view
        .reason
        .map(|reason| reason.message().to_string())
        .into_iter()
        .chain(view.detail.clone())
        .collect();
    Some(parts.join(": ")).filter(|error| !error.is_empty())
}

fn unwritable(out: &Path) -> String {
    format!(
        "cannot write {}; no item is lost, and the same command writes it once there is room",
        out.display()
    )
}
