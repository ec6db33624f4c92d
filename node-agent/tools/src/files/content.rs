//! What a file holds, and what a policy finds in all of it.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use aedile_documents::Document;
use aedile_policies::Label;
use aedile_policies::classify::{Classifier, Finding};

pub(crate) enum Content<'a> {
    Text(Cow<'a, str>),
    Document(Arc<Parsed>),
}

/// A document, with the findings of the rules under which it was last read.
pub(crate) struct Parsed {
    pub document: Document,
    findings: Mutex<Option<(Weak<Classifier>, Arc<Findings>)>>,
}

#[derive(Default)]
pub(crate) struct Findings {
    pub in_text: Vec<Finding>,
    /// Of the text that is never shown. It is all provenance.
    pub elsewhere: Label,
}

impl From<Document> for Parsed {
    fn from(document: Document) -> Self {
        Self { document, findings: Mutex::default() }
    }
}

impl Content<'_> {
    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Document(parsed) => &parsed.document.text,
        }
    }

    pub fn document(&self) -> Option<&Document> {
        match self {
            Self::Text(_) => None,
            Self::Document(parsed) => Some(&parsed.document),
        }
    }

    pub fn findings(&self, classifier: &Arc<Classifier>) -> Arc<Findings> {
        let in_text = || classifier.findings(self.text());
        let Self::Document(parsed) = self else {
            return Arc::new(Findings { in_text: in_text(), ..Findings::default() });
        };
        let mut known = parsed.findings.lock().unwrap_or_else(PoisonError::into_inner);
        match &*known {
            Some((rules, findings)) if rules.as_ptr() == Arc::as_ptr(classifier) => findings.clone(),
            _ => {
                let elsewhere = classifier.label(&parsed.document.rest).fixed();
                let findings = Arc::new(Findings { in_text: in_text(), elsewhere });
                known.insert((Arc::downgrade(classifier), findings)).1.clone()
            }
        }
    }

    /// The label of a statement about all of the text.
    pub fn label(&self, classifier: &Arc<Classifier>) -> Label {
        if let Self::Text(text) = self {
            return classifier.label(text).fixed();
        }
        let findings = self.findings(classifier);
        let mut label = findings.elsewhere.clone();
        findings.in_text.iter().for_each(|found| label.add_source(&found.cause, found.class, found.sealed));
        label
    }
}
