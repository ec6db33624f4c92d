//! What runs ask of people: listing it, and taking the answers.

use serde_json::json;

use super::Ledger;
use super::submit::identity;
use super::transaction::Transaction;
use crate::api::{MAX_PAGE, Reply, Request, RequestFilter, RunView, Standing};
use crate::entry::{Answer, Asked};
use crate::run::Run;
use crate::store::{entries, parked};
use crate::{Error, Event, Payload, Reason, RunId};

/// How many requests an error lists.
const REQUESTS_LISTED: usize = 10;
/// So many requests' payloads are read at a time, and a page takes no more once they come to this.
const READ_AT_ONCE: usize = 8;
const PAGE_BYTES: usize = 16 << 20;

impl Ledger {
    pub(super) async fn list_requests(
        &self,
        filter: RequestFilter,
        payloads: bool,
    ) -> Result<Vec<Request>, Error> {
        let limit = filter.limit.map_or(MAX_PAGE, |limit| limit.min(MAX_PAGE));
        let named = match filter.run {
            Some(run) => Some(self.load_run(run).await?),
            None => None,
        };
        let mut db = self.shared.store.reader().await?;
        let mut runs = match named {
            Some(run) => parked::under(&mut db, run).await?,
            None => parked::asking(&mut db, &filter, limit).await?,
        };
        let in_namespace = |run: &Run| filter.namespace.as_ref().is_none_or(|name| name == run.namespace());
        runs.retain(|run| run.history.asks().is_some() && in_namespace(run) && Some(run.id) > filter.after);
        runs.sort_unstable_by_key(|run| run.id);
        runs.truncate(limit as usize);

        let (mut requests, mut bytes) = (Vec::new(), 0);
        for runs in runs.chunks(READ_AT_ONCE) {
            let details: Vec<_> = runs.iter().filter(|_| payloads).filter_map(Run::detail).collect();
            let shown = entries::payloads_of(&mut db, &details).await?;
            let asked = |run: &Run| shown.get(&run.id).and_then(|payload| payload.parse().ok());
            requests
                .extend(runs.iter().filter_map(|run| Some(Request { asked: asked(run), ..run.request()? })));
            bytes += shown.values().map(|payload| payload.json().len()).sum::<usize>();
            if bytes >= PAGE_BYTES {
                break;
            }
        }
        Ok(requests)
    }

    pub(super) async fn take_reply(&self, run: RunId, reply: Reply, by: &str) -> Result<RunView, Error> {
        let by = identity(by)?;
        if reply.answer == Answer::Expired || (reply.answer == Answer::Text) != reply.text.is_some() {
            return Err(Error::Invalid(
                "an answer is `approve`, `always`, `refuse`, `done` or `redo`, or else `text` with a text"
                    .into(),
            ));
        }
        let payload = reply.text.as_ref().map(|text| Payload::new(&json!({"text": text}))).transpose()?;
        let runs = [run].into_iter().chain(reply.request.map(|request| request.run)).collect();
        self.write(runs, move |transaction| Box::pin(transaction.reply(run, reply, payload, by))).await
    }
}

impl Transaction {
    async fn reply(
        &mut self,
        id: RunId,
        reply: Reply,
        payload: Option<Payload>,
        by: String,
    ) -> Result<RunView, Error> {
        let (run, answer) = (self.addressee(id, &reply).await?, reply.answer);
        let open = run.request().filter(|open| reply.request.is_none_or(|seen| seen == open.id));
        let Some(request) = open else {
            let same =
                |(settled, earlier)| earlier == answer && reply.request.is_none_or(|seen| seen == settled);
            // A second text may be another one, and nobody should believe that it was taken.
            return match (answer != Answer::Text && run.answered.is_some_and(same), reply.request) {
                (true, _) => Ok(self.run(id)?.view()),
                (false, Some(seen)) => Err(Error::Settled(seen)),
                (false, None) => Err(Error::WrongPhase { phase: run.phase(), action: "answered".into() }),
            };
        };
        if run.wake_time().is_some_and(|deadline| deadline <= self.now) {
            return Err(Error::Settled(request.id));
        }
        if !run.history.takes(answer) {
            return Err(misfit(&request, answer));
        }
        self.shared.check_writable(&run.org)?;
        self.check_choice(&run, reply.text).await?;

        let org = run.org.clone();
        self.intervene(run, Event::Answered { by: by.clone(), answer }, payload).await?;
        if let Some(family) = request.family.filter(|_| answer == Answer::Always) {
            self.grant(&org, Standing { namespace: request.namespace, agent: request.agent, family }, by)
                .await?;
        }
        if id != request.id.run {
            self.update(vec![id], |named| named.answered = Some((request.id, answer))).await?;
        }
        Ok(self.run(id)?.view())
    }

    /// The run that the reply is for: the one that it names, or the only one under `id` that asks, or else `id`.
    async fn addressee(&mut self, id: RunId, reply: &Reply) -> Result<Run, Error> {
        let named = self.run(id)?;
        if let Some(request) = reply.request {
            let run =
                self.run(request.run).ok().filter(|run| run.id == id || run.history.ancestors.contains(&id));
            return run.ok_or_else(|| Error::Invalid(format!("{request} is not a request of the run {id}")));
        }
        let mut asking = self.parked_under(named.clone()).await?;
        asking.retain(|run| run.history.asks().is_some());
        if asking.len() > 1 {
            let listed: Vec<_> = asking.iter().take(REQUESTS_LISTED).map(|run| run.id.to_string()).collect();
            return Err(Error::Invalid(format!(
                "{} runs under this one wait for a person; name one of them: {}",
                asking.len(),
                listed.join(", ")
            )));
        }
        Ok(asking.pop().unwrap_or(named))
    }

    async fn check_choice(&mut self, run: &Run, text: Option<String>) -> Result<(), Error> {
        let (Some(text), Some(detail)) = (text, run.detail()) else { return Ok(()) };
        self.flush().await?;
        let payload = entries::payloads_of(&mut self.db, &[detail]).await?.remove(&run.id);
        let Asked { choices, .. } = payload.and_then(|payload| payload.parse().ok()).unwrap_or_default();
        if choices.is_empty() || choices.contains(&text) {
            return Ok(());
        }
        // The choices are material.
        Err(Error::Invalid(
            "the answer must be one of the question's choices; `aedile approvals` lists them".into(),
        ))
    }
}

fn misfit(request: &Request, answer: Answer) -> Error {
    let fitting = match request.reason {
        Reason::Approval if answer == Answer::Always => {
            "no standing consent covers this tool, so approve this one call or refuse it"
        }
        Reason::Approval | Reason::PlanApproval => "the run waits for an approval, so approve or refuse",
        Reason::Question => "the run asks a question, so answer it with a text or refuse",
        _ => "the run asks whether a step took effect, so answer `done` or `redo`",
    };
    Error::Invalid(fitting.into())
}
