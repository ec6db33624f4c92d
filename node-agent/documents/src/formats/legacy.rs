//! Excel 97 workbooks. Record numbers are those of [MS-XLS] 2.3.

use std::io::{Cursor, Read};

use calamine::{Reader, Xls, XlsError};
use cfb::CompoundFile;
use encoding_rs::{UTF_16LE, WINDOWS_1252};

use super::workbook::push_sheets;
use crate::{Document, Fault, fault::damaged};

const CONTINUE: u16 = 0x3c;
/// Header, Footer, Lbl, Note, WriteAccess, TxO (a comment or text box), HLink, Dv and SeriesText.
const WITH_TEXT: [u16; 9] = [0x14, 0x15, 0x18, 0x1c, 0x5c, 0x1b6, 0x1b8, 0x1be, 0x100d];
/// Shorter runs of printable bytes are mostly numbers that happen to look like letters.
const MIN_RUN: usize = 4;

pub(super) fn read(bytes: &[u8]) -> Result<Document, Fault> {
    let mut file = CompoundFile::open(Cursor::new(bytes)).map_err(damaged)?;
    if file.exists("EncryptedPackage") {
        return Err(Fault::Locked);
    }
    if !file.exists("Workbook") && !file.exists("Book") {
        return Err(Fault::Unsupported);
    }
    let mut document = Document::default();
    match Xls::new(Cursor::new(bytes)) {
        Err(XlsError::Password) => return Err(Fault::Locked),
        workbook => push_sheets(workbook.map_err(damaged)?, &mut document)?,
    }
    for entry in file.read_root_storage().collect::<Vec<_>>() {
        // Macros, embedded objects and pivot caches are folders.
        if !entry.is_stream() {
            document.partly_unread = true;
            continue;
        }
        let mut stream = Vec::new();
        file.open_stream(entry.path())
            .and_then(|mut opened| opened.read_to_end(&mut stream))
            .map_err(damaged)?;
        match entry.name().to_lowercase().as_str() {
            "workbook" | "book" => records(&stream, &mut document),
            _ => strings(&stream, &mut document),
        }
        document.check_size()?;
    }
    Ok(document)
}

/// calamine gives cells alone.
fn records(mut stream: &[u8], document: &mut Document) {
    let mut has_text = false;
    while let Some((&[a, b, c, d], after)) = stream.split_first_chunk()
        && let Some((record, after)) = after.split_at_checked(u16::from_le_bytes([c, d]).into())
    {
        let kind = u16::from_le_bytes([a, b]);
        has_text = WITH_TEXT.contains(&kind) || has_text && kind == CONTINUE;
        if has_text {
            strings(record, document);
        }
        stream = after;
    }
}

/// A string has one or two bytes a character, and starts anywhere. Each reading is classified.
fn strings(bytes: &[u8], document: &mut Document) {
    let readings = [(WINDOWS_1252, bytes), (UTF_16LE, bytes), (UTF_16LE, bytes.get(1..).unwrap_or_default())];
    for (encoding, bytes) in readings {
        let text = encoding.decode_without_bom_handling(bytes).0;
        let runs = text.split(|c: char| c.is_control() && !c.is_ascii_whitespace());
        runs.filter(|run| run.len() >= MIN_RUN).for_each(|run| document.push_rest(run));
    }
}
