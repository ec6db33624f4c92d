//! `aedile memory` and `aedile mail`.

use aedile_crds::Class;
use aedile_ledger::api::{MAX_PAGE, Mail, Note, Post, Space};
use aedile_policies::Label;
use anyhow::bail;
use serde::Serialize;
use serde_json::json;

use crate::{
    exit::{Exit, Usage},
    options::Options,
    output::{self, BOLD, line, paint},
    session::Session,
    words,
};

#[derive(Debug, clap::Subcommand)]
pub enum Memory {
    /// Show the notes in a space
    List {
        /// An Agent's name, or shared:NAME
        space: String,
    },
    /// Destroy a note
    Forget {
        /// An Agent's name, or shared:NAME
        space: String,
        key: String,
    },
}

#[derive(Debug, clap::Subcommand)]
pub enum Mailbox {
    /// Leave an agent a message
    Post {
        agent: String,
        text: String,
        /// The message's class, if that is above the policy's default
        #[arg(long)]
        class: Option<Class>,
        /// Posting again with this key adds no second message
        #[arg(long)]
        key: Option<String>,
    },
    /// Show the messages that an agent has not acknowledged
    List { agent: String },
}

impl Memory {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        Session::with(options, async |session| match self {
            Self::List { space } => {
                let space = Space(space);
                let page = async |last: Option<&Note>| {
                    session
                        .api
                        .notes(&session.namespace, &space, last.map(|note| note.draft.key.clone()))
                        .await
                };
                show(options, &all(page).await?, |Note { draft, label, written, .. }| {
                    item(&format!("{}, {}, {written:.0}", draft.key, draft.kind.name()), label, &draft.text)
                })
            }
            Self::Forget { space, key } => {
                if !session.api.forget(&session.namespace, &Space(space.clone()), &key).await? {
                    bail!(Usage(format!(
                        "there is no such note; `aedile memory list {space}` shows the keys"
                    )));
                }
                say(options, &json!({"forgotten": key}), "Forgotten.")
            }
        })
        .await
    }
}

impl Mailbox {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        Session::with(options, async |session| match self {
            Self::Post { agent, text, class, key } => {
                let number = session
                    .api
                    .post(&session.namespace, &agent, Post { text, class, key }, &session.caller())
                    .await?;
                say(options, &json!({"number": number}), &format!("Posted as message {number}."))
            }
            Self::List { agent } => {
                let page = async |last: Option<&Mail>| {
                    session.api.mail(&session.namespace, &agent, last.map_or(0, |mail| mail.number)).await
                };
                show(options, &all(page).await?, |Mail { number, from, text, label, posted }| {
                    item(&format!("{number} from {from}, {posted:.0}"), label, text)
                })
            }
        })
        .await
    }
}

/// `page` gives the items after the last one so far.
async fn all<T>(
    page: impl AsyncFn(Option<&T>) -> Result<Vec<T>, aedile_ledger::Error>,
) -> anyhow::Result<Vec<T>> {
    let mut items = Vec::new();
    loop {
        let more = page(items.last()).await?;
        let was_last = more.len() < MAX_PAGE as usize;
        items.extend(more);
        if was_last {
            return Ok(items);
        }
    }
}

fn show<T: Serialize>(
    options: &Options,
    items: &[T],
    describe: impl Fn(&T) -> String,
) -> anyhow::Result<Exit> {
    let text = items.iter().map(describe).collect::<Vec<_>>().join("\n\n");
    say(options, &items, if items.is_empty() { "There are none." } else { &text })
}

fn item(heading: &str, label: &Label, text: &str) -> String {
    format!("{}  {}\n{}", paint(BOLD, line(heading)), words::class(label.class()), output::text(text))
}

fn say(options: &Options, value: &impl Serialize, text: &str) -> anyhow::Result<Exit> {
    if options.json {
        output::json(value)?
    } else {
        output::print(text)?
    }
    Ok(Exit::Success)
}
