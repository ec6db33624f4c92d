//! A request's JSON, kept as it was written. Only the top level is taken apart.

use std::{borrow::Cow, collections::BTreeMap, fmt, ops::Range};

use memchr::{memchr2, memchr2_iter};
use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, Visitor},
};
use serde_json::value::RawValue;

const MAX_FIELDS: usize = 256;
/// Each string is judged by the keys that lead to it, so depth multiplies the work.
const MAX_DEPTH: usize = 128;

/// It has no `Debug`, because it is material. Of a repeated field only the last is kept, and so sent.
#[derive(Clone)]
pub struct Body(BTreeMap<String, Box<RawValue>>);

/// A string that is a value, at any depth.
pub struct Text<'a> {
    /// The keys that lead to it, the field's first. Arrays do not show.
    pub path: &'a [Cow<'a, str>],
    /// With its quotes and escapes.
    literal: &'a str,
    /// In the field's JSON.
    pub(super) span: Range<usize>,
}

impl Text<'_> {
    pub fn read(&self) -> Cow<'_, str> {
        unquoted(self.literal)
    }

    pub fn key(&self) -> &str {
        self.path.last().map_or("", AsRef::as_ref)
    }

    pub fn bytes(&self) -> usize {
        self.literal.len() - 2
    }
}

impl Body {
    pub fn parse(json: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(json)
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, &RawValue)> {
        self.0.iter().map(|(name, value)| (name.as_str(), &**value))
    }

    /// A field that is null counts as absent.
    pub fn raw(&self, name: &str) -> Option<&RawValue> {
        self.0.get(name).map(Box::as_ref).filter(|value| value.get() != "null")
    }

    /// The error names the field, and may quote it.
    pub fn get<'a, T: Deserialize<'a>>(&'a self, name: &str) -> Result<Option<T>, String> {
        let read = self.raw(name).map(|value| serde_json::from_str(value.get()));
        read.transpose().map_err(|error| format!("`{name}` is not valid: {error}"))
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// Shows `each` every string, those under repeated keys too. Returns about how many values there are.
    pub fn texts(&self, mut each: impl FnMut(&Text)) -> usize {
        self.fields().map(|(name, value)| walk(name, value, &mut each)).sum()
    }

    /// The same JSON, but for the strings that `rewrite` gives another text for.
    pub(super) fn rewritten(&self, mut rewrite: impl FnMut(&Text) -> Option<String>) -> Option<Self> {
        let fields = self.fields().map(|(name, value)| {
            let (mut json, mut copied) = (String::new(), 0);
            walk(name, value, |text| {
                if let Some(new) = rewrite(text) {
                    json.push_str(&value.get()[copied..text.span.start]);
                    json.push_str(&serde_json::Value::from(new).to_string());
                    copied = text.span.end;
                }
            });
            Some((name.to_owned(), RawValue::from_string(json + &value.get()[copied..]).ok()?))
        });
        fields.collect::<Option<_>>().map(Self)
    }
}

/// serde has checked the syntax, so quotes and braces are all there is to follow.
pub(super) fn walk(field: &str, value: &RawValue, mut each: impl FnMut(&Text)) -> usize {
    let json = value.get();
    let (bytes, mut path, mut at, mut values) = (json.as_bytes(), vec![Cow::from(field)], 0, 1);
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        values += usize::from(matches!(byte, b'{' | b'[' | b','));
        match byte {
            b'{' => path.push(Cow::default()),
            b'}' => drop(path.pop()),
            b'"' => {
                at = end_of_string(bytes, at);
                let literal = &json[start..at];
                match (bytes[at..].trim_ascii_start().first(), path.last_mut()) {
                    (Some(b':'), Some(key)) => *key = unquoted(literal),
                    _ => each(&Text { path: &path, literal, span: start..at }),
                }
            }
            _ => {}
        }
    }
    values
}

/// serde sets no limit on a value that it leaves as it was written.
fn is_too_deep(json: &[u8]) -> bool {
    if memchr2_iter(b'{', b'[', json).nth(MAX_DEPTH).is_none() {
        return false;
    }
    let (mut at, mut depth) = (0, 0);
    while let Some(&byte) = json.get(at).filter(|_| depth <= MAX_DEPTH) {
        at += 1;
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b'"' => at = end_of_string(json, at),
            _ => {}
        }
    }
    depth > MAX_DEPTH
}

fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    while let Some(ahead) = memchr2(b'"', b'\\', &bytes[at..]) {
        if bytes[at + ahead] == b'"' {
            return at + ahead + 1;
        }
        at += ahead + 2;
    }
    bytes.len()
}

/// Half a surrogate pair is no text, so such a string keeps its escapes, which the classifier reads too.
fn unquoted(literal: &str) -> Cow<'_, str> {
    let inner = &literal[1..literal.len() - 1];
    if inner.contains('\\') {
        serde_json::from_str::<String>(literal).map_or(inner.into(), Cow::from)
    } else {
        inner.into()
    }
}

impl<'de> Deserialize<'de> for Body {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(BTreeMap::new()))
    }
}

impl<'de> Visitor<'de> for Body {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, value)) = map.next_entry::<_, Box<RawValue>>()? {
            if is_too_deep(value.get().as_bytes()) {
                return Err(A::Error::custom(format_args!("it nests deeper than {MAX_DEPTH} levels")));
            }
            self.0.insert(name, value);
            if self.0.len() > MAX_FIELDS {
                return Err(A::Error::custom(format_args!("it has over {MAX_FIELDS} fields")));
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ODD: &str = r#"{"a": [{"b\u0062" : "x\"}:", "bb": {"c": ["\\", 1e400]}}, "y"], "d": "\ud800 é"}"#;

    #[test]
    fn every_string_is_seen_with_its_path() {
        let mut seen = Vec::new();
        Body::parse(ODD.as_bytes())
            .unwrap()
            .texts(|text| seen.push(format!("{} {}", text.path.join("."), text.read())));
        assert_eq!(seen, ["a.bb x\"}:", "a.bb.c \\", "a y", "d \\ud800 é"]);
    }

    #[test]
    fn depth_is_bounded_and_brackets_in_a_string_are_none() {
        let nested =
            |depth| format!(r#"{{"a": {}"{}"{}}}"#, "[".repeat(depth), "{".repeat(999), "]".repeat(depth));
        assert!(Body::parse(nested(MAX_DEPTH).as_bytes()).is_ok());
        assert!(Body::parse(nested(MAX_DEPTH + 1).as_bytes()).is_err());
    }

    #[test]
    fn rewriting_changes_nothing_else() {
        let body = Body::parse(ODD.as_bytes()).unwrap();
        let body = body.rewritten(|text| (text.read() == "y").then(|| "\"z\"".to_owned())).unwrap();
        assert_eq!(
            body.raw("a").unwrap().get(),
            r#"[{"b\u0062" : "x\"}:", "bb": {"c": ["\\", 1e400]}}, "\"z\""]"#
        );
    }
}
