//! Questions, children, chats, live text and gateway calls, over the wire and under their rights.

use std::{sync::Arc, time::Duration};

use aedile_crds::{Class, Consent, Phase};
use aedile_ledger::{
    Batch, Entry, Error, Event, NodeApi, Payload, Reason, Record, RunId, SecretKey, StepId,
    api::{
        ChildrenRequest, Claim, ClaimRequest, LiveText, Reply, RequestFilter, Standing, Submission,
        UsageFilter,
    },
    entry::{Answer, Call, Salt, Spawn, Stop, Usage},
};
use aedile_policies::{Caps, Health, Label, Placement, PlacementFacts};
use futures::StreamExt;
use serde_json::json;

use crate::release::{ANSWER, Release, submission};

struct Worker {
    key: SecretKey,
    api: Arc<dyn NodeApi>,
    claim: Claim,
}

impl Worker {
    /// A node that holds a new run in `cases`.
    async fn start(release: &Release) -> Self {
        let run = release.operator().submit(submission("cases")).await.unwrap().run;
        let key = SecretKey::generate();
        let api = release.node(&key).await.ledger;
        let request = ClaimRequest { max: 1, only: Some(run), ..ClaimRequest::default() };
        Self { key, claim: api.claim(request).await.unwrap().remove(0), api }
    }

    async fn send(&self, entry: Entry, payload: Option<Payload>) {
        let records = vec![Record::new(entry, payload).unwrap()];
        self.api.append(Batch::sign(&self.key, &self.claim.org, records)).await.unwrap();
    }

    async fn ask(&self, reason: Reason) -> RunId {
        let stop =
            Stop { reason: Some(reason), detail: Some(1), ..Stop::new(Phase::Waiting, Class::Internal) };
        let asked = Payload::new(&json!({"text": "Which contract?", "choices": ["acme"]})).ok();
        self.send(Entry::of_run("cases", self.claim.lease, 1, Event::Stopped(stop)), asked).await;
        self.claim.lease.run
    }
}

#[tokio::test]
async fn what_is_asked_takes_the_right_to_payloads_and_answering_takes_update() {
    let release = Release::start().await;
    let run = Worker::start(&release).await.ask(Reason::Question).await;
    let auditor = release.user("bob", &["list runs cases", "get runs cases"]);
    let approver = release.user("ada", &["get runs cases", "get runs/log cases", "update runs cases"]);

    assert!(matches!(auditor.requests(RequestFilter::default(), false).await, Err(Error::Forbidden(_))));
    let in_cases = RequestFilter { namespace: Some("cases".into()), ..RequestFilter::default() };
    assert_eq!(auditor.requests(in_cases, true).await.unwrap()[0].asked, None);
    let of_run = RequestFilter { run: Some(run), ..RequestFilter::default() };
    let request = approver.requests(of_run, true).await.unwrap().remove(0);
    assert_eq!(request.asked.unwrap().choices, ["acme"]);

    let reply = Reply { answer: Answer::Text, text: Some("acme".into()), request: Some(request.id) };
    assert!(matches!(auditor.reply(run, reply.clone(), "").await, Err(Error::Forbidden(_))));
    assert_eq!(approver.reply(run, reply.clone(), "").await.unwrap().phase, Phase::Pending);
    assert_eq!(approver.reply(run, reply, "").await, Err(Error::Settled(request.id)));

    let consent = Standing { namespace: "cases".into(), agent: "reader".into(), family: Consent::Write };
    assert!(matches!(auditor.revoke(consent.clone(), "").await, Err(Error::Forbidden(_))));
    assert_eq!(
        (approver.revoke(consent, "").await, auditor.consents(Some("cases")).await),
        (Ok(false), Ok(vec![]))
    );
}

#[tokio::test]
async fn approving_takes_a_right_that_starting_and_cancelling_do_not_give() {
    let release = Release::start().await;
    let run = Worker::start(&release).await.ask(Reason::PlanApproval).await;
    let runner = release.user("bob", &["create runs cases", "get runs cases", "update runs cases"]);
    for answer in [Answer::Approve, Answer::Always] {
        let refusal = runner.answer(run, answer, "").await.unwrap_err().to_string();
        assert!(refusal.contains("may not `update runs/approval`"), "{refusal}");
    }
    let approver = release.user("ada", &["update runs/approval cases"]);
    assert_eq!(approver.answer(run, Answer::Approve, "").await.unwrap().phase, Phase::Pending);
}

