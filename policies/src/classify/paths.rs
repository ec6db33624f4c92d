//! Path rules.

use globset::{GlobBuilder, GlobMatcher};
use unicode_normalization::UnicodeNormalization;

/// The globs of one rule.
#[derive(Default)]
pub(super) struct Paths(Vec<GlobMatcher>);

impl Paths {
    pub fn add(&mut self, glob: &str) -> Result<(), &'static str> {
        let glob = GlobBuilder::new(&comparable(glob))
            .literal_separator(true)
            .build()
            .map_err(|_| "is not a valid glob; check its brackets and braces")?;
        self.0.push(glob.compile_matcher());
        Ok(())
    }

    /// `path` comes from [`comparable`].
    pub fn matches(&self, path: &str) -> bool {
        self.0.iter().any(|glob| glob.is_match(path))
    }
}

/// One spelling for all the names that some file system takes for the same file.
/// The glob library's own option ignores case in ASCII only.
pub(super) fn comparable(path: &str) -> String {
    // A search asks this of every file.
    if path.is_ascii() {
        return path.to_ascii_lowercase();
    }
    path.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).nfc().collect()
}
