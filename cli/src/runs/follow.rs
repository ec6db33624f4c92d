//! Following a run until it stops: each step to stderr as it is decided, then the answer to stdout.

use std::time::Duration;

use aedile_crds::Phase;
use aedile_ledger::{Entry, Error, api::RunView};

use super::{report::Report, timeline::Timeline};
use crate::{
    exit::Exit,
    options::Options,
    output::{self, BOLD, paint},
    session::Session,
    signals::{Signals, Stop},
    words,
};

const POLL: Duration = Duration::from_secs(30);
const RECONNECT: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
pub struct Following {
    /// Stop waiting after this long, such as `90s` or `2h`; the run is not cancelled
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = humantime::parse_duration)]
    timeout: Duration,

    /// Print no progress
    #[arg(short, long)]
    quiet: bool,
}

impl Following {
    pub async fn until_it_stops(
        &self,
        session: &Session,
        options: &Options,
        view: RunView,
    ) -> anyhow::Result<Exit> {
        let mut signals = Signals::catch()?;
        let (run, needs_node) = (view.run, exit_of(view.phase).is_none());
        let quiet = self.quiet || options.json;
        let mut follower =
            Follower { session, view, entries: Vec::new(), timeline: Timeline::default(), quiet };
        follower.say(&format!("{} {run}", paint(BOLD, "Run")));

        let follow = async {
            let signal = tokio::select! {
                stopped = follower.follow() => return stopped,
                () = tokio::time::sleep(self.timeout) => None,
                signal = signals.next() => Some(signal),
            };
            if signal == Some(Stop::Interrupt) {
                follower.view = session.api.cancel(run, &session.caller()).await?;
                follower.catch_up().await?;
            }
            Ok(())
        };
        match &session.embedded {
            Some(embedded) if needs_node => embedded.drive(run, follow).await??,
            _ => follow.await?,
        }
        follower.conclude(options)
    }
}

/// How a command ends for a run in this phase. A run in any other will go on by itself.
fn exit_of(phase: Phase) -> Option<Exit> {
    match phase {
        Phase::Pending | Phase::Running | Phase::Queued => None,
        Phase::Succeeded => Some(Exit::Success),
        Phase::Failed => Some(Exit::Failed),
        Phase::Cancelled => Some(Exit::Cancelled),
        Phase::Held => Some(Exit::Held),
        Phase::Waiting => Some(Exit::Waiting),
    }
}

struct Follower<'a> {
    session: &'a Session,
    view: RunView,
    entries: Vec<Entry>,
    timeline: Timeline,
    quiet: bool,
}

impl Follower<'_> {
    /// Returns once the run has stopped. The run outlives an outage of the ledger, and so does this.
    async fn follow(&mut self) -> Result<(), Error> {
        let (mut wait, mut connected) = (Duration::ZERO, true);
        loop {
            let updated = async {
                self.view = self.session.api.wait(self.view.run, self.view.revision, wait, true).await?;
                self.catch_up().await
            };
            match updated.await {
                Ok(()) if exit_of(self.view.phase).is_some() => return Ok(()),
                Ok(()) => (wait, connected) = (POLL, true),
                Err(error) if error.is_retryable() => {
                    if connected && !self.quiet {
                        output::warn(format_args!("{}; trying again", output::line(&error.to_string())));
                    }
                    (wait, connected) = (Duration::ZERO, false);
                    tokio::time::sleep(RECONNECT).await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn catch_up(&mut self) -> Result<(), Error> {
        let next = self.entries.last().and_then(|entry| entry.seq).map_or(0, |seq| seq + 1);
        if next < self.view.entries {
            for logged in self.session.api.entries(self.view.run, next, false).await? {
                if let Some(line) = self.timeline.progress(&logged.entry) {
                    self.say(&line);
                }
                self.entries.push(logged.entry);
            }
        }
        Ok(())
    }

    fn say(&self, line: &str) {
        if !self.quiet {
            output::note(line);
        }
    }

    fn conclude(&self, options: &Options) -> anyhow::Result<Exit> {
        let view = &self.view;
        let exit = exit_of(view.phase).unwrap_or(Exit::Timeout);
        if options.json {
            return output::json(&Report::new(view).with_steps(&self.entries)).map(|()| exit);
        }
        if exit == Exit::Success {
            self.say(&format!("{}\n", words::summary(view)));
        } else if exit == Exit::Timeout {
            output::note(format_args!("Stopped waiting. The run was {}", words::summary(view)));
        } else {
            output::note(words::summary(view));
        }
        match (&view.answer, &view.detail) {
            (Some(answer), _) => output::print(output::text(answer.trim_end_matches('\n')))?,
            (None, Some(detail)) => output::note(output::text(detail)),
            (None, None) if exit == Exit::Success => {
                output::warn("reading the answer needs `get` on `runs/log`")
            }
            (None, None) => {}
        }
        let (run, aedile) = (view.run, options.command_prefix());
        match exit {
            Exit::Held => output::note(format_args!(
                "To see why:   {aedile} why {run}\nTo continue:  {aedile} resume {run}"
            )),
            Exit::Waiting => output::note(format_args!(
                "To see the step:  {aedile} logs {run}\nTo continue:      {aedile} answer {run} done|redo"
            )),
            Exit::Timeout => output::note(format_args!("To follow it again:  {aedile} resume {run}")),
            _ => {}
        }
        Ok(exit)
    }
}
