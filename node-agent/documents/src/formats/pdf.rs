//! PDF, page by page.

use pdf_oxide::{
    PdfDocument,
    object::{Object, ObjectRef},
    optional_content::decode_pdf_text_string,
};

use super::{
    markup::{Flat, Role},
    page::Page,
};
use crate::{Document, Fault, Unit, document::has_words, fault::damaged};

/// The keys of what people type: in comments, form fields, bookmarks, links and properties.
const TYPED: [&str; 13] = [
    "Alt", "Author", "Contents", "DV", "Desc", "Keywords", "RC", "Subj", "Subject", "T", "Title", "URI", "V",
];
/// Attachments, and forms that are kept as a program.
const UNREAD: [&str; 2] = ["EF", "XFA"];
/// A page without text that draws more than this may be text turned into outlines.
const MAX_BLANK_PAGE_BYTES: usize = 1024;

pub(super) fn read(bytes: Vec<u8>) -> Result<Document, Fault> {
    let pdf = PdfDocument::from_bytes(bytes).map_err(damaged)?;
    if !pdf.is_authenticated() {
        return Err(Fault::Locked);
    }
    let mut document = Document::default();
    let is_form =
        pdf.catalog().map_err(damaged)?.as_dict().is_some_and(|catalog| catalog.contains_key("AcroForm"));
    for page in 0..pdf.page_count().map_err(damaged)? {
        let Page { shown: text, rest } = Page::read(&pdf, page, is_form)?;
        document.push_rest(&rest);
        let text =
            if has_words(&text) || is_blank(&pdf, page) { text.trim() } else { document.only_pictures() };
        document.push_part(Unit::Page, text)?;
    }
    if document.parts.is_empty() {
        return Err(Fault::Damaged);
    }
    for id in pdf.all_object_ids() {
        if let Ok(object) = pdf.load_object(ObjectRef::new(id, 0)) {
            sweep(&object, true, &mut document);
        }
    }
    Ok(document)
}

fn is_blank(pdf: &PdfDocument, page: usize) -> bool {
    pdf.page_image_handles(page).is_ok_and(|pictures| pictures.is_empty())
        && pdf.get_page_content_data(page).is_ok_and(|drawing| drawing.len() <= MAX_BLANK_PAGE_BYTES)
}

/// A string that is an object of its own may be the value of any key.
fn sweep(object: &Object, is_typed: bool, document: &mut Document) {
    match object {
        Object::String(bytes) if is_typed => document.push_rest(&decode_pdf_text_string(bytes)),
        Object::Array(items) => items.iter().for_each(|item| sweep(item, is_typed, document)),
        Object::Dictionary(entries) => {
            document.partly_unread |= UNREAD.iter().any(|key| entries.contains_key(*key));
            // A signature keeps its bytes under `Contents`.
            let is_signature = entries.contains_key("ByteRange");
            for (key, value) in entries {
                sweep(value, !is_signature && TYPED.contains(&key.as_str()), document);
            }
        }
        Object::Stream { dict, .. } if dict.get("Type").and_then(Object::as_name) == Some("Metadata") => {
            let xml = object.decode_stream_data().unwrap_or_default();
            if let Ok(flat) = Flat::of(&String::from_utf8_lossy(&xml), |_, _| Role::Other) {
                document.push_rest(&flat.everything());
            }
        }
        _ => {}
    }
}
