//! The tools of one run, from all of their families.
//!
//! To add a family, write a file here that implements [`Family`], and name it in [`Toolbox::new`].

mod agents;
mod cell;
mod code;
mod command;
mod family;
mod files;
pub mod foresight;
mod keeping;
mod mcp;
mod person;
mod python;
mod skills;
mod web;

use std::collections::HashMap;

use aedile_engine::{ToolCall, schema};
use aedile_gate::{Child, Clearance, Halt, Offer, ToolOutcome, ToolPlan};
use aedile_policies::Label;
use async_trait::async_trait;
use serde_json::Value;

pub(crate) use self::family::{Family, Scope};

/// What the families keep for all of a node's runs.
#[derive(Default)]
pub(crate) struct Shared {
    pub code: code::Slots,
    pub packages: crate::packages::Packages,
    pub residence: crate::script::Residence,
}

pub(crate) struct Toolbox {
    families: Vec<Box<dyn AnyFamily>>,
    /// By the name of each tool on offer.
    owners: HashMap<String, Owner>,
}

pub(crate) enum Executed {
    Returned(ToolOutcome),
    /// The result will be this child's answer.
    Delegated(Box<Child>),
}

struct Owner {
    family: usize,
    /// The schema of the arguments, if the family leaves it to be checked.
    schema: Option<Value>,
}

impl Toolbox {
    pub fn new() -> Self {
        let families: Vec<Box<dyn AnyFamily>> = vec![
            Box::new(files::Files),
            Box::new(code::Executors),
            Box::new(python::Python),
            Box::new(person::Person),
            Box::new(keeping::Keeping),
            Box::new(agents::Agents::default()),
            Box::new(web::Web),
            Box::new(skills::Skills),
            Box::new(mcp::Mcp::default()),
            // Where two offer one name, the first has it.
        ];
        Self { families, owners: HashMap::new() }
    }

    pub async fn offer(&mut self, scope: &Scope<'_>) -> Result<Offer, Halt> {
        let (mut all, mut owners) = (Offer::default(), HashMap::new());
        for (index, family) in self.families.iter().enumerate() {
            let Offer { tools, label, notes } = family.offer(scope).await?;
            for tool in tools {
                if !owners.contains_key(&tool.name) {
                    let schema = family.checks_schema().then(|| tool.parameters.clone());
                    owners.insert(tool.name.clone(), Owner { family: index, schema });
                    all.tools.push(tool);
                }
            }
            all.label.join(&label);
            all.notes.extend(notes);
        }
        self.owners = owners;
        Ok(all)
    }

    pub async fn prepare(
        &self,
        scope: &Scope<'_>,
        call: &ToolCall,
        label: &Label,
    ) -> Result<Box<dyn ToolPlan>, String> {
        let owner = self.owners.get(&call.name).ok_or("There is no tool of that name.")?;
        if let Some(schema) = &owner.schema {
            schema::check(schema, &call.arguments)
                .map_err(|faults| format!("The arguments do not fit the tool: {faults}"))?;
        }
        self.families[owner.family].prepare(scope, call, label).await
    }

    pub async fn execute(
        &self,
        scope: &Scope<'_>,
        tool: &str,
        clearance: Clearance<Box<dyn ToolPlan>>,
    ) -> Result<Executed, Halt> {
        self.families[self.owners.get(tool).ok_or_else(stray)?.family].execute(scope, clearance).await
    }
}

/// A [`Family`] whose kind of plan is forgotten.
#[async_trait]
trait AnyFamily: Send + Sync {
    fn checks_schema(&self) -> bool;
    async fn offer(&self, scope: &Scope<'_>) -> Result<Offer, Halt>;
    async fn prepare(
        &self,
        scope: &Scope<'_>,
        call: &ToolCall,
        label: &Label,
    ) -> Result<Box<dyn ToolPlan>, String>;
    async fn execute(
        &self,
        scope: &Scope<'_>,
        clearance: Clearance<Box<dyn ToolPlan>>,
    ) -> Result<Executed, Halt>;
}

#[async_trait]
impl<F: Family> AnyFamily for F {
    fn checks_schema(&self) -> bool {
        F::CHECKS_SCHEMA
    }

    async fn offer(&self, scope: &Scope<'_>) -> Result<Offer, Halt> {
        Family::offer(self, scope).await
    }

    async fn prepare(
        &self,
        scope: &Scope<'_>,
        call: &ToolCall,
        label: &Label,
    ) -> Result<Box<dyn ToolPlan>, String> {
        Ok(Box::new(Family::prepare(self, scope, call, label).await?))
    }

    async fn execute(
        &self,
        scope: &Scope<'_>,
        clearance: Clearance<Box<dyn ToolPlan>>,
    ) -> Result<Executed, Halt> {
        Family::execute(self, scope, clearance.downcast().ok_or_else(stray)?).await.map(Executed::Returned)
    }
}

fn stray() -> Halt {
    Halt::Unrecorded("a plan reached another family than the one that made it".into())
}

/// For work that blocks. A mount that hangs keeps a thread, and stalls no run but this one.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}
