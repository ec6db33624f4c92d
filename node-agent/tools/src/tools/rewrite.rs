//! What the tools that edit share: a file is read, changed and replaced, with no other edit in between.

use aedile_documents::{is_document, text};

use super::Plan;
use crate::files::{Content, Fault, MAX_FILE_BYTES, Place, Reader};
use crate::report::{Report, printable};

/// `change` takes the text as it is saved. It gives the new text and what it did, or else a problem
/// in words that follow the file's path.
pub(super) fn rewrite(
    place: Place,
    change: impl FnOnce(&str) -> Result<(String, String), String> + Send + Sync + 'static,
) -> Plan {
    Plan::reading(place, |place, report| {
        if let Err(fault) = attempt(place, change, report) {
            report.fail_to_read(place, fault);
        }
    })
}

fn attempt(
    place: &Place,
    change: impl FnOnce(&str) -> Result<(String, String), String>,
    report: &mut Report,
) -> Result<(), Fault> {
    let (_turn, mut reader) = (place.wait_for_turn()?, Reader::default());
    let bytes = reader.bytes(place)?;
    if is_document(bytes) {
        report.fail(place, "is a document, which cannot be edited as text");
        return Ok(());
    }
    let saved = text::as_saved(bytes).ok_or(Fault::NotText)?;
    // Whether an edit fits tells what the file holds.
    report.stand_for(place, &Content::Text(text::with_line_feeds(saved.as_ref().into())));
    let written = change(&saved).and_then(|(edited, done)| match text::encode_like(bytes, &edited) {
        edited if edited.len() > MAX_FILE_BYTES => {
            Err(format!("would be larger than {} MiB", MAX_FILE_BYTES >> 20))
        }
        edited => place.write(&edited).map(|()| done).map_err(|fault| fault.to_string()),
    });
    match written {
        Ok(done) => report.line(&format!("{done} in {}.", printable(place.path()))),
        Err(problem) => report.fail(place, problem),
    }
    Ok(())
}
