//! What only PostgreSQL has: a URL, TLS, a server that can fail, notifications, and moving in.

use std::time::Duration;

use aedile_crds::Class::Public;
use aedile_crds::Phase;
use aedile_ledger::api::{ClaimRequest, EVERY_POOL, MAX_WAIT};
use aedile_ledger::{AuditApi, Batch, Database, Error, OperatorApi, SecretKey, UserApi, move_to_postgres};

use crate::fixture::{ANSWER, Node, ORG, World, eventually, object, records, stop};
use crate::samples::{enrolment, resources, result, submission};
use crate::server::{SHARED, Server};
use crate::site::Site;
use crate::site::Store::{Postgres, Sqlite};

async fn open_at(url: &str) -> Result<World, Error> {
    let database = Database::postgres(url)?;
    World::open(Site::new(Sqlite).await, SecretKey::generate(), |config| config.database = database).await
}

#[tokio::test]
async fn no_error_quotes_the_url() {
    let refused = SHARED.url("postgres").replacen("aedile:", "aedile:hunter2", 1);
    for (url, complaint) in [
        ("aedile:hunter2@127.0.0.1/ledger", "must be postgres://"),
        ("mysql://aedile:hunter2@127.0.0.1/ledger", "must be postgres://"),
        ("postgres://aedile:hunter2/@127.0.0.1/ledger", "percent-encoded"),
        (&format!("{refused}?sslmod=hunter2"), "only these parameters"),
        (&format!("{refused}?sslmode=hunter2"), "unknown sslmode"),
        (&refused, "password authentication failed"),
    ] {
        let error = open_at(url).await.err().unwrap().to_string();
        assert!(error.contains(complaint) && !error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn tls_is_used_and_the_servers_certificate_is_checked() {
    let url = Site::new(Postgres).await.url().unwrap().replace("disable", "verify-full");
    assert!(open_at(&url).await.err().unwrap().to_string().contains("certificate"));

    let world = open_at(&format!("{url}&sslrootcert={}", SHARED.ca)).await.unwrap();
    world.publish(&resources(&[ORG])).await;
    world.finish_a_run(&world.node().await).await;
    world.verify().await.unwrap();
}

#[tokio::test]
async fn commits_that_are_not_synchronous_are_refused() {
    let url = Site::new(Postgres).await.url().unwrap();
    let opened = open_at(&format!("{url}&options=-c%20synchronous_commit%3Doff")).await;
    assert!(matches!(opened.err(), Some(Error::Unusable(why)) if why.contains("synchronous_commit")));
}

/// With no polling, a waiter that is not notified would look again only when its wait is over.
async fn is_woken_by(world: &World, writer: &World) {
    let pending = OperatorApi::submit(&world.ledger, object(&world.size().await.to_string())).await.unwrap();
    let cursor = world.ledger.changes(0, Duration::ZERO).await.unwrap().cursor;
    let waits = async {
        let run = world.ledger.wait(pending.run, pending.revision, MAX_WAIT, false);
        let (run, changes) = tokio::join!(run, world.ledger.changes(cursor, MAX_WAIT));
        assert_eq!([run.unwrap()], *changes.unwrap().runs);
    };
    let write = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        UserApi::cancel(&writer.ledger, pending.run, "admin").await.unwrap();
    };
    tokio::join!(tokio::time::timeout(MAX_WAIT * 3 / 4, waits), write).0.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn replicas_wake_each_other_and_go_on_after_the_server_crashes() {
    let server = Server::start();
    let world = World::at(Site::on(server.clone()).await, |config| config.poll = MAX_WAIT).await;
    let (twin, node) = (world.twin().await, world.node().await);
    is_woken_by(&world, &twin).await;
    let request = ClaimRequest { max: 1, wait: MAX_WAIT, ..ClaimRequest::default() };
    let mut claim = tokio::join!(node.api.claim(request), twin.submit()).0.unwrap().remove(0);
    let first = node.append(&mut claim, [result(Public)]).await.unwrap().first();
    let batch = Batch::sign(&node.key, ORG, records(&claim, [stop(Phase::Succeeded, Public)]));

    server.command("crash");
    assert!(node.api.append(batch.clone()).await.unwrap_err().is_retryable());
    assert!(twin.ledger.enrol(enrolment(&node.key, EVERY_POOL)).await.unwrap_err().is_retryable());
    server.command("start");

    assert_eq!(node.api.append(batch).await.unwrap().first(), first + 1);
    let listeners = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'LISTEN%' AND state = 'idle'";
    eventually(async || world.site.number(listeners).await == 2).await;
    is_woken_by(&world, &twin).await;
    twin.verify().await.unwrap();
}

#[tokio::test]
async fn a_database_that_is_restored_under_a_running_ledger_takes_no_entry() {
    let world = World::new(Postgres).await.backed_up().await;
    world.submit().await;
    let world = world.restart().await;
    world.site.restore().await;

    let submit = async || UserApi::submit(&world.ledger, submission(ORG)).await.unwrap_err();
    assert!(submit().await.is_retryable());
    assert_eq!(submit().await, Error::Diverged(ORG.into()));
}

#[tokio::test]
async fn a_ledger_moves_in_with_its_proofs_its_runs_and_its_leases() {
    let old = World::new(Sqlite).await.rotate().await;
    let node = old.node().await;
    let (finished, erased) = (old.finish_a_run(&node).await, old.finish_a_run(&node).await);
    old.ledger.erase(erased, "admin").await.unwrap();
    let submitted = OperatorApi::submit(&old.ledger, object("once")).await.unwrap();
    let mut claim = old.start(&node).await;
    node.append(&mut claim, vec![result(Public); 600]).await.unwrap();
    let (export, proof) = (old.export().await, old.ledger.prove(finished).await.unwrap());
    let (file, target) = (old.site.file(), Site::new(Postgres).await.database());

    let occupied = World::new(Postgres).await.site.database();
    assert!(move_to_postgres(&file, &occupied).await.unwrap_err().to_string().contains("already has a log"));
    let size = old.size().await;
    assert_eq!(move_to_postgres(&file, &target).await, Ok(size));
    assert!(node.append(&mut claim, [result(Public)]).await.unwrap_err().is_retryable());
    assert!(old.ledger.failed().await.to_string().contains("moved"));

    let new =
        World::open(old.site.clone(), old.key.clone(), |config| config.database = target).await.unwrap();
    assert_eq!((new.export().await, new.ledger.prove(finished).await.unwrap()), (export, proof));
    assert_eq!(new.ledger.run(finished, true).await.unwrap().answer.as_deref(), Some(ANSWER));
    assert_eq!(OperatorApi::submit(&new.ledger, object("once")).await.unwrap(), submitted);
    let node = Node::of(&new, node.key);
    node.append(&mut claim, [result(Public), stop(Phase::Succeeded, Public)]).await.unwrap();
    new.verify().await.unwrap();
}
