//! The text of PDF and office documents, and tables read and written.
//!
//! [`read`] hands a file's bytes to a confined child process, which runs the parsers under `formats/`
//! and answers with a [`Document`] or a [`Fault`]. A sheet's text is CSV, so [`table`] has one reader
//! for CSV files and workbooks alike.

mod child;
mod document;
mod fault;
mod formats;
pub mod table;
#[cfg(test)]
mod tests;
pub mod text;

pub use child::{HELPER, read};
pub use document::{Document, Part, Unit};
pub use fault::Fault;
pub use formats::is_document;

/// Of a file, and of the text in it. A file is classified whole, so it has to fit in memory.
pub const MAX_FILE_BYTES: usize = 32 << 20;
