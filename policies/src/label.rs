//! How sensitive a piece of material is, and why.

use std::collections::BTreeMap;

use aedile_crds::Class;
use serde::{Deserialize, Serialize};

/// A label holds the ids of rules and folders, never what they matched, so it may be recorded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Label {
    /// From where the material came. Redaction cannot lower this.
    pub provenance: Class,
    /// From what was found in the text at hand.
    pub findings: Class,
    /// Never to be redacted or briefed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sealed: bool,
    /// Everything that gave the material a class, with that class.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub causes: BTreeMap<String, Class>,
}

impl Default for Label {
    /// The label of no material at all, which joining leaves no trace of.
    fn default() -> Self {
        Self { provenance: Class::Public, findings: Class::Public, sealed: false, causes: BTreeMap::new() }
    }
}

impl Label {
    pub fn from_source(cause: &str, class: Class) -> Self {
        let mut label = Self::default();
        label.add_source(cause, class, false);
        label
    }

    pub fn class(&self) -> Class {
        self.provenance.max(self.findings)
    }

    pub fn add_source(&mut self, cause: &str, class: Class, sealed: bool) {
        self.provenance = self.provenance.max(class);
        self.sealed |= sealed;
        self.note(cause, class);
    }

    pub fn add_finding(&mut self, cause: &str, class: Class, sealed: bool) {
        self.findings = self.findings.max(class);
        self.sealed |= sealed;
        self.note(cause, class);
    }

    /// Makes this the label of both pieces of material together.
    pub fn join(&mut self, other: &Self) {
        self.provenance = self.provenance.max(other.provenance);
        self.findings = self.findings.max(other.findings);
        self.sealed |= other.sealed;
        for (cause, class) in &other.causes {
            self.note(cause, *class);
        }
    }

    /// The label of something derived from this material. The findings may be in it in any
    /// disguise, so they count as provenance.
    #[must_use]
    pub fn fixed(&self) -> Self {
        Self { provenance: self.class(), findings: Class::Public, ..self.clone() }
    }

    /// The label of this material once its findings have been taken out.
    #[must_use]
    pub fn without_findings(&self) -> Self {
        let mut label = Self { findings: Class::Public, ..self.clone() };
        label.causes.retain(|_, class| *class <= self.provenance);
        label
    }

    /// The causes that decide the class.
    pub fn raised_by(&self) -> impl Iterator<Item = &str> {
        self.causes.iter().filter(|(_, class)| **class == self.class()).map(|(cause, _)| cause.as_str())
    }

    fn note(&mut self, cause: &str, class: Class) {
        match self.causes.get_mut(cause) {
            Some(known) => *known = class.max(*known),
            None => drop(self.causes.insert(cause.to_owned(), class)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn iban_in_a_public_file() -> Label {
        let mut label = Label::from_source("folder:tenders", Class::Public);
        label.add_finding("legal#0:iban", Class::Confidential, false);
        label
    }

    #[test]
    fn the_class_is_the_higher_part_and_names_its_cause() {
        let label = iban_in_a_public_file();
        assert_eq!(label.class(), Class::Confidential);
        assert_eq!(label.raised_by().collect::<Vec<_>>(), ["legal#0:iban"]);
    }

    #[test]
    fn taking_findings_out_does_not_lower_what_was_derived_from_them() {
        let label = iban_in_a_public_file();
        assert_eq!(label.without_findings(), Label::from_source("folder:tenders", Class::Public));
        assert_eq!(label.fixed().without_findings().class(), Class::Confidential);
    }
}
