//! A model's reply, from the bytes on the wire to a completion.

use std::{collections::HashSet, sync::LazyLock};

use aedile_substrates::replay::{Format, Replayed, replay};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use crate::{Target, pieces, seeds, text_pieces};

macro_rules! recorded {
    ($name:literal) => {
        include_str!(concat!("../../../node-agent/substrates/src/tests/recorded/", $name))
    };
}

const FORMATS: [Format; 2] = [Format::OpenAi, Format::Anthropic];

fn read<'a>(format: Format, packets: impl IntoIterator<Item = &'a [u8]>) -> Replayed {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());
    RUNTIME.block_on(replay(format, packets))
}

/// Where packets end changes nothing. An answer was shown as it came, and its calls can be told apart.
pub const STREAMS: Target = Target {
    seeds: || {
        let made = FORMATS.map(|format| stream(format, ["<think>Hm</think>", "4 €"], [r#"{"a":"#, "1}"]));
        [seeds([recorded!("llama-openai.sse"), recorded!("llama-anthropic.sse")]), seeds(made)].concat()
    },
    check: |input| {
        let answers = FORMATS.into_iter().filter_map(|format| {
            let (whole, cut) = (read(format, [input]), read(format, pieces(input)));
            assert_eq!(whole.outcome.as_ref().ok(), cut.outcome.as_ref().ok());
            assert_eq!(whole.shown, cut.shown);
            let completion = whole.outcome.ok()?;
            // The start of a tag is held back, and never shown if the reply ends there.
            assert!(whole.shown.ends_with(&completion.text) || "<think>".starts_with(completion.text.trim()));
            let mut ids = HashSet::new();
            for call in &completion.tool_calls {
                assert!(ids.insert(&call.id) && !call.name.is_empty() && call.arguments.is_object());
            }
            Some(())
        });
        answers.last()
    },
};

/// The input is a text and a call's arguments. Neither the format nor how they are cut into events matters.
pub const DELTAS: Target = Target {
    seeds: || {
        seeds(["\n<think>Hm…</think>\n\n4,200 €\0{\"path\": \"a\\\"}\", \"n\": {}}", "Hm\n</think>\nNo\0{}"])
    },
    check: |input| {
        let (text, arguments) = str::from_utf8(input).ok()?.split_once('\0')?;
        let parsed = serde_json::from_str::<Value>(arguments).ok().filter(Value::is_object)?;
        let whole = read(Format::OpenAi, [stream(Format::OpenAi, [text], [arguments]).as_bytes()]);
        assert_eq!(whole.outcome.as_ref().unwrap().tool_calls[0].arguments, parsed);
        for format in FORMATS {
            assert_eq!(
                read(format, [stream(format, text_pieces(text), text_pieces(arguments)).as_bytes()]),
                whole
            );
        }
        Some(())
    },
};

/// A reply with a text and one call, as the vendor documents it.
fn stream<'a>(
    format: Format,
    text: impl IntoIterator<Item = &'a str>,
    arguments: impl IntoIterator<Item = &'a str>,
) -> String {
    let (text, arguments, mut events) = (text.into_iter(), arguments.into_iter(), Vec::new());
    if format == Format::OpenAi {
        let delta = |delta| json!({"choices": [{"delta": delta}]});
        let call = |call| delta(json!({"tool_calls": [call]}));
        events.extend(text.map(|text| delta(json!({"content": text}))));
        events.push(call(json!({"index": 0, "id": "a", "function": {"name": "read"}})));
        events.extend(arguments.map(|piece| call(json!({"index": 0, "function": {"arguments": piece}}))));
        events.push(json!({"choices": [{"finish_reason": "tool_calls"}]}));
    } else {
        let delta = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        let block = json!({"type": "tool_use", "id": "a", "name": "read", "input": {}});
        events.extend(text.map(|text| delta(0, json!({"type": "text_delta", "text": text}))));
        events.push(json!({"type": "content_block_start", "index": 1, "content_block": block}));
        events.extend(
            arguments.map(|piece| delta(1, json!({"type": "input_json_delta", "partial_json": piece}))),
        );
        events.push(json!({"type": "message_stop"}));
    }
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}
