//! Puts streamed pieces of tool calls together.
//!
//! By the book a piece's index says which call it belongs to. Real servers leave the index out, give every
//! call the same one, leave ids out, and repeat ids and names, so each of these counts as evidence.

use aedile_engine::ToolCall;
use serde_json::{Map, Value};

use super::ids::CallIds;
use crate::Failure;

const MAX_CALLS: usize = 128;

/// An empty string stands for a field that was absent or null.
#[derive(Default)]
pub(super) struct Piece<'a> {
    pub index: Option<u64>,
    pub id: &'a str,
    pub name: &'a str,
    pub arguments: &'a str,
}

#[derive(Default)]
pub(super) struct Calls(Vec<Call>);

#[derive(Default)]
struct Call {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    braces: Braces,
}

impl Calls {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|call| call.id.len() + call.name.len() + call.arguments.len()).sum()
    }

    pub fn add(&mut self, piece: Piece) -> Result<(), Failure> {
        if let Some(at) = self.likeliest(&piece).filter(|at| !self.0[*at].is_followed_by(&piece)) {
            self.0[at].extend(&piece);
        } else if [piece.id, piece.name, piece.arguments] != [""; 3] {
            if self.0.len() == MAX_CALLS {
                return Err(Failure::invalid(format!("the reply has over {MAX_CALLS} tool calls")));
            }
            let mut call = Call { index: piece.index, ..Call::default() };
            call.extend(&piece);
            self.0.push(call);
        }
        Ok(())
    }

    fn likeliest(&self, piece: &Piece) -> Option<usize> {
        let last = |test: &dyn Fn(&Call) -> bool| self.0.iter().rposition(test);
        let same_id = |call: &Call| !piece.id.is_empty() && call.id == piece.id;
        let same_index =
            |call: &Call| piece.index.is_none() || call.index.is_none() || call.index == piece.index;
        last(&|call| same_id(call) && same_index(call))
            .or_else(|| last(&|call| same_id(call) && piece.name.is_empty()))
            .or_else(|| last(&same_index))
    }

    pub fn finish(self) -> Result<Vec<ToolCall>, Failure> {
        let mut distinct: Vec<(&Call, Value)> = Vec::new();
        for call in &self.0 {
            let arguments = call.parse()?;
            // A server that sends one call twice must not have it run twice.
            let repeated = distinct.iter().any(|(earlier, parsed)| {
                !call.id.is_empty()
                    && (&earlier.id, &earlier.name, parsed) == (&call.id, &call.name, &arguments)
            });
            if !repeated {
                distinct.push((call, arguments));
            }
        }
        let mut ids = CallIds::new(|_| true);
        let calls = distinct.into_iter();
        Ok(calls
            .map(|(call, arguments)| ToolCall {
                id: ids.for_call(&call.id).into_owned(),
                name: call.name.clone(),
                arguments,
            })
            .collect())
    }
}

impl Call {
    /// Whether the piece begins another call, instead of going on with this one.
    fn is_followed_by(&self, piece: &Piece) -> bool {
        let other_id = !piece.id.is_empty() && !self.id.is_empty() && piece.id != self.id;
        if piece.name.is_empty() || self.name.is_empty() {
            return other_id && self.braces.closed;
        }
        let other_name = piece.name != self.name;
        if self.braces.closed {
            let anonymous = piece.index.is_none() && piece.id.is_empty();
            let more_arguments = !piece.arguments.trim().is_empty() && !self.is_placeholder();
            other_id || other_name || anonymous || more_arguments
        } else {
            other_id || (other_name && piece.index.is_none())
        }
    }

    /// Some servers open a call with `{}` and then send its real arguments.
    fn is_placeholder(&self) -> bool {
        self.arguments == "{}"
    }

    fn extend(&mut self, piece: &Piece) {
        if self.id.is_empty() {
            self.id = piece.id.to_owned();
        }
        if piece.name != self.name {
            self.name.push_str(piece.name);
        }
        if self.is_placeholder() && !piece.arguments.trim().is_empty() {
            (self.arguments, self.braces) = Default::default();
        }
        self.arguments.push_str(piece.arguments);
        self.braces.read(piece.arguments);
    }

    fn parse(&self) -> Result<Value, Failure> {
        if self.name.is_empty() {
            return Err(Failure::invalid("a tool call has no name"));
        }
        if matches!(self.arguments.trim(), "" | "null") {
            return Ok(Map::new().into());
        }
        serde_json::from_str(&self.arguments).map(Value::Object).map_err(|error| {
            let problem = if error.is_eof() { "were truncated" } else { "are not a JSON object" };
            Failure::invalid(format!("the arguments of a call to {} {problem}", self.name))
        })
    }
}

/// Tells when a JSON object has closed, without parsing it again for every piece.
#[derive(Default)]
struct Braces {
    depth: usize,
    in_string: bool,
    escaped: bool,
    closed: bool,
}

impl Braces {
    fn read(&mut self, text: &str) {
        for byte in text.bytes() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                b'{' if !self.in_string => self.depth += 1,
                b'}' if !self.in_string => {
                    self.depth = self.depth.saturating_sub(1);
                    self.closed |= self.depth == 0;
                }
                _ => {}
            }
        }
    }
}
