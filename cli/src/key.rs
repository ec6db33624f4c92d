//! `aedile key`: the API keys with which apps call the gateway.

use aedile_ledger::api::ApiKey;

use crate::{
    exit::Exit,
    options::Options,
    output::{self, BOLD, paint},
    session::Session,
};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Make a key for the namespace, and print it this once
    Create {
        /// Whom the ledger names as the caller, such as ticket-system
        name: String,
    },
    /// List the namespace's keys, without their secrets
    List,
    /// End a key
    Revoke { name: String },
}

impl Command {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        Session::applying(options, async |session| self.carry_out(session, options.json).await).await?;
        Ok(Exit::Success)
    }

    async fn carry_out(self, session: &Session, json: bool) -> anyhow::Result<()> {
        let (api, namespace, by) = (&session.api, &session.namespace, session.caller());
        match self {
            Self::Create { name } => {
                let new = api.create_key(namespace, &name, &by).await?;
                output::note(format_args!(
                    "Made the key {name} in the namespace {namespace}. It cannot be shown again."
                ));
                if json { output::json(&new) } else { output::print(&new.secret) }
            }
            Self::List => match api.keys(namespace).await? {
                keys if json => output::json(&keys),
                keys if keys.is_empty() => {
                    output::print(format_args!("The namespace {namespace} has no keys."))
                }
                keys => output::print(table(&keys)),
            },
            Self::Revoke { name } => {
                let key = api.revoke_key(namespace, &name, &by).await?;
                if json { output::json(&key) } else { output::print(format_args!("Revoked the key {name}.")) }
            }
        }
    }
}

fn table(keys: &[ApiKey]) -> String {
    let head = ["NAME", "CREATED", "BY", "REVOKED"].map(|title| paint(BOLD, title));
    let rows = keys.iter().map(|key| {
        let revoked = key.revoked.map(|time| format!("{time:.0}")).unwrap_or_default();
        [key.name.clone(), format!("{:.0}", key.created), output::line(&key.created_by), revoked]
    });
    output::columns(&[head].into_iter().chain(rows).collect::<Vec<_>>())
}
