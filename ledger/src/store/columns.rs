//! How our types are kept in columns, which are of four kinds.

use std::sync::Arc;

use rusqlite::ToSql;
use rusqlite::types::{ToSqlOutput, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::Query;
use sqlx::{Postgres, Row as _};
use uuid::Uuid;

use crate::entry::Salt;
use crate::{Digest, Error, PublicKey, RunId, Signature};

/// PostgreSQL wants to know the kind of a null too.
pub enum Value {
    Integer(Option<i64>),
    Boolean(Option<bool>),
    Blob(Option<Vec<u8>>),
    Text(Option<Arc<str>>),
}

type PostgresQuery = Query<'static, Postgres, PgArguments>;

impl ToSql for Value {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::Borrowed(match self {
            Self::Integer(Some(number)) => ValueRef::Integer(*number),
            Self::Boolean(Some(truth)) => ValueRef::Integer(i64::from(*truth)),
            Self::Blob(Some(bytes)) => ValueRef::Blob(bytes),
            Self::Text(Some(text)) => ValueRef::Text(text.as_bytes()),
            _ => ValueRef::Null,
        }))
    }
}

impl Value {
    pub fn bind_to_postgres(query: PostgresQuery, value: Self) -> PostgresQuery {
        match value {
            Self::Integer(value) => query.bind(value),
            Self::Boolean(value) => query.bind(value),
            Self::Blob(value) => query.bind(value),
            // It would refuse the statement, and so fail a whole commit for one caller's odd name.
            Self::Text(Some(text)) if text.contains('\0') => query.bind(text.replace('\0', "\u{fffd}")),
            Self::Text(value) => query.bind(value.as_deref()),
        }
    }
}

macro_rules! written {
    ($kind:ident: $($name:ty => $convert:expr),+ $(,)?) => {$(
        impl From<Option<$name>> for Value {
            fn from(value: Option<$name>) -> Self {
                Self::$kind(value.map($convert))
            }
        }

        impl From<$name> for Value {
            fn from(value: $name) -> Self {
                Some(value).into()
            }
        }
    )+};
}
written!(Integer: i64 => i64::from, u32 => i64::from, u64 => |value| value.try_into().unwrap_or(i64::MAX));
written!(Boolean: bool => bool::from);
written!(Text: &str => Arc::from, &String => |text| text.as_str().into(), Arc<str> => Arc::from);
written!(Blob: Vec<u8> => Vec::from);

pub enum Row {
    Sqlite(Vec<Cell>),
    Postgres(PgRow),
}

/// Text is kept as bytes, because a damaged file can hold any.
pub enum Cell {
    Null,
    Integer(i64),
    Bytes(Vec<u8>),
}

impl Row {
    pub fn of_sqlite(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        let cell = |column| match row.get_ref(column)? {
            ValueRef::Integer(number) => Ok(Cell::Integer(number)),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Ok(Cell::Bytes(bytes.to_vec())),
            ValueRef::Null | ValueRef::Real(_) => Ok(Cell::Null),
        };
        (0..row.as_ref().column_count()).map(cell).collect::<Result<_, _>>().map(Self::Sqlite)
    }

    pub fn get<T: Column>(&self, column: usize) -> Result<T, Error> {
        T::read(self, column).ok_or_else(|| Error::Unusable(format!("a row is damaged in column {column}")))
    }

    /// Of a text or a blob.
    pub fn bytes(&self, column: usize) -> Option<&[u8]> {
        match self {
            Self::Sqlite(cells) => match cells.get(column)? {
                Cell::Bytes(bytes) => Some(bytes),
                _ => None,
            },
            Self::Postgres(row) => row.try_get_unchecked(column).ok()?,
        }
    }

    fn integer(&self, column: usize) -> Option<i64> {
        match self {
            Self::Sqlite(cells) => match cells.get(column)? {
                Cell::Integer(number) => Some(*number),
                _ => None,
            },
            Self::Postgres(row) => row.try_get_unchecked(column).ok()?,
        }
    }

    fn boolean(&self, column: usize) -> Option<bool> {
        match self {
            Self::Sqlite(_) => self.integer(column).map(|number| number != 0),
            Self::Postgres(row) => row.try_get_unchecked(column).ok()?,
        }
    }

    fn text(&self, column: usize) -> Option<&str> {
        std::str::from_utf8(self.bytes(column)?).ok()
    }
}

pub trait Column: Sized {
    /// `None` if it is null or damaged.
    fn read(row: &Row, column: usize) -> Option<Self>;
}

macro_rules! read {
    ($kind:ident: $($name:ty => $convert:expr),+ $(,)?) => {$(
        impl Column for $name {
            fn read(row: &Row, column: usize) -> Option<Self> {
                row.$kind(column).and_then($convert)
            }
        }
    )+};
}
read!(integer: i64 => Some, u32 => |value| value.try_into().ok(), u64 => |value| value.try_into().ok());
read!(boolean: bool => Some);
read!(text: String => |text| Some(text.to_owned()));
read!(bytes: Vec<u8> => |bytes| Some(bytes.to_vec()));

macro_rules! blob {
    ($name:ty, $to_bytes:expr, $from_bytes:expr) => {
        written!(Blob: $name => |value| ($to_bytes)(value).to_vec());
        read!(bytes: $name => |bytes: &[u8]| bytes.try_into().ok().map($from_bytes));
    };
}
blob!(Digest, |Digest(bytes)| bytes, Digest);
blob!(PublicKey, |PublicKey(bytes)| bytes, PublicKey);
blob!(Signature, |Signature(bytes)| bytes, Signature);
blob!(Salt, |Salt(bytes)| bytes, Salt);
blob!(RunId, |RunId(id)| id.into_bytes(), |bytes| RunId(Uuid::from_bytes(bytes)));

impl<T: Column> Column for Option<T> {
    fn read(row: &Row, column: usize) -> Option<Self> {
        Some(T::read(row, column))
    }
}

/// A value kept as JSON text.
pub struct Json<T>(pub T);

impl<T: Serialize> Json<T> {
    pub fn text(&self) -> String {
        serde_json::to_string(&self.0).expect("our maps have strings for keys")
    }
}

impl<T: Serialize> From<Json<T>> for Value {
    fn from(json: Json<T>) -> Self {
        json.text().as_str().into()
    }
}

impl<T: DeserializeOwned> Column for Json<T> {
    fn read(row: &Row, column: usize) -> Option<Self> {
        serde_json::from_str(row.text(column)?).ok().map(Self)
    }
}

pub trait FromRow: Sized {
    fn from_row(row: &Row) -> Result<Self, Error>;
}

impl<T: Column> FromRow for T {
    fn from_row(row: &Row) -> Result<Self, Error> {
        row.get(0)
    }
}

macro_rules! tuple {
    ($($name:ident $column:literal),+) => {
        impl<$($name: Column),+> FromRow for ($($name,)+) {
            fn from_row(row: &Row) -> Result<Self, Error> {
                Ok(($(row.get::<$name>($column)?,)+))
            }
        }
    };
}
tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
