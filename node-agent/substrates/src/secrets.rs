//! The values that resources refer to by a Secret's name and key.

use std::{collections::BTreeMap, fmt, fs, io, path::PathBuf, sync::Arc};

/// Looks values up afresh each time, so a rotated Secret needs no restart.
#[derive(Clone, Debug)]
pub struct Secrets(Arc<Source>);

#[derive(Debug)]
enum Source {
    Directory(PathBuf),
    Memory(BTreeMap<(String, String), Secret>),
}

/// A value that `Debug` does not show.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(Arc<str>);

#[derive(Debug, thiserror::Error)]
#[error("key {key:?} of Secret {name:?} {}", match .cause {
    io::ErrorKind::NotFound => "does not exist; create it or correct the reference".to_owned(),
    io::ErrorKind::InvalidData => "is not UTF-8 text".to_owned(),
    cause => format!("cannot be read: {cause}"),
})]
pub struct SecretError {
    name: String,
    key: String,
    cause: io::ErrorKind,
}

impl Secrets {
    /// Reads `DIRECTORY/NAME/KEY`, as the kubelet mounts them.
    pub fn directory(directory: impl Into<PathBuf>) -> Self {
        Self(Arc::new(Source::Directory(directory.into())))
    }

    /// Holds `(name, key, value)` triples.
    pub fn memory(values: impl IntoIterator<Item = (String, String, String)>) -> Self {
        let values = values.into_iter().map(|(name, key, value)| ((name, key), Secret::new(value)));
        Self(Arc::new(Source::Memory(values.collect())))
    }

    pub fn get(&self, name: &str, key: &str) -> Result<Secret, SecretError> {
        let found = match &*self.0 {
            Source::Memory(values) => {
                values.get(&(name.to_owned(), key.to_owned())).cloned().ok_or(io::ErrorKind::NotFound)
            }
            Source::Directory(directory) if is_file_name(name) && is_file_name(key) => {
                fs::read_to_string(directory.join(name).join(key)).map(Secret::new).map_err(|e| e.kind())
            }
            Source::Directory(_) => Err(io::ErrorKind::NotFound),
        };
        found.map_err(|cause| SecretError { name: name.to_owned(), key: key.to_owned(), cause })
    }
}

impl Default for Secrets {
    fn default() -> Self {
        Self::memory([])
    }
}

fn is_file_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains('/')
}

impl Secret {
    pub(crate) fn new(value: impl Into<Arc<str>>) -> Self {
        Self(value.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_shows_no_value() {
        let secrets = Secrets::memory([("llm".into(), "token".into(), "made-up".into())]);
        assert_eq!(secrets.get("llm", "token").unwrap().expose(), "made-up");
        assert!(!format!("{secrets:?}").contains("made-up"));
    }

    #[test]
    fn a_reference_stays_inside_the_directory() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("secrets/llm")).unwrap();
        fs::write(root.path().join("beside"), "no").unwrap();
        let secrets = Secrets::directory(root.path().join("secrets"));
        for (name, key) in [("..", "beside"), ("llm", "../../beside"), ("llm", "absent")] {
            let error = secrets.get(name, key).unwrap_err().to_string();
            assert!(error.contains(key) && error.contains("does not exist"), "{error}");
        }
    }
}
