//! The values that resources refer to by a Secret's name and key.

use std::{collections::BTreeMap, fmt, fs, io, path::PathBuf, sync::Arc};

use aedile_crds::SecretKeyRef;

/// Looks values up afresh each time, so a rotated Secret needs no restart.
#[derive(Clone, Debug)]
pub struct Secrets(Arc<Source>);

#[derive(Debug)]
enum Source {
    Directory(PathBuf),
    Memory(BTreeMap<(String, String), Result<Secret, io::ErrorKind>>),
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
    pub fn memory(values: impl IntoIterator<Item = (String, String, Vec<u8>)>) -> Self {
        let values = values.into_iter().map(|(name, key, value)| ((name, key), Secret::decode(&value)));
        Self(Arc::new(Source::Memory(values.collect())))
    }

    pub fn get(&self, name: &str, key: &str) -> Result<Secret, SecretError> {
        let found = match &*self.0 {
            Source::Memory(values) => values
                .get(&(name.to_owned(), key.to_owned()))
                .cloned()
                .unwrap_or(Err(io::ErrorKind::NotFound)),
            Source::Directory(directory) if is_file_name(name) && is_file_name(key) => {
                fs::read(directory.join(name).join(key))
                    .map_err(|e| e.kind())
                    .and_then(|bytes| Secret::decode(&bytes))
            }
            Source::Directory(_) => Err(io::ErrorKind::NotFound),
        };
        found.map_err(|cause| SecretError { name: name.to_owned(), key: key.to_owned(), cause })
    }

    /// A key, token or URL, without the white space that files end in. The error names no value.
    pub fn credential(&self, SecretKeyRef { name, key }: &SecretKeyRef) -> Result<Secret, String> {
        match self.get(name, key).map_err(|error| error.to_string())?.expose().trim() {
            "" => Err(format!("key {key:?} of Secret {name:?} is empty")),
            value => Ok(Secret::new(value)),
        }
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

    /// Terms that were misread would match nothing, in silence.
    fn decode(bytes: &[u8]) -> Result<Self, io::ErrorKind> {
        match encoding_rs::UTF_8.decode(bytes) {
            (text, _, false) if !text.contains('\0') => Ok(Self::new(text)),
            _ => Err(io::ErrorKind::InvalidData),
        }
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
    fn a_value_saved_on_windows_reads_the_same_or_not_at_all() {
        let read = |bytes: &[u8]| Secrets::memory([("a".into(), "b".into(), bytes.into())]).get("a", "b");
        for bytes in [&b"Zo\xc3\xab"[..], b"\xef\xbb\xbfZo\xc3\xab", b"\xff\xfeZ\0o\0\xeb\0"] {
            assert_eq!(read(bytes).unwrap().expose(), "Zoë");
        }
        for bytes in [&b"Zo\xeb"[..], b"Z\0o\0"] {
            assert!(read(bytes).unwrap_err().to_string().contains("not UTF-8"));
        }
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
