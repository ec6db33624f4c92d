use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};
use jiff::{Timestamp, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{JsonObject, validation::Checker};

/// When a workflow starts by itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Schedule {
    /// Minute, hour, day of the month, month and day of the week, as in a CronJob.
    #[schemars(length(min = 1, max = 256))]
    pub cron: String,
    /// An IANA time zone, such as Europe/Rome. The default is UTC.
    #[schemars(length(min = 1, max = 64))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// The workflow's inputs. `${schedule.time}` is the time that fires, and `${schedule.previous}` the last
    /// that did, or null.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub inputs: JsonObject,
    /// What a time does while the previous run has not ended: skip (the default), allow or replace.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub overlap: Overlap,
    /// What becomes of times that passed while aedile was down: the latest fires (the default), or skip.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub missed: Missed,
    /// While this is true no time fires, and none is made up for afterwards.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub suspend: bool,
}

/// What a time does while the previous run has not ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Overlap {
    #[default]
    Skip,
    Allow,
    Replace,
}

/// What becomes of times that passed while aedile was down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Missed {
    #[default]
    Latest,
    Skip,
}

impl Schedule {
    /// The first time after `after`. A schedule that is invalid has none.
    pub fn next(&self, after: Timestamp) -> Option<Timestamp> {
        let found = self.pattern()?.find_next_occurrence(&after.to_zoned_datetime(self.zone()?), false);
        found.ok().map(|time| time.timestamp())
    }

    fn pattern(&self) -> Option<Cron> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build();
        parser.parse(&self.cron).ok()
    }

    fn zone(&self) -> Option<TimeZone> {
        self.time_zone.as_deref().map_or(Some(TimeZone::UTC), |name| TimeZone::get(name).ok())
    }

    pub fn validate(&self) -> Result<(), Vec<crate::Invalid>> {
        Checker::spec(|at| at.within("schedule", |at| self.check(at)))
    }

    pub(crate) fn check(&self, at: &mut Checker) {
        if self.zone().is_none() {
            at.refuse("timeZone", "must be an IANA time zone, such as Europe/Rome");
        } else if self.pattern().is_none() {
            at.refuse("cron", "must be five fields, such as \"0 6 * * 1\"");
        } else {
            at.require("cron", self.next(Timestamp::UNIX_EPOCH).is_some(), "names a day that never comes");
        }
    }
}
