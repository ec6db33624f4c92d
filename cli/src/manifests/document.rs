//! From the paths on the command line to the YAML documents in them.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Problem,
    yaml::{self, Content, Node},
};

const MAX_FILE_MIB: u64 = 64;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const STANDARD_INPUT: &str = "-";

/// One object of a manifest.
pub struct Document {
    file: Arc<Path>,
    pub(super) root: Node,
}

impl Document {
    pub fn problem(&self, path: &str, message: impl Into<String>) -> Problem {
        Problem { line: Some(self.root.line_of(path)), path: path.to_owned(), ..about(&self.file, message) }
    }

    /// Its file and first line.
    pub fn position(&self) -> String {
        format!("{}:{}", self.file.display(), self.root.line)
    }

    /// The absolute path of what the manifest calls `path`.
    pub fn beside(&self, path: &str) -> io::Result<PathBuf> {
        let file = std::path::absolute(&self.file)?;
        let path = file.parent().unwrap_or(&file).canonicalize()?.join(path);
        // What does not exist yet has no other spelling.
        Ok(path.canonicalize().unwrap_or(path))
    }

    pub fn to_json(&self) -> serde_json::Value {
        self.root.to_json()
    }
}

/// A folder gives its own manifests and not those of its subfolders, which may be a claim's files.
pub(super) fn read(paths: &[PathBuf], errors: &mut Vec<Problem>) -> Vec<Document> {
    let mut files = Vec::new();
    for path in paths {
        match files_at(path) {
            Ok(found) if found.is_empty() => errors.push(about(path, "has no .yaml, .yml or .json file")),
            Ok(found) => files.extend(found),
            Err(error) => errors.push(about(path, format!("cannot be read: {error}"))),
        }
    }
    let mut seen = BTreeSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));

    let mut documents = Vec::new();
    for file in files {
        let (roots, faults) = match text_of(&file) {
            Ok(text) => yaml::parse(&text),
            Err(error) => {
                errors.push(about(&file, format!("cannot be read: {error}")));
                continue;
            }
        };
        let located = |fault: yaml::Fault| Problem {
            line: Some(fault.line),
            path: fault.path,
            ..about(&file, fault.message)
        };
        errors.extend(faults.into_iter().map(located));
        let file: Arc<Path> = file.into();
        documents
            .extend(roots.into_iter().flat_map(objects).map(|root| Document { file: file.clone(), root }));
    }
    documents
}

fn about(file: &Path, message: impl Into<String>) -> Problem {
    Problem { file: file.display().to_string(), line: None, path: String::new(), message: message.into() }
}

fn files_at(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        let (file, hidden) = (entry.path(), entry.file_name().as_encoded_bytes().starts_with(b"."));
        let extension = file.extension().unwrap_or_default();
        if !hidden && EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) && !file.is_dir() {
            files.push(file);
        }
    }
    files.sort();
    Ok(files)
}

fn text_of(file: &Path) -> io::Result<String> {
    let source: Box<dyn Read> =
        if file == STANDARD_INPUT { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let bytes = crate::capped::all_of(source, MAX_FILE_MIB, "split it")?;
    match encoding_rs::UTF_8.decode(&bytes) {
        // Files that were joined with `cat` each bring their byte order mark.
        (text, _, false) if !text.contains('\0') => Ok(text.replace("\n\u{feff}", "\n")),
        _ => Err(io::Error::other("it is not text in UTF-8; save it as UTF-8")),
    }
}

/// The document itself, or the items of a `List` such as `kubectl get` prints.
fn objects(mut root: Node) -> Vec<Node> {
    if root.get("kind").and_then(Node::text).is_some_and(|kind| kind.ends_with("List"))
        && let Content::Map(fields) = &mut root.content
        && let Some(Node { content: Content::List(items), .. }) = fields.get_mut("items")
    {
        return std::mem::take(items).into_iter().flat_map(objects).collect();
    }
    vec![root]
}
