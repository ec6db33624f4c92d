use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use uuid::{Builder, Uuid};

use crate::Error;
use crate::keys::random;

/// A UUIDv7, so runs sort by the time they were submitted. A gateway call has one too, of version 8.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RunId(pub(crate) Uuid);

impl RunId {
    pub fn generate() -> Self {
        Self(Uuid::now_v7())
    }

    /// A new id for the child that this run's entry `seq` spawns. It has this run's time, so that work which
    /// has begun is claimed before newer runs are, and siblings are claimed in order.
    #[must_use]
    pub fn child(self, seq: u32) -> Self {
        let mut rest: [u8; 10] = random();
        // The version and the variant take the high bits of the first and the third.
        rest[..3].copy_from_slice(&[(seq >> 14) as u8, (seq >> 6) as u8, seq as u8]);
        Self(Builder::from_unix_timestamp_millis(self.milliseconds().cast_unsigned(), &rest).into_uuid())
    }

    /// A new id for a gateway call.
    pub fn call() -> Self {
        Self(Builder::from_custom_bytes(Uuid::now_v7().into_bytes()).into_uuid())
    }

    pub fn is_call(self) -> bool {
        self.0.get_version_num() == 8
    }

    pub(crate) fn milliseconds(self) -> i64 {
        (self.0.as_u128() >> 80) as i64
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for RunId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.parse().map(Self).map_err(|_| Error::Invalid("not a run id: expected a UUID".into()))
    }
}

/// One entry of a run, written `RUN:SEQ`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct StepId {
    pub run: RunId,
    pub seq: u32,
}

impl fmt::Display for StepId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.run, self.seq)
    }
}

impl FromStr for StepId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.split_once(':')
            .and_then(|(run, seq)| Some(Self { run: run.parse().ok()?, seq: seq.parse().ok()? }))
            .ok_or_else(|| Error::Invalid("not a step id: expected RUN:NUMBER".into()))
    }
}
