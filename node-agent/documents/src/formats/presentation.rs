//! PowerPoint presentations, slide by slide, with their speaker's notes.

use super::{
    markup::{self, Flat, open_xml},
    package::Package,
};
use crate::{Document, Fault, Unit, document::has_words};

const SECTIONS: [(&str, &str); 2] = [("diagramData", "[Diagram]\n"), ("notesSlide", "[Notes]\n")];

pub(super) fn pptx(package: &mut Package, main: &str) -> Result<Document, Fault> {
    let mut document = Document::default();
    let (presentation, slides) = (package.take(main)?.ok_or(Fault::Damaged)?, package.links(main)?);
    document.push_rest(&Flat::of(&presentation, open_xml)?.everything());
    // The entries' names keep their numbers when slides are moved; this list has the order.
    for [id] in markup::attributes(&presentation, "sldId", [":id"])? {
        // A section lists its slides again, by another id.
        let Some(slide) = slides.iter().find(|link| link.id == id) else { continue };
        let Flat { mut shown, has_pictures, .. } = package.show(&slide.target, open_xml, &mut document)?;
        if has_pictures && !has_words(&shown) {
            shown = format!("{}\n", document.only_pictures());
        }
        let links = package.links(&slide.target)?;
        for (kind, heading) in SECTIONS {
            for link in links.iter().filter(|link| link.kind == kind) {
                let text = package.show(&link.target, open_xml, &mut document)?.shown;
                if !text.trim().is_empty() {
                    shown.extend([heading, &text]);
                }
            }
        }
        document.push_part(Unit::Slide, &shown)?;
    }
    package.sweep(open_xml, &mut document).map(|()| document)
}
