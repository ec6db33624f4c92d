//! YAML as `kubectl` reads it, with the line of every value kept.

use std::collections::{BTreeMap, btree_map::Entry};

use granit_parser::{Event, Parser, ScalarStyle};
use serde_json::{Number, Value};

/// What anchors and aliases may copy in one file. A few nested ones could otherwise fill any memory.
const MAX_COPIED_BYTES: usize = 64 << 20;
const MAX_DEPTH: usize = 128;
const MAX_FAULTS: usize = 1000;

#[derive(Clone)]
pub struct Node {
    /// For a value in a mapping, the line of its key.
    pub line: usize,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Scalar(Value),
    List(Vec<Node>),
    /// Keys whose value is null are left out, as the API server leaves them out.
    Map(BTreeMap<String, Node>),
}

impl Node {
    pub fn get(&self, key: &str) -> Option<&Self> {
        if let Content::Map(fields) = &self.content { fields.get(key) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Content::Scalar(value) = &self.content { value.as_str() } else { None }
    }

    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(fields) => fields.iter().map(|(key, node)| (key.clone(), node.to_json())).collect(),
        }
    }

    /// The line of a path such as `spec.folders[1].name`, or of as much of it as is there.
    pub fn line_of(&self, path: &str) -> usize {
        let step = match &self.content {
            Content::List(items) => (path.strip_prefix('[').and_then(|rest| rest.split_once(']')))
                .and_then(|(index, rest)| Some((items.get(index.parse::<usize>().ok()?)?, rest))),
            Content::Map(fields) => {
                let path = path.strip_prefix('.').unwrap_or(path);
                // Keys may hold dots themselves.
                let mut ends = path.match_indices(['.', '[']).map(|(end, _)| end).chain([path.len()]);
                ends.find_map(|end| Some((fields.get(&path[..end])?, &path[end..])))
            }
            Content::Scalar(_) => None,
        };
        step.map_or(self.line, |(node, rest)| node.line_of(rest))
    }

    fn is_null(&self) -> bool {
        matches!(self.content, Content::Scalar(Value::Null))
    }

    /// Its size in bytes, roughly, and its depth.
    fn measure(&self) -> (usize, usize) {
        let add = |(size, depth): (usize, usize), (key, child): (&str, &Self)| {
            let (child_size, child_depth) = child.measure();
            (size + key.len() + child_size, depth.max(child_depth + 1))
        };
        let own = (size_of::<Self>() + self.text().map_or(0, str::len), 1);
        match &self.content {
            Content::Scalar(_) => own,
            Content::List(items) => items.iter().map(|item| ("", item)).fold(own, add),
            Content::Map(fields) => {
                // A `BTreeMap` takes room for eleven entries at a time.
                let own = (own.0 + 11 * size_of::<(String, Self)>(), own.1);
                fields.iter().map(|(key, node)| (key.as_str(), node)).fold(own, add)
            }
        }
    }
}

pub struct Fault {
    pub line: usize,
    pub path: String,
    pub message: String,
}

/// The documents that are not empty, up to the first error of syntax, and all that is wrong.
pub fn parse(text: &str) -> (Vec<Node>, Vec<Fault>) {
    let options = granit_parser::options! { block_scalar_eof_without_line_feed: true };
    let events = Parser::new_from_str_with_options(text, options);
    let mut reader = Reader {
        events: Box::new(events),
        anchors: BTreeMap::new(),
        copied: 0,
        path: Vec::new(),
        faults: Vec::new(),
    };
    let mut documents = Vec::new();
    loop {
        match reader.node() {
            Ok(Some(document)) if document.is_null() => {}
            Ok(Some(document)) => documents.push(document),
            Ok(None) => break,
            Err(fault) => break reader.faults.push(fault),
        }
    }
    (documents, reader.faults)
}

struct Reader<'a> {
    events: Box<dyn Iterator<Item = granit_parser::ParseResult<'a>> + 'a>,
    anchors: BTreeMap<usize, Node>,
    copied: usize,
    /// Steps such as `.spec` and `[0]`.
    path: Vec<String>,
    faults: Vec<Fault>,
}

