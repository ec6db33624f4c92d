//! Why a document could not be read.

use serde::{Deserialize, Serialize};

use crate::{
    MAX_FILE_BYTES,
    child::{MAX_MEMORY_BYTES, MAX_TIME},
    formats::{MAX_ENTRIES, MAX_INFLATED_BYTES},
};

/// Each message follows the name of the file, and none quotes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Fault {
    #[error("is damaged or incomplete; it has to be opened and saved again")]
    Damaged,
    #[error("needs a password; a copy has to be saved without one")]
    Locked,
    #[error("is in a format that is not read; it has to be saved as PDF, docx, odt, pptx, xlsx, xls or ods")]
    Unsupported,
    #[error("is an archive of more than {MAX_ENTRIES} entries; it has to be split first")]
    TooManyEntries,
    #[error("inflates to more than {} MiB; it has to be split or saved as CSV", MAX_INFLATED_BYTES >> 20)]
    InflatesTooFar,
    #[error("holds more than {} MiB of text; it has to be split first", MAX_FILE_BYTES >> 20)]
    TooMuchText,
    #[error("takes more than {} s to read; it has to be split first", MAX_TIME.as_secs())]
    TooSlow,
    #[error("takes more than {} MiB of memory to read; it has to be split first", MAX_MEMORY_BYTES >> 20)]
    TooMuchMemory,
    #[error(
        "was not read, because no process could be started for it; the temporary folder must be writable"
    )]
    NoProcess,
}

impl Fault {
    /// Whether the same bytes would fail again on a machine with less to do.
    pub fn is_lasting(self) -> bool {
        !matches!(self, Self::TooSlow | Self::NoProcess)
    }
}

/// A parser's own error may quote the file.
pub(crate) fn damaged<E>(_: E) -> Fault {
    Fault::Damaged
}
