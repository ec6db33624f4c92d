//! Approvals, questions, standing consents, deadlines and notices.

use aedile_crds::Class::{Public, Restricted};
use aedile_crds::{Consent, Phase};
use aedile_ledger::api::{Cause, Claim, ClaimRequest, MAX_WAIT, Reply, Request, RequestFilter, Standing};
use aedile_ledger::entry::{Answer, Asked, Stop};
use aedile_ledger::verify::Problem;
use aedile_ledger::{Digest, Entry, Error, Event, Payload, Reason, RunId, UserApi};
use aedile_policies::{Caps, FolderRule, Permission, ToolFacts, Write};
use serde_json::json;

use crate::fixture::{Node, ORG, World, eventually, forge, offline, parked, stop};
use crate::samples::{self, label, result};
use crate::site::Store;

on_both_stores!(
    an_approval_outlasts_a_restart_and_covers_that_call_once,
    an_answer_to_an_earlier_request_cannot_settle_a_later_one,
    always_gives_a_consent_that_holds_until_it_is_revoked,
    a_question_takes_only_its_choices,
    requests_are_listed_in_pages_and_a_parent_with_two_must_name_one,
    a_deadline_expires_a_request_and_a_delay_ends_by_itself,
    a_webhook_is_told_once_of_requests_holds_and_the_ends_of_roots,
);

/// `file_write` may write the folder `drafts`, and `file_edit` is in `tools.ask`.
async fn with_drafts(store: Store) -> (World, Node, Digest) {
    let world = World::new(store).await;
    let drafts = FolderRule { class: Restricted, clearance: Restricted, writable: true };
    let change = |rules: &mut aedile_policies::Rules| {
        (rules.tools.allow, rules.tools.ask) = (vec![vec!["file_*".into()]], vec!["file_edit".into()]);
        rules.folders.insert("drafts".into(), drafts);
    };
    world.publish_rules(&[ORG], change).await;
    let (node, policy) = (world.node().await, world.policy().await);
    (world, node, policy)
}

fn write(policy: Digest, tool: &str, covered: ToolFacts) -> Event {
    let permission = if covered.approved || covered.standing { Permission::Allowed } else { Permission::Ask };
    let write = Some(Write { folder: "drafts".into(), granted: true });
    Event::Tool {
        policy,
        label: label(Public),
        facts: ToolFacts { tool: Some(tool.into()), write, ..covered },
        permission,
    }
}

fn waiting(reason: Reason, detail: u32, until: Option<i64>) -> Event {
    Event::Stopped(Stop {
        reason: Some(reason),
        detail: Some(detail),
        until,
        ..Stop::new(Phase::Waiting, Public)
    })
}

/// Parks the run on the approval of a call, and gives the call's payload.
async fn ask(node: &Node, claim: &mut Claim, policy: Digest, tool: &str) -> Option<Payload> {
    let asked = Asked {
        text: "Write".into(),
        arguments: Some(json!({"path": "/drafts/fees.md"})),
        choices: Vec::new(),
    };
    let call = Payload::new(&asked).ok();
    let stop = waiting(Reason::Approval, claim.next, None);
    node.append_with(claim, [(write(policy, tool, ToolFacts::default()), call.clone()), (stop, None)])
        .await
        .unwrap();
    call
}

async fn question(node: &Node, claim: &mut Claim, choices: &[&str], until: Option<i64>) {
    let asked = Payload::new(&json!({"text": "Write the report?", "choices": choices})).ok();
    let stop = waiting(Reason::Question, claim.next, until);
    node.append_with(claim, [(stop, asked)]).await.unwrap();
}

async fn open(world: &World) -> Vec<Request> {
    world.ledger.requests(RequestFilter::default(), true).await.unwrap()
}

fn cause<T>(outcome: Result<T, Error>) -> Cause {
    let Err(Error::Refused(refusals)) = outcome else { panic!("it was not refused") };
    refusals[0].cause
}

