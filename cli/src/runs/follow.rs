//! Following a run until it stops: each step to stderr as it is decided, then the answer to stdout.
//! At a terminal the answer is shown as it is written, and requests are put to the person there.

use std::{cell::RefCell, io::IsTerminal, time::Duration};

use aedile_crds::Phase;
use aedile_ledger::{
    Entry, Error,
    api::{Live, Request, RequestFilter, RunView},
};
use futures::StreamExt;

use super::{prompt, report::Report, requests, screen::Screen, timeline::Timeline};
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
const MOST_REQUESTS: usize = 5;

#[derive(Debug, clap::Args)]
pub struct Following {
    /// Stop waiting after this long, such as `90s` or `2h`; the run is not cancelled
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = humantime::parse_duration)]
    timeout: Duration,

    /// Print no progress
    #[arg(short, long)]
    quiet: bool,

    /// Leave approvals and questions waiting, even at a terminal
    #[arg(long)]
    no_prompt: bool,
}

impl Following {
    pub async fn until_it_stops(
        &self,
        session: &Session,
        options: &Options,
        view: RunView,
    ) -> anyhow::Result<Exit> {
        let mut signals = Signals::catch()?;
        let (run, may_go_on) = (view.run, matches!(exit_of(view.phase), None | Some(Exit::Waiting)));
        let follow = self.follow(session, options, view, &mut signals);
        match &session.embedded {
            Some(embedded) if may_go_on => embedded.drive(run, follow).await?,
            _ => follow.await,
        }
    }

    /// The same, where a node is seen to.
    pub async fn follow(
        &self,
        session: &Session,
        options: &Options,
        view: RunView,
        signals: &mut Signals,
    ) -> anyhow::Result<Exit> {
        let (run, quiet, screen) = (view.run, self.quiet || options.json, RefCell::default());
        let mut follower = Follower {
            session,
            view,
            entries: Vec::new(),
            timeline: Timeline::default(),
            screen: &screen,
            quiet,
        };
        follower.say(&format!("{} {run}", paint(BOLD, "Run")));
        // A pipe gets the answer alone: what a model says on the way may come to nothing.
        let streams = !quiet && std::io::stdout().is_terminal();
        let mut live = if streams { session.api.live(run).await.ok() } else { None };
        let prompts = !self.no_prompt && !options.json && prompt::has_person();
        loop {
            let signal = tokio::select! {
                stopped = follower.follow() => stopped.map(|()| None)?,
                () = listen(&mut live, &screen) => None,
                () = tokio::time::sleep(self.timeout) => None,
                signal = signals.next() => Some(signal),
            };
            if signal == Some(Stop::Interrupt) {
                follower.view = session.api.cancel(run, &session.caller()).await?;
                follower.catch_up().await?;
            }
            let open = follower.requests().await?;
            let Some(request) = open.first().filter(|_| prompts) else {
                return follower.conclude(options, &open);
            };
            screen.borrow_mut().end_line();
            let Some(reply) = prompt::ask(request, signals).await? else {
                return follower.conclude(options, &open);
            };
            match session.api.reply(run, reply, &session.caller()).await {
                Err(error @ (Error::Settled(_) | Error::Invalid(_))) => {
                    output::warn(output::line(&error.to_string()))
                }
                Err(error @ Error::Forbidden(_)) => {
                    output::warn(output::line(&error.to_string()));
                    return follower.conclude(options, &open);
                }
                replied => follower.view = replied?,
            }
        }
    }
}

/// Never returns.
async fn listen(live: &mut Option<Live>, screen: &RefCell<Screen>) {
    while let Some(pieces) = live {
        match pieces.next().await {
            Some(piece) => screen.borrow_mut().hear(piece),
            None => *live = None,
        }
    }
    std::future::pending().await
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
    screen: &'a RefCell<Screen>,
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
                    self.screen
                        .borrow_mut()
                        .progress(logged.entry.seq.unwrap_or_default(), || self.say(&line));
                }
                self.entries.push(logged.entry);
            }
        }
        Ok(())
    }

    /// What the run, or one under it, waits for.
    async fn requests(&self) -> Result<Vec<Request>, Error> {
        if self.view.phase != Phase::Waiting {
            return Ok(Vec::new());
        }
        requests::open(self.session, RequestFilter { run: Some(self.view.run), ..RequestFilter::default() })
            .await
    }

    fn say(&self, line: &str) {
        if !self.quiet {
            output::note(line);
        }
    }

    fn conclude(&self, options: &Options, open: &[Request]) -> anyhow::Result<Exit> {
        let view = &self.view;
        let exit = exit_of(view.phase).unwrap_or(Exit::Timeout);
        if options.json {
            return output::json(&Report::new(view).with_steps(&self.entries).with_requests(open))
                .map(|()| exit);
        }
        if self.screen.borrow_mut().complete(view.answer.as_deref().unwrap_or_default()) {
            self.say(&words::summary(view));
            return Ok(exit);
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
            (None, Some(_)) if !open.is_empty() => {}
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
            Exit::Waiting => {
                for request in open.iter().take(MOST_REQUESTS) {
                    output::note(format_args!(
                        "{}\n{}",
                        requests::describe(request),
                        requests::advice(request, options)
                    ));
                }
                if open.len() > MOST_REQUESTS {
                    output::note(format_args!("To see all {}:  {aedile} approvals", open.len()));
                }
            }
            Exit::Timeout => output::note(format_args!("To follow it again:  {aedile} resume {run}")),
            _ => {}
        }
        Ok(exit)
    }
}
