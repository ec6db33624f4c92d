//! Tool calls, in the shapes that servers really stream them.

use aedile_engine::{Message, ToolResult};

use super::*;
use crate::FailureKind;

const A: &str = r#"{"path":"a"}"#;
const B: &str = r#"{"path":"b"}"#;

fn piece(index: Option<u8>, id: &str, name: &str, arguments: impl Into<Value>) -> Value {
    let present = |text: &str| if text.is_empty() { Value::Null } else { text.into() };
    json!({"index": index, "id": present(id), "function": {"name": present(name), "arguments": arguments.into()}})
}

fn openai(pieces: &[Value], finish: &str) -> Reply {
    let deltas = pieces.iter().map(|piece| json!({"choices": [{"delta": {"tool_calls": [piece]}}]}));
    let end = json!({"choices": [{"delta": {}, "finish_reason": finish}]});
    Reply::sse(sse(deltas.chain([end])) + "data: [DONE]\n\n")
}

fn anthropic(fragment: &str, stop: &str) -> Reply {
    let block = json!({"type": "tool_use", "id": "toolu_1", "name": "read", "input": {}});
    let delta = json!({"type": "input_json_delta", "partial_json": fragment});
    Reply::sse(sse([
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}}),
        json!({"type": "message_stop"}),
    ]))
}

fn summary(completion: &Completion) -> Vec<String> {
    completion.tool_calls.iter().map(|call| format!("{} {}", call.name, call.arguments)).collect()
}

/// The messages that a server of this format gets once every call has its result.
async fn replayed(format: &str, completion: &Completion) -> Value {
    let mut request = hello();
    request
        .messages
        .push(Message::Assistant { text: String::new(), tool_calls: completion.tool_calls.clone() });
    request.messages.extend(completion.tool_calls.iter().map(|call| Message::Tool {
        call_id: call.id.clone(),
        result: ToolResult { text: call.arguments.to_string(), is_error: false },
    }));
    let (fixture, stub) = Fixture::with_stub(format).await;
    fixture.send(&request).await.unwrap();
    stub.calls()[0].json()["messages"].take()
}

#[tokio::test]
async fn two_calls_stay_two_however_they_are_marked() {
    let (zero, one) = (Some(0), Some(1));
    let halves = |index, id, whole: &'static str| {
        [piece(index, id, "read", &whole[..5]), piece(index, "", "", &whole[5..])]
    };
    let cases = [
        ("both at index 0", [halves(zero, "x", A), halves(zero, "y", B)].concat()),
        ("no index", [halves(None, "x", A), halves(None, "y", B)].concat()),
        ("no ids", [halves(zero, "", A), halves(one, "", B)].concat()),
        ("neither", [halves(None, "", A), halves(None, "", B)].concat()),
        ("no ids, both at index 0", [halves(zero, "", A), halves(zero, "", B)].concat()),
        ("one id for both", [halves(zero, "x", A), halves(one, "x", B)].concat()),
        ("counting from 7", [halves(Some(7), "x", A), halves(Some(200), "y", B)].concat()),
        ("interleaved", {
            let ([a1, a2], [b1, b2]) = (halves(zero, "x", A), halves(one, "y", B));
            vec![a1, b1, a2, b2]
        }),
        (
            "interleaved at one index, told apart by id",
            [("x", &A[..5]), ("y", &B[..5]), ("x", &A[5..]), ("y", &B[5..])]
                .map(|(id, part)| piece(zero, id, "read", part))
                .into(),
        ),
        (
            "objects for arguments",
            ["a", "b"].map(|path| piece(None, path, "read", json!({"path": path}))).into(),
        ),
    ];
    for (case, pieces) in cases {
        for finish in ["tool_calls", "stop"] {
            let completion = outcome_of("openai", openai(&pieces, finish)).await.expect(case);
            assert_eq!(summary(&completion), [format!("read {A}"), format!("read {B}")], "{case}");

            let messages = replayed("openai", &completion).await;
            let calls = &messages[1]["tool_calls"];
            assert_ne!(calls[0]["id"], calls[1]["id"], "{case}");
            for (call, result) in [(&calls[0], &messages[2]), (&calls[1], &messages[3])] {
                assert_eq!(result["tool_call_id"], call["id"], "{case}");
                assert_eq!(result["content"], call["function"]["arguments"], "{case}");
            }
        }
    }
}

