//! A run's state after its first entry.

use std::{sync::Arc, time::Duration};

use aedile_crds::{AgentSpec, Autonomy};
use aedile_engine::{Conversation, Message, Method, ModelRequest, Planning, ToolCall};
use aedile_ledger::{
    Entry, Event, Payload,
    entry::{Submitted, Task, Turn},
};
use serde_json::Value;

use crate::{
    answers::Question,
    material::{Material, Origin, Piece},
    state::{State, Unreadable, parse},
};

impl State {
    pub fn submitted(entry: &Entry, payload: Option<&Payload>) -> Result<Self, Unreadable> {
        let Event::Submitted { agent: name, class, .. } = &entry.event else { return Err(Unreadable) };
        let Submitted { text, agent, task, earlier, .. } = parse(payload)?;
        let mut label = entry.event.label().cloned().unwrap_or_default();
        class.iter().for_each(|class| label.add_source("run", *class, false));

        let turn = |Turn { message, answer }| {
            [Message::User(message), Message::Assistant { text: answer, tool_calls: Vec::new() }]
        };
        let opening = ModelRequest {
            system: agent.mission.clone(),
            messages: earlier.into_iter().flat_map(turn).chain([Message::User(text)]).collect(),
            temperature: agent.model.temperature,
            ..ModelRequest::default()
        };
        let (typed, mut question) = (opening.messages.len(), None);
        let conversation = match task {
            None => Conversation::new(opening, method(&agent)),
            Some(Task::Call { tool, arguments }) => {
                Conversation::calling(opening, ToolCall { id: "call".into(), name: tool, arguments })
            }
            Some(Task::Ask { choices, deadline_ms }) => {
                question = Some(Question { choices, patience: deadline_ms.map(Duration::from_millis) });
                Conversation::new(opening, Method::default())
            }
        };

        let request = conversation.context.request();
        let piece = |(index, message): (usize, Message)| {
            let origin = match message {
                _ if index <= typed => Origin::Typed,
                Message::Assistant { .. } => Origin::Reply,
                _ => Origin::Engine,
            };
            Piece::new(message, origin, label.clone())
        };
        let messages =
            [Message::User(request.system.clone())].into_iter().chain(request.messages.iter().cloned());
        let material = Material::new(messages.enumerate().map(piece).collect(), label.clone());
        Ok(Self::new(name.clone(), Arc::new(agent), conversation, material, question))
    }

    pub fn output_schema(&self) -> Option<Value> {
        method(&self.agent).output
    }
}

fn method(agent: &AgentSpec) -> Method {
    Method {
        planning: match agent.planning {
            aedile_crds::Planning::Never => Planning::Never,
            aedile_crds::Planning::Auto => Planning::Auto,
            aedile_crds::Planning::Always => Planning::Always,
        },
        critic: agent.autonomy >= Autonomy::Supervised,
        output: agent.output.as_ref().map(|output| output.schema.0.clone().into()),
    }
}
