//! Framing, endings, errors and limits.

use aedile_engine::Usage;

use super::*;
use crate::{
    FailureKind::*,
    Network, Reason,
    replay::{Format, Replayed, replay},
};

fn plain(format: &str) -> String {
    if format == "openai" {
        let delta = |delta| json!({"choices": [{"delta": delta, "finish_reason": null}], "usage": null, "error": null});
        sse([
            json!({"choices": [], "prompt_filter_results": []}),
            delta(json!({"content": null, "reasoning_content": "hm", "tool_calls": null})),
            delta(json!({"content": "4.200 €"})),
            delta(json!({"content": [{"type": "text", "text": " al mese"}]})),
            json!({"choices": [{"delta": {}, "finish_reason": "stop"}]}),
            json!({"choices": [], "usage": {"prompt_tokens": 12, "completion_tokens": 5}}),
        ]) + "data: [DONE]\n\n"
    } else {
        let delta = |delta| json!({"type": "content_block_delta", "index": 0, "delta": delta});
        let usage = json!({"input_tokens": 2, "cache_read_input_tokens": 10, "output_tokens": 1});
        sse([
            json!({"type": "message_start", "message": {"usage": usage}}),
            delta(json!({"type": "thinking_delta", "thinking": "hm"})),
            json!({"type": "some_later_invention"}),
            delta(json!({"type": "text_delta", "text": "4.200 € al mese"})),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 5}}),
            json!({"type": "message_stop"}),
        ])
    }
}

fn expected() -> Completion {
    Completion {
        text: "4.200 € al mese".into(),
        usage: Some(Usage { input: 12, output: 5 }),
        ..Default::default()
    }
}

#[tokio::test]
async fn every_legal_framing_reads_like_the_plain_one() {
    for format in FORMATS {
        let plain = plain(format);
        let framings = [
            plain.replace("data: ", ": keep-alive\n\n: and\ndata: "),
            plain.replace("\n\n", "\n\n\n\ndata:\n\nevent: ping\ndata: pong\n\nid: 7\nretry: 10\n\n"),
            plain.replace('\n', "\r\n"),
            plain.replace('\n', "\r"),
            plain.replace("data: ", "data:"),
            plain.replace("data: {", "data: {\ndata: "),
            format!("\u{feff}{plain}"),
            plain.trim_end().to_owned(),
            plain.replace("data: [DONE]\n\n", ""),
        ];
        for framing in framings {
            assert_eq!(outcome_of(format, Reply::sse(framing.clone())).await, Ok(expected()), "{framing}");
        }
        assert_eq!(outcome_of(format, Reply::sse(plain).then_stall()).await, Ok(expected()));
    }
}

#[tokio::test]
async fn a_reply_does_not_depend_on_where_packets_end() {
    for (name, format) in [("openai", Format::OpenAi), ("anthropic", Format::Anthropic)] {
        let stream = plain(name).replace('\n', "\r\n");
        for size in 1..40 {
            let Replayed { shown, outcome } = replay(format, stream.as_bytes().chunks(size)).await;
            assert_eq!((shown, outcome), (expected().text, Ok(expected())), "{name} in packets of {size}");
        }
    }
}

