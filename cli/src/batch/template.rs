//! Text with `{COLUMN}` in it. What is put in is never looked at again.

use aedile_documents::table::comparable;

use crate::{exit::Usage, words};

pub struct Template<Name = usize>(Vec<Piece<Name>>);

enum Piece<Name> {
    Text(String),
    Cell(Name),
}

impl Template<String> {
    /// `{{` and `}}` are braces.
    pub fn parse(mut text: &str) -> Result<Self, Usage> {
        let mut pieces = Vec::new();
        while let Some(brace) = text.find(['{', '}']) {
            let (before, rest) = text.split_at(brace);
            pieces.push(Piece::Text(before.to_owned()));
            if rest.starts_with("{{") || rest.starts_with("}}") {
                pieces.push(Piece::Text(rest[..1].to_owned()));
                text = &rest[2..];
                continue;
            }
            let name;
            (name, text) =
                (rest.strip_prefix('{').and_then(|rest| rest.split_once('}'))).ok_or_else(|| {
                    Usage("a brace is not part of {COLUMN}; write it twice to mean the brace itself".into())
                })?;
            pieces.push(Piece::Cell(name.to_owned()));
        }
        pieces.push(Piece::Text(text.to_owned()));
        Ok(Self(pieces))
    }

    pub fn bind(self, columns: &[String]) -> Result<Template, Usage> {
        let bind = |piece| match piece {
            Piece::Text(text) => Ok(Piece::Text(text)),
            Piece::Cell(name) => position(columns, name).map(Piece::Cell),
        };
        self.0.into_iter().map(bind).collect::<Result<_, _>>().map(Template)
    }
}

pub fn position(columns: &[String], name: String) -> Result<usize, Usage> {
    columns.iter().position(|column| comparable(column) == comparable(&name)).ok_or_else(|| {
        let known = words::list(columns);
        Usage(format!("there is no column {name:?}; there are {known}. For a brace itself, write it twice"))
    })
}

impl<Name> Template<Name> {
    pub fn cells(&self) -> impl Iterator<Item = &Name> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Cell(name) => Some(name),
            Piece::Text(_) => None,
        })
    }
}

impl Template {
    pub fn cell(column: usize) -> Self {
        Self(vec![Piece::Cell(column)])
    }

    /// Adds a line `NAME: cell` for each of these columns.
    pub fn append<'a>(&mut self, columns: impl Iterator<Item = (usize, &'a String)>) {
        self.0.push(Piece::Text("\n".into()));
        columns.for_each(|(column, name)| {
            self.0.extend([Piece::Text(format!("\n{name}: ")), Piece::Cell(column)])
        });
    }

    pub fn fill(&self, cells: &[String]) -> String {
        let pieces = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => text.as_str(),
            Piece::Cell(column) => &cells[*column],
        });
        pieces.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(text: &str) -> Result<String, Usage> {
        Ok(Template::parse(text)?.bind(&["Due date".into(), "b".into()])?.fill(&["{b}".into(), "é".into()]))
    }

    #[test]
    fn a_cell_is_put_in_once_and_as_it_is() {
        assert_eq!(fill(r#"{ due  DATE} as {{"b": {b}}}"#).unwrap(), r#"{b} as {"b": é}"#);
    }

    #[test]
    fn a_mistake_names_the_way_out() {
        assert!(fill("{c}").unwrap_err().0.contains("there are Due date, b"));
        assert!(["{b", "b}"].iter().all(|text| fill(text).unwrap_err().0.contains("write it twice")));
    }
}