impl Reader<'_> {
    /// The next node, or none at the end of a list, a mapping or the text.
    fn node(&mut self) -> Result<Option<Node>, Fault> {
        while let Some(event) = self.events.next() {
            let (event, span) = event.map_err(|error| {
                self.fault(error.marker().line(), format!("not valid YAML: {}", error.info()))
            })?;
            let line = span.start.line();
            if self.faults.len() >= MAX_FAULTS {
                return Err(
                    self.fault(line, format!("reading stops after {MAX_FAULTS} errors; fix those first"))
                );
            }
            let (content, anchor) = match event {
                Event::SequenceEnd | Event::MappingEnd => break,
                Event::Scalar(text, style, anchor, tag) => {
                    let typed = match tag.as_ref().map(|tag| tag.core_suffix()) {
                        None => style == ScalarStyle::Plain,
                        Some(Some(core)) => core != "str",
                        Some(None) => {
                            let advice =
                                "tags are not read; if this is text that starts with !, put it in quotes";
                            self.faults.push(self.fault(line, advice));
                            false
                        }
                    };
                    (Content::Scalar(if typed { plain(&text) } else { text.into() }), anchor)
                }
                Event::SequenceStart(_, anchor, _) => (self.list(line)?, anchor),
                Event::MappingStart(_, anchor, _) => (self.map(line)?, anchor),
                Event::Alias(anchor) => {
                    let node = self.anchors.get(&anchor).cloned();
                    let node =
                        node.ok_or_else(|| self.fault(line, "an alias cannot be inside its own anchor"))?;
                    self.count_copy(&node, line)?;
                    (node.content, 0)
                }
                _ => continue,
            };
            let node = Node { line, content };
            if anchor != 0 {
                self.count_copy(&node, line)?;
                self.anchors.insert(anchor, node.clone());
            }
            return Ok(Some(node));
        }
        Ok(None)
    }

    fn child(&mut self, step: String, line: usize) -> Result<Option<Node>, Fault> {
        self.check_depth(1, line)?;
        self.path.push(step);
        let child = self.node();
        self.path.pop();
        child
    }

    fn list(&mut self, line: usize) -> Result<Content, Fault> {
        let mut items = Vec::new();
        while let Some(item) = self.child(format!("[{}]", items.len()), line)? {
            items.push(item);
        }
        Ok(Content::List(items))
    }

    fn map(&mut self, line: usize) -> Result<Content, Fault> {
        let (mut fields, mut merged) = (BTreeMap::<String, Node>::new(), Vec::new());
        while let Some(Node { line, content }) = self.child(String::new(), line)? {
            let key = match content {
                Content::Scalar(Value::String(key)) => key,
                Content::Scalar(other) => other.to_string(),
                _ => {
                    return Err(
                        self.fault(line, "a key must be text; if this is a Helm template, render it first")
                    );
                }
            };
            let Some(value) = self.child(format!(".{key}"), line)? else { break };
            match (fields.entry(key), value.content) {
                (entry, Content::List(sources)) if entry.key() == "<<" => merged.extend(sources),
                (entry, content) if entry.key() == "<<" => merged.push(Node { line, content }),
                (Entry::Vacant(entry), content) => drop(entry.insert(Node { line, content })),
                (Entry::Occupied(first), _) => {
                    let message =
                        format!("the key `{}` is repeated from line {}", first.key(), first.get().line);
                    self.faults.push(self.fault(line, message));
                }
            }
        }
        for source in merged {
            let Content::Map(defaults) = source.content else {
                return Err(self.fault(source.line, "`<<` takes a mapping, or a list of them"));
            };
            for (key, node) in defaults {
                fields.entry(key).or_insert(node);
            }
        }
        fields.retain(|_, node| !node.is_null());
        Ok(Content::Map(fields))
    }

    fn count_copy(&mut self, node: &Node, line: usize) -> Result<(), Fault> {
        let (size, depth) = node.measure();
        self.copied += size;
        if self.copied > MAX_COPIED_BYTES {
            return Err(self.fault(
                line,
                format!("aliases expand to more than {} MiB; use fewer", MAX_COPIED_BYTES >> 20),
            ));
        }
        self.check_depth(depth, line)
    }

    fn check_depth(&self, more: usize, line: usize) -> Result<(), Fault> {
        if self.path.len() + more > MAX_DEPTH {
            return Err(Fault {
                line,
                path: String::new(),
                message: format!("nested deeper than {MAX_DEPTH} levels"),
            });
        }
        Ok(())
    }

    fn fault(&self, line: usize, message: impl Into<String>) -> Fault {
        Fault { line, path: self.path.concat().trim_start_matches('.').to_owned(), message: message.into() }
    }
}