async fn an_approval_outlasts_a_restart_and_covers_that_call_once(store: Store) {
    let (world, node, policy) = with_drafts(store).await;
    let approved = |tool| write(policy, tool, ToolFacts { approved: true, ..ToolFacts::default() });
    let mut claim = world.start(&node).await;
    assert_eq!(node.refusal(&claim, approved("file_write")).await, Cause::NotApproved);
    assert_eq!(node.refusal(&claim, waiting(Reason::Approval, 0, None)).await, Cause::NotAllowed);
    let call = ask(&node, &mut claim, policy, "file_write").await;
    let before = open(&world).await;

    let world = world.restart().await;
    let (node, run) = (world.node().await, claim.lease.run);
    assert_eq!(open(&world).await, before);
    assert_eq!((before[0].tool.as_deref(), before[0].family), (Some("file_write"), Some(Consent::Write)));
    assert_eq!(before[0].asked.as_ref().unwrap().arguments, Some(json!({"path": "/drafts/fees.md"})));
    assert_eq!(world.ledger.requests(RequestFilter::default(), false).await.unwrap()[0].asked, None);
    assert!(matches!(world.ledger.answer(run, Answer::Done, "ada").await, Err(Error::Invalid(_))));
    let approve = || world.ledger.answer(run, Answer::Approve, "ada");
    let (first, second) = tokio::join!(approve(), approve());
    assert_eq!((first.unwrap().entries, second.unwrap().entries, open(&world).await), (4, 4, Vec::new()));

    let mut claim = node.claim(1, &[]).await.remove(0);
    let another = Payload::new(&json!({"text": "Write", "arguments": {"path": "/drafts/other.md"}})).ok();
    for wrong in [
        (approved("file_write"), another),
        (approved("file_write"), None),
        (approved("file_edit"), call.clone()),
    ] {
        assert_eq!(cause(node.append_with(&mut claim, [wrong]).await), Cause::NotApproved);
    }
    node.append_with(&mut claim, [(approved("file_write"), call.clone())]).await.unwrap();
    assert_eq!(
        cause(node.append_with(&mut claim, [(approved("file_write"), call)]).await),
        Cause::NotApproved
    );
    world.verify().await.unwrap();
}

async fn an_answer_to_an_earlier_request_cannot_settle_a_later_one(store: Store) {
    let (world, node, policy) = with_drafts(store).await;
    let mut claim = world.start(&node).await;
    ask(&node, &mut claim, policy, "file_write").await;
    let (run, first) = (claim.lease.run, open(&world).await[0].id);
    let reply =
        |answer| world.ledger.reply(run, Reply { request: Some(first), ..Reply::from(answer) }, "ada");
    reply(Answer::Approve).await.unwrap();
    let call = ask(&node, &mut node.claim(1, &[]).await[0], policy, "file_write").await;

    assert_eq!(reply(Answer::Approve).await.unwrap().phase, Phase::Waiting);
    assert_eq!(reply(Answer::Refuse).await, Err(Error::Settled(first)));
    let foreign = Reply { request: Some(open(&world).await[0].id), ..Answer::Approve.into() };
    assert!(matches!(world.ledger.reply(world.submit().await, foreign, "eve").await, Err(Error::Invalid(_))));
    assert_eq!(world.ledger.answer(run, Answer::Refuse, "ada").await.unwrap().refusals, 1);
    let approved = write(policy, "file_write", ToolFacts { approved: true, ..ToolFacts::default() });
    assert_eq!(
        cause(node.append_with(&mut node.claim(1, &[]).await[0], [(approved, call)]).await),
        Cause::NotApproved
    );
}

