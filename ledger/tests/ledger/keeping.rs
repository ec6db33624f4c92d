//! Notes and mail.

use aedile_crds::Class::{self, Public, Restricted};
use aedile_ledger::api::{
    Act, Claim, Done, Draft, Errand, KeepingApi, MAX_KEPT, MAX_KEPT_BYTES, NoteKind, Post, Space,
};
use aedile_ledger::{Error, Event, UserApi};
use aedile_policies::ToolFacts;

use crate::fixture::{Node, ORG, World};
use crate::samples;
use crate::site::Store;

on_both_stores!(
    notes_are_ranked_replaced_and_forgotten,
    only_an_allowed_call_of_a_held_run_is_carried_out,
    a_message_is_posted_once_and_acknowledged_only_by_its_holder,
    a_full_space_or_mailbox_takes_no_more_and_loses_nothing,
);

struct Desk {
    world: World,
    node: Node,
    agent: String,
}

impl Desk {
    async fn new(store: Store) -> Self {
        let world = World::new(store).await;
        world.publish_rules(&[ORG], |rules| rules.tools.allow = vec![vec!["*".into()]]).await;
        Self { node: world.node().await, world, agent: samples::submission(ORG).agent }
    }

    async fn act(&self, node: &Node, claim: &mut Claim, class: Class, act: Act) -> Result<Done, Error> {
        let Event::Tool { policy, label, permission, .. } = samples::tool(self.world.policy().await, class)
        else {
            panic!()
        };
        let (facts, seq) = (ToolFacts { tool: Some(act.tool().into()), ..ToolFacts::default() }, claim.next);
        node.append(claim, [Event::Tool { policy, label, facts, permission }]).await.unwrap();
        let done = node.api.errand(Errand { lease: claim.lease, seq, act }).await;
        node.append(claim, [samples::result(class)]).await.unwrap();
        done
    }

    async fn search(&self, claim: &mut Claim, query: &str, kind: Option<NoteKind>) -> Vec<String> {
        let act = Act::Search { spaces: vec![None], query: query.into(), kind, limit: 10 };
        let Ok(Done::Notes(notes)) = self.act(&self.node, claim, Restricted, act).await else { panic!() };
        notes.into_iter().map(|note| note.draft.key).collect()
    }

    async fn pull(&self, node: &Node, claim: &mut Claim, seconds: u32) -> Vec<u64> {
        let Ok(Done::Mail(mail)) = self.act(node, claim, Restricted, Act::Pull { limit: 10, seconds }).await
        else {
            panic!()
        };
        mail.iter().map(|mail| mail.number).collect()
    }
}

fn note(key: &str, text: &str, kind: NoteKind) -> Act {
    Act::Remember {
        shared: None,
        draft: Draft { key: key.into(), text: text.into(), kind, weight: 50, trigger: None },
    }
}

async fn notes_are_ranked_replaced_and_forgotten(store: Store) {
    let desk = Desk::new(store).await;
    let claim = &mut desk.world.start(&desk.node).await;
    for act in [
        note("a", "The notice period was not found.", NoteKind::Episodic),
        note("b", "The fee is due in March.", NoteKind::Semantic),
        note("c", "Société Acme: the notice period is 90 days.", NoteKind::Semantic),
    ] {
        desk.act(&desk.node, claim, Restricted, act).await.unwrap();
    }
    assert_eq!(desk.search(claim, "\"societe\" AND notice*", None).await, ["c", "a"]);
    assert_eq!(desk.search(claim, "notice", Some(NoteKind::Episodic)).await, ["a"]);

    desk.act(&desk.node, claim, Restricted, note("c", "Gone\0 to April.", NoteKind::Semantic)).await.unwrap();
    desk.act(&desk.node, claim, Restricted, Act::Forget { shared: None, key: "a".into() }).await.unwrap();
    assert_eq!(desk.search(claim, "notice april", None).await, ["c"]);
    let long = note("d", &"x".repeat(MAX_KEPT_BYTES + 1), NoteKind::Semantic);
    assert!(matches!(desk.act(&desk.node, claim, Restricted, long).await, Err(Error::TooLarge { .. })));

    let (ledger, space) = (&desk.world.ledger, Space(desk.agent.clone()));
    assert!(ledger.forget(ORG, &space, "b").await.unwrap());
    let left = ledger.notes(ORG, &space, None).await.unwrap();
    assert_eq!(
        left.iter().map(|note| (&*note.draft.text, note.label.class())).collect::<Vec<_>>(),
        [("Gone\0 to April.", Restricted)]
    );
}