/// What an unquoted scalar means to `kubectl`, which reads YAML 1.1.
fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => true.into(),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => false.into(),
        _ => number(text).map_or_else(|| text.into(), Value::Number),
    }
}

fn number(text: &str) -> Option<Number> {
    let digits =
        text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)).then(|| text.replace('_', ""))?;
    let mut radixes = [("0x", 16), ("0o", 8), ("0", 8), ("", 10)].into_iter();
    let whole = radixes.find_map(|(prefix, radix)| {
        let digits =
            digits.strip_prefix(prefix).filter(|rest| prefix.is_empty() || !rest.starts_with(['+', '-']))?;
        i64::from_str_radix(digits, radix).ok()
    });
    whole.map(Number::from).or_else(|| {
        let real: f64 = digits.parse().ok()?;
        if (real as i64) as f64 == real { Some((real as i64).into()) } else { Number::from_f64(real) }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn values(text: &str) -> Value {
        let (documents, faults) = parse(text);
        assert_eq!(faults.first().map(|fault| &fault.message), None);
        documents.iter().map(Node::to_json).collect()
    }

    fn faults(text: &str) -> Vec<String> {
        parse(text).1.iter().map(|fault| format!("{} {} {}", fault.line, fault.path, fault.message)).collect()
    }

    #[test]
    fn scalars_mean_what_they_mean_to_kubectl() {
        assert_eq!(
            values("[yes, Off, '1', !!str 2, 010, 0x10, 1_000, 1e3, -0.5, 0-1, 10m, nan, 2026-05-01, 1.2.3]"),
            json!([[
                true,
                false,
                "1",
                "2",
                8,
                16,
                1000,
                1000,
                -0.5,
                "0-1",
                "10m",
                "nan",
                "2026-05-01",
                "1.2.3"
            ]])
        );
    }

    #[test]
    fn empty_documents_and_null_fields_are_left_out() {
        assert_eq!(values("---\n# Source: a\n---\na:\nb: ''\n...\n---\n"), json!([{"b": ""}]));
    }

    #[test]
    fn a_mapping_outranks_what_it_merges_and_the_first_source_the_second() {
        let merged = values("- &a {x: 1, y: 1, w: 1}\n- &b {y: 2, z: 2}\n- {x: 3, <<: [*a, *b], w: null}");
        assert_eq!(merged[0][2], json!({"x": 3, "y": 1, "z": 2}));
    }

    #[test]
    fn every_repeated_key_is_reported_with_both_lines() {
        assert_eq!(
            faults("a:\n  - b: 1\n    b: 2\na: 3\n"),
            ["3 a[0] the key `b` is repeated from line 2", "4  the key `a` is repeated from line 1"]
        );
    }

    #[test]
    fn text_that_would_not_fit_in_memory_is_refused() {
        let levels = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
        let multiplied = format!("a0: &a0 {}\n{}", "x".repeat(1000), levels.collect::<String>());
        assert!(faults(&multiplied)[0].contains("aliases expand"));
        assert!(faults(&format!("{}{}", "[".repeat(200), "]".repeat(200)))[0].contains("nested deeper"));
        assert!(faults("&a [*a]")[0].contains("its own anchor"));
    }

    #[test]
    fn a_path_leads_to_its_line_or_the_nearest() {
        let document = &parse("a:\n  x.y/z:\n    - 1\n    - b: 2\n      c: 3\n").0[0];
        assert_eq!(
            ["a.x.y/z[1].c", "a.x.y/z[1].d", "a.x.y/z[9]", ""].map(|path| document.line_of(path)),
            [5, 4, 2, 1]
        );
    }
}
