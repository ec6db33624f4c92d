//! A call passes the gate as a run's step does.

use aedile_ledger::entry::Salt;
use aedile_stub::{Latch, Reply, Stub};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Answer, CHAT, IBAN, MESSAGES, Served, asking};
use crate::desk::{Desk, assert_says};

async fn entries(served: &Served, kind: &str) -> Vec<Value> {
    let page = Answer::to(served.get(&format!("/api/v1/organisations/default/entries?kind={kind}")))
        .await
        .is(200)
        .json();
    page["entries"].as_array().unwrap().iter().map(|logged| logged["entry"]["event"][kind].clone()).collect()
}

#[tokio::test]
async fn a_finding_in_any_part_keeps_the_request_inside() {
    let desk = Desk::guarded().await;
    let served = desk.serve().await;
    let call = |arguments: Value| json!([{"role": "assistant", "tool_calls": [{"function": {"arguments": arguments.to_string()}}]}]);
    let image = json!([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]}]);
    for more in [
        json!({"messages": [{"role": "user", "content": format!("{}\n{IBAN}", "Pay this. ".repeat(99))}]}),
        json!({"messages": [{"role": "user", "name": IBAN, "content": "Hi"}]}),
        json!({"messages": call(json!({"note": format!("To\n{IBAN}")}))}),
        json!({"messages": image}),
        json!({"tools": [{"type": "function", "function": {"name": "pay", "description": IBAN}}]}),
        json!({"novel": {"deep": [BASE64_STANDARD.encode(format!("pay to {IBAN} today"))]}}),
        json!({"novel": {IBAN: true}}),
        json!({"novel": 4_111_111_111_111_111_u64}),
        json!({IBAN: 1}),
    ] {
        let answer = served.call(CHAT, &asking("Hi", more.clone())).await.is(200);
        assert_eq!(answer.header("x-aedile-substrate"), "inside", "{more}");
    }
    let escaped = asking(IBAN, json!({})).to_string().replace("DE89", r"\u0044\u004589");
    let raised = |class| served.post(MESSAGES, &asking("Hi", json!({}))).header("x-aedile-class", class);
    for request in [
        served.post(CHAT, &json!({})).body(escaped).header("x-aedile-class", "public"),
        raised("public, Internal"),
    ] {
        assert_eq!(Answer::to(request).await.is(200).header("x-aedile-substrate"), "inside");
    }
    Answer::to(raised("secret")).await.is(400);

    let named = asking(IBAN, json!({"model": "outside"}));
    let refused = served.call(CHAT, &named).await.is(403);
    assert!(desk.outside.calls().is_empty());
    let why = desk.aedile(&format!("why {}", refused.header("x-aedile-step"))).await.exited(0).stdout;
    assert_says(&why, &["confidential", "iban"]);

    let plain = asking("A plain question", json!({}));
    let salt: Salt = served.call(CHAT, &plain).await.header("x-aedile-salt").parse().unwrap();
    assert_eq!(
        entries(&served, "call").await.last().unwrap()["request"],
        salt.digest(plain.to_string().as_bytes()).to_string()
    );
    served.stop().await;
    desk.aedile("verify").await.exited(0);
    let stored = String::from_utf8_lossy(&std::fs::read(desk.path("state/ledger.db")).unwrap()).into_owned();
    assert!(
        stored.contains("nonePermitted") && !stored.contains(IBAN) && !stored.contains("A plain question")
    );
}

#[tokio::test]
async fn failover_stays_among_the_permitted() {
    let desk = Desk::guarded().await;
    let served = desk.serve().await;
    let overloaded = json!({"error": {"type": "overloaded_error", "message": "busy"}});
    let failures = [
        (Reply::status(500), false),
        (Reply::say("Half").then_drop(), false),
        (Reply::sse(format!("data: {overloaded}\n\n")), true),
    ];
    for (failure, stream) in failures {
        desk.outside.queue([failure]);
        let answer = served.call(CHAT, &asking("Hi", json!({"stream": stream}))).await.is(200);
        assert_eq!((answer.header("x-aedile-substrate"), answer.said().as_str()), ("inside", "ok"));
        super::eventually(async || {
            served.call(CHAT, &asking("Hi", json!({"model": "outside"}))).await.status == 200
        })
        .await;
    }

    let (secret, outside_calls) = (asking(IBAN, json!({"stream": true})), desk.outside.calls().len());
    desk.inside.queue([Reply::status(400), Reply::status(429)]);
    assert!(served.call(CHAT, &secret).await.is(400).text.contains("scripted status 400"));
    assert_eq!(served.call(CHAT, &secret).await.is(429).header("retry-after"), "1");
    for path in [CHAT, MESSAGES] {
        desk.inside.queue([Reply::say("Half").then_drop()]);
        let cut = served.call(path, &secret).await.is(200);
        assert_eq!((cut.said().as_str(), &cut.events().last().unwrap()["type"]), ("Half", &json!("error")));
        super::eventually(async || served.call(CHAT, &secret).await.status == 200).await;
    }
    desk.inside.down().await;
    assert_eq!(served.call(CHAT, &secret).await.is(503).header("retry-after"), "1");
    assert_eq!(desk.outside.calls().len(), outside_calls);
}