async fn always_gives_a_consent_that_holds_until_it_is_revoked(store: Store) {
    let (world, node, policy) = with_drafts(store).await;
    let consent = Standing { namespace: ORG.into(), agent: "reviewer".into(), family: Consent::Write };
    let relying = || write(policy, "file_write", ToolFacts { standing: true, ..ToolFacts::default() });
    let always = async |tool| {
        let mut claim = world.start(&node).await;
        ask(&node, &mut claim, policy, tool).await;
        world.ledger.answer(claim.lease.run, Answer::Always, "ada").await
    };
    assert!(matches!(always("file_edit").await, Err(Error::Invalid(_))));
    assert!(!node.api.consented(consent.clone()).await.unwrap());
    always("file_write").await.unwrap();
    assert!(node.api.consented(consent.clone()).await.unwrap());
    assert!(world.node_in("other").await.api.consented(consent.clone()).await.is_err());
    let listed = world.ledger.consents(Some(ORG)).await.unwrap().remove(0);
    assert_eq!((listed.consent, &*listed.by), (consent.clone(), "ada"));

    let mut later = world.start(&node).await;
    node.append(&mut later, [relying()]).await.unwrap();
    assert_eq!(world.ledger.revoke(consent.clone(), "bob").await, Ok(true));
    assert_eq!(world.ledger.revoke(consent, "bob").await, Ok(false));
    assert_eq!(node.refusal(&later, relying()).await, Cause::NoConsent);
    let forged = Entry::of_run(ORG, later.lease, 2, relying());
    let forged = forge((&world.export().await, world.size().await), &node.key, &forged);
    let fault = offline(&world, forged.as_bytes()).unwrap_err();
    assert_eq!((fault.step.unwrap().seq, fault.problem), (2, Problem::Breach(Cause::NoConsent)));

    always("file_write").await.unwrap();
    let mut renamed = samples::resources(&[ORG]);
    renamed.agents = renamed.agents.into_values().map(|spec| ((ORG.into(), "other".into()), spec)).collect();
    world.publish(&renamed).await;
    assert_eq!(world.ledger.consents(None).await.unwrap(), []);
}

async fn a_question_takes_only_its_choices(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let mut claim = world.start(&node).await;
    question(&node, &mut claim, &["write", "skip"], None).await;
    let reply = |answer, text: Option<&str>| {
        world.ledger.reply(
            claim.lease.run,
            Reply { answer, text: text.map(Into::into), request: None },
            "ada",
        )
    };
    for (answer, text) in [
        (Answer::Text, Some("maybe")),
        (Answer::Text, None),
        (Answer::Approve, None),
        (Answer::Refuse, Some("skip")),
        (Answer::Expired, None),
    ] {
        assert!(matches!(reply(answer, text).await, Err(Error::Invalid(_))), "{answer:?}");
    }
    reply(Answer::Text, Some("skip")).await.unwrap();
    assert!(matches!(reply(Answer::Text, Some("write")).await, Err(Error::WrongPhase { .. })));
    assert_eq!(node.claim(1, &[]).await[0].journal[2].payload().unwrap().text().unwrap(), "skip");
    assert!(!world.export().await.contains("skip"));
}

async fn requests_are_listed_in_pages_and_a_parent_with_two_must_name_one(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    question(&node, &mut world.start(&node).await, &[], None).await;
    let mut parent = world.start(&node).await;
    for _ in 0..2 {
        question(&node, &mut node.spawn(&mut parent, Public, Caps::default()).await, &[], None).await;
    }
    node.append(&mut parent, [parked(Phase::Waiting, Reason::Children, None)]).await.unwrap();
    let (all, root) = (open(&world).await, parent.lease.run);
    let listed = async |filter| world.ledger.requests(filter, true).await.unwrap();
    let page =
        RequestFilter { namespace: Some(ORG.into()), after: Some(all[0].id.run), limit: Some(1), run: None };
    assert_eq!((all.len(), &listed(page).await[..]), (3, &all[1..2]));
    let under = listed(RequestFilter { run: Some(root), ..RequestFilter::default() }).await;
    assert_eq!(Vec::from_iter(under.iter().map(|request| request.root)), [root, root]);

    let ambiguous = world.ledger.answer(root, Answer::Refuse, "ada").await.unwrap_err().to_string();
    assert!(under.iter().all(|request| ambiguous.contains(&request.id.run.to_string())), "{ambiguous}");
    world
        .ledger
        .reply(root, Reply { request: Some(under[1].id), ..Answer::Refuse.into() }, "ada")
        .await
        .unwrap();
    assert_eq!(listed(RequestFilter { run: Some(root), ..RequestFilter::default() }).await, under[..1]);
}

