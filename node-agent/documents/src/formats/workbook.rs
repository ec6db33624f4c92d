//! Workbooks, sheet by sheet, as CSV. A formula reads as the value that was saved with it.

use std::{
    fmt::Write,
    io::{Cursor, Read, Seek},
};

use calamine::{Data, DataRef, ExcelDateTime, Ods, Reader, Sheet, SheetType, SheetVisible, Xlsx};

use super::{
    markup::{Flat, Role, open_document, open_xml},
    package::Package,
};
use crate::{Document, Fault, MAX_FILE_BYTES, Unit, fault::damaged};

pub(super) fn xlsx(package: &mut Package, main: &str) -> Result<Document, Fault> {
    let mut document = Document::default();
    // All is inflated under the cap before calamine, which has none, gets to see it.
    for link in package.links(main)? {
        match link.kind.as_str() {
            "sharedStrings" => drop(package.take(&link.target)?),
            "worksheet" => {
                let xml = without_values(package.take(&link.target)?.unwrap_or_default());
                document.push_rest(&Flat::of(&xml, open_xml)?.everything());
            }
            _ => {}
        }
    }
    package.sweep(open_xml, &mut document)?;

    let mut workbook = Xlsx::new(Cursor::new(package.bytes)).map_err(damaged)?;
    for sheet in worksheets(&workbook) {
        let (mut cells, mut csv) =
            (workbook.worksheet_cells_reader(&sheet.name).map_err(damaged)?, Csv::default());
        let formats = cells.styles().iter().map(|style| style.number_format.as_ref());
        let widths: Vec<_> =
            formats.map(|format| format.map_or(0, |format| zeros(&format.format_code))).collect();
        while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
            let (at, width) = (cell.get_position(), widths.get(style).copied().unwrap_or(0));
            match cell.get_value() {
                DataRef::SharedString(text) => csv.text(at, text),
                DataRef::Float(code) if width > 1 && code.fract() == 0.0 => {
                    csv.text(at, &format!("{code:0width$}"))
                }
                value => csv.value(at, &value.clone().into()),
            }?;
        }
        document.push_part(unit(sheet), &csv.text)?;
    }
    Ok(document)
}

/// Cells are most of a sheet's XML, and hold no other text than their values unless they have formulas.
fn without_values(mut xml: String) -> String {
    if let Some((start, end)) = xml.find("<sheetData>").zip(xml.rfind("</sheetData>"))
        && xml.get(start..end).is_some_and(|cells| !cells.contains("</f>"))
    {
        xml.replace_range(start + "<sheetData>".len()..end, "");
    }
    xml
}

/// A format such as `00000` keeps the leading zeros of a postcode or an account number.
fn zeros(format: &str) -> usize {
    if format.len() <= 32 && format.bytes().all(|byte| byte == b'0') { format.len() } else { 0 }
}

pub(super) fn ods(package: &mut Package) -> Result<Document, Fault> {
    let mut document = Document::default();
    let beside_cells = |parent: &str, name: &str| match (parent, name) {
        ("table-cell" | "covered-table-cell", "p") => Role::Silent,
        (_, "table-row" | "table-cell" | "covered-table-cell") => Role::Other,
        _ => open_document(parent, name),
    };
    let content = Flat::of(&package.take("content.xml")?.ok_or(Fault::Damaged)?, beside_cells)?;
    document.push_rest(&content.everything());
    package.sweep(open_document, &mut document)?;
    push_sheets(Ods::new(Cursor::new(package.bytes)).map_err(damaged)?, &mut document).map(|()| document)
}

pub(super) fn push_sheets<R: Read + Seek>(
    mut workbook: impl Reader<R>,
    document: &mut Document,
) -> Result<(), Fault> {
    for sheet in worksheets(&workbook) {
        let (range, mut csv) = (workbook.worksheet_range(&sheet.name).map_err(damaged)?, Csv::default());
        let (top, left) = range.start().unwrap_or_default();
        for (row, column, value) in range.used_cells() {
            csv.value((top + row as u32, left + column as u32), value)?;
        }
        document.push_part(unit(sheet), &csv.text)?;
    }
    Ok(())
}

fn worksheets<R: Read + Seek>(workbook: &impl Reader<R>) -> Vec<Sheet> {
    workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).cloned().collect()
}

fn unit(sheet: Sheet) -> Unit {
    Unit::Sheet { name: sheet.name, hidden: sheet.visible != SheetVisible::Visible }
}

/// Takes cells in reading order. It holds none, so a sparse sheet costs what its text does.
#[derive(Default)]
struct Csv {
    text: String,
    /// The row and column of the last cell.
    last: Option<(u32, u32)>,
    scratch: String,
}

impl Csv {
    fn text(&mut self, (row, column): (u32, u32), cell: &str) -> Result<(), Fault> {
        if cell.is_empty() {
            return Ok(());
        }
        let commas = match self.last.replace((row, column)) {
            Some((last_row, last)) if last_row == row => column.saturating_sub(last).max(1),
            Some(_) => {
                self.text.push('\n');
                column
            }
            None => column,
        };
        if self.text.len() + commas as usize + cell.len() > MAX_FILE_BYTES {
            return Err(Fault::TooMuchText);
        }
        self.text.extend(std::iter::repeat_n(',', commas as usize));
        if cell.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r')) {
            self.text.extend(["\"", &cell.replace('"', "\"\""), "\""]);
        } else {
            self.text.push_str(cell);
        }
        Ok(())
    }

    fn value(&mut self, at: (u32, u32), value: &Data) -> Result<(), Fault> {
        let mut cell = std::mem::take(&mut self.scratch);
        cell.clear();
        match value {
            // Spreadsheets show 15 digits, and so hide that 0.1 + 0.2 is not 0.3.
            Data::Float(number) if number.fract() != 0.0 => {
                write!(cell, "{}", format!("{number:.14e}").parse().unwrap_or(*number))
            }
            Data::Bool(truth) => write!(cell, "{}", if *truth { "TRUE" } else { "FALSE" }),
            Data::DateTime(moment) => write!(cell, "{}", iso_8601(moment)),
            Data::DateTimeIso(moment) => write!(cell, "{}", moment.trim_end_matches("T00:00:00")),
            Data::DurationIso(time) => {
                write!(
                    cell,
                    "{}",
                    time.trim_start_matches("PT").trim_end_matches('S').replace(['H', 'M'], ":")
                )
            }
            other => write!(cell, "{other}"),
        }
        .map_err(damaged)?;
        let written = self.text(at, &cell);
        self.scratch = cell;
        written
    }
}

fn iso_8601(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    if moment.is_duration() || days < 1.0 {
        let (sign, seconds) = (if days < 0.0 { "-" } else { "" }, (days.abs() * 86_400.0).round() as u64);
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    match moment.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year:04}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}")
        }
    }
}
