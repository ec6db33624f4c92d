//! Call ids that a server will accept.
//!
//! A conversation can move between servers, and one server's ids may repeat from turn to turn or break
//! another's rules.

use std::collections::{HashMap, HashSet};

pub(super) struct CallIds<'a> {
    is_legal: fn(&str) -> bool,
    used: HashSet<String>,
    latest: HashMap<&'a str, String>,
    invented: usize,
}

impl<'a> CallIds<'a> {
    pub fn new(is_legal: fn(&str) -> bool) -> Self {
        Self { is_legal, used: HashSet::new(), latest: HashMap::new(), invented: 0 }
    }

    /// The id as it is where that will do, or else a new one.
    pub fn for_call(&mut self, id: &'a str) -> String {
        let mut chosen = id.to_owned();
        while chosen.is_empty() || !(self.is_legal)(&chosen) || !self.used.insert(chosen.clone()) {
            self.invented += 1;
            // Nine letters and digits suit the strictest servers.
            chosen = format!("call{:05}", self.invented);
        }
        self.latest.insert(id, chosen.clone());
        chosen
    }

    /// What the latest call with this id was given.
    pub fn for_result<'b>(&'b self, id: &'b str) -> &'b str {
        self.latest.get(id).map_or(id, String::as_str)
    }
}