#[tokio::test]
async fn a_server_that_does_not_stream_is_understood() {
    let message = json!({"choices": [{"message": {"content": expected().text}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 12, "completion_tokens": 5}});
    assert_eq!(outcome_of("openai", Reply::json(&message)).await, Ok(expected()));
    let message = json!({"type": "message", "content": [{"type": "text", "text": expected().text}],
        "stop_reason": "end_turn", "usage": {"input_tokens": 12, "output_tokens": 5}});
    assert_eq!(outcome_of("anthropic", Reply::json(&message)).await, Ok(expected()));
}

#[tokio::test]
async fn text_that_stops_at_the_limit_says_so() {
    for format in FORMATS {
        let stream = plain(format).replace("\"stop\"", "\"length\"").replace("end_turn", "max_tokens");
        assert_eq!(
            outcome_of(format, Reply::sse(stream)).await,
            Ok(Completion { truncated: true, ..expected() })
        );
    }
}

#[tokio::test]
async fn half_a_reply_is_never_an_answer() {
    for format in FORMATS {
        let closed_early: String = plain(format).split_inclusive("\n\n").take(4).collect();
        let filtered = plain(format).replace("\"stop\"", "\"content_filter\"").replace("end_turn", "refusal");
        for (reply, kind) in [
            (Reply::say("The fee is").then_drop(), Unreachable),
            (Reply::call("read", json!({})).then_drop(), Unreachable),
            (Reply::sse(closed_early), Unreachable),
            (Reply::sse(filtered), Rejected),
            (Reply::sse("data: {not json\n\n"), InvalidResponse),
            (Reply::sse("error: {\"code\": 400}\n\ndata: [DONE]\n\n"), InvalidResponse),
            (Reply::status(200).body("<html>Sign in</html>"), InvalidResponse),
            (Reply::json(&json!({"status": "ok"})), InvalidResponse),
        ] {
            assert_eq!(outcome_of(format, reply.clone()).await.unwrap_err().kind, kind, "{format} {reply:?}");
        }
    }
}

#[tokio::test]
async fn an_error_after_a_200_is_a_failure_with_the_servers_words() {
    for (event, kind) in [
        (r#"data: {"error": {"message": "WORDS", "type": "server_error"}}"#, Overloaded),
        (r#"data: {"error": "WORDS"}"#, Overloaded),
        (r#"data: {"object": "error", "message": "WORDS", "code": 400}"#, Rejected),
        (
            r#"data: {"error": {"code": 500, "message": "Context size has been exceeded. WORDS"}}"#,
            ContextOverflow,
        ),
        (
            "event: error\ndata: {\"error\": {\"type\": \"overloaded_error\", \"message\": \"WORDS\"}}",
            Overloaded,
        ),
        ("event: error\ndata: WORDS", Overloaded),
    ] {
        for format in FORMATS {
            let failure =
                outcome_of(format, Reply::sse(format!("{event}\n\ndata: [DONE]\n\n"))).await.unwrap_err();
            assert_eq!(failure.kind, kind, "{event}");
            assert!(failure.text.contains("WORDS") && !format!("{failure} {failure:?}").contains("WORDS"));
        }
    }
}

#[tokio::test]
async fn a_refusal_says_whose_fault_it_is() {
    for (status, body, kind, reason) in [
        (400, include_str!("recorded/llama-overflow.json"), ContextOverflow, None),
        (
            400,
            r#"{"error": {"message": "Too many.", "code": "context_length_exceeded"}}"#,
            ContextOverflow,
            None,
        ),
        (400, r#"{"object": "error", "message": "The maximum context length is 9."}"#, ContextOverflow, None),
        (400, r#"{"error": {"message": "prompt is too long: 9 tokens > 8 maximum"}}"#, ContextOverflow, None),
        (413, "<html>", ContextOverflow, None),
        (400, "", Rejected, None),
        (404, r#"{"detail": "Not Found"}"#, Rejected, None),
        (401, "", Rejected, Some(Reason::Unauthorized)),
        (429, "", Overloaded, Some(Reason::Overloaded)),
        (529, "", Overloaded, Some(Reason::Overloaded)),
        (502, "<html>", Overloaded, Some(Reason::ServerError)),
        (504, "", Timeout, Some(Reason::Timeout)),
    ] {
        let failure = outcome_of("openai", Reply::status(status).body(body)).await.unwrap_err();
        assert_eq!((failure.kind, failure.reason), (kind, reason), "{status} {body}");
    }
}

#[tokio::test]
async fn size_is_bounded() {
    let mebibyte = "é".repeat(1 << 19);
    let endless_event = Reply::sse(format!("data: {}", mebibyte.repeat(6))).then_stall();
    let endless_text = Reply::say(format!("{mebibyte} ").repeat(9)).then_stall();
    let endless_json = Reply::json(&mebibyte.repeat(9).into()).then_stall();
    for (reply, limit) in [(endless_event, "4 MiB"), (endless_text, "8 MiB"), (endless_json, "8 MiB")] {
        let failure = outcome_of("openai", reply).await.unwrap_err();
        assert!(failure.kind == InvalidResponse && failure.text.contains(limit), "{}", failure.text);
    }
    let long_error = outcome_of("openai", Reply::status(400).body("é".repeat(9000))).await.unwrap_err();
    assert!(long_error.text.len() <= 2048);
}

#[tokio::test]
async fn silence_times_out() {
    let stub = Stub::start().await;
    let network = Network { read_timeout: Duration::from_millis(50), ..Network::default() };
    let fixture =
        Fixture::new(Settings { network, ..Settings::default() }, remote("openai", &stub.url(), json!({})));
    for reply in [Reply::hang(), Reply::say("The fee").then_stall()] {
        stub.answer(move |_| reply.clone());
        assert_eq!(fixture.ask().await.unwrap_err().kind, Timeout);
    }
}

#[tokio::test]
async fn text_arrives_before_the_end_and_dropping_the_call_hangs_up() {
    for format in FORMATS {
        let (fixture, stub) = Fixture::with_stub(format).await;
        stub.queue([Reply::say("early").then_stall()]);
        let (sender, mut texts) = tokio::sync::mpsc::channel(1);
        let (substrate, request) = (fixture.substrate(), hello());
        let mut on_text = |text: &str| sender.try_send(text.to_owned()).unwrap();
        tokio::select! {
            outcome = substrate.slot().await.attempt(&request, &mut on_text) => panic!("it ended: {outcome:?}"),
            text = texts.recv() => assert_eq!(text.unwrap(), "early"),
        }
        stub.wait_until_idle().await;
    }
}
