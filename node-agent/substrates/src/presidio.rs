//! The client of a Presidio analyzer.

use std::{iter, ops::Range, sync::Arc};

use aedile_crds::Analyzer;
use aedile_gate::{AnalyzerCall, Clearance, Entity, Expired};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use crate::{Failure, Network, http};

/// The analyzer refuses a million characters, and its time and memory grow with a text's length.
const PIECE_BYTES: usize = 32 * 1024;
/// An entity up to this long is whole in one of the pieces.
const OVERLAP_BYTES: usize = 1024;
const MAX_RESPONSE_MIB: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    /// In bytes, on character boundaries.
    pub range: Range<usize>,
    /// As the analyzer names it, such as `PERSON`.
    pub entity: String,
}

pub struct Presidio(http::Client);

/// Positions are in code points.
#[derive(Deserialize)]
struct Recognised {
    entity_type: String,
    start: usize,
    end: usize,
    score: f64,
}

impl Presidio {
    pub fn new(network: &Network) -> Self {
        Self(http::Client::new(Arc::new(network.clone())))
    }

    pub async fn analyze(
        &self,
        clearance: Clearance<AnalyzerCall>,
    ) -> Result<Result<Vec<Entity>, Failure>, Expired> {
        let AnalyzerCall { analyzer, texts } = clearance.redeem()?;
        let each = async {
            let mut entities = Vec::new();
            for (index, text) in texts.iter().enumerate() {
                let spans = self.spans(&analyzer, text).await?.into_iter();
                entities.extend(spans.map(|span| Entity {
                    text: index,
                    span: span.range,
                    kind: span.entity,
                }));
            }
            Ok(entities)
        };
        Ok(each.await)
    }

    /// The entities in `text`, in order. Those of different kinds may overlap.
    pub(crate) async fn spans(&self, analyzer: &Analyzer, text: &str) -> Result<Vec<Span>, Failure> {
        let mut url = http::parse_url(&analyzer.url)?;
        url.set_path(&format!("{}/analyze", url.path().trim_end_matches('/').trim_end_matches("/analyze")));
        let mut spans = Vec::new();
        for (offset, piece) in pieces(text) {
            // The analyzer refuses an empty text.
            if !piece.trim().is_empty() {
                let found =
                    self.ask(&url, analyzer, piece).await.and_then(|found| in_bytes(found, piece, offset));
                spans.extend(found.map_err(|failure| failure.at(&url, None))?);
            }
        }
        Ok(merged(spans))
    }

    async fn ask(&self, url: &Url, analyzer: &Analyzer, text: &str) -> Result<Vec<Recognised>, Failure> {
        let mut body =
            json!({"text": text, "language": analyzer.language, "score_threshold": analyzer.min_score});
        if !analyzer.entities.is_empty() {
            body["entities"] = analyzer.entities.as_slice().into();
        }
        let request = self.0.for_url(url, None)?.post(url.clone()).json(&body);
        let response = request.send().await.map_err(http::transport)?;
        if !response.status().is_success() {
            return Err(http::refusal(response).await);
        }
        let mut found: Vec<Recognised> =
            serde_json::from_slice(&http::read(response, MAX_RESPONSE_MIB).await?).map_err(|error| {
                Failure::invalid(format!("the response is not a list of entities: {error}"))
            })?;
        found.retain(|entity| entity.score >= analyzer.min_score);
        Ok(found)
    }
}

/// Each piece with its offset.
fn pieces(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let from = |start: usize| start..text.floor_char_boundary(start + PIECE_BYTES);
    let next = move |last: &Range<usize>| {
        (last.end < text.len()).then(|| from(text.floor_char_boundary(last.end - OVERLAP_BYTES)))
    };
    iter::successors(Some(from(0)), next).map(|range| (range.start, &text[range]))
}

fn in_bytes(found: Vec<Recognised>, piece: &str, offset: usize) -> Result<Vec<Span>, Failure> {
    let bytes: Vec<usize> = piece.char_indices().map(|(at, _)| at).chain([piece.len()]).collect();
    let span = |Recognised { entity_type, start, end, .. }| match (bytes.get(start), bytes.get(end)) {
        (Some(start), Some(end)) if start < end => {
            Ok(Span { range: offset + start..offset + end, entity: entity_type })
        }
        _ => Err(Failure::invalid("an entity lies outside the text")),
    };
    found.into_iter().map(span).collect()
}

/// Joins what two pieces saw of the same entity.
fn merged(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by(|a, b| (&a.entity, a.range.start).cmp(&(&b.entity, b.range.start)));
    spans.dedup_by(|later, earlier| {
        let joined = later.entity == earlier.entity && later.range.start < earlier.range.end;
        if joined {
            earlier.range.end = earlier.range.end.max(later.range.end);
        }
        joined
    });
    spans.sort_by_key(|span| (span.range.start, span.range.end));
    spans
}
