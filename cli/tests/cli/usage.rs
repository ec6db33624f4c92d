//! Mistakes get their exit code, their cause and a way out.

use serde_json::json;

use crate::desk::{Desk, Ended, assert_says};

#[tokio::test]
async fn each_mistake_is_named() {
    let desk = Desk::new().await;
    desk.run("Hello").await.exited(0);
    for (words, code, says) in [
        ("", 1, "Usage:"),
        ("rnu", 1, "run"),
        ("--state state run reviewer", 1, "give the agent a message"),
        ("--state state run reviewer Hello --class secret", 1, "public, internal, confidential, restricted"),
        ("--state state run reviewer Hello --timeout soon", 1, "--timeout"),
        ("--state state run reviewr Hello", 1, "it has reviewer"),
        ("--state state run reviewer Hello -n nowhere", 1, "nowhere"),
        ("--state state run reviewer Hello -f absent.yaml", 1, "absent.yaml"),
        ("--state state -f absent.yaml run -f all.yaml reviewer Hello", 1, "absent.yaml"),
        ("--state state why nonsense", 1, "`aedile runs` lists"),
        ("--state state logs 00000000-0000-7000-8000-000000000000", 1, "there is no run"),
        ("--state state --context other runs", 1, "--context"),
        ("--state state verify --since absent", 1, "--since"),
        ("--state state ledger export --out contracts", 1, "not a regular file"),
        ("--state elsewhere verify", 1, "there is no ledger in elsewhere"),
        ("--state all.yaml run -f all.yaml reviewer Hello", 2, "cannot use the state folder"),
        ("run -f all.yaml reviewer Hello", 1, "-f needs --state"),
        ("verify --bundle all.yaml", 1, "--key"),
        ("verify --bundle all.yaml --key nonsense", 1, "not a verifier key"),
        ("runs", 2, "add --state DIR"),
        ("node", 1, "--ledger"),
    ] {
        let ended = Ended::of(desk.bare(words).spawn().unwrap()).await.exited(code);
        assert_says(&ended.stderr, &[says]);
        assert_eq!(ended.stdout, "");
    }
    assert!(!desk.path("elsewhere").exists());
}

#[tokio::test]
async fn an_invalid_manifest_makes_no_state() {
    let mut desk = Desk::new().await;
    desk.policy["placment"] = json!([]);
    assert_says(&desk.run("Hello").await.exited(1).stderr, &["all.yaml", "placment"]);
    assert!(!desk.path("state").exists());
}

#[tokio::test]
async fn help_is_no_mistake() {
    let help = Ended::of(Desk::new().await.bare("--help").spawn().unwrap()).await.exited(0);
    assert_says(&help.stdout, &["run", "why", "verify", "Exit codes"]);
}
