//! What a batch is made of: for each row or file, the run to submit.

use std::path::Path;

use aedile_crds::{Class, Target};
use aedile_documents::table::Table;
use anyhow::bail;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;

use super::{
    Batch,
    folder::{FIELDS, Folder, TEXT},
    template::{Template, position},
};
use crate::exit::Usage;

pub struct Items {
    /// Those that the results keep.
    pub columns: Vec<String>,
    pub length: usize,
    /// That of a CSV file.
    pub delimiter: u8,
    batch: Batch,
    name: String,
    source: Source,
    request: Request<usize>,
}

pub struct Item {
    pub cells: Vec<String>,
    /// The error says why the item cannot be run.
    pub job: Result<Job, String>,
}

pub struct Job {
    pub message: String,
    pub class: Option<Class>,
    /// The same wherever the item is in its batch, so rows may be sorted or added between two commands.
    pub key: String,
}

enum Source {
    Table(Table),
    Folder(Folder),
}

enum Request<Name> {
    Message(Template<Name>),
    Inputs(Vec<(String, Template<Name>)>),
}

impl Request<String> {
    fn of(batch: &Batch) -> anyhow::Result<Self> {
        let input = |(key, value): &(String, String)| Ok((key.clone(), Template::parse(value)?));
        match (Target::parse(&batch.target), &batch.message) {
            (Target::Agent(_), Some(message)) => Ok(Self::Message(Template::parse(message)?)),
            (Target::Agent(_), None) => {
                bail!(Usage("an agent needs a message, such as 'Summarise {COLUMN}'".into()))
            }
            (Target::Workflow(_), None) => {
                batch.inputs.iter().map(input).collect::<Result<_, _>>().map(Self::Inputs)
            }
            (Target::Workflow(_), Some(_)) => {
                bail!(Usage("a workflow takes --input KEY={COLUMN}, and no message".into()))
            }
        }
    }

    /// What names no column gets all of the `implied` ones.
    fn bind(self, columns: &[String], implied: &[usize]) -> Result<Request<usize>, Usage> {
        let implied = implied.iter().map(|&column| (column, &columns[column]));
        Ok(match self {
            Self::Message(message) => {
                let mut message = message.bind(columns)?;
                if message.cells().next().is_none() {
                    message.append(implied);
                }
                Request::Message(message)
            }
            Self::Inputs(inputs) => {
                let bind = |(key, value): (String, Template<String>)| Ok((key, value.bind(columns)?));
                let mut inputs: Vec<_> = inputs.into_iter().map(bind).collect::<Result<_, _>>()?;
                if inputs.iter().all(|(_, value)| value.cells().next().is_none()) {
                    inputs.extend(implied.map(|(column, name)| (name.clone(), Template::cell(column))));
                }
                Request::Inputs(inputs)
            }
        })
    }
}

impl<Name> Request<Name> {
    fn cells(&self) -> Vec<&Name> {
        match self {
            Self::Message(message) => message.cells().collect(),
            Self::Inputs(inputs) => inputs.iter().flat_map(|(_, value)| value.cells()).collect(),
        }
    }
}

impl Items {
    /// Looks at the whole source, so that nothing runs unless all of it can be read. It blocks.
    pub fn open(batch: &Batch) -> anyhow::Result<Self> {
        let request = Request::of(batch)?;
        let path = batch
            .source
            .canonicalize()
            .map_err(|error| batch.bad_source(format!("cannot be read: {error}")))?;
        let name =
            batch.name.clone().unwrap_or_else(|| path.file_name().unwrap_or_default().display().to_string());
        batch.refuse_unused(path.is_dir())?;
        if path.is_dir() {
            let folder =
                Folder::new(&path, batch.glob.as_deref()).map_err(|error| Usage(error.to_string()))?;
            let length = folder.paths().try_fold(0, |count, path| path.map(|_| count + 1))?;
            if length == 0 {
                return Err(batch.bad_source("has no such files"));
            }
            let request = request.bind(&FIELDS.map(String::from), &[0, TEXT])?;
            let (columns, source) = (vec![FIELDS[0].into()], Source::Folder(folder));
            return Ok(Self {
                columns,
                length,
                delimiter: b',',
                batch: batch.clone(),
                name,
                source,
                request,
            });
        }
        if !path.is_file() {
            return Err(
                batch.bad_source("is neither a file nor a folder; it is read twice, so save it first")
            );
        }
        let wanted: Vec<_> = batch.header.as_ref().map_or_else(|| request.cells(), |name| vec![name]);
        let wanted: Vec<_> = wanted.into_iter().cloned().collect();
        let table =
            Table::open(&path, batch.sheet.as_deref(), &wanted).map_err(|error| batch.bad_source(error))?;
        let Table { columns, length, delimiter, .. } = &table;
        batch.header.clone().map(|name| position(columns, name)).transpose()?;
        let request = request.bind(columns, &Vec::from_iter(0..columns.len()))?;
        let (columns, length, delimiter) = (columns.clone(), *length, *delimiter);
        Ok(Self {
            columns,
            length,
            delimiter,
            batch: batch.clone(),
            name,
            source: Source::Table(table),
            request,
        })
    }

    /// Reads a few items ahead, on a thread that ends when the receiver is dropped.
    pub fn start(self) -> mpsc::Receiver<anyhow::Result<Item>> {
        let (sender, receiver) = mpsc::channel(4);
        std::thread::spawn(move || {
            let mut items: Box<dyn Iterator<Item = anyhow::Result<Item>>> = match &self.source {
                Source::Folder(folder) => Box::new(folder.paths().map(|path| Ok(self.file(folder, &path?)))),
                Source::Table(table) => match table.rows() {
                    Ok(rows) => Box::new(
                        rows.map(|row| Ok(self.row(row.map_err(|error| self.batch.bad_source(error))?))),
                    ),
                    Err(error) => Box::new([Err(self.batch.bad_source(error))].into_iter()),
                },
            };
            items.try_for_each(|item| sender.blocking_send(item).ok())
        });
        receiver
    }

    fn row(&self, cells: Vec<String>) -> Item {
        Item { job: self.job(&cells, &cells, self.batch.class), cells }
    }

    fn file(&self, folder: &Folder, path: &Path) -> Item {
        let (shown, name) =
            (path.display().to_string(), path.file_name().unwrap_or_default().display().to_string());
        let with_text = self.request.cells().contains(&&TEXT);
        let job = folder.read(path, with_text).map_err(|problem| format!("the file {problem}")).and_then(
            |content| {
                // The text leaves its folder here, and the ledger cannot know which class that has.
                let stated = self.batch.class.filter(|_| !content.partly_unread);
                let class = if with_text { stated.or(Some(Class::Restricted)) } else { self.batch.class };
                self.job(&[shown.clone(), name, content.text], &[shown.clone(), content.digest], class)
            },
        );
        Item { cells: vec![shown], job }
    }

    fn job(&self, cells: &[String], identity: &[String], class: Option<Class>) -> Result<Job, String> {
        let message = match &self.request {
            Request::Message(message) => message.fill(cells),
            Request::Inputs(inputs) => {
                // An empty cell leaves its input to the default.
                let inputs = inputs.iter().map(|(key, value)| (key, value.fill(cells)));
                json!(inputs.filter(|(_, value)| !value.trim().is_empty()).collect::<Vec<_>>()).to_string()
            }
        };
        if message.trim().is_empty() {
            return Err("its message is empty".into());
        }
        let described = json!([self.name, self.batch.target, class, identity, message]).to_string();
        Ok(Job { key: hex::encode(Sha256::digest(described)), message, class })
    }
}
