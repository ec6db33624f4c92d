//! `http_fetch`, `web_read` and `web_search`.

use aedile_crds::Class;
use aedile_engine::ToolCall;
use aedile_gate::{Clearance, Halt, Offer, Reach, ToolOutcome, ToolPlan};
use aedile_policies::{HostFacts, Label, Material, SEARCH};
use aedile_reach::{
    Answer,
    web::{Fetch, Query, Read, host_rules, subjects},
};
use async_trait::async_trait;
use serde_json::Value;

use super::{Family, Scope, blocking};

pub(super) struct Web;

pub(super) struct Plan {
    call: Call,
    pub host: HostFacts,
    pub subjects: Vec<String>,
}

enum Call {
    Fetch(Fetch),
    Read(Read),
    Search(Query),
}

impl Plan {
    pub fn new(material: &Material, tool: &str, arguments: &Value) -> Result<Self, String> {
        let call = match tool {
            Fetch::NAME => Call::Fetch(Fetch::parse(arguments)?),
            Read::NAME => Call::Read(Read::parse(arguments)?),
            _ => Call::Search(Query::parse(arguments)?),
        };
        let (rules, subjects) = match &call {
            Call::Fetch(fetch) => (host_rules(material, fetch.url()), subjects(fetch.url())),
            Call::Read(read) => (host_rules(material, read.url()), subjects(read.url())),
            Call::Search(query) => (vec![SEARCH.to_owned()], vec![query.text().to_owned()]),
        };
        let changes = matches!(&call, Call::Fetch(fetch) if fetch.changes());
        Ok(Self { call, host: HostFacts { rules, changes }, subjects })
    }
}

impl ToolPlan for Plan {
    fn reach(&self) -> Reach {
        Reach::Host(self.host.clone())
    }

    fn subjects(&self) -> &[String] {
        &self.subjects
    }
}

#[async_trait]
impl Family for Web {
    type Plan = Plan;

    async fn offer(&self, scope: &Scope<'_>) -> Result<Offer, Halt> {
        let tools =
            [(Fetch::NAME, Fetch::spec as fn() -> _), (Read::NAME, Read::spec), (Query::NAME, Query::spec)];
        Ok(Offer::of(tools.into_iter().filter(|(name, _)| scope.has(name)).map(|(_, spec)| spec())))
    }

    async fn prepare(&self, scope: &Scope<'_>, call: &ToolCall, _: &Label) -> Result<Plan, String> {
        Plan::new(&scope.perimeter.policy.material, &call.name, &call.arguments)
    }

    async fn execute(&self, scope: &Scope<'_>, clearance: Clearance<Plan>) -> Result<ToolOutcome, Halt> {
        let Plan { call, host, .. } = clearance.redeem()?;
        let policy = &scope.perimeter.policy;
        let route = scope.node.outside.route(scope.perimeter);
        let answer = match (call, &policy.material.search) {
            (Call::Fetch(fetch), _) => fetch.run(route).await,
            (Call::Read(read), _) => read.run(route).await,
            (Call::Search(query), Some(engine)) => {
                query.run(engine, route.outbound, &scope.node.secrets).await
            }
            (Call::Search(_), None) => {
                return Err(Halt::Unrecorded("a search was cleared with no engine".into()));
            }
        };
        // A host that may be told a class may tell it back.
        let mut label = Label::default();
        for id in &host.rules {
            label.add_source(id, policy.rules.hosts.get(id).copied().unwrap_or(Class::Restricted), false);
        }
        Ok(outcome(scope, answer, label).await)
    }
}

/// A part of a page or an answer is classified as the whole of it.
pub(super) async fn outcome(scope: &Scope<'_>, answer: Answer, mut label: Label) -> ToolOutcome {
    let Answer { text, is_error, whole } = answer;
    if let Some(whole) = whole {
        let classifier = scope.perimeter.classifier.clone();
        label.join(&blocking(move || classifier.label(&whole)).await.fixed());
    }
    ToolOutcome { text, is_error, label, sources: Vec::new() }
}
