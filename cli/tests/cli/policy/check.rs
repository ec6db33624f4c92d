use serde_json::json;

use super::{offline, rows, write};
use crate::desk::{Desk, assert_says, object};

#[tokio::test]
async fn sound_manifests_pass_even_strictly() {
    assert_eq!(
        offline(&Desk::new().await, "check --strict").await.exited(0).stdout,
        "0 errors, 0 warnings\n"
    );
}

#[tokio::test]
async fn errors_name_their_place_and_the_way_out() {
    let desk = Desk::new().await;
    let policy = |name, rest| {
        format!(
            "apiVersion: aedile.dev/v1alpha1\nkind: Policy\nmetadata: {{name: {name}}}\nspec:\n  namespaceSelector: {{}}\n{rest}"
        )
    };
    write(&desk, "a.yaml", &policy("a", "  placement:\n    - class: public\n      alow: [inside]\n"));
    write(
        &desk,
        "b.yaml",
        &policy("b", "  classification:\n    rules:\n      - {class: internal, patterns: ['(']}\n"),
    );
    assert_says(
        &offline(&desk, "check -f a.yaml -f b.yaml").await.exited(1).stdout,
        &[
            "error: a.yaml:8: spec.placement[0].alow: unknown key; did you mean `allow`?",
            "error: b.yaml:8: spec.classification.rules[0]",
            "2 errors",
        ],
    );
}

#[tokio::test]
async fn what_is_absent_or_cannot_match_is_a_warning() {
    let mut desk = Desk::new().await;
    desk.more = vec![
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "legal"}}),
        object("Policy", "idle", json!({"namespaceSelector": {"matchLabels": {"org": "lgal"}}})),
        object(
            "Policy",
            "extra",
            json!({
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "default"}},
                "folders": [
                    {"name": "a", "volume": {"persistentVolumeClaim": {"claimName": "a"}}},
                    {"name": "b", "volume": {"configMap": {"name": "b"}}},
                ],
                "classification": {"default": "confidential", "rules": [
                    {"class": "public", "paths": ["/contract/**"], "termsFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
                ]},
                "placement": [
                    {"class": "restricted", "allow": ["outside"], "onUnavailable": "redact"},
                    {"class": "confidential", "allow": ["gone"], "onUnavailable": "redact"},
                ],
                "tools": {"deny": [{"tool": "file_raed"}]},
            }),
        ),
    ];
    let report = offline(&desk, "check --json").await.json(0);
    assert_says(
        &rows(&report["warnings"], &["/path", "/message"]).join("\n"),
        &[
            "spec.namespaceSelector selects none",
            "rules[0].class a rule only raises",
            "rules[0].paths[0] cannot match, as a path starts with a folder's name; did you mean `contracts`?",
            "rules[0].termsFrom Secret \"s\" is not in",
            "folders[0].volume claim \"a\"",
            "folders[1].volume ConfigMap \"b\" is not in",
            "placement[0].allow in namespace \"default\", the policies allow no substrate in common",
            "placement[0].allow[0] Substrate \"outside\" is cleared up to public",
            "placement[0].onUnavailable in namespace \"default\", another policy's rule",
            "placement[1].allow[0] Substrate \"gone\" does not exist",
            "placement[1].onUnavailable in namespace \"default\", redaction cannot help",
            "deny[0].tool matches no tool; did you mean `file_read`?",
        ],
    );
    offline(&desk, "check --strict").await.exited(3);
}
