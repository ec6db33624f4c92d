//! What can go wrong with a path, in words that a model can act on.

use std::io::{self, ErrorKind};

use super::MAX_FILE_BYTES;

/// Each message follows the path that it is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("cannot be reached: its folder is missing or not mounted")]
    Unavailable,
    #[error("does not exist; file_list shows what does")]
    Missing,
    #[error("goes through a link that is absolute or leads out of the granted folder")]
    Outside,
    #[error("goes through too many links")]
    LinkLoop,
    #[error("goes through something that is not a folder")]
    NotAFolder,
    #[error("is a folder; file_list shows what it holds")]
    IsAFolder,
    #[error("is a pipe, socket or device, not a file")]
    Special,
    #[error("changed while the call was being checked; try again")]
    Changed,
    #[error(
        "is neither a document nor text in UTF-8 or UTF-16; it has to be saved or exported as UTF-8 text first"
    )]
    NotText,
    #[error("is larger than {} MiB; it has to be split first", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error(transparent)]
    Document(aedile_documents::Fault),
    #[error("may not be read")]
    Denied,
    #[error("cannot be used: {0}")]
    Io(ErrorKind),
}

impl Fault {
    /// There is a file, but what it holds is unknown.
    pub fn hides_content(self) -> bool {
        matches!(self, Self::NotText | Self::TooLarge | Self::Document(_) | Self::Io(_))
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound => Self::Missing,
            kind => Self::Io(kind),
        }
    }
}
