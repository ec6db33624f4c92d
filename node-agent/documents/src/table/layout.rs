//! Finding the delimiter and the header among a table's first rows.

use std::{cmp::Reverse, collections::BTreeMap};

use csv::StringRecord;

use super::comparable;

/// How many cells a row has, without the empty ones at its end.
pub(super) fn extent(row: &StringRecord) -> usize {
    row.len() - row.iter().rev().take_while(|cell| cell.trim().is_empty()).count()
}

/// The first rows that are not empty, as one delimiter splits them.
pub(super) struct Sample {
    pub delimiter: u8,
    pub rows: Vec<StringRecord>,
}

impl Sample {
    /// The first row that names every wanted column.
    fn row_naming(&self, wanted: &[String]) -> Option<usize> {
        let names_all = |row: &StringRecord| {
            wanted.iter().all(|name| row.iter().any(|cell| comparable(cell) == comparable(name)))
        };
        self.rows.iter().position(names_all).filter(|_| !wanted.is_empty())
    }

    /// Or else the first that is as wide as most rows are. A title is narrower.
    pub fn header(&self, wanted: &[String]) -> usize {
        self.row_naming(wanted).unwrap_or_else(|| {
            let usual = most_common(self.rows.iter().map(extent).filter(|&cells| cells > 1));
            self.rows.iter().position(|row| extent(row) >= usual.map_or(1, |(cells, _)| cells)).unwrap_or(0)
        })
    }

    /// The right delimiter shows the wanted columns, and gives most rows the same number of cells.
    pub fn merit(&self, wanted: &[String]) -> impl Ord + use<> {
        let (cells, rows) = self.usual_length().unwrap_or_default();
        (self.row_naming(wanted).is_some(), rows, cells)
    }

    /// Whether this delimiter splits nothing, or only some sentences of a single column.
    pub fn is_one_column(&self, wanted: &[String]) -> bool {
        match self.row_naming(wanted) {
            Some(header) => self.rows[header].len() == 1,
            None => self.rows.iter().filter(|row| row.len() > 1).count() * 2 < self.rows.len(),
        }
    }

    fn usual_length(&self) -> Option<(usize, usize)> {
        most_common(self.rows.iter().map(StringRecord::len).filter(|&cells| cells > 1))
    }
}

/// The value, the higher of equals, and how often it occurs.
fn most_common(values: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts.into_iter().min_by_key(|&(value, count)| Reverse((count, value)))
}
