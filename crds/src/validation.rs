use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use url::Url;

/// One fault of a spec. The message never repeats the value, which may be material.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error)]
#[error("{path}: {message}")]
pub struct Invalid {
    /// The field, such as `spec.folders[1].name`.
    pub path: String,
    pub message: String,
}

/// Walks a spec and collects every fault with its path. The field `""` is the current position.
pub(crate) struct Checker {
    path: String,
    faults: Vec<Invalid>,
}

impl Checker {
    pub fn spec(check: impl FnOnce(&mut Self)) -> Result<(), Vec<Invalid>> {
        let mut checker = Self { path: "spec".to_owned(), faults: Vec::new() };
        check(&mut checker);
        if checker.faults.is_empty() { Ok(()) } else { Err(checker.faults) }
    }

    pub fn within(&mut self, field: &str, check: impl FnOnce(&mut Self)) {
        let parent = self.path.len();
        if !field.is_empty() {
            self.path.push('.');
            self.path.push_str(field);
        }
        check(self);
        self.path.truncate(parent);
    }

    pub fn optional<T>(&mut self, field: &str, value: &Option<T>, check: impl FnOnce(&T, &mut Self)) {
        if let Some(value) = value {
            self.within(field, |at| check(value, at));
        }
    }

    pub fn each<T>(&mut self, field: &str, items: &[T], most: usize, check: impl Fn(&T, &mut Self)) {
        if items.len() > most {
            return self.refuse(field, format!("may have at most {most} items"));
        }
        for (index, item) in items.iter().enumerate() {
            self.within(&format!("{field}[{index}]"), |at| check(item, at));
        }
    }

    pub fn refuse(&mut self, field: &str, message: impl Into<String>) {
        self.within(field, |at| at.faults.push(Invalid { path: at.path.clone(), message: message.into() }));
    }

    pub fn require(&mut self, field: &str, holds: bool, message: &str) {
        if !holds {
            self.refuse(field, message);
        }
    }

    pub fn unique<K: Ord>(&mut self, list: &str, key: &str, keys: impl Iterator<Item = K>) {
        let mut seen = BTreeSet::new();
        for (index, value) in keys.enumerate() {
            if !seen.insert(value) {
                self.within(&format!("{list}[{index}]"), |at| at.refuse(key, "is listed twice"));
            }
        }
    }

    pub fn exactly_one(&mut self, fields: &[(&str, bool)]) {
        if fields.iter().filter(|(_, set)| *set).count() != 1 {
            let names: Vec<_> = fields.iter().map(|(name, _)| *name).collect();
            self.refuse("", format!("set exactly one of {}", names.join(", ")));
        }
    }

    pub fn positive(&mut self, field: &str, value: Option<u32>) {
        self.require(field, value != Some(0), "must be at least 1");
    }

    pub fn span(&mut self, field: &str, span: Option<crate::TimeSpan>) {
        self.require(field, span.is_none_or(|span| !span.0.is_zero()), "must be above zero");
    }

    pub fn filled(&mut self, field: &str, text: &str) {
        self.require(field, !text.trim().is_empty(), "must not be empty");
    }

    pub fn text(&mut self, field: &str, text: &str, most: usize) {
        self.filled(field, text);
        if text.chars().nth(most).is_some() {
            self.refuse(field, format!("may have at most {most} characters"));
        }
    }

    pub fn label_name(&mut self, field: &str, name: &str) {
        let valid = name.len() <= 63 && is_dns_label(name);
        self.require(field, valid, "must be at most 63 lower-case letters, digits and inner dashes");
    }

    pub fn object_name(&mut self, field: &str, name: &str) {
        let valid = name.len() <= 253 && name.split('.').all(is_dns_label);
        self.require(field, valid, "must be an object's name: lower-case letters, digits, dashes and dots");
    }

    pub fn relative_path(&mut self, field: &str, path: &str) {
        let inside = !path.starts_with('/') && path.split('/').all(|part| part != "..");
        let valid = inside && !path.is_empty() && !path.contains('\0');
        self.require(field, valid, "must be a relative path without '..'");
    }

    pub fn http_url(&mut self, field: &str, text: &str) {
        match Url::parse(text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => {
                let anonymous = url.username().is_empty() && url.password().is_none();
                self.require(field, anonymous, "must not hold a user name or password");
            }
            _ => self.refuse(field, "must be an http:// or https:// URL"),
        }
    }
}

fn is_dns_label(name: &str) -> bool {
    let allowed = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    allowed && !name.is_empty() && !name.starts_with('-') && !name.ends_with('-')
}
