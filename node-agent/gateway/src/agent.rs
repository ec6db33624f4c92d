//! The model `agent/NAME`.

use std::sync::Arc;

use aedile_engine::{Completion, Usage};
use aedile_gate::call::{Api, Request};
use aedile_ledger::StepId;
use aedile_ledger_http::App;
use axum::{
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use serde_json::Value;

use crate::{
    Refusal,
    answer::{self, CLASS, STEP, set_header},
    exposed,
    request::{Asked, field},
};

pub(crate) const PREFIX: &str = "agent/";

/// Nothing is sent before the run stops: until then its class can still rise above what an app may have.
pub(crate) async fn call(
    app: &Arc<App>,
    name: &str,
    request: &Request,
    asked: &Asked,
    headers: &HeaderMap,
) -> Result<Response, Refusal> {
    if request.api == Api::Embeddings || request.unreadable {
        return Err(Refusal::invalid("an agent takes a conversation of text, and nothing else"));
    }
    let key = headers.get("idempotency-key").map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
    let view = exposed::run(app, name, message(request)?, request.class, key).await?;
    let mut response = match exposed::words(&view) {
        Ok(text) => {
            let usage = Some(Usage { input: view.usage.input, output: view.usage.output });
            answer::whole(asked, view.run, &asked.model, &Completion { text, usage, ..Completion::default() })
        }
        Err(refusal) => refusal.into_response(),
    };
    if !view.phase.is_finished() {
        *response.status_mut() = StatusCode::ACCEPTED;
    }
    set_header(&mut response, "x-aedile-run", view.run);
    set_header(&mut response, "x-aedile-phase", view.phase);
    set_header(&mut response, STEP, StepId { run: view.run, seq: view.entries.saturating_sub(1) });
    set_header(&mut response, CLASS, view.class.name());
    Ok(response)
}

/// A lone message as it is. A longer conversation is written out, since a run starts from one message.
fn message(request: &Request) -> Result<String, Refusal> {
    let system: Value = field(&request.body, "system")?.unwrap_or_default();
    let messages: Vec<Value> = field(&request.body, "messages")?.unwrap_or_default();
    let turns = messages
        .iter()
        .map(|message| (message["role"].as_str().unwrap_or("user"), text(&message["content"])));
    let turns: Vec<_> =
        [("system", text(&system))].into_iter().chain(turns).filter(|(_, text)| !text.is_empty()).collect();
    match turns.as_slice() {
        [] => Err(Refusal::invalid("the conversation has no text")),
        [(_, text)] => Ok(text.clone()),
        _ => Ok(turns.iter().map(|(role, text)| format!("{role}: {text}")).collect::<Vec<_>>().join("\n\n")),
    }
}

fn text(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).collect::<Vec<_>>().join("\n\n")
}
