use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};

use super::{bytes, document, entry, with_entries};
use crate::{Document, formats::parse, is_document, read};

const IBAN: &str = "DE89 3704 0044 0532 0130 00";

#[track_caller]
fn assert_holds(name: &str, text: &str, words: &[&str]) {
    for words in words {
        assert!(text.contains(words), "{name} lacks {words:?} in\n{text}");
    }
}

fn part(document: &Document, number: usize) -> &str {
    &document.text[document.parts[number - 1].span.clone()]
}

#[test]
fn a_word_document_shows_its_body_and_then_what_is_around_it() {
    let contract = read(&bytes("contract.docx")).unwrap();
    let expected = format!(
        "Société Générale & Müller agree.\nPay to {IBAN} monthly.\nSee the terms.\nThe second page.\n\
         Item | Fee\nHosting | 4,200 EUR\nBox Harrier\n[Header]\nHeader Bittern\n[Footer]\nFooter Curlew\n\
         [Footnotes]\nFootnote Egret\n[Comments]\nComment Fulmar\n"
    );
    assert_eq!(contract.text, expected);
    assert_holds("docx", &contract.rest, &["Deleted Dunlin", "Title Avocet", "link-godwit"]);
    assert!(!contract.rest.contains("DE89") && !contract.partly_unread && contract.parts.is_empty());
}

#[test]
fn a_writer_document_reads_likewise() {
    let contract = document("contract.odt");
    let shown =
        ["Müller agree.\n", IBAN, "Hosting | 4,200 EUR\n", "Harrier", "Bittern", "Curlew", "Egret", "Fulmar"];
    assert_holds("odt", &contract.text, &shown);
    assert_holds("odt", &contract.rest, &["Deleted Dunlin", "Title Avocet", "link-godwit"]);
    assert!(!contract.text.contains("Dunlin") && !contract.partly_unread);
}

#[test]
fn a_pdf_reads_by_page() {
    for name in ["contract.pdf", "unprintable.pdf"] {
        let contract = document(name);
        let first =
            ["Société Générale & Müller agree.", IBAN, "Header Bittern", "Footer Curlew", "Footnote Egret"];
        assert_holds(name, part(&contract, 1), &first);
        assert_holds(
            name,
            part(&contract, 2),
            &["The second page.\nItem\tFee\nHosting\t4,200 EUR\n", "Box Harrier"],
        );
        assert!(
            contract.text.starts_with("[Page 1]\n") && contract.parts.len() == 2 && !contract.partly_unread
        );
        assert_holds(name, &contract.rest, &["Title Avocet", "link-godwit"]);
    }
    assert_holds("pdf", &document("contract.pdf").rest, &["Comment Fulmar"]);
}

#[test]
fn slides_read_in_the_order_shown_with_their_notes() {
    let pitch = document("pitch.pptx");
    let expected =
        format!("[Slide 1]\nSociété & Müller\nOur offer\n[Slide 2]\nThe price\n[Notes]\nPay to {IBAN}\n");
    assert_eq!(pitch.text, expected);
    assert_holds("pptx", &pitch.rest, &["Comment Fulmar", "Title Avocet"]);

    let name = "ppt/_rels/presentation.xml.rels";
    let links = entry(&bytes("pitch.pptx"), name);
    let swapped =
        links.replace("slide1.", "slide0.").replace("slide2.", "slide1.").replace("slide0.", "slide2.");
    assert!(
        part(&parse(with_entries("pitch.pptx", &[(name, swapped)])).unwrap(), 1).starts_with("The price")
    );
}

#[test]
fn every_kind_of_workbook_reads_the_same() {
    let expected = format!(
        "[Sheet 1: Fees]\nFees of the year\nClient,Code,Fee,Due\n\"Müller, \"\"M\"\" & Co\",007,4200,2026-03-01\n\
         \"Société\nGénérale\",,0.3,2026-12-31\n[Sheet 2, hidden: Accounts]\n{IBAN}\n"
    );
    for name in ["fees.xlsx", "fees.xls", "fees.ods"] {
        let fees = document(name);
        assert_eq!(fees.text, expected, "{name}");
        assert_holds(
            name,
            &fees.rest,
            &["Comment Fulmar", "Header Bittern", "Footer Curlew", "Title Avocet"],
        );
        assert!(!fees.rest.contains("DE89") && !fees.partly_unread, "{name}");
        assert_eq!(
            [fees.sheet(" accounts"), fees.sheet("2"), fees.sheet("0")],
            [fees.parts.get(1), fees.parts.get(1), None]
        );
    }
}

#[test]
fn cells_read_as_a_spreadsheet_shows_them_however_far_apart_they_are() {
    let mut workbook = Workbook::new();
    let (sheet, format) = (workbook.add_worksheet(), |code: &str| Format::new().set_num_format(code));
    let moment = ExcelDateTime::parse_from_str("2026-03-01T09:30:00").unwrap();
    sheet.write_number(0, 0, 0.1 + 0.2).unwrap().write_number(0, 1, 4_111_111_111_111_111.0).unwrap();
    sheet.write_number_with_format(0, 2, 1234, &format("00000")).unwrap().write_boolean(0, 3, true).unwrap();
    sheet.write_datetime_with_format(0, 4, moment, &format("dd/mm/yy hh:mm")).unwrap();
    sheet.write_number_with_format(0, 5, 0.75, &format("hh:mm")).unwrap();
    sheet.write_number_with_format(0, 6, 1.5, &format("[h]:mm")).unwrap();
    sheet.write_formula(1, 0, r#"=IF(FALSE,"Formula Ibis",0)"#).unwrap();
    sheet.write_string(1_048_575, 16_383, "far").unwrap();
    let read = parse(workbook.save_to_buffer().unwrap()).unwrap();
    let first = "0.3,4111111111111111,01234,TRUE,2026-03-01T09:30:00,18:00:00,36:00:00";
    assert_eq!(part(&read, 1), format!("{first}\n0\n{}far\n", ",".repeat(16_383)));
    assert_holds("xlsx", &read.rest, &["Formula Ibis"]);
}

#[test]
fn what_cannot_be_read_in_a_document_is_known() {
    for name in ["scan.pdf", "scan.docx"] {
        assert!(document(name).partly_unread && document(name).text.contains("[Pictures only"), "{name}");
    }
    let with = |name: &str, content: &[u8]| parse(with_entries("contract.docx", &[(name, content)])).unwrap();
    assert!(with("word/embeddings/oleObject1.bin", b"\xd0\xcf\x11\xe0\0").partly_unread);
    assert!(!with("word/media/logo.png", b"\x89PNG\0").partly_unread);
    let chart = with("word/embeddings/figures.xlsx", &bytes("fees.xlsx"));
    assert!(!chart.partly_unread && chart.rest.contains(IBAN));
    assert_holds("docx", &with("customXml/item9.xml", b"<a>Custom <b>Jay").rest, &["Custom <b>Jay"]);
}

#[test]
fn a_document_is_known_by_its_bytes() {
    assert!(
        ["contract.pdf", "contract.odt", "fees.xls", "pitch.pptx"]
            .iter()
            .all(|name| is_document(&bytes(name)))
    );
    assert!(
        !is_document(&bytes("fees.csv")) && !is_document(b"A file starts with %PDF-1.7") && !is_document(b"")
    );
}
