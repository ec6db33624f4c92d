//! Tables, read as people save them and written so that text stays text.

mod layout;
mod read;
mod write;

use std::collections::{HashMap, HashSet};

pub use read::{ReadError, Table};
pub use write::{Format, WriteError, Writer};

/// One spelling for all the ways in which a column's name is typed.
pub fn comparable(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

/// Gives every column a name of its own: a second `fee` is `fee (2)`, and a third without one `column 3`.
pub fn distinct(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let (mut taken, mut counts, mut distinct) = (HashSet::new(), HashMap::new(), Vec::new());
    for name in names {
        let number = distinct.len() + 1;
        let base = match name.as_ref().trim() {
            "" => format!("column {number}"),
            name => name.to_owned(),
        };
        let (mut name, count) = (base.clone(), counts.entry(comparable(&base)).or_insert(1));
        while !taken.insert(comparable(&name)) {
            *count += 1;
            name = format!("{base} ({count})");
        }
        distinct.push(name);
    }
    distinct
}
