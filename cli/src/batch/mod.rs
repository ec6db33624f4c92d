//! `aedile batch`: one run for each row of a table, or for each file of a folder.
//!
//! A batch has no state of its own. An item's idempotency key follows from what the item is, so the
//! ledger knows which are done, and giving the command again resumes it.

mod folder;
mod items;
mod progress;
mod results;
mod template;
mod work;

use std::{path::PathBuf, time::Duration};

use aedile_crds::Class;
use anyhow::bail;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use self::{items::Items, progress::Progress, results::Results, work::Work};
use crate::{
    exit::{Exit, Usage},
    options::Options,
    output,
    runs::inputs::pair,
    session::Session,
    signals::Signals,
    words,
};

#[derive(Clone, Debug, clap::Args)]
pub struct Batch {
    /// An Agent's name, or `workflow/NAME`
    target: String,

    /// A CSV file, a workbook or a folder
    source: PathBuf,

    /// What to ask an agent. `{COLUMN}` stands for a row's cell; `{path}`, `{name}` and `{text}` for a file's
    message: Option<String>,

    /// A workflow's input, such as `contract={File}`; repeatable [default: one for each column]
    #[arg(long = "input", short = 'i', value_name = "KEY=VALUE", value_parser = pair, conflicts_with = "message")]
    inputs: Vec<(String, String)>,

    /// Where the results go, as .xlsx, .csv or .json [default: SOURCE-results.csv or .xlsx]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,

    /// The workbook's sheet [default: the first that is shown and not empty]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,

    /// The name of a column, by which to find the header below a title
    #[arg(long, value_name = "COLUMN")]
    header: Option<String>,

    /// Only the folder's files that match, such as `*.pdf`
    #[arg(long, value_name = "PATTERN")]
    glob: Option<String>,

    /// How many items run at once
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..=256))]
    parallel: u16,

    /// Run an item that failed again, up to this many times in all, counting earlier commands
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u8,

    /// What is done under one name is not done again; a new name starts afresh [default: SOURCE's name]
    #[arg(long)]
    name: Option<String>,

    /// Start each run at this class, if that is higher than the policy's default [default for a file's text: restricted]
    #[arg(long, value_parser = PossibleValuesParser::new(Class::ALL.map(Class::name)).try_map(|name| name.parse::<Class>()))]
    class: Option<Class>,

    /// Stop after this long, such as `90s` or `2h`; no run is cancelled
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,

    /// Print no progress
    #[arg(short, long)]
    quiet: bool,
}

impl Batch {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let batch = self.clone();
        let items = tokio::task::spawn_blocking(move || Items::open(&batch)).await??;
        let mut results = Results::new(&self.source, self.out.as_deref(), &items)?;
        let progress = Progress::new(items.length, self.quiet || options.json);
        let (count, columns) = (words::count(items.length as u64, "item"), words::list(&items.columns));
        progress.say(format_args!("{count}, with the columns {columns}"));

        let mut signals = Signals::catch()?;
        let stopped = Session::applying(options, async |session| {
            let work = Work::new(&self, session, &progress);
            let until_stopped = async {
                tokio::select! {
                    done = work.all(items, &mut results) => done.map(|()| None),
                    () = tokio::time::sleep(self.timeout.unwrap_or(Duration::MAX)) => Ok(Some(Exit::Timeout)),
                    _ = signals.next() => Ok(Some(Exit::Cancelled)),
                }
            };
            match &session.embedded {
                Some(embedded) => embedded.with_node(None, async |_| until_stopped.await).await?,
                None => until_stopped.await,
            }
        })
        .await;
        let tally = progress.finish();
        match stopped? {
            Some(exit) => tally.report(None, self.retries, options).map(|()| exit),
            None => {
                let out = tokio::task::spawn_blocking(|| results.write()).await??;
                tally.report(Some(&out), self.retries, options).map(|()| tally.exit())
            }
        }
    }

    /// An option that would do nothing is a mistake about what the source is.
    fn refuse_unused(&self, is_folder: bool) -> anyhow::Result<()> {
        match (is_folder, self.glob.is_some(), self.sheet.is_some() || self.header.is_some()) {
            (true, _, true) => {
                bail!(Usage("--sheet and --header are for a table, and this is a folder".into()))
            }
            (false, true, _) => bail!(Usage("--glob is for a folder".into())),
            _ => Ok(()),
        }
    }

    /// `problem` follows the source's name.
    fn bad_source(&self, problem: impl std::fmt::Display) -> anyhow::Error {
        Usage(output::line(&format!("{} {problem}", self.source.display()))).into()
    }
}
