//! The tools of MCP servers.

use std::{collections::HashMap, io, path::PathBuf, sync::Arc};

use aedile_crds::{Class, McpServer};
use aedile_engine::ToolCall;
use aedile_gate::{Clearance, Expired, Halt, Offer, Reach, ToolOutcome, ToolPlan};
use aedile_policies::{
    Label,
    catalog::{may_name, server_key},
};
use aedile_reach::mcp::{Era, Folders, Session};
use aedile_sandbox::Sandbox;
use async_trait::async_trait;
use futures::future::join_all;
use serde_json::Value;
use tokio::sync::Mutex;

use super::{Family, Scope, cell::Cell, web::outcome};

/// One run's sessions, by server. No session serves two runs, or two classes of one.
#[derive(Default)]
pub(super) struct Mcp(Mutex<HashMap<String, Arc<Mutex<Option<Open>>>>>);

struct Open {
    session: Session,
    /// Its label is that of all that the session was sent and can read, any of which it may repeat.
    cell: Cell,
}

pub(super) struct Plan {
    server: McpServer,
    /// The server's own name for it.
    tool: String,
    arguments: Value,
    cell: Cell,
    subjects: Vec<String>,
}

impl ToolPlan for Plan {
    fn reach(&self) -> Reach {
        Reach::Server(
            self.server.name.clone(),
            (!self.cell.folders.is_empty()).then(|| self.cell.facts(false)),
        )
    }

    fn subjects(&self) -> &[String] {
        &self.subjects
    }
}

impl Folders for Cell {
    fn grant(&self, sandbox: Sandbox) -> io::Result<Sandbox> {
        self.furnish(sandbox)
    }

    fn path(&self, name: &str) -> Option<PathBuf> {
        self.folders.iter().find(|folder| folder.name == name).map(|folder| folder.grant.path())
    }
}

#[async_trait]
impl Family for Mcp {
    type Plan = Plan;

    const CHECKS_SCHEMA: bool = true;

    async fn offer(&self, scope: &Scope<'_>) -> Result<Offer, Halt> {
        let policy = &scope.perimeter.policy;
        let is_used =
            |server: &&McpServer| scope.agent.tools.iter().any(|pattern| may_name(pattern, &server.name));
        let used: Vec<_> = policy.material.servers.values().filter(is_used).collect();
        let mut offer = Offer::default();
        for (server, known) in used.iter().zip(join_all(used.iter().map(|server| known(scope, server))).await)
        {
            match known {
                Ok(listing) => {
                    let granted = listing.tools.iter().filter(|tool| scope.has(&tool.name));
                    if granted.clone().any(|tool| policy.rules.tools.allows(&tool.name)) {
                        offer.label.join(&source(scope, server));
                    }
                    offer.tools.extend(granted.cloned());
                }
                Err(fault) => {
                    offer.notes.push(format!(
                        "The MCP server \"{}\" {}, so its tools are missing.",
                        server.name, fault.what
                    ));
                }
            }
        }
        Ok(offer)
    }

    async fn prepare(&self, scope: &Scope<'_>, call: &ToolCall, label: &Label) -> Result<Plan, String> {
        let servers = &scope.perimeter.policy.material.servers;
        let (server, tool) =
            (call.name.split_once("__").and_then(|(server, tool)| Some((servers.get(server)?, tool))))
                .ok_or("There is no tool of that name.")?;
        // What the server knows of itself can end up in a folder too.
        let mut given = source(scope, server);
        given.join(label);
        Ok(Plan {
            cell: Cell::new(scope, &call.name, &given, |folder| {
                server.folders.iter().any(|listed| listed == folder)
            }),
            server: server.clone(),
            tool: tool.to_owned(),
            arguments: call.arguments.clone(),
            subjects: strings(&call.arguments),
        })
    }

    async fn execute(&self, scope: &Scope<'_>, clearance: Clearance<Plan>) -> Result<ToolOutcome, Halt> {
        let dialler = scope.node.outside.servers.dialler();
        let Plan { server, tool, arguments, mut cell, .. } = clearance.redeem()?;
        let slot = self.0.lock().await.entry(server.name.clone()).or_default().clone();
        let mut slot = slot.lock().await;

        let alike =
            |open: &Open| open.cell.label.class() == cell.label.class() && open.cell.folders == cell.folders;
        let mut session = match slot.take().filter(alike) {
            Some(open) if open.session.is_good_for(&server, dialler).await => {
                cell.label.join(&open.cell.label);
                open.session
            }
            stale => {
                drop(stale);
                let era = known(scope, &server).await.map_or(Era::Stateless, |listing| listing.era);
                match dialler.open(&server, era, Some(&cell)).await {
                    Ok(session) => session,
                    Err(fault) => return Ok(cell.outcome(fault.answer(&server.name).text, true)),
                }
            }
        };
        // Opening may have taken a while.
        if !scope.node.lease.is_live() {
            return Err(Expired.into());
        }
        let answer = session.call(&tool, &arguments).await;
        let ToolOutcome { sources, label, .. } = cell.outcome(String::new(), false);
        *slot = (!session.is_in_the_way()).then_some(Open { session, cell });
        Ok(ToolOutcome { sources, ..outcome(scope, answer, label).await })
    }
}

async fn known(scope: &Scope<'_>, server: &McpServer) -> aedile_reach::mcp::Known {
    let pool =
        scope.snapshot.catalog().namespaces.get(scope.namespace).map_or("", |namespace| &namespace.pool);
    scope.node.outside.servers.get(&server_key(pool, server), server).await
}

/// The provenance of all that a server says, its tools' descriptions included.
fn source(scope: &Scope<'_>, server: &McpServer) -> Label {
    let class =
        scope.perimeter.policy.rules.servers.get(&server.name).map_or(Class::Restricted, |rule| rule.class);
    Label::from_source(&format!("server:{}", server.name), class)
}

/// Any argument may be a URL, a command or a path to the server, so deny rules see them all.
pub(super) fn strings(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}
