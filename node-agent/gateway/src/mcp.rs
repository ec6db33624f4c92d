//! Exposed agents and workflows as MCP tools, over streamable HTTP and over standard input and output.

use std::sync::Arc;

use aedile_crds::{Class, Target};
use aedile_ledger::api::{Exposed, RunView};
use aedile_ledger_http::{App, outwait};
use axum::{
    body::{Body, Bytes},
    http::{Request, request::Parts},
    response::{IntoResponse, Response},
};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, JsonObject,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde_json::{Value, json};

use crate::{Refusal, exposed, request};

/// No agent's name has an underscore.
const WORKFLOW: &str = "workflow__";
const OUTCOME: &str = "run_outcome";

#[derive(Clone)]
struct Server {
    app: Arc<App>,
    class: Option<Class>,
}

/// There are no sessions, so any pod can take any request.
pub(crate) async fn over_http(app: Arc<App>, parts: Parts, body: Bytes) -> Response {
    let server = match request::class(&parts.headers) {
        Ok(class) => Server { app, class },
        Err(refusal) => return refusal.into_response(),
    };
    // The gateway goes by many names, and a page that rebinds one has no token.
    let config = StreamableHttpServerConfig::default().disable_allowed_hosts().enforce_origin_validation();
    let config = config.with_legacy_session_mode(false).with_sse_retry(None);
    let service = StreamableHttpService::new(
        move || Ok(server.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    service.handle(Request::from_parts(parts, Body::from(body))).await.map(Body::new)
}

/// Serves until standard input closes.
pub async fn over_stdio(app: App) -> std::io::Result<()> {
    let server = Server { app: Arc::new(app), class: None };
    let running = server.serve(rmcp::transport::stdio()).await.map_err(std::io::Error::other)?;
    running.waiting().await.map(drop).map_err(std::io::Error::other)
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("aedile", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let exposed = outwait(|| self.app.api.exposed(&self.app.namespace, None)).await;
        let mut tools: Vec<_> = exposed
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))?
            .into_iter()
            .map(tool)
            .collect();
        if !tools.is_empty() {
            let about = "Gives the outcome of a run that another of these tools left waiting or held.";
            tools.push(Tool::new(OUTCOME, about, one_text("run", "The run's id")));
        }
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let running = self.run(&call.name, call.arguments.unwrap_or_default());
        let view = context.ct.run_until_cancelled(running).await;
        let view = view.ok_or_else(|| ErrorData::internal_error("the call was cancelled", None))?;
        Ok(match view.and_then(|view| exposed::words(&view)) {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]).into(),
            Err(refusal) if refusal.code == "model_not_found" => {
                return Err(ErrorData::invalid_params("there is no such tool", None));
            }
            Err(refusal) => CallToolResult::error(vec![ContentBlock::text(refusal.message)]).into(),
        })
    }
}

impl Server {
    async fn run(&self, tool: &str, arguments: JsonObject) -> Result<RunView, Refusal> {
        let text = |name: &str| {
            let text = arguments.get(name).and_then(Value::as_str).filter(|text| !text.is_empty());
            text.ok_or_else(|| Refusal::invalid(format_args!("`{name}` must be a text")))
        };
        let (target, message) = match tool.strip_prefix(WORKFLOW) {
            _ if tool == OUTCOME => return exposed::follow(&self.app, text("run")?.parse()?).await,
            Some(name) => (Target::Workflow(name), json!(arguments).to_string()),
            None => (Target::Agent(tool), text("message")?.to_owned()),
        };
        exposed::run(&self.app, &target.to_string(), message, self.class, None).await
    }
}

fn tool(Exposed { target, description, inputs }: Exposed) -> Tool {
    let (name, schema) = match (Target::parse(&target), inputs) {
        (Target::Agent(name), _) => (name.to_owned(), one_text("message", "What to ask the agent")),
        (Target::Workflow(name), inputs) => {
            let mut schema = inputs.and_then(|inputs| inputs.as_object().cloned()).unwrap_or_default();
            schema.insert("type".to_owned(), "object".into());
            (format!("{WORKFLOW}{name}"), schema)
        }
    };
    Tool::new_with_raw(name, description.map(Into::into), schema)
}

fn one_text(name: &str, description: &str) -> JsonObject {
    let properties = json!({name: {"type": "string", "description": description}});
    let fields = [("type", json!("object")), ("properties", properties), ("required", json!([name]))];
    fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}
