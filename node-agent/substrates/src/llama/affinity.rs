//! Which pod of a model pool takes a call: the one that has seen the conversation, unless it is busy.

use std::hash::{DefaultHasher, Hash, Hasher};

use aedile_engine::{Message, ModelRequest};
use aedile_gate::call::Body;
use serde::Deserialize;
use serde_json::value::RawValue;

/// A pod is busy once it has this many more calls than the idlest, and a quarter on top. Waiting behind them
/// would cost more than reading the prompt again.
const SLACK: usize = 2;

/// What every turn of one conversation has in common: all up to its first question. Every node computes the same.
#[derive(Clone, Copy)]
pub(crate) struct Prefix(u64);

impl Prefix {
    pub fn of_run(request: &ModelRequest) -> Self {
        let question = request
            .messages
            .first()
            .and_then(|first| if let Message::User(text) = first { Some(text) } else { None });
        Self(hash((&request.system, question)))
    }

    pub fn of_call(body: &Body) -> Self {
        #[derive(Deserialize)]
        struct Said<'a> {
            role: String,
            #[serde(borrow)]
            content: Option<&'a RawValue>,
        }
        let said: Vec<Said> = body.get("messages").ok().flatten().unwrap_or_default();
        let opening = said.split_inclusive(|said| said.role == "user").next().unwrap_or_default();
        let opening = opening.iter().map(|said| said.content).chain([body.raw("system"), body.raw("input")]);
        Self(hash(opening.flatten().map(RawValue::get).collect::<Vec<_>>()))
    }

    /// Of pods with their calls in flight. A pod that comes or goes moves only its own conversations.
    pub fn choose<P: Hash>(self, pods: &[(P, usize)]) -> Option<&P> {
        let idlest = pods.iter().map(|(_, load)| *load).min()?;
        let free = pods.iter().filter(|(_, load)| *load < idlest + idlest / 4 + SLACK).map(|(pod, _)| pod);
        free.max_by_key(|pod| hash((self.0, pod)))
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn prefix(turns: &[&str]) -> Prefix {
        let roles = ["system"].into_iter().chain(["user", "assistant"].into_iter().cycle());
        let messages: Value =
            roles.zip(turns).map(|(role, text)| json!({"role": role, "content": text})).collect();
        Prefix::of_call(&Body::parse(json!({"messages": messages}).to_string().as_bytes()).unwrap())
    }

    #[test]
    fn a_conversation_keeps_its_pod_until_that_is_busy_or_gone() {
        let (idle, mut used) = ([(0, 0), (1, 0), (2, 0)], [0; 3]);
        for question in (0..300).map(|number| format!("Question {number}")) {
            let home: usize = *prefix(&["Be brief.", &question]).choose(&idle).unwrap();
            used[home] += 1;
            let later = prefix(&["Be brief.", &question, "An answer", "And then?"]);
            let loaded = |load| idle.map(|(pod, _)| (pod, if pod == home { load } else { 0 }));
            assert_eq!(later.choose(&loaded(SLACK - 1)), Some(&home));
            assert_ne!(later.choose(&loaded(SLACK)), Some(&home));
            assert_eq!(later.choose(&[(home, 0), ((home + 1) % 3, 0)]), Some(&home));
        }
        assert!(used.iter().all(|count| *count > 50), "{used:?}");
    }
}
