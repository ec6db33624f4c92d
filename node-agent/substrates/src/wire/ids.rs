//! Call ids that a server will accept.
//!
//! A conversation can move between servers, and one server's ids may repeat from turn to turn or break
//! another's rules.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

pub(super) struct CallIds<'a> {
    is_legal: fn(&str) -> bool,
    used: HashSet<Cow<'a, str>>,
    /// The ids whose latest call was given another.
    replaced: HashMap<&'a str, Cow<'a, str>>,
    invented: usize,
}

impl<'a> CallIds<'a> {
    pub fn new(is_legal: fn(&str) -> bool) -> Self {
        Self { is_legal, used: HashSet::new(), replaced: HashMap::new(), invented: 0 }
    }

    /// The id as it is where that will do, or else a new one.
    pub fn for_call(&mut self, id: &'a str) -> Cow<'a, str> {
        let mut chosen = Cow::from(id);
        while chosen.is_empty() || !(self.is_legal)(&chosen) || !self.used.insert(chosen.clone()) {
            self.invented += 1;
            // Nine letters and digits suit the strictest servers.
            chosen = format!("call{:05}", self.invented).into();
        }
        if chosen != id {
            self.replaced.insert(id, chosen.clone());
        }
        chosen
    }

    /// What the latest call with this id was given.
    pub fn for_result(&self, id: &'a str) -> Cow<'a, str> {
        self.replaced.get(id).cloned().unwrap_or(id.into())
    }
}
