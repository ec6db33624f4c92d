//! One parser a format. They run in the child process, and may panic there.

mod legacy;
mod markup;
mod package;
mod page;
mod pdf;
mod presentation;
mod prose;
mod workbook;

use memchr::memmem;

use self::package::Package;
pub(crate) use self::package::{MAX_ENTRIES, MAX_INFLATED_BYTES};
use crate::{Document, Fault};

#[derive(Clone, Copy)]
enum Container {
    Pdf,
    /// Office Open XML or OpenDocument.
    Zip,
    /// The Office formats of 1997, and any later one that is encrypted.
    Compound,
}

impl Container {
    fn of(bytes: &[u8]) -> Option<Self> {
        let lists = |entry: &[u8]| memmem::find(bytes, entry).is_some();
        if bytes.trim_ascii_start().starts_with(b"%PDF-") {
            Some(Self::Pdf)
        } else if bytes.starts_with(b"\xd0\xcf\x11\xe0") {
            Some(Self::Compound)
        } else if bytes.starts_with(b"PK\x03\x04") {
            (lists(b"_rels/") || lists(b"[Content_Types].xml") || lists(b"mimetype")).then_some(Self::Zip)
        } else {
            None
        }
    }
}

/// Goes by the bytes, so a file's name may be anything.
pub fn is_document(bytes: &[u8]) -> bool {
    Container::of(bytes).is_some()
}

pub(crate) fn parse(bytes: Vec<u8>) -> Result<Document, Fault> {
    let document = match Container::of(&bytes).ok_or(Fault::Unsupported)? {
        Container::Pdf => pdf::read(bytes),
        Container::Compound => legacy::read(&bytes),
        Container::Zip => packaged(&mut Package::open(&bytes)?),
    }?;
    document.check_size().map(|()| document)
}

fn packaged(package: &mut Package) -> Result<Document, Fault> {
    if let Some(mimetype) = package.take("mimetype")? {
        if package.take("META-INF/manifest.xml")?.is_some_and(|list| list.contains("encryption-data")) {
            return Err(Fault::Locked);
        }
        return match mimetype.trim().trim_start_matches("application/vnd.oasis.opendocument.") {
            "text" => prose::odt(package),
            "spreadsheet" => workbook::ods(package),
            _ => Err(Fault::Unsupported),
        };
    }
    let links = package.links("")?;
    let main = &links.iter().find(|link| link.kind == "officeDocument").ok_or(Fault::Unsupported)?.target;
    match main.split_once('/').filter(|_| main.ends_with(".xml")) {
        Some(("word", _)) => prose::docx(package, main),
        Some(("ppt", _)) => presentation::pptx(package, main),
        Some(("xl", _)) => workbook::xlsx(package, main),
        _ => Err(Fault::Unsupported),
    }
}
