//! The text of an office document's XML. What no [`Role`] claims is kept for classification.

use quick_xml::{
    Reader, XmlVersion,
    escape::resolve_xml_entity,
    events::{BytesStart, Event},
};

use crate::{Fault, fault::damaged};

/// Attributes that hold what people typed.
const TYPED: [&str; 11] = [
    "author",
    "descr",
    "displayName",
    "error",
    "href",
    "instr",
    "name",
    "prompt",
    "string-value",
    "title",
    "tooltip",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Other,
    /// The characters in it are words.
    Words,
    /// It ends a line.
    Paragraph,
    /// Both of those.
    WordsAndParagraph,
    Row,
    Cell,
    Character(char),
    Picture,
    /// Shown after the main text.
    Note,
    /// Not shown, as deleted words are not.
    Aside,
    /// Geometry, or a repeat of what is read elsewhere.
    Silent,
}

/// Takes the names of an element's parent and of the element, without prefixes.
pub(super) type Dialect = fn(&str, &str) -> Role;

pub(super) fn open_xml(parent: &str, name: &str) -> Role {
    match (parent, name) {
        ("c", "v" | "is") | (_, "Fallback" | "tabs" | "tabLst") => Role::Silent,
        ("from" | "to", _) | (_, "posOffset" | "Anchor") => Role::Silent,
        (_, "t") => Role::Words,
        (_, "delText" | "instrText" | "moveFrom") => Role::Aside,
        (_, "p" | "comment") => Role::Paragraph,
        (_, "tr") => Role::Row,
        (_, "tc") => Role::Cell,
        (_, "tab") => Role::Character('\t'),
        (_, "br" | "cr") => Role::Character('\n'),
        (_, "noBreakHyphen") => Role::Character('-'),
        (_, "blip" | "imagedata") => Role::Picture,
        _ => Role::Other,
    }
}

pub(super) fn open_document(_: &str, name: &str) -> Role {
    match name {
        "p" | "h" => Role::WordsAndParagraph,
        "table-row" => Role::Row,
        "table-cell" | "covered-table-cell" => Role::Cell,
        "s" => Role::Character(' '),
        "tab" => Role::Character('\t'),
        "line-break" => Role::Character('\n'),
        "image" => Role::Picture,
        "note-body" | "annotation" => Role::Note,
        "tracked-changes" | "creator" | "creator-initials" | "desc" | "title" => Role::Aside,
        "note-citation" | "date" | "config-item-set" | "binary-data" => Role::Silent,
        _ => Role::Other,
    }
}

#[derive(Default)]
pub(super) struct Flat {
    pub shown: String,
    pub notes: String,
    aside: String,
    loose: String,
    pub has_pictures: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sink {
    Shown,
    Notes,
    Aside,
    Nowhere,
}

/// An element that is open.
#[derive(Clone, Copy)]
struct Frame {
    /// Where its name starts among those of the open elements.
    name: usize,
    role: Role,
    sink: Sink,
    in_words: bool,
    in_cell: bool,
}

impl Frame {
    const ROOT: Self =
        Self { name: 0, role: Role::Other, sink: Sink::Shown, in_words: false, in_cell: false };

    fn child(self, name: usize, role: Role) -> Self {
        let sink = match (self.sink, role) {
            (Sink::Nowhere, _) | (_, Role::Silent) => Sink::Nowhere,
            (Sink::Aside, _) | (_, Role::Aside) => Sink::Aside,
            (_, Role::Note) => Sink::Notes,
            (sink, _) => sink,
        };
        let in_words = self.in_words || matches!(role, Role::Words | Role::WordsAndParagraph | Role::Aside);
        Self { name, role, sink, in_words, in_cell: role == Role::Cell || self.in_cell && role != Role::Note }
    }
}

impl Flat {
    pub fn of(xml: &str, dialect: Dialect) -> Result<Self, Fault> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let (mut flat, mut open, mut names) = (Self::default(), Vec::new(), String::new());
        loop {
            let frame = open.last().copied().unwrap_or(Frame::ROOT);
            match reader.read_event().map_err(damaged)? {
                Event::Start(element) => {
                    let name = element.local_name().into_inner();
                    open.push(frame.child(names.len(), dialect(&names[frame.name..], name)));
                    names.push_str(name);
                    flat.attributes(&element);
                }
                Event::End(_) => {
                    open.pop();
                    names.truncate(frame.name);
                    flat.close(frame);
                }
                Event::Text(text) => flat.characters(frame, &text),
                Event::CData(text) => flat.characters(frame, &text),
                Event::GeneralRef(reference) => match reference.resolve_char_ref().map_err(damaged)? {
                    Some(character) => flat.characters(frame, character.encode_utf8(&mut [0; 4])),
                    None => flat.characters(frame, resolve_xml_entity(&reference).ok_or(Fault::Damaged)?),
                },
                Event::Eof if open.is_empty() => return Ok(flat),
                Event::Eof => return Err(Fault::Damaged),
                _ => {}
            }
        }
    }

