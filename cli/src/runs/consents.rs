//! `aedile consents`: what `approve --always` has allowed.

use aedile_crds::Consent;
use aedile_ledger::api::Standing;
use anyhow::bail;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::{
    exit::{Exit, Usage},
    options::Options,
    output::{self, BOLD, line, paint},
    session::Session,
};

const FAMILIES: [Consent; 3] = [Consent::Write, Consent::Network, Consent::Mcp];

#[derive(Debug, clap::Args)]
pub struct Consents {
    #[command(subcommand)]
    action: Option<Action>,

    /// List the consents of every namespace
    #[arg(short = 'A', long, global = true)]
    all_namespaces: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the standing consents; the default
    List,
    /// Make an agent ask again
    Revoke {
        /// The Agent's name
        agent: String,
        #[arg(value_parser = family())]
        family: Consent,
    },
}

fn family() -> impl TypedValueParser<Value = Consent> {
    PossibleValuesParser::new(FAMILIES.map(Consent::name))
        .try_map(|given| FAMILIES.into_iter().find(|family| family.name() == given).ok_or("not a family"))
}

impl Consents {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        Session::with(options, async |session| match self.action {
            Some(Action::Revoke { agent, family }) => {
                revoke(session, options, Standing { namespace: session.namespace.clone(), agent, family })
                    .await
            }
            Some(Action::List) | None => list(session, options, self.all_namespaces).await,
        })
        .await
        .map(|()| Exit::Success)
    }
}

async fn list(session: &Session, options: &Options, all_namespaces: bool) -> anyhow::Result<()> {
    let granted = session.api.consents(Some(session.namespace.as_str()).filter(|_| !all_namespaces)).await?;
    if options.json {
        return output::json(&granted);
    }
    if granted.is_empty() {
        output::note("No standing consents.");
        return Ok(());
    }
    let mut rows = vec![["NAMESPACE", "AGENT", "FAMILY", "BY", "SINCE"].map(|heading| paint(BOLD, heading))];
    rows.extend(granted.iter().map(|granted| {
        let Standing { namespace, agent, family } = &granted.consent;
        [
            line(namespace),
            line(agent),
            family.name().to_owned(),
            line(&granted.by),
            format!("{:.0}", granted.since),
        ]
    }));
    output::print(output::columns(&rows))
}

async fn revoke(session: &Session, options: &Options, consent: Standing) -> anyhow::Result<()> {
    let (agent, family) = (line(&consent.agent), consent.family.name());
    if !session.api.revoke(consent.clone(), &session.caller()).await? {
        bail!(Usage(format!(
            "{agent} has no standing consent for {family}; `aedile consents` lists those there are"
        )));
    }
    if options.json {
        output::json(&consent)
    } else {
        output::print(format_args!("Revoked the consent of {agent} for {family}"))
    }
}
