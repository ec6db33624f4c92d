//! A scripted MCP server of revision 2025-11-25, over streamable HTTP.

use std::{
    net::SocketAddr,
    ops::Deref,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::http::Method;
use serde_json::{Value, json};

use crate::{Reply, Request, Stub};

type Tool = Arc<dyn Fn(&Value) -> Value + Send + Sync>;

/// It is a [`Stub`] too, with the same record of requests. It lists its tools two to a page.
pub struct McpStub {
    stub: Stub,
    state: Arc<Mutex<State>>,
}

struct State {
    tools: Vec<(Value, Tool)>,
    /// Sessions below this number are forgotten.
    oldest: usize,
    next: usize,
    /// The answer to a session that it does not know.
    forgotten: u16,
    frame: fn(&Value) -> Reply,
    carried_out: Vec<(String, Value)>,
}

impl McpStub {
    pub async fn start() -> Self {
        Self::start_on(crate::ANY_LOOPBACK_PORT).await
    }

    pub async fn start_on(address: SocketAddr) -> Self {
        let state = State {
            tools: Vec::new(),
            oldest: 0,
            next: 0,
            forgotten: 404,
            frame: Reply::json,
            carried_out: Vec::new(),
        };
        let server = Self { stub: Stub::start_on(address).await, state: Arc::new(Mutex::new(state)) };
        server.stub.answer_gets(|_| Reply::status(405));
        server.behave();
        server
    }

    /// Answers as an MCP server again, after [`Stub::answer_others`].
    pub fn behave(&self) {
        let state = self.state.clone();
        self.stub.answer_others(move |request| state.lock().expect("no tool panics").reply(request));
    }

    pub fn endpoint(&self) -> String {
        format!("{}/mcp", self.stub.url())
    }

    /// Adds a tool that takes any object and answers with text.
    pub fn tool(&self, name: &str, answer: impl Fn(&Value) -> String + Send + Sync + 'static) {
        let definition =
            json!({"name": name, "description": format!("Does {name}."), "inputSchema": {"type": "object"}});
        self.define(
            definition,
            move |arguments| json!({"content": [{"type": "text", "text": answer(arguments)}]}),
        );
    }

    /// Adds a tool as `tools/list` gives it, whose closure makes the whole result.
    pub fn define(&self, definition: Value, result: impl Fn(&Value) -> Value + Send + Sync + 'static) {
        self.state().tools.push((definition, Arc::new(result)));
    }

    /// How each JSON-RPC response is sent. The default is plain JSON.
    pub fn frame(&self, frame: fn(&Value) -> Reply) {
        self.state().frame = frame;
    }

    /// Cuts every connection and forgets every session, which it then answers with `status`.
    pub async fn restart(&self, status: u16) {
        self.stub.down().await;
        {
            let mut state = self.state();
            (state.oldest, state.forgotten) = (state.next, status);
        }
        self.stub.up().await;
    }

    /// The name and the arguments of each call that was carried out.
    pub fn carried_out(&self) -> Vec<(String, Value)> {
        self.state().carried_out.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no tool panics")
    }
}

impl Deref for McpStub {
    type Target = Stub;

    fn deref(&self) -> &Stub {
        &self.stub
    }
}

impl State {
    fn reply(&mut self, request: &Request) -> Reply {
        let message = request.json();
        let (params, frame) = (&message["params"], self.frame);
        let respond =
            |result: Value| frame(&json!({"jsonrpc": "2.0", "id": message["id"], "result": result}));
        if message["method"] == "initialize" {
            self.next += 1;
            let info = json!({"name": "stub", "version": "1"});
            return respond(
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}),
            )
            .header("mcp-session-id", &(self.next - 1).to_string());
        }
        match request.header("mcp-session-id").and_then(|id| id.parse::<usize>().ok()) {
            None => return Reply::status(400),
            Some(session) if session < self.oldest => return Reply::status(self.forgotten),
            Some(_) if request.method == Method::DELETE || message["id"].is_null() => {
                return Reply::status(202).body("");
            }
            Some(_) => {}
        }
        match message["method"].as_str() {
            Some("tools/list") => {
                let from =
                    params["cursor"].as_str().map_or(0, |cursor| cursor.parse().expect("its own cursor"));
                let page: Vec<_> =
                    self.tools.iter().skip(from).take(2).map(|(definition, _)| definition).collect();
                respond(
                    json!({"tools": page, "nextCursor": (from + 2 < self.tools.len()).then(|| (from + 2).to_string())}),
                )
            }
            Some("tools/call") => {
                let Some((_, tool)) =
                    self.tools.iter().find(|(definition, _)| definition["name"] == params["name"])
                else {
                    let error = json!({"code": -32602, "message": "no such tool"});
                    return frame(&json!({"jsonrpc": "2.0", "id": message["id"], "error": error}));
                };
                self.carried_out.push((
                    params["name"].as_str().unwrap_or_default().to_owned(),
                    params["arguments"].clone(),
                ));
                respond(tool(&params["arguments"]))
            }
            _ => respond(json!({})),
        }
    }
}
