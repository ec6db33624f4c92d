//! `/v1/models`, with the fields of both vendors.

use aedile_crds::Target;
use aedile_ledger_http::{App, outwait};
use axum::{
    Json,
    response::{IntoResponse, Response},
};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::{AUTO, Refusal, agent};

/// All of them, or the one that `path` names.
pub(crate) async fn list(app: &App, substrates: Vec<String>, path: &str) -> Result<Response, Refusal> {
    let exposed = outwait(|| app.api.exposed(&app.namespace, None)).await?;
    let agents = exposed.iter().filter_map(|exposed| match Target::parse(&exposed.target) {
        Target::Agent(name) => Some(format!("{}{name}", agent::PREFIX)),
        Target::Workflow(_) => None,
    });
    let names: Vec<_> = [AUTO.to_owned()].into_iter().chain(substrates).chain(agents).collect();
    let answer = match path
        .strip_prefix("/v1/models/")
        .map(|name| percent_decode_str(name).decode_utf8_lossy())
    {
        Some(name) if names.iter().any(|known| *known == name) => model(&name),
        Some(name) => return Err(Refusal::no_such_model(&name)),
        None => {
            let data: Value = names.iter().map(|name| model(name)).collect();
            json!({"object": "list", "data": data, "has_more": false, "first_id": names.first(), "last_id": names.last()})
        }
    };
    Ok(Json(answer).into_response())
}

fn model(name: &str) -> Value {
    json!({
        "id": name, "object": "model", "created": 0, "owned_by": "aedile",
        "type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z", "lifecycle": "active",
    })
}
