use super::Db;
use super::columns::Json;
use crate::api::{MAX_PAGE, Mail};
use crate::{Digest, Error, RunId};

pub async fn posted_as(db: &mut Db, once: Digest) -> Result<Option<u64>, Error> {
    db.query("SELECT number FROM mail WHERE once = $1").bind(once).optional().await
}

pub async fn waiting(db: &mut Db, mailbox: &str) -> Result<u64, Error> {
    db.query("SELECT count(*) FROM mail WHERE mailbox = $1 AND letter IS NOT NULL").bind(mailbox).one().await
}

/// No number is given twice, so a late acknowledgement cannot reach another message.
pub async fn next_number(db: &mut Db, mailbox: &str) -> Result<u64, Error> {
    let count = db.query(
        "INSERT INTO mailboxes VALUES ($1, 1) \
         ON CONFLICT (mailbox) DO UPDATE SET posted = mailboxes.posted + 1 RETURNING posted",
    );
    count.bind(mailbox).one().await
}

pub async fn insert(
    db: &mut Db,
    mailbox: &str,
    mail: &Mail,
    once: Option<Digest>,
    sender: Option<RunId>,
) -> Result<(), Error> {
    let insert = db.query("INSERT INTO mail VALUES ($1, $2, $3, $4, NULL, 0, $5)");
    insert.bind(mailbox).bind(mail.number).bind(once).bind(sender).bind(Json(mail)).execute().await
}

pub async fn page(db: &mut Db, mailbox: &str, after: u64) -> Result<Vec<Mail>, Error> {
    let select = db.query(
        "SELECT letter FROM mail WHERE mailbox = $1 AND number > $2 AND letter IS NOT NULL ORDER BY number LIMIT $3",
    );
    Ok(letters(select.bind(mailbox).bind(after).bind(MAX_PAGE).all().await?))
}

/// The oldest messages that no other run holds.
pub async fn available(
    db: &mut Db,
    mailbox: &str,
    run: RunId,
    now: i64,
    limit: u32,
) -> Result<Vec<Mail>, Error> {
    let select = db.query(
        "SELECT letter FROM mail WHERE mailbox = $1 AND letter IS NOT NULL AND (holder = $2 OR until <= $3) \
         ORDER BY number LIMIT $4",
    );
    Ok(letters(select.bind(mailbox).bind(run).bind(now).bind(limit).all().await?))
}

pub async fn hold(
    db: &mut Db,
    mailbox: &str,
    number: u64,
    holder: Option<RunId>,
    until: i64,
) -> Result<(), Error> {
    let update = db.query("UPDATE mail SET holder = $1, until = $2 WHERE mailbox = $3 AND number = $4");
    update.bind(holder).bind(until).bind(mailbox).bind(number).execute().await
}

/// `None` if the message is gone.
pub async fn holder(db: &mut Db, mailbox: &str, number: u64) -> Result<Option<Option<RunId>>, Error> {
    let select =
        db.query("SELECT holder FROM mail WHERE mailbox = $1 AND number = $2 AND letter IS NOT NULL");
    select.bind(mailbox).bind(number).optional().await
}

pub async fn acknowledge(db: &mut Db, mailbox: &str, number: u64) -> Result<(), Error> {
    let update = db.query("UPDATE mail SET letter = NULL WHERE mailbox = $1 AND number = $2");
    update.bind(mailbox).bind(number).execute().await?;
    let prune = db.query(
        "DELETE FROM mail WHERE mailbox = $1 AND number <= $2 AND letter IS NULL \
         AND NOT EXISTS (SELECT 1 FROM runs WHERE id = mail.sender AND open_in IS NOT NULL)",
    );
    prune.bind(mailbox).bind(number).execute().await
}

pub async fn erase(db: &mut Db, run: RunId) -> Result<(), Error> {
    db.query("DELETE FROM mail WHERE sender = $1").bind(run).execute().await
}

fn letters(rows: Vec<Json<Mail>>) -> Vec<Mail> {
    rows.into_iter().map(|Json(mail)| mail).collect()
}
