//! Values with `${…}` in their text. They are split once, when compiled, so no substituted text is ever read as one.

use aedile_crds::Invalid;
use serde_json::Value;

use crate::expression::{Expression, Names, Reads, Scope};

/// The most that one template may give, so that the ledger can store it.
const MAX_BYTES: usize = 4 << 20;

pub(crate) enum Template {
    Constant(Value),
    /// Text that is nothing but one expression keeps that expression's type.
    Whole(Expression),
    Text(Vec<Template>),
    List(Vec<Template>),
    Object(Vec<(String, Template)>),
}

/// Compiles the templates of one place in a spec, and collects their faults.
pub(crate) struct Compiler<'a> {
    pub names: Names<'a>,
    pub reads: Reads,
    pub faults: &'a mut Vec<Invalid>,
}

impl Compiler<'_> {
    pub fn value(&mut self, path: &str, value: &Value) -> Template {
        match value {
            Value::String(text) => self.text(path, text),
            Value::Array(items) => Template::List(
                items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| self.value(&format!("{path}[{index}]"), item))
                    .collect(),
            ),
            Value::Object(fields) => Template::Object(
                fields
                    .iter()
                    .map(|(key, field)| (key.clone(), self.value(&format!("{path}.{key}"), field)))
                    .collect(),
            ),
            other => Template::Constant(other.clone()),
        }
    }

    pub fn text(&mut self, path: &str, text: &str) -> Template {
        self.split(text).unwrap_or_else(|message| {
            self.refuse(path, message);
            Template::Constant(Value::Null)
        })
    }

    /// Like [`Self::value`], for a place where anything but one expression must be as `fits` wants.
    pub fn shaped(
        &mut self,
        path: &str,
        value: &Value,
        fits: fn(&Value) -> bool,
        expected: &str,
    ) -> Template {
        let before = self.faults.len();
        let template = self.value(path, value);
        if self.faults.len() == before && !fits(value) && !matches!(template, Template::Whole(_)) {
            self.refuse(path, format!("must be {expected}"));
        }
        template
    }

    fn refuse(&mut self, path: &str, message: String) {
        self.faults.push(Invalid { path: path.to_owned(), message });
    }

    fn split(&mut self, text: &str) -> Result<Template, String> {
        let (mut parts, mut rest, mut count) = (Vec::new(), text, 0);
        let literal = |text: &str| Template::Constant(text.into());
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                parts.extend([literal(before), literal("${")]);
                rest = after;
                continue;
            }
            count += 1;
            let fault = |why: String| format!("in expression {count}, {why}");
            let end =
                closing_brace(after).ok_or_else(|| fault("${ is not closed; $${ is a plain ${".into()))?;
            let expression =
                Expression::compile(&after[..end], self.names, &mut self.reads).map_err(fault)?;
            rest = &after[end + 1..];
            // A YAML block ends with a line break.
            if parts.is_empty() && before.is_empty() && rest.trim_end_matches('\n').is_empty() {
                return Ok(Template::Whole(expression));
            }
            parts.extend([literal(before), Template::Whole(expression)]);
        }
        parts.push(literal(rest));
        Ok(Template::Text(parts))
    }
}

/// Where the expression that `text` starts with ends. Braces in its maps and strings are its own.
fn closing_brace(text: &str) -> Option<usize> {
    let (mut depth, mut quote) = (0, None);
    let mut bytes = text.bytes().enumerate();
    while let Some((index, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => drop(bytes.next()),
            (Some(opened), _) if opened == byte => quote = None,
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, b'{') => depth += 1,
            (None, b'}') if depth == 0 => return Some(index),
            (None, b'}') => depth -= 1,
            _ => {}
        }
    }
    None
}

impl Template {
    pub fn render(&self, scope: &Scope) -> Result<Value, String> {
        self.render_within(scope, &mut { MAX_BYTES })
    }

    fn render_within(&self, scope: &Scope, room: &mut usize) -> Result<Value, String> {
        Ok(match self {
            Self::Constant(value) => value.clone(),
            Self::Whole(expression) => {
                let value = expression.evaluate(scope)?;
                let too_large =
                    || format!("it gives more than {} MiB; pass a file's path instead", MAX_BYTES >> 20);
                *room = room.checked_sub(value.to_string().len()).ok_or_else(too_large)?;
                value
            }
            Self::Text(parts) => {
                let parts = parts.iter().map(|part| part.render_within(scope, room).map(as_text));
                Value::String(parts.collect::<Result<_, _>>()?)
            }
            Self::List(items) => {
                items.iter().map(|item| item.render_within(scope, room)).collect::<Result<_, _>>()?
            }
            Self::Object(fields) => {
                let fields =
                    fields.iter().map(|(key, field)| Ok((key.clone(), field.render_within(scope, room)?)));
                Value::Object(fields.collect::<Result<_, String>>()?)
            }
        })
    }
}

/// Text as it is, and anything else as JSON.
pub fn as_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}