async fn only_an_allowed_call_of_a_held_run_is_carried_out(store: Store) {
    let desk = Desk::new(store).await;
    let claim = &mut desk.world.start(&desk.node).await;
    desk.act(&desk.node, claim, Public, note("a", "One.", NoteKind::Semantic)).await.unwrap();
    let errand = |seq, act| Errand { lease: claim.lease, seq, act };
    let refused = |done| matches!(done, Err(Error::Forbidden(_)));
    let again = || note("a", "Two.", NoteKind::Semantic);

    assert!(refused(desk.node.api.errand(errand(2, again())).await));
    assert!(refused(desk.node.api.errand(errand(1, Act::Pull { limit: 1, seconds: 1 })).await));
    assert!(refused(desk.world.node().await.api.errand(errand(1, again())).await));
    desk.world.ledger.cancel(claim.lease.run, "test").await.unwrap();
    assert!(refused(desk.node.api.errand(errand(1, again())).await));
}

async fn a_message_is_posted_once_and_acknowledged_only_by_its_holder(store: Store) {
    let desk = Desk::new(store).await;
    let (one, other) = (&desk.node, &desk.world.node().await);
    let (first, second) = (&mut desk.world.start(one).await, &mut desk.world.start(other).await);
    let post = || Act::Post { to: desk.agent.clone(), text: "Hello.".into(), call: "call-1".into() };
    let acknowledge = |requeue| Act::Acknowledge { number: 1, requeue };
    for _after_a_crash in 0..2 {
        desk.act(one, first, Restricted, post()).await.unwrap();
    }

    assert_eq!(desk.pull(one, first, 0).await, [1]);
    assert_eq!(desk.pull(other, second, 3600).await, [1]);
    assert_eq!(desk.pull(one, first, 3600).await, [0; 0]);
    for requeue in [false, true] {
        assert!(matches!(
            desk.act(one, first, Restricted, acknowledge(requeue)).await,
            Err(Error::Invalid(_))
        ));
    }
    desk.act(other, second, Restricted, acknowledge(false)).await.unwrap();
    desk.act(one, first, Restricted, post()).await.unwrap();
    assert_eq!(desk.pull(one, first, 3600).await, [0; 0]);

    let typed = || Post { text: "Hi.".into(), class: None, key: Some("k".into()) };
    for _ in 0..2 {
        assert_eq!(desk.world.ledger.post(ORG, &desk.agent, typed(), "test").await.unwrap(), 2);
    }
    assert!(desk.world.ledger.post(ORG, "nobody", typed(), "test").await.is_err());
}

async fn a_full_space_or_mailbox_takes_no_more_and_loses_nothing(store: Store) {
    let desk = Desk::new(store).await;
    let claim = &mut desk.world.start(&desk.node).await;
    let mut act =
        async |act| desk.act(&desk.node, claim, Public, act).await.map(drop).map_err(|why| why.to_string());
    let post = |call: &str| Act::Post { to: desk.agent.clone(), text: "Hello.".into(), call: call.into() };
    let keep = |key| note(key, "One.", NoteKind::Semantic);
    act(keep("a")).await.unwrap();
    act(post("a")).await.unwrap();
    let more =
        format!("WITH RECURSIVE more (n) AS (SELECT 2 UNION SELECT n + 1 FROM more WHERE n < {MAX_KEPT})");
    let id = format!("CAST(CAST(n AS TEXT) AS {})", if store == Store::Postgres { "BYTEA" } else { "BLOB" });
    let copies = format!(
        "{more} INSERT INTO notes SELECT {id}, space, CAST(n AS TEXT), words, run, note FROM notes, more;
         {more} INSERT INTO mail (mailbox, number, until, letter) SELECT mailbox, n, until, letter FROM mail, more"
    );
    desk.world.sql(&copies).await;

    assert_eq!(act(keep("b")).await.unwrap_err(), "the space has 10000 notes; forget one first");
    assert!(act(post("b")).await.unwrap_err().contains("10000 messages; its agent must take some"));
    act(keep("a")).await.unwrap();
    assert_eq!(desk.pull(&desk.node, claim, 0).await[0], 1);
}