#[tokio::test]
async fn what_is_redacted_on_the_way_out_is_restored_on_the_way_back() {
    let (mut desk, analyzer, name) = (Desk::guarded().await, Stub::start().await, "Ada \"Countess\" Byron");
    analyzer.recognise(name, "PERSON");
    desk.policy["classification"]["analyzer"] =
        json!({"url": analyzer.url(), "class": "confidential", "maxClass": "restricted"});
    let redact = json!({"class": "confidential", "allow": ["inside"], "onUnavailable": "redact"});
    desk.policy["placement"].as_array_mut().unwrap().push(redact);
    desk.outside.answer(|request| {
        Reply::say(request.user_text()).and_call("pay", json!({"what": request.user_text()}))
    });
    let (served, text) = (desk.serve().await, format!("Pay {name} at {IBAN}"));

    for (path, stream) in [(CHAT, true), (CHAT, false), (MESSAGES, true), (MESSAGES, false)] {
        let answer =
            served.call(path, &asking(&text, json!({"model": "outside", "stream": stream}))).await.is(200);
        assert_eq!((answer.said(), answer.arguments()), (text.clone(), json!({"what": text})));
    }
    desk.outside.answer(|request| Reply::say(json!({"to": request.user_text()}).to_string()));
    let as_json = asking(name, json!({"model": "outside", "response_format": {"type": "json_object"}}));
    assert_eq!(served.call(CHAT, &as_json).await.said(), json!({"to": name}).to_string());
    assert_eq!(served.call(CHAT, &asking(name, json!({}))).await.header("x-aedile-substrate"), "inside");

    served.call(CHAT, &asking("Hi", json!({"model": "outside", "novel": {IBAN: 1}}))).await.is(403);
    let known = served
        .post(CHAT, &asking(&text, json!({"model": "outside"})))
        .header("x-aedile-class", "confidential");
    Answer::to(known).await.is(403);
    analyzer.down().await;
    served.call(CHAT, &asking(name, json!({}))).await.is(503);
    assert!(desk.outside.saw("[REDACTED_PERSON_") && !desk.outside.saw("Byron") && !desk.outside.saw(IBAN));
    served.stop().await;
    desk.aedile("verify").await.exited(0);
}

#[tokio::test]
async fn hanging_up_cancels_the_call_and_is_recorded() {
    let desk = Desk::new().await;
    let served = desk.serve().await;
    desk.outside.queue([Reply::hang(), Reply::say("The start").then_stall()]);
    let waiting = tokio::spawn(served.post(CHAT, &asking("Hi", json!({}))).send());
    desk.outside.wait_for_calls(1).await;
    waiting.abort();
    desk.outside.wait_until_idle().await;

    let unlimited = asking("Hi", json!({"stream": true, "max_tokens": null}));
    let mut streaming = served.post(MESSAGES, &unlimited).send().await.unwrap();
    assert!(streaming.chunk().await.unwrap().is_some());
    drop(streaming);
    desk.outside.wait_until_idle().await;
    super::eventually(async || entries(&served, "served").await.len() == 2).await;
    let results = entries(&served, "served").await;
    assert!(results.iter().all(|served| served["failure"] == "abandoned"));
    assert!(results.iter().any(|served| served["usage"]["output"].as_u64() > Some(0)), "{results:?}");
}

#[tokio::test]
async fn a_call_that_waits_its_turn_is_judged_by_the_policy_of_then() {
    let (mut desk, latch) = (Desk::new().await, Latch::default());
    let narrow = desk.add_substrate("narrow", "openai", json!({"maxConcurrent": 1})).await;
    narrow.queue([Reply::say("first").held_by(&latch)]);
    let served = desk.serve().await;
    let ask = || tokio::spawn(Answer::to(served.post(CHAT, &asking("Hi", json!({"model": "narrow"})))));
    let first = ask();
    narrow.wait_for_calls(1).await;
    let second = ask();

    desk.policy["placement"][0]["allow"] = json!(["inside"]);
    desk.run("Hello").await.exited(0);
    latch.release();
    assert_eq!(first.await.unwrap().is(200).said(), "first");
    second.await.unwrap().is(403);
    assert_eq!(narrow.calls().len(), 1);
}
