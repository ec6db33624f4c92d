//! On what LibreOffice saved from the sources in `fixtures/`, and on files made here.

mod faults;
mod formats;
mod reading;
mod writing;

use std::{
    io::{Cursor, Read, Write},
    path::{Path, PathBuf},
};

use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

use crate::{Document, formats::parse};

aedile_sandbox::test_entry!(crate::HELPER);

fn path(fixture: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(fixture)
}

fn bytes(fixture: &str) -> Vec<u8> {
    std::fs::read(path(fixture)).unwrap()
}

fn document(fixture: &str) -> Document {
    parse(bytes(fixture)).unwrap()
}

fn entry(archive: &[u8], name: &str) -> String {
    let mut text = String::new();
    ZipArchive::new(Cursor::new(archive)).unwrap().by_name(name).unwrap().read_to_string(&mut text).unwrap();
    text
}

/// A fixture with these entries added or replaced.
fn with_entries(fixture: &str, entries: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut original = ZipArchive::new(Cursor::new(bytes(fixture))).unwrap();
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..original.len() {
        let kept = original.by_index_raw(index).unwrap();
        if entries.iter().all(|(name, _)| name.as_ref() != kept.name().unwrap()) {
            archive.raw_copy_file(kept).unwrap();
        }
    }
    for (name, content) in entries {
        let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        archive.start_file(name.as_ref(), stored).unwrap();
        archive.write_all(content.as_ref()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
