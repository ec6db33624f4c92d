//! Word and Writer documents. Their pages are made when they are laid out, so they have no parts.

use super::{
    markup::{Flat, open_document, open_xml},
    package::Package,
};
use crate::{Document, Fault, document::has_words};

const SECTIONS: [(&str, &str); 5] = [
    ("header", "[Header]"),
    ("footer", "[Footer]"),
    ("footnotes", "[Footnotes]"),
    ("endnotes", "[Endnotes]"),
    ("comments", "[Comments]"),
];

pub(super) fn docx(package: &mut Package, main: &str) -> Result<Document, Fault> {
    let mut document = Document::default();
    let body = package.show(main, open_xml, &mut document)?;
    push_body(&mut document, &body);
    let links = package.links(main)?;
    for (kind, heading) in SECTIONS {
        let mut texts = Vec::new();
        for link in links.iter().filter(|link| link.kind == kind) {
            texts.push(package.show(&link.target, open_xml, &mut document)?.shown);
        }
        // The first, odd and even pages often have the same header.
        texts.dedup();
        push_section(&mut document, heading, &texts.concat());
    }
    package.sweep(open_xml, &mut document).map(|()| document)
}

pub(super) fn odt(package: &mut Package) -> Result<Document, Fault> {
    let mut document = Document::default();
    let body = package.show("content.xml", open_document, &mut document)?;
    push_body(&mut document, &body);
    if let Some(styles) = package.take("styles.xml")? {
        let pages = Flat::of(&styles, open_document)?;
        document.push_rest(&pages.rest());
        push_section(&mut document, "[Headers and footers]", &(pages.shown + &pages.notes));
    }
    push_section(&mut document, "[Notes and comments]", &body.notes);
    package.sweep(open_document, &mut document).map(|()| document)
}

fn push_body(document: &mut Document, body: &Flat) {
    let text =
        if body.has_pictures && !has_words(&body.shown) { document.only_pictures() } else { &body.shown };
    document.push(text);
}

fn push_section(document: &mut Document, heading: &str, text: &str) {
    if !text.trim().is_empty() {
        document.push(heading);
        document.push(text.trim());
    }
}
