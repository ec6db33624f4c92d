//! The walk over a gateway request's JSON, which decides what is classified.

use aedile_gate::call::Body;
use serde_json::Value;

use crate::{Target, seeds};

/// Every string that a server would read is seen, under the same keys.
pub const REQUESTS: Target = Target {
    seeds: || {
        seeds([
            r#"{"messages": [{"role": "user", "content": [{"type": "text", "text": "Fee?\n"}]}], "n": 1}"#,
            r#"{"a": [{"b\u0062" : "x\"}:", "bb": {"c": ["\\", 1e4, null]}}, "y"], "d": "\ud83d\ude00 é"}"#,
        ])
    },
    check: |input| {
        let mut seen = Vec::new();
        Body::parse(input).ok()?.texts(|text| {
            seen.push((text.path.iter().map(ToString::to_string).collect(), text.read().into_owned()));
        });
        assert_seen(&serde_json::from_slice(input).ok()?, &[], &seen);
        Some(())
    },
};

fn assert_seen(value: &Value, path: &[String], seen: &[(Vec<String>, String)]) {
    match value {
        Value::String(text) => assert!(seen.contains(&(path.to_vec(), text.clone())), "{path:?}: {text:?}"),
        Value::Array(items) => items.iter().for_each(|item| assert_seen(item, path, seen)),
        Value::Object(fields) => {
            for (key, field) in fields {
                assert_seen(field, &[path, std::slice::from_ref(key)].concat(), seen);
            }
        }
        _ => {}
    }
}
