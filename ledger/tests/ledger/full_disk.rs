//! A disk that really fills: a small tmpfs, in a mount namespace that ends with the test.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::Command;

use aedile_crds::Class::Public;
use aedile_crds::Phase;
use aedile_ledger::{Batch, UserApi};
use futures::FutureExt;

use crate::fixture::{ORG, World, records, stop};
use crate::samples::{result, submission};
use crate::site::Site;

const DISK: &str = "AEDILE_TEST_SMALL_DISK";

#[tokio::test]
async fn a_full_disk_holds_runs_and_corrupts_nothing() {
    if let Some(disk) = std::env::var_os(DISK) {
        return fill_and_free(disk.as_ref()).await;
    }
    let disk = tempfile::tempdir().unwrap();
    let inside = Command::new("unshare")
        .args([
            "--map-root-user",
            "--mount",
            "sh",
            "-ec",
            r#"mount -t tmpfs -o size=8m tmpfs "$0"; exec "$@""#,
        ])
        .args([disk.path(), &std::env::current_exe().unwrap()])
        .args(["--exact", "full_disk::a_full_disk_holds_runs_and_corrupts_nothing"])
        .env(DISK, disk.path())
        .output()
        .expect("this test needs `unshare` from util-linux");
    let said = String::from_utf8_lossy(&[inside.stdout, inside.stderr].concat()).into_owned();
    assert!(said.contains("1 passed"), "this test needs root or user namespaces. It said:\n{said}");
}

async fn fill_and_free(disk: &Path) {
    let world = World::at(Site::within(disk), |_| {}).await;
    let node = world.node().await;
    let mut claim = world.start(&node).await;
    let ballast = disk.join("ballast");

    // With a little room left, the disk fills in the middle of a commit.
    for room in [0, 3_000, 20_000, 100_000] {
        let mut file = File::create(&ballast).unwrap();
        assert_eq!(io::copy(&mut io::repeat(1), &mut file).unwrap_err().kind(), ErrorKind::StorageFull);
        file.set_len(file.metadata().unwrap().len() - room).unwrap();
        drop(file);

        let (batch, size) = loop {
            let batch = Batch::sign(&node.key, ORG, records(&claim, vec![result(Public); 50]));
            let size = world.size().await;
            match node.api.append(batch.clone()).await {
                Ok(_) => claim.next += 50,
                Err(error) => {
                    assert!(error.is_retryable() && error.to_string().contains("full"), "{error}");
                    break (batch, size);
                }
            }
        };
        assert!(node.api.append(batch.clone()).await.unwrap_err().is_retryable());
        assert_eq!(world.phase(claim.lease.run).await, Phase::Running);
        assert_eq!(world.verify().await.unwrap().checkpoint.size(), size);
        assert!(world.ledger.failed().now_or_never().is_none());

        fs::remove_file(&ballast).unwrap();
        assert_eq!(node.api.append(batch).await.unwrap().first(), size);
        claim.next += 50;
    }
    node.append(&mut claim, [stop(Phase::Succeeded, Public)]).await.unwrap();
    world.ledger.submit(submission(ORG)).await.unwrap();

    let world = world.restart().await;
    assert_eq!(world.verify().await.unwrap().counts.runs, 2);
    assert_eq!(world.site.number("SELECT integrity_check = 'ok' FROM pragma_integrity_check").await, 1);
}
