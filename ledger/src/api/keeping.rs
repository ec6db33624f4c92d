//! What the ledger keeps for agents between their runs: notes and mail.
//!
//! Both are material, so no type here has a `Debug` that would print it.

use aedile_crds::Class;
use aedile_policies::Label;
use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Lease;
use crate::Error;

pub const MAX_KEY_BYTES: usize = 256;
/// Of a note or a message.
pub const MAX_KEPT_BYTES: usize = 32 << 10;
/// The notes in a space, or the messages in a mailbox.
pub const MAX_KEPT: u64 = 10_000;

/// Notes and mail as people see them.
#[async_trait]
pub trait KeepingApi: Send + Sync {
    /// A page of a space's notes, in the order of their keys.
    async fn notes(&self, namespace: &str, space: &Space, after: Option<String>) -> Result<Vec<Note>, Error>;

    /// Whether there was such a note.
    async fn forget(&self, namespace: &str, space: &Space, key: &str) -> Result<bool, Error>;

    /// The message's number, once it is on disk.
    async fn post(&self, namespace: &str, agent: &str, post: Post, by: &str) -> Result<u64, Error>;

    /// A page of the messages that have not been acknowledged, oldest first.
    async fn mail(&self, namespace: &str, agent: &str, after: u64) -> Result<Vec<Mail>, Error>;
}

/// An agent's own notes by its name, or `shared:NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Space(pub String);

impl Space {
    pub fn shared(name: &str) -> Self {
        Self(format!("shared:{name}"))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NoteKind {
    Episodic,
    #[default]
    Semantic,
    Procedural,
}

impl NoteKind {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Episodic => "episodic",
            Self::Semantic => "semantic",
            Self::Procedural => "procedural",
        }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    pub key: String,
    pub text: String,
    pub kind: NoteKind,
    /// From 0 to 100: how important an event is, or how sure a fact.
    pub weight: u8,
    /// When a procedure applies. It is searched with the text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trigger: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Note {
    #[serde(flatten)]
    pub draft: Draft,
    pub space: Space,
    pub label: Label,
    pub written: Timestamp,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Post {
    pub text: String,
    #[serde(default)]
    pub class: Option<Class>,
    /// An idempotency key. It holds until the message is acknowledged.
    #[serde(default)]
    pub key: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Mail {
    pub number: u64,
    /// An agent's name, or a caller's identity.
    pub from: String,
    pub text: String,
    pub label: Label,
    pub posted: Timestamp,
}

/// A memory or mail tool's call, after its decision was committed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Errand {
    pub lease: Lease,
    /// The `tool` entry that allowed it. What is stored takes that entry's label.
    pub seq: u32,
    pub act: Act,
}

/// Each can be done again after a crash with the same effect. A space of `None` is the agent's own.
#[derive(Clone, Serialize, Deserialize)]
pub enum Act {
    Remember {
        shared: Option<String>,
        draft: Draft,
    },
    Forget {
        shared: Option<String>,
        key: String,
    },
    Search {
        spaces: Vec<Option<String>>,
        query: String,
        kind: Option<NoteKind>,
        limit: u8,
    },
    /// `call` tells one call of a run from the next, and stays the same when it is done again.
    Post {
        to: String,
        text: String,
        call: String,
    },
    Pull {
        limit: u8,
        seconds: u32,
    },
    Acknowledge {
        number: u64,
        requeue: bool,
    },
}

impl Act {
    pub const fn tool(&self) -> &'static str {
        match self {
            Self::Remember { .. } | Self::Forget { .. } => "memory_write",
            Self::Search { .. } => "memory_search",
            Self::Post { .. } => "mail_post",
            Self::Pull { .. } => "mail_pull",
            Self::Acknowledge { .. } => "mail_ack",
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Done {
    Stored,
    /// The best first.
    Notes(Vec<Note>),
    Mail(Vec<Mail>),
}
