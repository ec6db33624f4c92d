//! A tool's result, as text.

use std::fmt::Write;

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};

use crate::{Answer, MAX_ANSWER_BYTES};

pub(super) fn text(result: CallToolResult) -> String {
    let has_text = result.content.iter().any(|block| matches!(block, ContentBlock::Text(_)));
    let mut parts: Vec<_> = result.content.into_iter().map(block).collect();
    // A server that gives both says the same thing twice.
    parts.extend(result.structured_content.filter(|_| !has_text).map(|json| json.to_string()));
    if parts.is_empty() { "[The tool returned nothing.]".to_owned() } else { parts.join("\n") }
}

/// What is not text cannot be classified, so the model is only told that it was there.
fn block(block: ContentBlock) -> String {
    let left_out = |what: &str| format!("[Content that is not text ({what}) is left out.]");
    match block {
        ContentBlock::Text(content) => content.text,
        ContentBlock::Image(image) => left_out(&image.mime_type),
        ContentBlock::Audio(audio) => left_out(&audio.mime_type),
        ContentBlock::ResourceLink(link) => format!("[A link to {}: {}]", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => format!("[{uri}]\n{text}"),
            ResourceContents::BlobResourceContents { uri, .. } => left_out(&uri),
            _ => left_out("a resource"),
        },
        _ => left_out("of an unknown kind"),
    }
}

pub(super) fn capped(whole: String, is_error: bool) -> Answer {
    if whole.len() <= MAX_ANSWER_BYTES {
        return Answer { text: whole, is_error, whole: None };
    }
    let mut text = whole[..whole.floor_char_boundary(MAX_ANSWER_BYTES)].to_owned();
    let _ = write!(text, "\n[Cut to {} MiB: the answer has {} bytes.]", MAX_ANSWER_BYTES >> 20, whole.len());
    Answer { text, is_error, whole: Some(whole) }
}
