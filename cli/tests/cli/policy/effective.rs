use serde_json::json;

use super::offline;
use crate::desk::{Desk, assert_says, object};

#[tokio::test]
async fn policies_are_shown_combined_to_the_strictest() {
    let mut desk = Desk::new().await;
    let floor = json!({
        "namespaceSelector": {},
        "classification": {"default": "internal", "rules": [{"class": "restricted", "terms": ["Heron"], "sealed": true}]},
        "placement": [{"class": "public", "allow": ["inside"], "onUnavailable": "queue"}],
        "tools": {"allow": ["file_read"], "deny": [{"tool": "*", "argument": "/contracts/hr/**"}]},
        "limits": {"budget": {"steps": 5, "wallClock": "2h"}},
    });
    desk.more.push(object("Policy", "floor", floor));
    assert_says(
        &offline(&desk, "effective").await.exited(0).stdout,
        &[
            "namespace default policies base, floor typed text internal",
            "floor#0: restricted and sealed on 1 term",
            "internal: inside; else hold; by the rule for restricted",
            "public: inside; prefer cost, quality; else queue",
            "/notices: public, writable up to public",
            "tools file_read denied floor#deny-0: * on /contracts/hr/**",
            "limits 5 steps, 2h",
        ],
    );
    assert_says(&offline(&desk, "effective -n sales").await.exited(1).stderr, &["no Namespace \"sales\""]);
}

#[tokio::test]
async fn without_manifests_it_shows_what_the_ledger_enforces() {
    let desk = Desk::new().await;
    desk.script_a_review();
    desk.run("fee?").await.exited(0);
    let in_force = desk.aedile("policy effective --json").await.json(0);
    assert_eq!(in_force[0]["rules"], offline(&desk, "effective --json").await.json(0)[0]["rules"]);
}
