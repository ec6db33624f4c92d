//! One connection to a server.

use std::{sync::Arc, time::Duration};

use aedile_crds::McpServer;
use aedile_substrates::Secret;
use rmcp::{
    RoleClient, ServiceError,
    model::{
        CallToolRequestParams, ClientCapabilities, ClientConfig, ClientRequest, ErrorCode, Implementation,
        PingRequest, ProtocolVersion,
    },
    service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle},
    transport::{
        StreamableHttpClientTransport, async_rw::AsyncRwTransport,
        common::client_side_sse::ExponentialBackoff,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::Value;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};
use url::Url;

use super::{
    Dialler, Era, Fault, Folders, Listing, MAX_MESSAGE_BYTES, MAX_PAGES, answer,
    fault::{NO_SECRET, TIMEOUT, UNREACHABLE},
    process::Process,
};
use crate::Answer;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// Connecting and listing over HTTP, which take no longer than a call may. It covers the ten seconds for
/// which an older server may ignore `server/discover`.
const MAX_OPENING: Duration = Duration::from_secs(20);
const MAX_RECONNECTS: usize = 3;
const MAX_DETAIL_BYTES: usize = 2048;
/// A shorter value, such as `true`, is a setting, and hiding it would garble answers.
const SHORTEST_SECRET: usize = 8;

/// Dropping it ends the session, and the server's process if it has one.
pub struct Session {
    server: McpServer,
    service: RunningService<RoleClient, ClientConfig>,
    process: Option<Process>,
    turn: Option<OwnedSemaphorePermit>,
    era: Era,
    hidden: Hidden,
    /// A call went unanswered, so the server's state is unknown.
    spoilt: bool,
}

/// The server's credentials, which it may repeat.
struct Hidden(Vec<Secret>);

impl Hidden {
    fn of(server: &McpServer, dialler: &Dialler) -> Self {
        let values = server.secrets().filter_map(|reference| dialler.secrets.credential(reference).ok());
        Self(values.filter(|secret| secret.expose().len() >= SHORTEST_SECRET).collect())
    }

    fn in_text(&self, text: String) -> String {
        self.0.iter().fold(text, |text, secret| text.replace(secret.expose(), "[secret]"))
    }

    fn in_fault(&self, fault: Fault) -> Fault {
        let mut detail = self.in_text(fault.detail);
        detail.truncate(detail.floor_char_boundary(MAX_DETAIL_BYTES));
        Fault { detail, ..fault }
    }
}

fn call_timeout(server: &McpServer) -> Duration {
    server.timeout.map_or(DEFAULT_TIMEOUT, |span| span.0)
}

/// A program starts as slowly as its node is busy, so it has all the time of a call.
fn opening_timeout(server: &McpServer) -> Duration {
    if server.url.is_some() { call_timeout(server).min(MAX_OPENING) } else { call_timeout(server) }
}

/// A server that is no process needs none. The wait is not part of the time that opening may take.
async fn turn_among(turns: &Arc<Semaphore>, server: &McpServer) -> Option<OwnedSemaphorePermit> {
    if server.url.is_none() { turns.clone().acquire_owned().await.ok() } else { None }
}

async fn opening<T>(
    server: &McpServer,
    dialler: &Dialler,
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let done = timeout(opening_timeout(server), work).await.unwrap_or_else(|_| Err(Fault::new(TIMEOUT, "")));
    done.map_err(|fault| Hidden::of(server, dialler).in_fault(fault))
}

impl Dialler {
    /// Asks a server for its tools, in a session that has no folder and ends with that.
    pub async fn list(&self, server: &McpServer) -> Result<Listing, Fault> {
        let _turn = turn_among(&self.listings, server).await;
        opening(server, self, async {
            let session = match self.connect(server, Era::Stateless, None).await {
                // Some older servers exit, or answer nonsense, when asked anything before `initialize`.
                Err(fault) if fault.may_be_of_age() => self.connect(server, Era::Handshake, None).await,
                other => other,
            }?;
            let tools = session.service.list_all_tools_with_max_pages(MAX_PAGES).await?.items;
            Listing::new(&server.name, session.era, tools)
        })
        .await
    }

    /// `era` is the one that listing found. A process waits for its turn among [`MAX_PROCESSES`](super::MAX_PROCESSES).
    pub async fn open(
        &self,
        server: &McpServer,
        era: Era,
        folders: Option<&dyn Folders>,
    ) -> Result<Session, Fault> {
        let turn = turn_among(&self.processes, server).await;
        opening(server, self, async {
            let session = Session { turn, ..self.connect(server, era, folders).await? };
            if session.era == Era::Stateless && session.process.is_none() {
                // The transport learns from the list which arguments it must repeat as headers.
                session.service.list_all_tools_with_max_pages(MAX_PAGES).await?;
            }
            Ok(session)
        })
        .await
    }

