//! The analyzer's client.

use aedile_crds::Analyzer;

use super::*;
use crate::{FailureKind, Network, Presidio};

/// What `recorded/presidio.json` is the answer to.
const RECORDED_TEXT: &str = "Café 🙂 résumé: please ask Maria Rossi in Berlin, or call 212-555-0173.";

async fn analyze<'a>(stub: &Stub, text: &'a str) -> Result<Vec<(&'a str, String)>, Failure> {
    let entities = ["PERSON", "LOCATION", "PHONE_NUMBER"];
    let analyzer = json!({"url": stub.url() + "/", "maxClass": "restricted", "class": "confidential", "entities": entities});
    let analyzer: Analyzer = serde_json::from_value(analyzer).unwrap();
    let spans = Presidio::new(&Network::default()).spans(&analyzer, text).await?;
    Ok(spans.into_iter().map(|span| (&text[span.range], span.entity)).collect())
}

#[tokio::test]
async fn a_real_response_gives_byte_ranges_and_low_scores_are_dropped() {
    let stub = Stub::start().await;
    stub.queue([Reply::status(200).body(include_str!("recorded/presidio.json"))]);
    let found = analyze(&stub, RECORDED_TEXT).await.unwrap();
    assert_eq!(found, [("Maria Rossi", "PERSON".to_owned()), ("Berlin", "LOCATION".to_owned())]);

    let call = &stub.calls()[0];
    let entities = ["PERSON", "LOCATION", "PHONE_NUMBER"];
    let expected =
        json!({"text": RECORDED_TEXT, "language": "en", "score_threshold": 0.5, "entities": entities});
    assert_eq!((call.path.as_str(), call.json()), ("/analyze", expected));
}

#[tokio::test]
async fn every_name_in_a_long_text_is_found_once_and_whole() {
    let stub = Stub::start().await;
    stub.recognise("Zoë Ångström", "PERSON");
    // Stands for what an analyzer makes of a name that a cut has halved.
    stub.recognise("Zoë", "PERSON");
    let text = "🙂 Zoë Ångström,".repeat(6000);
    assert_eq!(analyze(&stub, &text).await.unwrap(), vec![("Zoë Ångström", "PERSON".to_owned()); 6000]);
    assert_eq!(stub.calls().len(), 4);
}

#[tokio::test]
async fn blank_text_is_not_sent() {
    let stub = Stub::start().await;
    for text in ["", " \n"] {
        assert_eq!(analyze(&stub, text).await, Ok(Vec::new()));
    }
    assert!(stub.requests().is_empty());
}

#[tokio::test]
async fn a_broken_analyzer_is_never_taken_to_have_found_nothing() {
    let stub = Stub::start().await;
    let at =
        |start, end| Reply::json(&json!([{"entity_type": "PERSON", "start": start, "end": end, "score": 1}]));
    for (reply, kind) in [
        (Reply::status(500), FailureKind::Overloaded),
        (Reply::json(&json!({"error": "no"})), FailureKind::InvalidResponse),
        (Reply::json(&json!([])).then_drop(), FailureKind::Unreachable),
        (at(0, 4), FailureKind::InvalidResponse),
        (at(2, 1), FailureKind::InvalidResponse),
    ] {
        stub.queue([reply]);
        assert_eq!(analyze(&stub, "Zoë").await.unwrap_err().kind, kind);
    }
}