#[tokio::test]
async fn a_node_spawns_a_child_from_its_definition_and_hears_its_answer() {
    let release = Release::start().await;
    let worker = Worker::start(&release).await;
    let (parent, child) = (worker.claim.lease.run, worker.claim.lease.run.child(1));
    let definition =
        worker.api.definitions("cases", vec!["reader".into()]).await.unwrap().remove("reader").unwrap();
    let spawn =
        Spawn { child, key: "a".into(), target: None, label: Label::default(), budget: Caps::default() };
    let spawned = Entry::of_run("cases", worker.claim.lease, 1, Event::Spawned(Box::new(spawn)));
    worker.send(spawned, Payload::new(&definition).ok()).await;
    release.finish("cases", child).await;
    let request = ChildrenRequest { parent, children: vec![child], wait: Duration::from_secs(60) };
    assert_eq!(worker.api.children(request).await.unwrap().ended[0].text.as_deref(), Some(ANSWER));

    let usage = UsageFilter { namespace: Some("cases".into()), ..UsageFilter::default() };
    assert_eq!(release.user("bob", &["list runs cases"]).usage(usage).await.unwrap().rows[0].requests, 1);
}

#[tokio::test]
async fn continuing_a_chat_takes_the_right_to_read_it() {
    let release = Release::start().await;
    let next = Submission { continues: Some(release.finished_run("cases").await), ..submission("cases") };
    let blind = release.user("bob", &["create runs cases", "get runs cases"]);
    assert!(matches!(blind.submit(next.clone()).await, Err(Error::Forbidden(_))));
    let reader = release.user("ada", &["create runs cases", "get runs/log cases"]);
    assert_eq!(reader.submit(next).await.unwrap().class, Class::Internal);
}

#[tokio::test]
async fn live_text_goes_from_the_runs_holder_to_those_who_may_read_it() {
    let release = Release::start().await;
    let (holder, other) = (Worker::start(&release).await, Worker::start(&release).await);
    let run = holder.claim.lease.run;
    assert!(matches!(release.user("bob", &["get runs cases"]).live(run).await, Err(Error::Forbidden(_))));
    let bare = release.http("bob", &[]).call("get", &format!("/runs/{run}/events")).send().await.unwrap();
    let reader = release.user("ada", &["get runs/log cases", "update runs cases"]);
    let mut live = reader.live(run).await.unwrap();

    let piece = |text: &str| LiveText { step: StepId { run, seq: 1 }, offset: 0, text: text.into() };
    other.api.live(vec![piece("forged")]).await.unwrap();
    holder.api.live(vec![piece("The\n\nfee")]).await.unwrap();
    assert!(live.next().await == Some(piece("The\n\nfee")));
    reader.cancel(run, "").await.unwrap();
    assert!(live.next().await.is_none());
    assert!(!bare.text().await.unwrap().contains("nfee"));
}

#[tokio::test]
async fn a_gateway_call_is_read_like_a_run_of_its_namespace() {
    let release = Release::start().await;
    let (worker, id) = (Worker::start(&release).await, RunId::call());
    let call = Call {
        by: "key/intake".into(),
        policy: worker.api.catalog(None, Duration::ZERO).await.unwrap().unwrap().policies["cases"],
        request: Salt::generate().digest(b"{}"),
        label: Label::from_source("default", Class::Internal),
        original: None,
        facts: PlacementFacts { health: [("local".into(), Health::Up(1))].into(), ..Default::default() },
        placement: Placement::Placed("local".into()),
        reserved: Usage::default(),
    };
    worker.send(Entry::of_call("cases", id, Event::Call(Box::new(call))), None).await;
    assert_eq!(release.user("ada", &["get runs cases"]).entries(id, 0, false).await.unwrap().len(), 1);
    let outsider = release.user("eve", &["get runs sales"]).entries(id, 0, false).await;
    assert_eq!(outsider.unwrap_err(), Error::UnknownRun(id));
}