    async fn connect(
        &self,
        server: &McpServer,
        era: Era,
        folders: Option<&dyn Folders>,
    ) -> Result<Session, Fault> {
        // With no capability, a server can ask for no sampling, roots or input.
        let client = ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("aedile", env!("CARGO_PKG_VERSION")),
        )
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let lifecycle = match era {
            Era::Stateless => ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::LATEST],
                legacy_version: None,
            },
            Era::Handshake => ClientLifecycleMode::Initialize,
        };
        let (service, process) = match &server.url {
            Some(url) => {
                (serve_client_with_lifecycle(client, self.http(server, url)?, lifecycle).await?, None)
            }
            None => {
                let (process, stdout, stdin) = Process::start(server, &self.secrets, folders).await?;
                let transport =
                    AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(MAX_MESSAGE_BYTES);
                match serve_client_with_lifecycle(client, transport, lifecycle).await {
                    Ok(service) => (service, Some(process)),
                    Err(error) => {
                        let Fault { what, detail } = error.into();
                        return Err(Fault::new(
                            what,
                            format!("{detail} {}", process.last_words().await).trim(),
                        ));
                    }
                }
            }
        };
        let shook_hands = service.peer_info().is_none_or(|info| info.protocol_version.has_initialize());
        let era = if shook_hands { Era::Handshake } else { Era::Stateless };
        Ok(Session {
            server: server.clone(),
            service,
            process,
            turn: None,
            era,
            hidden: Hidden::of(server, self),
            spoilt: false,
        })
    }

    fn http(
        &self,
        server: &McpServer,
        url: &str,
    ) -> Result<StreamableHttpClientTransport<reqwest::Client>, Fault> {
        let parsed = Url::parse(url).map_err(|error| Fault::new(UNREACHABLE, error))?;
        let client = self.outbound.named(&parsed).map_err(|failure| Fault::new(UNREACHABLE, failure.text))?;
        let mut config = StreamableHttpClientTransportConfig::with_uri(url)
            .max_sse_event_size(MAX_MESSAGE_BYTES)
            .max_json_response_size(MAX_MESSAGE_BYTES);
        let mut reconnecting = ExponentialBackoff::default();
        reconnecting.max_times = Some(MAX_RECONNECTS);
        config.retry_config = Arc::new(reconnecting);
        if let Some(reference) = &server.token_secret_ref {
            config = config.auth_header(
                self.secrets.credential(reference).map_err(|why| Fault::new(NO_SECRET, why))?.expose(),
            );
        }
        Ok(StreamableHttpClientTransport::with_client(client, config))
    }
}

impl Session {
    /// Whether it must end now that its call is over. So one turn is always passed on, and runs that keep
    /// their processes between calls cannot starve the others, or their own children.
    pub fn is_in_the_way(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.semaphore().available_permits() == 0)
    }

    /// Whether the session can take another call to `server`. A call is never sent twice, so this finds
    /// out beforehand that the server has forgotten the session, or that a Secret was rotated.
    pub async fn is_good_for(&self, server: &McpServer, dialler: &Dialler) -> bool {
        if self.spoilt
            || self.service.is_transport_closed()
            || self.server != *server
            || self.hidden.0 != Hidden::of(server, dialler).0
        {
            return false;
        }
        if self.era == Era::Stateless {
            return true;
        }
        let ping = self.service.send_request(ClientRequest::PingRequest(PingRequest::default()));
        match timeout(opening_timeout(server), ping).await {
            Ok(Err(ServiceError::McpError(error))) => error.code == ErrorCode::METHOD_NOT_FOUND,
            answered => matches!(answered, Ok(Ok(_))),
        }
    }

    /// `tool` is the server's own name for it.
    pub async fn call(&mut self, tool: &str, arguments: &Value) -> Answer {
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        let call =
            self.service.call_tool(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
        // It stays so if this future is dropped.
        self.spoilt = true;
        let fault = match timeout(call_timeout(&self.server), call).await {
            Ok(Ok(result)) => {
                self.spoilt = false;
                let is_error = result.is_error == Some(true);
                return answer::capped(self.hidden.in_text(answer::text(result)), is_error);
            }
            Ok(Err(error @ ServiceError::McpError(_))) => {
                self.spoilt = false;
                return self.hidden.in_fault(error.into()).answer(&self.server.name);
            }
            Ok(Err(error)) => error.into(),
            Err(_) => Fault::new(TIMEOUT, ""),
        };
        let mut answer = self.hidden.in_fault(fault).answer(&self.server.name);
        answer.text.push_str(" The call may have been carried out.");
        answer
    }
}

impl Fault {
    pub fn answer(&self, server: &str) -> Answer {
        let detail = if self.detail.is_empty() { String::new() } else { format!(" ({})", self.detail) };
        Answer::error(format!("The MCP server \"{server}\" {}{detail}.", self.what))
    }
}
