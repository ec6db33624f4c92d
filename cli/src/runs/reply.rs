//! `aedile approve`, `refuse` and `answer`.

use aedile_ledger::{
    Reason, StepId,
    api::{Reply, RequestFilter},
    entry,
};
use anyhow::bail;

use super::{follow::Following, requests};
use crate::{
    exit::{Exit, Usage},
    options::Options,
    session::Session,
};

#[derive(Debug, clap::Args)]
pub struct Settle {
    /// A request as `approvals` names it, a run's id, or the name of a Run object
    #[arg(value_name = "REQUEST|RUN")]
    subject: String,

    #[command(flatten)]
    following: Following,
}

#[derive(Debug, clap::Args)]
pub struct Approve {
    #[command(flatten)]
    settle: Settle,

    /// Let this agent use the tool's family without asking from now on; `consents revoke` undoes it
    #[arg(long)]
    always: bool,
}

#[derive(Debug, clap::Args)]
pub struct Answer {
    #[command(flatten)]
    settle: Settle,

    /// The answer to a question. For a step that a crash interrupted: `done` if it took effect, else `redo`
    text: String,
}

impl Approve {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let answer = if self.always { entry::Answer::Always } else { entry::Answer::Approve };
        self.settle.with(options, |_| Ok(answer.into())).await
    }
}

impl Answer {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let reply = |reason| match (reason, self.text.as_str()) {
            (Some(Reason::UnknownOutcome) | None, "done") => Ok(entry::Answer::Done.into()),
            (Some(Reason::UnknownOutcome) | None, "redo") => Ok(entry::Answer::Redo.into()),
            (_, text) if text.trim().is_empty() => bail!(Usage("the answer is empty".into())),
            (_, text) => Ok(Reply { text: Some(text.to_owned()), ..entry::Answer::Text.into() }),
        };
        self.settle.with(options, reply).await
    }
}

impl Settle {
    pub async fn refuse(self, options: &Options) -> anyhow::Result<Exit> {
        self.with(options, |_| Ok(entry::Answer::Refuse.into())).await
    }

    /// `reply` is told why the run waits, if it does. The run that a caller started is then followed.
    async fn with(
        self,
        options: &Options,
        reply: impl FnOnce(Option<Reason>) -> anyhow::Result<Reply>,
    ) -> anyhow::Result<Exit> {
        let (run, seq) = super::run_and_step(&self.subject)?;
        Session::applying(options, async |session| {
            let run = session.find_run(run).await?;
            let request = seq.map(|seq| StepId { run, seq });
            let open =
                requests::open(session, RequestFilter { run: Some(run), ..RequestFilter::default() }).await?;
            let open = open.iter().find(|open| request.is_none_or(|named| named == open.id));
            let reply = Reply { request, ..reply(open.map(|open| open.reason))? };
            let mut view = session.api.reply(run, reply, &session.caller()).await?;
            while let Some(parent) = view.parent {
                view = session.api.run(parent, false).await?;
            }
            self.following.until_it_stops(session, options, view).await
        })
        .await
    }
}
