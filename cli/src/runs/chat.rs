//! `aedile chat`: each turn is a run that continues the one before.

use aedile_crds::Class;
use aedile_ledger::{RunId, api::Submission};

use super::{class, follow::Following, prompt, submit};
use crate::{exit::Exit, options::Options, output, session::Session, signals::Signals};

#[derive(Debug, clap::Args)]
pub struct Chat {
    /// The Agent's name
    agent: String,

    /// Go on from this run of the agent
    #[arg(long = "continue", value_name = "RUN")]
    continues: Option<String>,

    /// Start at this class, if that is higher than the policy's default
    #[arg(long, value_parser = class())]
    class: Option<Class>,

    #[command(flatten)]
    following: Following,
}

impl Chat {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        Session::applying(options, async |session| {
            let mut last = None;
            if let Some(run) = &self.continues {
                last = Some(session.find_run(run).await?);
            }
            let turns = self.turns(session, options, &mut last);
            // One node serves every turn, so that a model is loaded once.
            let exit = match &session.embedded {
                Some(embedded) => embedded.with_node(None, async |_| turns.await).await?,
                None => turns.await,
            };
            if let Some(last) = last.filter(|_| !options.json) {
                let (aedile, agent, namespace) =
                    (options.command_prefix(), output::line(&self.agent), &session.namespace);
                output::note(format_args!(
                    "To go on later:  {aedile} -n {namespace} chat {agent} --continue {last}"
                ));
            }
            exit
        })
        .await
    }

    /// `last` is the latest turn that has an answer. A person may go on after one that has none.
    async fn turns(
        &self,
        session: &Session,
        options: &Options,
        last: &mut Option<RunId>,
    ) -> anyhow::Result<Exit> {
        let mut signals = Signals::catch()?;
        while let Some(message) = prompt::read_line("> ", &mut signals).await? {
            if message.is_empty() {
                continue;
            }
            let (agent, class, continues) = (self.agent.clone(), self.class, *last);
            let turn =
                submit(session, Submission { agent, message, class, continues, ..Submission::default() })
                    .await?;
            let run = turn.run;
            match self.following.follow(session, options, turn, &mut signals).await? {
                Exit::Success => *last = Some(run),
                Exit::Failed | Exit::Cancelled if prompt::has_person() => {}
                exit => return Ok(exit),
            }
        }
        Ok(Exit::Success)
    }
}
