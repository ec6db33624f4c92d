//! A gateway call has no history: each of its entries is checked alone.

use aedile_crds::OnUnavailable;
use aedile_policies::{Form, Rules, place};

use super::{InForce, cited, may_analyse, require};
use crate::api::Cause;
use crate::entry::Call;
use crate::{Entry, Event};

pub(crate) fn check_call(entry: &Entry, policy: Option<&InForce>) -> Result<(), Cause> {
    let expected = u32::from(matches!(entry.event, Event::Served(_)));
    require(entry.seq == Some(expected), Cause::OutOfSequence { expected })?;
    require(entry.fence == Some(0) && entry.payload.is_none(), Cause::NotAllowed)?;
    match (&entry.event, cited(&entry.event, policy)?) {
        (Event::Call(call), Some(rules)) => {
            require(place(rules, &call.label, &call.facts) == call.placement, Cause::DoesNotFollow)?;
            require(keeps_its_class(call, rules), Cause::ClassFell)
        }
        (Event::Analysis { label, analyzer, .. }, Some(rules)) => may_analyse(rules, label, analyzer),
        (Event::Served(_), _) => Ok(()),
        _ => Err(Cause::NotAllowed),
    }
}

fn keeps_its_class(Call { label, original, facts, .. }: &Call, rules: &Rules) -> bool {
    match (facts.form, original) {
        (Form::Whole, None) => label.class() >= rules.default_class,
        (Form::Redacted, Some(original)) => {
            let rule = rules.rule_for(original.class());
            rule.is_some_and(|(_, rule)| rule.on_unavailable == OnUnavailable::Redact)
                && !original.sealed
                && original.class() >= rules.default_class
                && label.provenance >= original.provenance
        }
        _ => false,
    }
}
