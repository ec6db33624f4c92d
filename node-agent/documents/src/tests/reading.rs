use std::path::Path;

use tempfile::NamedTempFile;

use super::path;
use crate::table::{ReadError, Table};

/// The header and the rows, with `|` between cells.
fn lines(path: &Path, sheet: Option<&str>, wanted: &[&str]) -> Result<Vec<String>, ReadError> {
    let wanted: Vec<_> = wanted.iter().map(|name| name.to_string()).collect();
    let table = Table::open(path, sheet, &wanted)?;
    let rows: Vec<_> = table.rows()?.collect::<Result<_, _>>()?;
    assert_eq!(rows.len(), table.length);
    Ok([table.columns].into_iter().chain(rows).map(|row| row.join("|")).collect())
}

fn csv(content: impl AsRef<[u8]>, wanted: &[&str]) -> Result<Vec<String>, ReadError> {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    lines(file.path(), None, wanted)
}

#[test]
fn a_table_reads_the_same_from_every_format() {
    let expected = [
        "Client|Code|Fee|Due",
        "Müller, \"M\" & Co|007|4200|2026-03-01",
        "Société\nGénérale||0.3|2026-12-31",
    ];
    for name in ["fees.csv", "fees.xlsx", "fees.xls", "fees.ods"] {
        assert_eq!(lines(&path(name), None, &[]).unwrap(), expected, "{name}");
    }
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let clean = "name;fee;note\nZoé;1,5;a, b\nBo;2,5;\n";
    let utf_16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        clean.to_owned(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        clean.replace(';', "|"),
        clean.trim_end_matches([';', '\n']).to_owned(),
        clean.replace('\n', "\n\n;;\n"),
        clean.replace('\n', ";;\n"),
        format!(";{}", clean.replace('\n', "\n;")),
        clean.replace(';', "; "),
        format!("```csv\n{clean}```\n"),
        format!("sep=;\n{clean}"),
        format!("Fees, by client\nPrinted;2026-03-01;\n\n{clean}"),
        "\" name \",\"fee\",\"note\"\n\"Zoé\",\"1,5\",\"a, b\"\n\"Bo\",\"2,5\",\"\"".to_owned(),
    ];
    for file in texts.map(String::into_bytes).into_iter().chain([utf_16(&clean.replace(';', "\t"))]) {
        for wanted in [&[][..], &["FEE"]] {
            let read = csv(&file, wanted).unwrap();
            assert_eq!(
                read,
                ["name|fee|note", "Zoé|1,5|a, b", "Bo|2,5|"],
                "{}",
                String::from_utf8_lossy(&file)
            );
        }
    }
}

#[test]
fn awkward_headers_lose_no_cell() {
    assert_eq!(csv(",fee,Fee\n0,1,2\n", &[]).unwrap(), ["column 1|fee|Fee (2)", "0|1|2"]);
    assert_eq!(csv("a,a (2),A,a\n1,2,3,4\n", &[]).unwrap()[0], "a|a (2)|A (3)|a (4)");
    assert_eq!(crate::table::distinct(vec!["a"; 16_384])[16_383], "a (16384)");
    assert_eq!(csv("ask\nWell, why?\nWho?\n", &[]).unwrap(), ["ask", "Well, why?", "Who?"]);
    assert_eq!(csv("ask\nWell, why?\nSo, who?\n", &["ask"]).unwrap(), ["ask", "Well, why?", "So, who?"]);
    assert_eq!(csv("Printed,today\nname,fee\nBo,1\n", &["name"]).unwrap(), ["name|fee", "Bo|1"]);
}

#[test]
fn a_table_that_cannot_be_trusted_is_refused_with_the_place() {
    for (file, words) in [
        (&b"name,fee\nBo,1\nMuller, M,2\nAl,3\n"[..], "has 3 cells near line 3, and 2 in its header"),
        (b"name,fee\nBo,1\n\"Muller,2\nAl,3\n", "near line 3 which is never closed"),
        (b"name,fee\nBo,1\nM\xfcller,2\n", "near line 3; save it as \"CSV UTF-8\""),
        (b"name,fee\n\n", "no rows below a header"),
        (b"", "no rows below a header"),
    ] {
        let error = csv(file, &["name"]).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let error = |name, sheet| lines(&path(name), sheet, &[]).unwrap_err().to_string();
    assert_eq!(error("fees.xlsx", Some("Costs")), "has no sheet \"Costs\"; it has Fees, Accounts");
    assert_eq!(error("contract.docx", None), "has no sheets");
}