    /// What is neither `shown` nor `notes`.
    pub fn rest(&self) -> String {
        [self.aside.as_str(), &self.loose].join("\n\n")
    }

    pub fn everything(&self) -> String {
        [self.shown.as_str(), &self.notes, &self.rest()].join("\n\n")
    }

    fn sink(&mut self, frame: Frame) -> Option<&mut String> {
        match frame.sink {
            Sink::Shown => Some(&mut self.shown),
            Sink::Notes => Some(&mut self.notes),
            Sink::Aside => Some(&mut self.aside),
            Sink::Nowhere => None,
        }
    }

    fn characters(&mut self, frame: Frame, text: &str) {
        let is_indentation = self.loose.ends_with('\n') && text.trim().is_empty();
        match self.sink(frame) {
            Some(sink) if frame.in_words => sink.push_str(text),
            Some(_) if !is_indentation => self.loose.push_str(text),
            _ => {}
        }
    }

    fn attributes(&mut self, element: &BytesStart) {
        for attribute in element.attributes().with_checks(false).flatten() {
            let typed = match (element.local_name().into_inner(), attribute.key.local_name().into_inner()) {
                ("Relationship", "Target") => attribute.value.contains(':'),
                // A pivot table's copy of a cell, and a Word document's variables.
                ("s", "v") | ("docVar", "val") => true,
                (_, key) => TYPED.contains(&key),
            };
            if typed {
                let value = attribute.normalized_value(XmlVersion::Implicit1_0);
                self.loose.extend([value.as_deref().unwrap_or(&attribute.value), "\n\n"]);
            }
        }
    }

    fn close(&mut self, frame: Frame) {
        end_with(&mut self.loose, "\n\n");
        self.has_pictures |= frame.role == Role::Picture;
        let is_paragraph = matches!(frame.role, Role::Paragraph | Role::WordsAndParagraph);
        if is_paragraph {
            end_with(&mut self.aside, "\n\n");
        }
        let Some(sink) = self.sink(frame) else { return };
        match frame.role {
            // A row stays on one line, so that each cell stays under its heading.
            Role::Character('\n') if frame.in_cell => sink.push(' '),
            _ if is_paragraph && frame.in_cell => end_with(sink, " "),
            _ if is_paragraph => end_with(sink, "\n"),
            Role::Character(character) => sink.push(character),
            Role::Cell => sink.push_str("| "),
            Role::Row => {
                sink.truncate(sink.strip_suffix("| ").unwrap_or(sink).trim_end_matches(' ').len());
                sink.push('\n');
            }
            _ => {}
        }
    }
}

fn end_with(text: &mut String, ending: &str) {
    if !text.is_empty() && !text.ends_with(ending) && !text.ends_with('\n') {
        text.push_str(ending);
    }
}

/// For each element of this name, the values of these attributes. A key may name a prefix.
pub(super) fn attributes<const N: usize>(
    xml: &str,
    name: &str,
    keys: [&str; N],
) -> Result<Vec<[String; N]>, Fault> {
    let (mut reader, mut found) = (Reader::from_str(xml), Vec::new());
    loop {
        match reader.read_event().map_err(damaged)? {
            Event::Start(element) | Event::Empty(element) if element.local_name().into_inner() == name => {
                found.push(keys.map(|key| {
                    let attribute =
                        element.attributes().flatten().find(|attribute| attribute.key.0.ends_with(key));
                    let value =
                        attribute.and_then(|found| found.normalized_value(XmlVersion::Implicit1_0).ok());
                    value.unwrap_or_default().into_owned()
                }));
            }
            Event::Eof => return Ok(found),
            _ => {}
        }
    }
}
