//! The registry, its probes and its breakers together.

use aedile_stub::Latch;
use futures::future::join_all;

use super::*;
use crate::{Network, Reason};

#[tokio::test]
async fn a_probe_is_a_get_and_its_status_decides() {
    let loading = Reply::status(503).body(r#"{"error": {"message": "Loading model", "code": 503}}"#);
    let up = [200, 403, 404, 405, 429, 501].map(|status| (Reply::status(status), State::Ready));
    for (reply, state) in up.into_iter().chain([
        (loading, State::Loading),
        (Reply::status(401), State::Down(Reason::Unauthorized)),
        (Reply::status(503), State::Down(Reason::ServerError)),
        (Reply::status(302).header("location", "/login"), State::Down(Reason::Redirected)),
    ]) {
        let (fixture, stub) = Fixture::with_stub("openai").await;
        stub.answer_gets(move |_| reply.clone());
        assert_eq!(fixture.health().await.state, state);
        assert!(stub.calls().is_empty());
    }
}

#[tokio::test]
async fn a_server_that_never_answers_is_down() {
    let stub = Stub::start().await;
    stub.answer_gets(|_| Reply::hang());
    let network = Network { probe_timeout: Duration::from_millis(50), ..Network::default() };
    let fixture =
        Fixture::new(Settings { network, ..Settings::default() }, remote("openai", &stub.url(), json!({})));
    assert_eq!(fixture.health().await.state, State::Down(Reason::Timeout));
}

#[tokio::test]
async fn those_who_ask_at_once_share_a_probe() {
    let (fixture, stub) = Fixture::with_stub("openai").await;
    assert!(fixture.substrates.last_known().is_empty() && stub.requests().is_empty());
    let answers = join_all((0..50).map(|_| fixture.health())).await;
    assert!(answers.iter().all(|health| health.state == State::Ready && health.latency.is_some()));
    assert_eq!(stub.requests().len(), 1);
}

#[tokio::test]
async fn a_server_that_comes_back_is_noticed_when_asked_for() {
    let (fixture, stub) = Fixture::with_stub("openai").await;
    fixture.ask().await.unwrap();
    stub.down().await;
    fixture.ask().await.unwrap_err();
    assert_eq!(fixture.health().await.state, State::Down(Reason::Unreachable));
    stub.up().await;
    fixture.becomes(State::Ready).await;
}

#[tokio::test]
async fn the_monitor_announces_changes_unasked() {
    let stub = Stub::start().await;
    stub.down().await;
    let settings = Settings { monitor: true, ..Settings::default() };
    let fixture = Fixture::new(settings, remote("openai", &stub.url(), json!({})));
    let mut changes = fixture.substrates.changes();
    for state in [State::Down(Reason::Unreachable), State::Ready] {
        eventually(async || changes.has_changed().unwrap()).await;
        changes.mark_unchanged();
        assert_eq!(fixture.substrates.last_known()["llm"].state, state);
        stub.up().await;
    }
    fixture.ask().await.unwrap();
    assert!(!changes.has_changed().unwrap());
}

#[tokio::test]
async fn retry_after_outlasts_a_new_catalog_but_not_a_new_address() {
    let (mut fixture, stub) = Fixture::with_stub("openai").await;
    stub.queue([Reply::status(429).header("retry-after", "3600")]);
    assert_eq!(fixture.ask().await.unwrap_err().retry_after, Some(Duration::from_secs(60)));
    assert_eq!(stub.calls().len(), 1);

    fixture.edit(|spec| spec.quality = Some(9));
    let health = fixture.health().await;
    assert!(health.state == State::Down(Reason::Overloaded) && health.retry_in.is_some());

    let (before, successor) = (fixture.spec.clone(), Stub::start().await);
    fixture.edit(|spec| *spec = remote("openai", &successor.url(), json!({})));
    assert_eq!(fixture.health().await.state, State::Ready);
    assert!(fixture.substrates.get("llm", &before).is_none());

    fixture.substrates.update([]);
    assert_eq!(fixture.health().await.state, State::Down(Reason::Deleted));
}

#[tokio::test]
async fn no_more_than_max_concurrent_calls_are_out_and_a_dropped_one_frees_its_slot() {
    let (mut fixture, stub) = Fixture::with_stub("openai").await;
    fixture.edit(|spec| spec.max_concurrent = Some(2));
    let latch = Latch::default();
    let held = Reply::say("ok").held_by(&latch);
    stub.answer(move |_| held.clone());

    let mut calls: Vec<_> = (0..6).map(|_| fixture.ask_in_background()).collect();
    stub.wait_for_calls(2).await;
    // A round trip gives any call that had slipped through the time to arrive.
    fixture.health().await;
    assert_eq!(stub.calls().len(), 2);

    drop(calls.remove(0));
    stub.wait_for_calls(3).await;
    latch.release();
    assert!(join_all(calls).await.into_iter().all(|call| call.unwrap().is_ok()));
}
