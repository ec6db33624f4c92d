use std::{fs, os::unix::fs::PermissionsExt};

use aedile_policies::signature::{SignatureError, verify};
use serde_json::json;

use super::{offline, write};
use crate::desk::{Desk, Ended, assert_says};

#[tokio::test]
async fn a_signed_policy_verifies_and_means_what_it_meant() {
    let mut desk = Desk::new().await;
    // Each of these would be read as something else if it were printed without quotes.
    let terms = ["no", "On", "y", "2024", "1_000", "010", "1e3", "0x10", "null", "a\n\nb\n\n", "a\u{1b}"];
    desk.policy["classification"]["rules"] = json!([{"class": "restricted", "terms": terms}]);
    let trusted = [offline(&desk, "keygen --out k").await.exited(0).stdout.parse().unwrap()];
    write(&desk, "signed.yaml", &offline(&desk, "sign --key k").await.exited(0).stdout);

    let reread = desk.bare("policy sign --key k --json -f signed.yaml").spawn().unwrap();
    assert_eq!(Ended::of(reread).await.json(0)["items"][0]["spec"], desk.policy);

    let signed: serde_json::Value =
        serde_saphyr::from_slice(&fs::read(desk.path("signed.yaml")).unwrap()).unwrap();
    let annotations = serde_json::from_value(signed["metadata"]["annotations"].clone()).unwrap();
    assert!(verify("base", &signed["spec"], &annotations, &trusted).is_ok());
    desk.policy["tools"]["allow"] = json!(["*"]);
    assert_eq!(verify("base", &desk.policy, &annotations, &trusted), Err(SignatureError::Mismatch));
}

#[tokio::test]
async fn a_key_is_private_and_never_replaced() {
    let desk = Desk::new().await;
    offline(&desk, "keygen --out k").await.exited(0);
    let key = fs::read(desk.path("k")).unwrap();
    assert_eq!(fs::metadata(desk.path("k")).unwrap().permissions().mode() & 0o777, 0o600);
    offline(&desk, "keygen --out k").await.exited(1);
    assert_eq!(fs::read(desk.path("k")).unwrap(), key);
    assert_says(
        &offline(&desk, "sign --key all.yaml").await.exited(1).stderr,
        &["not an unencrypted Ed25519"],
    );
}
