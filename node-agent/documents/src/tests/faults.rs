use std::io::{Cursor, Write};

use aedile_sandbox::{Ending, Limit, Limits, Output};
use rust_xlsxwriter::Workbook;

use super::{bytes, with_entries};
use crate::{
    Fault,
    child::{document, read_within},
    formats::parse,
    read,
};

fn compound(stream: &str) -> Vec<u8> {
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    file.create_stream(stream).unwrap().write_all(b"content").unwrap();
    file.into_inner().into_inner()
}

#[test]
fn each_bad_file_has_its_own_error() {
    assert_eq!(read(&bytes("locked.pdf")), Err(Fault::Locked));
    assert_eq!(parse(compound("EncryptedPackage")), Err(Fault::Locked));
    assert_eq!(parse(compound("WordDocument")), Err(Fault::Unsupported));
    assert_eq!(parse(b"%PDF-1.7\nand no more".to_vec()), Err(Fault::Damaged));
    assert_eq!(parse(bytes("contract.docx")[..4000].to_vec()), Err(Fault::Damaged));
    let cut_short = [("word/document.xml", "<w:document><w:p><w:t>Half")];
    assert_eq!(parse(with_entries("contract.docx", &cut_short)), Err(Fault::Damaged));
}

#[test]
fn an_archive_stops_at_its_caps() {
    let many: Vec<_> = (0..10_000).map(|number| (number.to_string(), "")).collect();
    assert_eq!(parse(with_entries("contract.docx", &many)), Err(Fault::TooManyEntries));
    let large = [("word/document.xml", vec![b' '; (64 << 20) + 1])];
    assert_eq!(parse(with_entries("contract.docx", &large)), Err(Fault::InflatesTooFar));
}

#[test]
fn a_small_workbook_cannot_make_endless_text() {
    let (mut workbook, text) = (Workbook::new(), "x".repeat(32_000));
    let sheet = workbook.add_worksheet();
    sheet.write_string(0, 0, text).unwrap();
    let cells = r#"<row><c t="s"><v>0</v></c></row>"#.repeat(2000);
    let sheet = format!("<worksheet><sheetData>{cells}</sheetData></worksheet>");
    let strings = super::entry(&workbook.save_to_buffer().unwrap(), "xl/sharedStrings.xml");
    let file =
        with_entries("fees.xlsx", &[("xl/worksheets/sheet1.xml", sheet), ("xl/sharedStrings.xml", strings)]);
    assert_eq!(parse(file), Err(Fault::TooMuchText));
}

#[test]
fn a_parser_that_passes_a_limit_is_stopped() {
    let (file, limits) = (bytes("contract.pdf"), Limits::default());
    assert_eq!(read_within(&file, Limits { output: 100, ..limits }), Err(Fault::TooMuchText));
    let large = with_entries("contract.docx", &[("word/document.xml", "<p/>".repeat(7 << 20))]);
    assert_eq!(read_within(&large, Limits { memory: 16 << 20, ..limits }), Err(Fault::TooMuchMemory));
    let ended = |ending| document(&Output { ending, stdout: Vec::new(), stderr: Vec::new() });
    assert_eq!(ended(Ending::Exceeded(Limit::Time)), Err(Fault::TooSlow));
    assert_eq!(ended(Ending::Signalled(11)), Err(Fault::Damaged));
}

#[test]
fn files_with_random_damage_end_in_text_or_a_lasting_error() {
    let mut rng = fastrand::Rng::with_seed(1);
    for name in ["contract.pdf", "fees.xls", "fees.xlsx"].repeat(5) {
        let mut file = bytes(name);
        for _ in 0..100 {
            let at = rng.usize(8..file.len());
            file[at] = rng.u8(..);
        }
        assert!(read(&file).err().is_none_or(Fault::is_lasting), "{name}");
    }
}
