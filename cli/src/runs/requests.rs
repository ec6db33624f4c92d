//! `aedile approvals`, and how a request to a person is shown.

use aedile_ledger::{
    Error, Reason,
    api::{Request, RequestFilter},
    entry::Asked,
};
use serde_json::Value;

use crate::{
    exit::Exit,
    options::Options,
    output::{self, BOLD, DIM, line, paint},
    session::Session,
    words,
};

#[derive(Debug, clap::Args)]
pub struct Approvals {
    /// List the requests of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
}

impl Approvals {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let requests = Session::with(options, async |session| {
            let namespace = Some(session.namespace.clone()).filter(|_| !self.all_namespaces);
            Ok(open(session, RequestFilter { namespace, ..RequestFilter::default() }).await?)
        })
        .await?;
        if options.json {
            output::json(&requests)?;
        } else if requests.is_empty() {
            output::note("Nothing waits for a person.");
        } else {
            let each =
                requests.iter().map(|request| format!("{}\n{}", describe(request), advice(request, options)));
            output::print(each.collect::<Vec<_>>().join("\n\n"))?;
        }
        Ok(Exit::Success)
    }
}

/// All that match, with what they ask if the caller may read that.
pub async fn open(session: &Session, mut filter: RequestFilter) -> Result<Vec<Request>, Error> {
    let mut all = Vec::<Request>::new();
    loop {
        let page = session.api.requests(filter.clone(), true).await?;
        // A page is also cut by its size, so only an empty one is the last.
        let is_last = page.is_empty();
        all.extend(page);
        filter.after = all.last().map(|request| request.id.run);
        if is_last {
            return Ok(all);
        }
    }
}

pub fn describe(request: &Request) -> String {
    let wants = match request.reason {
        Reason::Approval => {
            format!("wants to call {}", paint(BOLD, line(request.tool.as_deref().unwrap_or_default())))
        }
        Reason::PlanApproval => "wants to carry out this plan".to_owned(),
        Reason::Question => "asks".to_owned(),
        _ => "was interrupted in a step that may have taken effect".to_owned(),
    };
    let deadline = request.deadline.map(|deadline| format!("; until {deadline:.0}")).unwrap_or_default();
    let facts = paint(DIM, format_args!("({}; started by {}{deadline})", request.class, line(&request.by)));
    let mut lines = vec![format!("{}/{} {wants} {facts}", line(&request.namespace), line(&request.agent))];
    match &request.asked {
        Some(asked) => lines.extend(quoted(asked).iter().map(|text| format!("  {} {text}", paint(DIM, "│")))),
        None if request.reason == Reason::UnknownOutcome => {}
        None => lines.push("  Reading it needs `get` on `runs/log`.".to_owned()),
    }
    lines.join("\n")
}

/// Every character of the request, in lines that can neither be reordered nor pass for ours.
pub fn quoted(Asked { text, arguments, choices }: &Asked) -> Vec<String> {
    let Some(arguments) = arguments else {
        let choices = (!choices.is_empty()).then(|| format!("One of: {}", words::list(choices)));
        return text.lines().map(line).chain(choices).collect();
    };
    let argument = |(name, value): (&String, &Value)| match value.as_str().filter(|text| text.contains('\n'))
    {
        Some(text) => [format!("{}:", line(name))]
            .into_iter()
            .chain(text.split('\n').map(|part| format!("  {}", line(part))))
            .collect(),
        None => vec![line(&format!("{name}: {value}"))],
    };
    arguments.as_object().into_iter().flatten().flat_map(argument).collect()
}

/// The commands that settle the request. They name it, so that they can settle no later one.
pub fn advice(Request { id, reason, family, .. }: &Request, options: &Options) -> String {
    let aedile = options.command_prefix();
    let always = family.map(|family| format!(" [--always, for all of its `{}` calls]", family.name()));
    match reason {
        Reason::UnknownOutcome => format!(
            "To see the step:  {aedile} logs {0}\nTo continue:      {aedile} answer {0} done|redo",
            id.run
        ),
        Reason::Question => {
            format!("To answer:  {aedile} answer {id} TEXT\nTo refuse:  {aedile} refuse {id}")
        }
        _ => format!(
            "To approve:  {aedile} approve {id}{}\nTo refuse:   {aedile} refuse {id}",
            always.unwrap_or_default()
        ),
    }
}
