//! The status of Agents and Workflows. Each is a record in the catalog, so there is nothing to build.

use std::sync::Arc;

use aedile_crds::{Agent, AgentSpec, Status, Workflow, WorkflowSpec};
use aedile_policies::catalog::{ServerReports, ServerTools};

use crate::{
    Error,
    catalog::{Named, Publication},
    cluster::{Cache, Cluster, Observed},
    context::Context,
    reconcile::{repeat, trigger},
    status::{Outcome, READY, State, reason, report_all},
};

pub trait Record: Named<Status = Status> {
    /// The tools that it names, each with the path of its field.
    fn tools(spec: &Self::Spec) -> Vec<(String, &String)>;
}

impl Record for Agent {
    fn tools(spec: &Arc<AgentSpec>) -> Vec<(String, &String)> {
        spec.tools.iter().enumerate().map(|(index, tool)| (format!("spec.tools[{index}]"), tool)).collect()
    }
}

impl Record for Workflow {
    fn tools(spec: &WorkflowSpec) -> Vec<(String, &String)> {
        let steps = spec.steps.iter().enumerate();
        steps
            .filter_map(|(index, step)| Some((format!("spec.steps[{index}].tool"), step.tool.as_ref()?)))
            .collect()
    }
}

pub async fn control<K: Record>(
    context: Arc<Context>,
    name: &'static str,
    cache: fn(&Cluster) -> &Cache<Observed<K>>,
) {
    let records = cache(&context.cluster);
    let triggers = vec![records.changes(), trigger(&context.publication), trigger(&context.servers)];
    repeat(name, &context.metrics, triggers, || reconcile(&context, records)).await;
}

async fn reconcile<K: Record>(context: &Context, records: &Cache<Observed<K>>) -> Result<(), Error> {
    let Some(publication) = context.publication() else { return Ok(()) };
    let servers = context.servers.borrow().clone();
    report_all(context, records.all(), |record| outcome(record, &publication, &servers)).await
}

fn outcome<K: Record>(
    record: &Observed<K>,
    publication: &Publication,
    servers: &ServerReports,
) -> Option<Outcome> {
    publication.outcome(record, |spec| {
        let namespace = publication.compiled.catalog.namespaces.get(record.namespace());
        let namespace = namespace.filter(|namespace| {
            namespace.policy.as_ref().is_ok_and(|policy| !policy.material.servers.is_empty())
        });
        let ServerTools { unresolved, unknown } =
            namespace.map(|namespace| namespace.server_tools(&K::tools(spec), servers)).unwrap_or_default();
        Outcome::unresolved(unresolved.into_iter()).or_else(|| match unknown.as_slice() {
            [] => Some(Outcome::new(State::Ready, reason::ACCEPTED, "the ledger has this generation")),
            // Nodes or the ledger are restarting, which says nothing new of the server.
            _ if record.is(READY) => None,
            _ => Some(Outcome::new(State::Progressing, reason::LOADING, unknown.join("; "))),
        })
    })
}

#[cfg(test)]
mod tests {
    use aedile_policies::catalog::server_key;

    use super::*;
    use crate::fixtures::{World, object};

    #[test]
    fn an_agent_is_ready_once_a_node_has_seen_its_mcp_tools() {
        let mut world = World::working();
        let policy =
            "{namespaceSelector: {}, tools: {allow: ['*']}, mcpServers: [{name: t, url: 'http://t.test'}]}";
        world.put_policy(object("servers", policy));
        let mut agent = object::<Agent>("clerk", "{mission: Help., tools: [t__search]}");
        agent.metadata.namespace = Some("legal".into());
        world.sources.agents.push(Arc::new(agent.clone()));
        let publication = world.snapshot().publication;
        let legal = &publication.compiled.catalog.namespaces["legal"];
        let key = server_key(&legal.pool, &legal.policy.as_ref().unwrap().material.servers["t"]);
        let state = |reports: ServerReports| outcome(&agent, &publication, &reports).unwrap().state;
        let listing = |tool: &str| [(key.clone(), Ok([tool.to_owned()].into()))].into();

        assert_eq!(state(ServerReports::new()), State::Progressing);
        assert_eq!(state([(key.clone(), Err("cannot be reached".into()))].into()), State::Blocked);
        assert_eq!(state(listing("t__find")), State::Blocked);
        assert_eq!(state(listing("t__search")), State::Ready);
    }
}
