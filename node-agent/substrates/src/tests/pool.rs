//! A model pool: its sidecar, and its relays as other pods use them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use aedile_stub::TestCa;
use futures::TryStreamExt;

use super::*;
use crate::{Endpoints, Network, Reason, Sidecar};

const NAME: &str = "model-llm.pool.test";

fn loading() -> Reply {
    Reply::status(503).body(r#"{"error":{"message":"Loading model","type":"unavailable_error","code":503}}"#)
}

fn pool(ca: &TestCa, relays: &[&Stub], network: Network) -> Fixture {
    let managed = spec("llamaServer", json!({"model": {"repo": "a/b", "file": "c.gguf"}}));
    let fixture = Fixture::new(Settings { network, ..Settings::default() }, managed);
    set(&fixture, ca, relays);
    fixture
}

fn set(fixture: &Fixture, ca: &TestCa, relays: &[&Stub]) {
    let addresses = relays.iter().map(|relay| relay.address()).collect();
    let endpoints = Endpoints { tls: ca.mutual_client(), server_name: NAME.into(), addresses };
    fixture.substrates.set_endpoints("llm", &endpoints);
}

#[tokio::test]
async fn alive_and_ready_are_two_questions() {
    let stub = Stub::start().await;
    stub.down().await;
    let sidecar = Sidecar::new("llm", stub.address().port(), false, &Network::default());
    let reaches = async |state| eventually(async || *sidecar.state().borrow() == state).await;
    let scenario = async {
        assert!(sidecar.alive().await);

        stub.answer_gets(|_| loading());
        stub.up().await;
        assert!(sidecar.alive().await);
        assert_eq!(*sidecar.state().borrow(), State::Loading);

        stub.answer(|_| Reply::status(500));
        stub.answer_gets(|_| Reply::status(200));
        reaches(State::Down(Reason::ServerError)).await;
        assert_eq!(sidecar.health_response().status(), 503);

        stub.answer(|_| Reply::say("Hi"));
        reaches(State::Ready).await;
        let (prompts, requests) = (stub.calls(), stub.requests().len());
        assert_eq!(prompts[0].json()["max_tokens"], 1);
        eventually(async || stub.requests().len() > requests).await;

        // As vLLM answers once its engine is dead. It then takes minutes to listen again.
        stub.answer_gets(|_| Reply::status(503));
        assert!(!sidecar.alive().await);
        stub.down().await;
        assert!(sidecar.alive().await);
        reaches(State::Loading).await;
        stub.answer_gets(|_| Reply::status(200));
        assert_eq!(stub.calls().len(), prompts.len());
        stub.up().await;
        reaches(State::Ready).await;
        assert_eq!(stub.calls().len(), prompts.len() + 1);
    };
    tokio::select! {
        () = scenario => {}
        () = sidecar.monitor() => unreachable!(),
    }
}

#[tokio::test]
async fn a_server_that_answers_no_prompt_is_hung_unless_it_is_working() {
    let (stub, steps) = (Stub::start().await, Arc::new(AtomicUsize::new(0)));
    let network = Network { read_timeout: Duration::from_millis(300), ..Network::default() };
    let sidecar = Sidecar::new("llm", stub.address().port(), false, &network);
    stub.answer(|_| Reply::sse("").then_stall());
    stub.answer_gets(|_| {
        Reply::status(200).body("llamacpp:n_decode_total 7\nllamacpp:requests_deferred 3\n")
    });
    let scenario = async {
        eventually(async || !sidecar.alive().await && sidecar.figures().waiting == 3.0).await;
        stub.answer_gets(move |_| {
            Reply::status(200).body(format!("llamacpp:n_decode_total {}\n", 8 + steps.fetch_add(1, Relaxed)))
        });
        eventually(async || sidecar.alive().await).await;
    };
    tokio::select! {
        () = scenario => {}
        () = sidecar.monitor() => unreachable!(),
    }
}

#[tokio::test]
async fn callers_learn_that_a_template_cannot_call_tools() {
    let (ca, server) = (TestCa::generate(), Stub::start().await);
    server
        .answer_gets(|_| Reply::status(200).body(r#"{"chat_template_caps":{"supports_tool_calls":false}}"#));
    let sidecar = Sidecar::new("llm", server.address().port(), false, &Network::default());
    tokio::select! {
        () = eventually(async || *sidecar.state().borrow() == State::Ready) => {}
        () = sidecar.monitor() => unreachable!(),
    }
    let (relay, said) = (Stub::start_tls(ca.mutual_server(NAME)).await, sidecar.health_response());
    relay.answer_gets(move |_| {
        let header = |reply: Reply, (name, value): (&::http::HeaderName, &::http::HeaderValue)| {
            reply.header(name.as_str(), value.to_str().unwrap())
        };
        said.headers().iter().fold(Reply::status(200), header)
    });
    assert!(pool(&ca, &[&relay], Network::default()).health().await.lacks_tools);
}

#[tokio::test]
async fn an_embedding_model_is_ready_once_it_has_embedded() {
    let stub = Stub::start().await;
    stub.queue([Reply::status(400), Reply::status(200).body("{}")]);
    let sidecar = Sidecar::new("llm", stub.address().port(), true, &Network::default());
    tokio::select! {
        () = eventually(async || *sidecar.state().borrow() == State::Ready) => {}
        () = sidecar.monitor() => unreachable!(),
    }
    assert_eq!(stub.calls().iter().map(|call| call.path.as_str()).collect::<Vec<_>>(), ["/v1/embeddings"; 2]);
}

#[tokio::test]
async fn forwarding_changes_nothing_and_can_be_cancelled() {
    let stub = Stub::start().await;
    let sidecar = Sidecar::new("llm", stub.address().port(), false, &Network::default());
    stub.queue([Reply::status(400).body("too long"), Reply::sse("data: 1\n\n").then_stall()]);

    let refused = sidecar.forward(false, "{ \"a\":1}".into()).await;
    assert_eq!(refused.status(), 400);
    assert_eq!(refused.into_body().try_collect::<Vec<_>>().await.unwrap().concat(), b"too long");
    assert_eq!(stub.calls()[0].body, "{ \"a\":1}");

    let mut streamed = sidecar.forward(false, "{}".into()).await;
    assert_eq!(streamed.headers()["content-type"], "text/event-stream");
    assert_eq!(streamed.body_mut().try_next().await.unwrap().unwrap(), "data: 1\n\n");
    drop(streamed);
    stub.wait_until_idle().await;

    stub.down().await;
    assert_eq!(sidecar.forward(false, "{}".into()).await.status(), 503);
}

#[tokio::test]
async fn a_conversation_stays_with_one_relay_until_that_is_busy_and_never_goes_by_proxy() {
    let ca = TestCa::generate();
    let (a, b) =
        (Stub::start_tls(ca.mutual_server(NAME)).await, Stub::start_tls(ca.mutual_server(NAME)).await);
    let proxy = TestProxy::to(a.address()).await;
    let fixture = pool(&ca, &[&a, &b], Network { https_proxy: Some(proxy.url()), ..Network::default() });
    assert_eq!(fixture.health().await.state, State::Ready);
    for _ in 0..4 {
        fixture.ask().await.unwrap();
    }
    let (home, other) = if a.calls().is_empty() { (&b, &a) } else { (&a, &b) };
    assert_eq!((home.calls().len(), other.calls().len()), (4, 0));

    home.answer(|_| Reply::hang());
    let _calls = [fixture.ask_in_background(), fixture.ask_in_background()];
    home.wait_for_calls(6).await;
    for _ in 0..4 {
        fixture.ask().await.unwrap();
    }
    assert_eq!((home.calls().len(), other.calls().len()), (6, 4));
    assert!(proxy.requests().is_empty());
}

#[tokio::test]
async fn a_pool_is_as_healthy_as_its_best_relay() {
    let ca = TestCa::generate();
    let (a, b) =
        (Stub::start_tls(ca.mutual_server(NAME)).await, Stub::start_tls(ca.mutual_server(NAME)).await);
    let mut fixture = pool(&ca, &[], Network::default());
    assert_eq!(fixture.health().await.state, State::Down(Reason::NoEndpoints));

    a.down().await;
    let said = Sidecar::new("llm", b.address().port(), false, &Network::default()).health_response();
    b.answer_gets(move |_| Reply::status(said.status().as_u16()).body(said.body().clone()));
    set(&fixture, &ca, &[&a, &b]);
    assert_eq!(fixture.health().await.state, State::Loading);

    a.up().await;
    fixture.edit(|spec| spec.context_window = Some(512));
    assert_eq!(fixture.health().await.state, State::Ready);
    for _ in 0..3 {
        fixture.ask().await.unwrap();
    }
    assert!(b.calls().is_empty());

    a.down().await;
    b.answer_gets(|_| Reply::status(200));
    fixture.ask().await.unwrap_err();
    assert_eq!(fixture.health().await.state, State::Ready);
    fixture.ask().await.unwrap();
}

#[tokio::test]
async fn another_pod_at_a_relays_old_address_gets_nothing() {
    let ca = TestCa::generate();
    let other = Stub::start_tls(ca.mutual_server("shared.pool.test")).await;
    let fixture = pool(&ca, &[&other], Network::default());
    assert_eq!(fixture.ask().await.unwrap_err().reason, Some(Reason::Certificate));
    assert!(other.requests().is_empty());
}