async fn a_deadline_expires_a_request_and_a_delay_ends_by_itself(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let (past, far) = (Some(1), Some(i64::from(u32::MAX) * 1000));
    let mut runs = Vec::<RunId>::new();
    for until in [far, past] {
        let (mut asking, policy) = (world.start(&node).await, world.policy().await);
        node.append(&mut asking, [samples::tool(policy, Public), result(Public)]).await.unwrap();
        question(&node, &mut asking, &[], until).await;
        let mut delayed = world.start(&node).await;
        node.append(&mut delayed, [parked(Phase::Queued, Reason::Delay, until)]).await.unwrap();
        runs.extend([asking.lease.run, delayed.lease.run]);
    }
    assert!(world.ledger.answer(runs[2], Answer::Refuse, "ada").await.is_err());
    for run in &runs[2..] {
        let request = ClaimRequest { max: 1, only: Some(*run), wait: MAX_WAIT, holding: Vec::new() };
        node.append(&mut node.api.claim(request).await.unwrap()[0], [stop(Phase::Failed, Public)])
            .await
            .unwrap();
    }
    let expired = world.ledger.entries(runs[2], 4, false).await.unwrap().remove(0).entry.event;
    assert_eq!(expired, Event::Answered { by: String::new(), answer: Answer::Expired });
    world.publish_rules(&[ORG], |rules| rules.limits.steps = Some(9)).await;
    assert!(node.claim(9, &[]).await.is_empty());
    assert_eq!(open(&world).await[0].deadline.map(|time| time.as_millisecond()), far);

    let mut parent = world.start(&node).await;
    question(&node, &mut node.spawn(&mut parent, Public, Caps::default()).await, &[], far).await;
    node.append(&mut parent, [parked(Phase::Waiting, Reason::Children, past)]).await.unwrap();
    eventually(async || world.phase(parent.lease.run).await == Phase::Pending).await;
    world.verify().await.unwrap();
}

async fn a_webhook_is_told_once_of_requests_holds_and_the_ends_of_roots(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    world.finish_a_run(&node).await;
    let mut resources = samples::resources(&[ORG]);
    resources.policies.get_mut("base").unwrap().spec.as_mut().unwrap().webhook =
        samples::spec(json!({"urlSecretRef": {"name": "slack", "key": "url"}}));
    world.publish(&resources).await;

    let mut parent = world.start(&node).await;
    let mut child = node.spawn(&mut parent, Public, Caps::default()).await;
    node.append(&mut child, [parked(Phase::Held, Reason::Sealed, None)]).await.unwrap();
    world.ledger.resume(child.lease.run, "ada").await.unwrap();
    question(&node, &mut node.claim(1, &[parent.lease]).await[0], &[], None).await;
    node.append(&mut parent, [parked(Phase::Waiting, Reason::Children, None)]).await.unwrap();
    world.ledger.cancel(parent.lease.run, "ada").await.unwrap();

    assert_eq!(world.node_in("other").await.beat(&[], &[]).await.notices, []);
    let mut told: Vec<_> = node.beat(&[], &[]).await.notices.iter().map(|it| (it.run, it.phase)).collect();
    told.sort_by_key(|(run, _)| *run == parent.lease.run);
    let (parent, child) = (parent.lease.run, child.lease.run);
    assert_eq!(told, [(child, Phase::Held), (child, Phase::Waiting), (parent, Phase::Cancelled)]);
    assert_eq!(node.beat(&[], &[]).await.notices, []);
}
