use serde_json::{Value, json};

use super::entry;
use crate::{
    formats::parse,
    table::{Format, Writer},
};

fn written(format: Format, cells: Value) -> (Vec<u8>, usize) {
    let (mut file, spool) = (Vec::new(), tempfile::tempdir().unwrap());
    let mut writer = Writer::new(format, &["z".into(), "=a".into()], &mut file, Some(spool.path())).unwrap();
    cells.as_array().unwrap().chunks(2).for_each(|row| writer.row(row).unwrap());
    let cut = writer.finish().unwrap();
    (file, cut)
}

fn awkward() -> Value {
    json!([
        "=1+1",
        "007",
        " @SUM(A1)",
        "-1,5",
        "+A1",
        "é;\"x\"\ny",
        12.5,
        null,
        [1],
        12_345_678_901_234_567_u64
    ])
}

#[test]
fn text_stays_text_in_a_workbook() {
    let (file, cut) = written(Format::Xlsx, awkward());
    let sheet = entry(&file, "xl/worksheets/sheet1.xml");
    assert_eq!((sheet.matches("<f>").count(), sheet.matches("<v>").count(), cut), (0, 1, 0));
    let expected =
        "z,=a\n=1+1,007\n @SUM(A1),\"-1,5\"\n+A1,\"é;\"\"x\"\"\ny\"\n12.5\n[1],12345678901234567\n";
    assert_eq!(parse(file).unwrap().text, format!("[Sheet 1: Sheet1]\n{expected}"));
}

#[test]
fn no_cell_of_a_csv_file_is_a_formula() {
    let text = String::from_utf8(written(Format::Csv { delimiter: b';' }, awkward()).0).unwrap();
    let rows = [
        "\u{feff}z;'=a",
        "'=1+1;007",
        "' @SUM(A1);-1,5",
        "'+A1;\"é;\"\"x\"\"\ny\"",
        "12.5;",
        "[1];12345678901234567",
        "",
    ];
    assert_eq!(text, rows.join("\r\n"));
}

#[test]
fn json_keeps_the_types_and_the_order_of_columns() {
    let text = String::from_utf8(written(Format::Json, json!(["=1", [1], null, 2])).0).unwrap();
    assert_eq!(text, "[\n  {\"z\": \"=1\", \"=a\": [1]},\n  {\"z\": null, \"=a\": 2}\n]\n");
    assert_eq!(serde_json::from_slice::<Value>(&written(Format::Json, json!([])).0).unwrap(), json!([]));
}

#[test]
fn a_cell_too_long_for_a_workbook_says_that_it_was_cut() {
    let (file, cut) = written(Format::Xlsx, json!(["😀".repeat(20_000), "é".repeat(32_767)]));
    assert_eq!((parse(file).unwrap().text.matches("😀 [Cut.").count(), cut), (1, 1));
}
