//! Either format to either kind of substrate.

use aedile_stub::Reply;
use serde_json::{Value, json};

use super::{Answer, CHAT, EMBEDDINGS, MESSAGES, asking};
use crate::desk::Desk;

/// Its properties are not in the order of the alphabet.
const SCHEMA: &str = r#"{"type":"object","properties":{"why":{"type":"string"},"fee":{"type":"number"}}}"#;

#[tokio::test]
async fn text_and_tool_calls_come_back_in_the_format_of_the_call() {
    let mut desk = Desk::new().await;
    let claude = desk.add_substrate("claude", "anthropic", json!({"aliases": ["sonnet"]})).await;
    for stub in [&desk.outside, &claude] {
        stub.answer(|_| Reply::say("Let me \"look\".").and_call("weather", json!({"city": "Köln"})));
    }
    let served = desk.serve().await;
    for (path, model, substrate, stream) in [CHAT, MESSAGES].into_iter().flat_map(|path| {
        [true, false]
            .into_iter()
            .flat_map(move |stream| [(path, "auto", "outside", stream), (path, "sonnet", "claude", stream)])
    }) {
        let answer =
            served.call(path, &asking("Weather?", json!({"model": model, "stream": stream}))).await.is(200);
        assert_eq!(answer.header("x-aedile-substrate"), substrate);
        assert_eq!(answer.header("content-type") == "text/event-stream", stream);
        assert_eq!(
            (answer.said().as_str(), answer.arguments()),
            ("Let me \"look\".", json!({"city": "Köln"})),
            "{answer:?}"
        );
        assert!(answer.text.contains(if path == CHAT {
            r#""finish_reason":"tool_calls""#
        } else {
            r#""stop_reason":"tool_use""#
        }));
        assert!(!answer.text.contains(r#""choices":[]"#), "the usage was not asked for: {answer:?}");
    }
    let counted = asking("Weather?", json!({"stream": true, "stream_options": {"include_usage": true}}));
    assert!(served.call(CHAT, &counted).await.events().last().unwrap()["usage"]["prompt_tokens"].is_u64());
    assert!(!desk.outside.saw(&served.token) && !claude.saw(&served.token));

    served.stop().await;
    let rows = desk.aedile("usage --json").await.json(0)["rows"].clone();
    assert_eq!([0, 1].map(|row| rows[row]["requests"].clone()), [4, 5], "{rows}");
    desk.aedile("verify").await.exited(0);
}

#[tokio::test]
async fn in_the_substrates_own_format_only_the_model_changes() {
    let desk = Desk::new().await;
    let said = r#"{"choices": [{"message": {"content": "Hi"}}], "novel": 1.50, "usage": {"prompt_tokens": 7, "completion_tokens": 2}}"#;
    desk.outside.answer(move |_| Reply::json(&json!({})).body(said));
    let served = desk.serve().await;
    let fields = format!(r#""guided_json":{SCHEMA},"messages":[{{"role": "user", "content": "\u00e9"}}]"#);
    let request = served
        .post(CHAT, &json!({}))
        .body(format!(r#"{{{fields},"model":"auto","seed":123456789012345678901}}"#));
    assert_eq!(Answer::to(request).await.is(200).text, said);
    assert_eq!(
        desk.outside.calls()[0].body,
        format!(r#"{{{fields},"model":"m","seed":123456789012345678901}}"#)
    );

    assert_eq!(served.call(CHAT, &asking("Hi", json!({"stream": true}))).await.said(), "Hi");
    served.stop().await;
    let row = desk.aedile("usage --json").await.json(0)["rows"][0].clone();
    assert_eq!((&row["input"], &row["output"]), (&json!(14), &json!(4)));
}

#[tokio::test]
async fn a_conversation_with_tools_and_a_schema_is_translated_both_ways() {
    let mut desk = Desk::new().await;
    let claude = desk.add_substrate("claude", "anthropic", json!({})).await;
    let served = desk.serve().await;
    let call =
        json!({"id": "c1", "type": "function", "function": {"name": "fee", "arguments": r#"{"of":"Acme"}"#}});
    let chat = json!({
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Fee?"},
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": "4,200"},
        ],
        "tools": [{"type": "function", "function": {"name": "fee", "description": "The fee", "parameters": "SCHEMA"}}],
        "tool_choice": "required",
        "parallel_tool_calls": false,
        "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": "SCHEMA"}},
        "stop": ["END"], "max_tokens": 9, "user": "u1", "novel": [1],
    });
    let text = |text| json!([{"type": "text", "text": text}]);
    let message = json!({
        "system": text("Be brief."),
        "messages": [
            {"role": "user", "content": text("Fee?")},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "fee", "input": {"of": "Acme"}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": text("4,200")}]},
        ],
        "tools": [{"name": "fee", "description": "The fee", "input_schema": "SCHEMA"}],
        "tool_choice": {"type": "any", "disable_parallel_tool_use": true},
        "output_config": {"format": {"type": "json_schema", "schema": "SCHEMA"}},
        "stop_sequences": ["END"], "max_tokens": 9, "metadata": {"user_id": "u1"}, "novel": [1],
    });
    let written = |body: &Value, model: &str| {
        let mut body = body.clone();
        body["model"] = model.into();
        body.to_string().replace(r#""SCHEMA""#, SCHEMA)
    };
    for (path, sent, model, stub, received) in [
        (CHAT, &chat, "claude", &claude, written(&message, "claude")),
        (MESSAGES, &message, "outside", &desk.outside, written(&chat, "m")),
    ] {
        Answer::to(served.post(path, &json!({})).body(written(sent, model))).await.is(200);
        assert_eq!(stub.calls()[0].json(), serde_json::from_str::<Value>(&received).unwrap());
        assert_eq!(String::from_utf8_lossy(&stub.calls()[0].body).matches(SCHEMA).count(), 2);
    }
    let several = served.call(CHAT, &asking("Hi", json!({"model": "claude", "n": 2}))).await.is(400);
    assert!(several.text.contains("`n` must be 1") && claude.calls().len() == 1);
}

#[tokio::test]
async fn embeddings_fail_over_to_the_same_model_and_no_other() {
    let mut desk = Desk::new().await;
    let embeds = json!({"capabilities": ["embeddings"], "aliases": ["vectors"]});
    let first = desk.add_substrate("e1", "openai", embeds.clone()).await;
    let twin = desk.add_substrate("e2", "openai", embeds.clone()).await;
    desk.more[1]["spec"]["openai"]["model"] = "e1".into();
    let other = desk.add_substrate("e3", "openai", embeds).await;
    let vectors = json!({"data": [{"embedding": [0.5], "index": 0}], "usage": {"prompt_tokens": 1}});
    first.queue([Reply::json(&vectors), Reply::status(500), Reply::status(500)]);
    twin.queue([Reply::json(&vectors), Reply::status(500)]);
    let served = desk.serve().await;

    for (model, substrate) in [("auto", "e1"), ("vectors", "e2")] {
        let answer = served.call(EMBEDDINGS, &json!({"model": model, "input": ["a"]})).await.is(200);
        assert_eq!((answer.header("x-aedile-substrate"), answer.json()), (substrate, vectors.clone()));
    }
    assert_eq!(
        (first.calls()[0].path.as_str(), first.calls()[0].json()),
        ("/v1/embeddings", json!({"model": "e1", "input": ["a"]}))
    );
    served.call(EMBEDDINGS, &json!({"model": "vectors", "input": "a"})).await.is(503);
    served.call(EMBEDDINGS, &json!({"model": "e3", "input": [17, 42]})).await.is(403);
    served.call(CHAT, &asking("Hi", json!({"model": "e3"}))).await.is(403);
    assert!(other.calls().is_empty());

    let models = Answer::to(served.get("/v1/models")).await.json();
    let names: Vec<_> =
        models["data"].as_array().unwrap().iter().map(|model| model["id"].as_str().unwrap()).collect();
    assert_eq!(names, ["auto", "e1", "e2", "e3", "inside", "outside", "vectors"]);
    Answer::to(served.get("/v1/models/vectors")).await.is(200);
    Answer::to(served.get("/v1/models/gpt")).await.is(404);
}

#[tokio::test]
async fn a_bad_request_is_told_what_is_wrong() {
    let desk = Desk::new().await;
    let served = desk.serve().await;
    for (body, status, words) in [
        ("{".to_owned(), 400, "not a JSON object"),
        ("[]".to_owned(), 400, "not a JSON object"),
        ("{}".to_owned(), 400, "`messages`"),
        (asking("Hi", json!({"max_tokens": -1})).to_string(), 400, "`max_tokens`"),
        (asking("Hi", json!({"stream": "yes"})).to_string(), 400, "`stream`"),
        (asking("Hi", json!({"model": "gpt"})).to_string(), 404, "/v1/models"),
        (asking("Hi", json!({"web_search_options": {}})).to_string(), 400, "another host"),
    ] {
        let answer = Answer::to(served.post(CHAT, &json!({})).body(body)).await.is(status);
        assert!(answer.json()["error"]["message"].as_str().unwrap().contains(words), "{answer:?}");
        assert_eq!(answer.header("x-should-retry"), "false");
    }
    let promised = served.post(CHAT, &json!({})).header("content-length", 33 << 20).body("");
    Answer::to(promised).await.is(413);
    served.call("/v1/responses", &json!({})).await.is(404);
    assert!(desk.outside.calls().is_empty() && desk.inside.calls().is_empty());
}
