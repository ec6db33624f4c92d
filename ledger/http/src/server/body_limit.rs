//! How much of a request a route reads.

use std::sync::Arc;

use axum::{
    extract::DefaultBodyLimit,
    http::{StatusCode, header::CONTENT_TYPE},
    middleware::map_response,
    response::{IntoResponse, Response},
    routing::MethodRouter,
};

use super::Context;

/// axum's own refusal, which is the one that is not JSON, does not say what the limit is.
pub fn limited(route: MethodRouter<Arc<Context>>, max_bytes: usize) -> MethodRouter<Arc<Context>> {
    let explain = move |response: Response| async move {
        let is_json = || response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
        match response.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE if !is_json() => {
                (status, format!("the request is over {max_bytes} bytes; shorten or split it"))
                    .into_response()
            }
            _ => response,
        }
    };
    route.layer((map_response(explain), DefaultBodyLimit::max(max_bytes)))
}
