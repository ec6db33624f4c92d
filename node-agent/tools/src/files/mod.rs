//! Confined access to granted folders.
//!
//! [`Folders`] turns a virtual path into a [`Place`], following links by hand so that every name on
//! the way is known. From then on a place is opened one name at a time through `cap_std`, and no
//! link is followed again.

mod cache;
mod content;
mod fault;
mod folders;
mod place;
mod read;
mod resolve;
mod walk;
mod write;

pub(crate) use aedile_documents::MAX_FILE_BYTES;
pub(crate) use content::{Content, Parsed};
pub(crate) use fault::Fault;
pub use folders::{Folders, Grant};
pub(crate) use place::{Kind, Place};
pub(crate) use read::Reader;
pub(crate) use walk::{Deadline, Entry, Kept, Stop, Walk};
