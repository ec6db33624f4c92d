//! Filters, proofs, erasure and recovery, through the client.

use aedile_crds::Phase;
use aedile_ledger::{
    AuditApi, Error, Event,
    api::{EntryFilter, RunFilter},
    verify::verify,
};

use crate::release::{Release, submission};

#[tokio::test]
async fn runs_and_entries_are_filtered_and_paged() {
    let release = Release::start().await;
    let finished = [release.finished_run("cases").await, release.finished_run("cases").await];
    let pending = release.operator().submit(submission("tenders")).await.unwrap().run;
    let user = release.user("ada", &["list runs *"]);

    let of = |agent: &str| RunFilter {
        agent: Some(agent.into()),
        phase: Some(Phase::Pending),
        ..Default::default()
    };
    assert_eq!(
        user.runs(of("reader")).await.unwrap().iter().map(|view| view.run).collect::<Vec<_>>(),
        [pending]
    );
    assert_eq!(user.runs(of("writer")).await.unwrap(), []);

    let (namespace, kind) = (Some("cases".into()), Some("submitted".into()));
    let (mut filter, mut found) =
        (EntryFilter { namespace, kind, limit: Some(1), ..Default::default() }, Vec::new());
    loop {
        let page = user.page("legal", filter.clone()).await.unwrap();
        assert!(page.entries.len() <= 1);
        found.extend(page.entries.iter().filter_map(|logged| logged.entry.run));
        if page.next == page.size {
            break;
        }
        filter.from = Some(page.next);
    }
    assert_eq!(found, finished);
}

#[tokio::test]
async fn proofs_take_the_right_to_the_whole_log() {
    let release = Release::start().await;
    let run = release.finished_run("cases").await;
    let partial = release.user("bob", &["get runs cases", "list runs cases"]);
    assert!(matches!(partial.prove(run).await, Err(Error::Forbidden(_))));

    let user = release.user("ada", &["get runs cases", "list runs cases", "list runs tenders"]);
    let proof = user.prove(run).await.unwrap();
    assert_eq!(proof.check(&user.verifier_key().await.unwrap()).unwrap().len(), 4);
    let (size, entry) = (proof.logs[0].checkpoint.size(), &proof.logs[0].entries[1]);
    assert_eq!(user.inclusion_proof("legal", entry.position, size).await.unwrap(), entry.path);
    let consistency = release.ledger.consistency_proof("legal", 3, size).await;
    assert_eq!(user.consistency_proof("legal", 3, size).await.unwrap(), consistency.unwrap());
}

#[tokio::test]
async fn erasing_takes_its_own_right_and_is_attributed() {
    let release = Release::start().await;
    let run = release.finished_run("cases").await;
    let owner = release.user("bob", &["get runs cases", "update runs cases", "get runs/log cases"]);
    assert!(matches!(owner.erase(run, "").await, Err(Error::Forbidden(_))));

    assert!(release.user("ada", &["delete runs/log cases"]).erase(run, "bob").await.unwrap().erased);
    let entries = owner.entries(run, 0, true).await.unwrap();
    assert!(entries.iter().all(|logged| logged.payload.is_none()));
    assert_eq!(entries.last().unwrap().entry.event, Event::Erased { by: Some("ada".into()) });
}

#[tokio::test]
async fn recovering_takes_the_right_in_all_namespaces_and_is_attributed() {
    let mut release = Release::start().await;
    release.lose_a_run().await;
    let local = release.user("bob", &["delete runs/log cases", "delete runs/log tenders"]);
    assert!(matches!(local.recover("legal", "").await, Err(Error::Forbidden(_))));

    let admin = release.user("ada", &["delete runs/log *", "list runs *"]);
    admin.recover("legal", "bob").await.unwrap();
    let key = admin.verifier_key().await.unwrap();
    let report = async |export| verify(export, &key, None).await.unwrap().unwrap();
    assert_eq!(report(admin.export("legal").await.unwrap()).await.recovery.unwrap().by, "ada");
    assert!(report(admin.export_closed("legal", 0).await.unwrap()).await.closed);
}