#[tokio::test]
async fn one_call_stays_one_however_it_is_repeated() {
    let at = Some(0);
    let cases = [
        ("id and name in every piece", [piece(at, "x", "read", &A[..5]), piece(at, "x", "read", &A[5..])]),
        ("a new id in every piece", [piece(at, "x", "read", &A[..5]), piece(at, "y", "", &A[5..])]),
        ("a new index in every piece", [piece(at, "x", "read", &A[..5]), piece(Some(1), "x", "", &A[5..])]),
        ("the name comes late", [piece(at, "x", "", ""), piece(at, "", "read", A)]),
        ("the name in two pieces", [piece(at, "x", "re", ""), piece(at, "", "ad", A)]),
        ("a closing piece that repeats the name", [piece(at, "x", "read", A), piece(at, "x", "read", "")]),
        ("an empty closing piece", [piece(at, "x", "read", A), piece(Some(1), "", "", "")]),
        ("sent again whole", [piece(at, "x", "read", A), piece(at, "x", "read", A)]),
        ("sent again at another index", [piece(at, "x", "read", A), piece(Some(1), "x", "read", A)]),
        ("opened with {}", [piece(at, "x", "read", "{}"), piece(at, "", "", A)]),
    ];
    for (case, pieces) in cases {
        let completion = outcome_of("openai", openai(&pieces, "tool_calls")).await.expect(case);
        assert_eq!(summary(&completion), [format!("read {A}")], "{case}");
    }
}

#[tokio::test]
async fn braces_in_strings_do_not_end_a_call() {
    let arguments = json!({"code": "}{ \"}\\", "nested": {"a": {}}}).to_string();
    let pieces: Vec<_> = arguments.chars().map(|c| piece(None, "", "read", c.to_string())).collect();
    let completion = outcome_of("openai", openai(&pieces, "tool_calls")).await.unwrap();
    assert_eq!(summary(&completion), [format!("read {arguments}")]);
}

#[tokio::test]
async fn no_arguments_are_an_empty_object_both_ways() {
    let absent = json!({"index": 0, "id": "x", "function": {"name": "read"}});
    let spelt = ["", "{}", " ", "null"].map(|arguments| piece(Some(0), "x", "read", arguments));
    let replies = spelt.into_iter().chain([absent]).map(|piece| ("openai", openai(&[piece], "tool_calls")));
    for (format, reply) in replies.chain(["", "{}"].map(|input| ("anthropic", anthropic(input, "tool_use"))))
    {
        let completion = outcome_of(format, reply).await.unwrap();
        assert_eq!(summary(&completion), ["read {}"]);
        assert_eq!(replayed("openai", &completion).await[1]["tool_calls"][0]["function"]["arguments"], "{}");
        assert_eq!(replayed("anthropic", &completion).await[1]["content"][0]["input"], json!({}));
    }
}

#[tokio::test]
async fn a_truncated_call_fails_the_whole_reply() {
    let cut = r#"{"path": "contr"#;
    let after_a_whole_one =
        |arguments| [piece(Some(0), "x", "read", A), piece(Some(1), "y", "read", arguments)];
    for (format, reply) in [
        ("openai", openai(&after_a_whole_one(cut), "tool_calls")),
        ("openai", openai(&after_a_whole_one(cut), "length")),
        ("openai", openai(&after_a_whole_one(""), "length")),
        ("openai", openai(&after_a_whole_one(B), "length")),
        ("anthropic", anthropic(cut, "tool_use")),
        ("anthropic", anthropic("", "max_tokens")),
    ] {
        let failure = outcome_of(format, reply).await.unwrap_err();
        assert_eq!(failure.kind, FailureKind::InvalidResponse);
        assert!(failure.text.contains("truncated"), "{}", failure.text);
    }
}

#[tokio::test]
async fn nothing_is_guessed_from_a_malformed_call() {
    let malformed = ["[1]", "\"a\"", "{'path': 'a'}", r#"{"path":"a"}}"#]
        .map(|text| vec![piece(None, "x", "read", text)]);
    let nameless = vec![piece(None, "x", "", A)];
    let endless = (0..=128).map(|index| piece(Some(index), "", "read", A)).collect();
    for pieces in malformed.into_iter().chain([nameless, endless]) {
        let failure = outcome_of("openai", openai(&pieces, "tool_calls")).await.unwrap_err();
        assert_eq!(failure.kind, FailureKind::InvalidResponse, "{}", failure.text);
    }
}

#[tokio::test]
async fn a_real_llama_server_call_reads_the_same_in_both_formats() {
    let recorded = [include_str!("recorded/llama-openai.sse"), include_str!("recorded/llama-anthropic.sse")];
    for (format, stream) in FORMATS.into_iter().zip(recorded) {
        let completion = outcome_of(format, Reply::sse(stream)).await.unwrap();
        assert_eq!(summary(&completion), [r#"file_read {"path":"contract.txt"}"#]);
        assert_eq!(completion.usage, Some(aedile_engine::Usage { input: 325, output: 33 }), "{format}");
    }
}
