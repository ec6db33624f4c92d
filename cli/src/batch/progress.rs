//! How far a batch has got: a bar at a terminal, a line now and then elsewhere, and a summary at the end.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    fmt::Display,
    path::Path,
    time::{Duration, Instant},
};

use aedile_crds::Phase;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::{exit::Exit, options::Options, output, words};

const BETWEEN_LINES: Duration = Duration::from_secs(10);
const BETWEEN_FRAMES: Duration = Duration::from_secs(1);

pub struct Progress {
    bar: ProgressBar,
    quiet: bool,
    tally: Cell<Tally>,
    last_line: Cell<Instant>,
    warnings: RefCell<HashSet<String>>,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    items: usize,
    succeeded: usize,
    failed: usize,
    held: usize,
    waiting: usize,
    /// Of all those, the ones whose run had ended before.
    already_done: usize,
    /// Of the failed, the ones that could not be submitted.
    not_run: usize,
}

impl Progress {
    pub fn new(items: usize, quiet: bool) -> Self {
        let bar = if quiet { ProgressBar::hidden() } else { ProgressBar::new(items as u64) };
        if let Ok(style) = ProgressStyle::with_template("{bar:30} {pos}/{len}  {elapsed}, {eta} left  {msg}")
        {
            bar.set_style(style);
        }
        if !bar.is_hidden() {
            bar.enable_steady_tick(BETWEEN_FRAMES);
        }
        let tally = Cell::new(Tally { items, ..Tally::default() });
        Self { bar, quiet, tally, last_line: Cell::new(Instant::now()), warnings: RefCell::default() }
    }

    pub fn say(&self, line: impl Display) {
        if !self.quiet {
            self.bar.suspend(|| output::note(line));
        }
    }

    pub fn warn_once(&self, warning: String) {
        if !self.quiet && self.warnings.borrow_mut().insert(warning.clone()) {
            self.bar.suspend(|| output::warn(warning));
        }
    }

    /// An item without a run has no phase.
    pub fn count(&self, phase: Option<Phase>, is_old: bool) {
        let mut tally = self.tally.get();
        *match phase {
            Some(Phase::Succeeded) => &mut tally.succeeded,
            Some(Phase::Held) => &mut tally.held,
            Some(Phase::Waiting) => &mut tally.waiting,
            _ => &mut tally.failed,
        } += 1;
        tally.already_done += usize::from(is_old);
        tally.not_run += usize::from(phase.is_none());
        self.tally.set(tally);
        if !self.bar.is_hidden() {
            self.bar.inc(1);
            self.bar.set_message(tally.phases());
        } else if self.last_line.get().elapsed() > BETWEEN_LINES {
            self.last_line.set(Instant::now());
            self.say(format_args!("Of {}: {}", tally.items, tally.phases()));
        }
    }

    pub fn finish(self) -> Tally {
        self.bar.finish_and_clear();
        self.tally.get()
    }
}

impl Tally {
    fn phases(self) -> String {
        let others = [(self.failed, "failed"), (self.held, "held"), (self.waiting, "waiting for a person")];
        let counts = [(self.succeeded, "succeeded")]
            .into_iter()
            .chain(others.into_iter().filter(|(count, _)| *count > 0));
        words::list(counts.map(|(count, phase)| format!("{count} {phase}")))
    }

    pub fn exit(self) -> Exit {
        let exits = [(self.failed, Exit::Failed), (self.held, Exit::Held), (self.waiting, Exit::Waiting)];
        exits.into_iter().find(|(count, _)| *count > 0).map_or(Exit::Success, |(_, exit)| exit)
    }

    /// A batch that was stopped has written nothing.
    pub fn report(self, out: Option<&Path>, retries: u8, options: &Options) -> anyhow::Result<()> {
        let out = out.map(|out| out.display().to_string());
        if options.json {
            let mut summary = serde_json::to_value(self)?;
            summary["out"] = out.into();
            return output::json(&summary);
        }
        let summary = format!("{}: {}.", words::count(self.items as u64, "item"), self.phases());
        let Some(out) = out else {
            output::note(format_args!(
                "Stopped. {summary} The same command goes on from here, and writes the results."
            ));
            return Ok(());
        };
        output::print(format_args!("{summary} The results are in {}", output::line(&out)))?;
        let (aedile, more) = (options.command_prefix(), retries.saturating_add(1));
        for (count, advice) in [
            (
                self.already_done,
                format!("{} had ended before; --name with a new name runs all afresh.", self.already_done),
            ),
            (self.failed - self.not_run, format!("To run the failed again, add --retries {more}.")),
            (self.held, "The same command resumes the held, once what their error names is mended.".into()),
            (self.waiting, format!("`{aedile} approvals` lists what waits. Then give this command again.")),
        ] {
            if count > 0 {
                output::note(advice);
            }
        }
        Ok(())
    }
}
