//! Copying a whole SQLite ledger: to another file, or into PostgreSQL.

use std::fs::File;
use std::io;
use std::path::Path;

use tokio::sync::mpsc;

use super::columns::{Row, Value};
use super::{Database, Db, Store, chunks, ledger, sqlite};
use crate::Error;
use crate::keys::folder_of;

/// A move holds about this much of a table at a time.
const HELD_BYTES: usize = 4 << 20;
const HELD_ROWS: usize = 256;
/// Few, since each may hold a large payload.
const ROWS_AHEAD: usize = 16;

/// Writes a compact copy of the SQLite ledger at `database`, which may be in use, to the new file `to`.
pub async fn backup(database: &Path, to: &Path) -> Result<(), Error> {
    let source = connect(database).await?;
    let draft = sqlite::with_file(to, |to| match to.try_exists()? {
        true => Err(io::Error::other("it exists; a backup is written to a new file")),
        false => tempfile::NamedTempFile::new_in(folder_of(to)),
    });
    let draft = draft.await.map_err(Error::Invalid)?;
    let name =
        draft.path().to_str().ok_or_else(|| Error::Invalid("the backup's path is not UTF-8".into()))?;
    let name = name.to_owned();
    sqlite::blocking(move || source.execute("VACUUM INTO $1", [name])).await?;
    let kept = sqlite::with_file(to, |to| {
        draft.as_file().sync_all()?;
        draft.persist_noclobber(to)?;
        File::open(folder_of(to))?.sync_all()
    });
    kept.await.map_err(Error::Unavailable)
}

/// Moves the SQLite ledger at `database` into a PostgreSQL that has no log, and returns how many entries it
/// has. The file takes no entry from then on. After an error, it is still the ledger.
pub async fn move_to_postgres(database: &Path, to: &Database) -> Result<u64, Error> {
    if !matches!(to, Database::Postgres(_)) {
        return Err(Error::Invalid("a ledger is moved to PostgreSQL, and this is a file".into()));
    }
    connect(database).await?;
    let (source, mut from) = Store::open(&database.into()).await?;
    let (target, mut into) = Store::open(to).await?;
    let moved = copy(&mut from, database, &mut into).await;
    for (store, db) in [(source, from), (target, into)] {
        db.close().await;
        store.close().await;
    }
    moved
}

async fn connect(database: &Path) -> Result<rusqlite::Connection, Error> {
    if !database.is_file() {
        return Err(Error::Invalid(format!("there is no ledger at {}", database.display())));
    }
    let database = database.to_owned();
    sqlite::blocking(move || sqlite::open(&database)).await
}

async fn copy(from: &mut Db, database: &Path, into: &mut Db) -> Result<u64, Error> {
    from.begin().await?;
    ledger::mask(from).await?;
    into.begin().await?;
    if into.query("SELECT EXISTS (SELECT 1 FROM logs)").one().await? {
        return Err(Error::Invalid("that PostgreSQL database already has a log; use an empty one".into()));
    }
    let tables =
        from.query("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'");
    for table in tables.all::<String>().await? {
        let select = from.query("SELECT type FROM pragma_table_info($1) ORDER BY cid");
        let kinds: Vec<String> = select.bind(&table).all().await?;
        into.query("DELETE FROM ").name(&table).execute().await?;
        copy_table(connect(database).await?, into, &table, &kinds).await?;
    }
    let entries = into.query("SELECT count(*) FROM entries").one().await?;
    from.query("UPDATE ledger SET moved = true").execute().await?;
    into.commit().await?;
    from.commit().await?;
    Ok(entries)
}

async fn copy_table(
    reader: rusqlite::Connection,
    into: &mut Db,
    table: &str,
    kinds: &[String],
) -> Result<(), Error> {
    // PostgreSQL has just accepted the name as that of one of our tables.
    let (select, (sender, mut rows)) = (format!("SELECT * FROM \"{table}\""), mpsc::channel(ROWS_AHEAD));
    let reading = tokio::spawn(sqlite::blocking(move || {
        for row in reader.prepare(&select)?.query_map([], Row::of_sqlite)? {
            if sender.blocking_send(row?).is_err() {
                break;
            }
        }
        Ok(())
    }));
    let (mut held, mut bytes) = (Vec::new(), 0);
    while let Some(row) = rows.recv().await {
        let texts = kinds.iter().enumerate().filter(|(_, kind)| *kind == "TEXT");
        bytes += texts.filter_map(|(column, _)| row.bytes(column)).map(<[u8]>::len).sum::<usize>();
        held.push(row);
        if held.len() == HELD_ROWS || bytes >= HELD_BYTES {
            insert(into, table, kinds, std::mem::take(&mut held)).await?;
            bytes = 0;
        }
    }
    reading.await.map_err(|died| Error::Unavailable(died.to_string()))??;
    insert(into, table, kinds, held).await
}

async fn insert(into: &mut Db, table: &str, kinds: &[String], rows: Vec<Row>) -> Result<(), Error> {
    let sizes: Vec<_> = chunks(&rows).map(<[Row]>::len).collect();
    let mut rows = rows.into_iter().map(|row| values(&row, kinds));
    for size in sizes {
        into.query("INSERT INTO ").name(table).values(rows.by_ref().take(size)).execute().await?;
    }
    Ok(())
}

fn values(row: &Row, kinds: &[String]) -> Vec<Value> {
    let value = |(column, kind): (usize, &String)| match kind.as_str() {
        "INTEGER" => Value::Integer(row.get(column).ok()),
        "BOOLEAN" => Value::Boolean(row.get(column).ok()),
        "BLOB" => Value::Blob(row.get(column).ok()),
        _ => Value::Text(row.bytes(column).map(|text| String::from_utf8_lossy(text).into())),
    };
    kinds.iter().enumerate().map(value).collect()
}
