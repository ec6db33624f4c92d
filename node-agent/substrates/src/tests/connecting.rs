//! Addresses, keys, certificates, proxies and redirects.

use std::{fs, os::unix::fs::symlink};

use aedile_stub::TestCa;

use super::*;
use crate::{Network, Reason, Secrets};

fn with_secret(value: &str) -> Settings {
    Settings { secrets: Secrets::memory([("llm".into(), "it".into(), value.into())]), ..Settings::default() }
}

fn referring(field: &str) -> Value {
    json!({field: {"name": "llm", "key": "it"}})
}

#[tokio::test]
async fn every_spelling_of_a_base_url_reaches_the_right_path() {
    for (format, suffix, root) in [
        ("openai", "", "/v1"),
        ("openai", "/", "/v1"),
        ("openai", "/v1", "/v1"),
        ("openai", "/v1/", "/v1"),
        ("openai", "/gateway/v1//", "/gateway/v1"),
        ("openai", "/v1beta/openai/", "/v1beta/openai"),
        ("openai", "/v1/chat/completions", "/v1"),
        ("anthropic", "", "/v1"),
        ("anthropic", "/", "/v1"),
        ("anthropic", "/v1", "/v1"),
        ("anthropic", "/v1/", "/v1"),
        ("anthropic", "/gateway", "/gateway/v1"),
        ("anthropic", "/gateway/v1/messages", "/gateway/v1"),
    ] {
        let stub = Stub::start().await;
        let fixture = Fixture::new(Settings::default(), remote(format, &(stub.url() + suffix), json!({})));
        fixture.health().await;
        fixture.ask().await.unwrap();
        let leaf = if format == "openai" { "chat/completions" } else { "messages" };
        let paths: Vec<_> = stub.requests().into_iter().map(|request| request.path).collect();
        assert_eq!(paths, [format!("{root}/models"), format!("{root}/{leaf}")]);
    }
}

#[tokio::test]
async fn query_and_headers_are_sent_and_a_failure_shows_the_url_without_them() {
    let stub = Stub::start().await;
    let more =
        json!({"query": {"sig": "a&b"}, "headers": {"X-Team": "legal", "anthropic-version": "2099-01-01"}});
    let fixture = Fixture::new(Settings::default(), remote("anthropic", &(stub.url() + "/wrong"), more));
    stub.queue([Reply::status(404)]);
    let text = fixture.ask().await.unwrap_err().text;
    assert!(text.starts_with(&format!("{}/wrong/v1/messages: 404", stub.url())), "{text}");

    let call = &stub.calls()[0];
    assert_eq!((call.query.as_str(), call.header("x-team")), ("sig=a%26b", Some("legal")));
    assert_eq!(call.headers.get_all("anthropic-version").iter().collect::<Vec<_>>(), ["2099-01-01"]);
}

#[tokio::test]
async fn a_mounted_key_is_trimmed_rotated_and_never_shown() {
    for (format, header, prefix) in [("openai", "authorization", "Bearer "), ("anthropic", "x-api-key", "")] {
        let root = tempfile::tempdir().unwrap();
        let secret = root.path().join("llm");
        // The kubelet writes a new folder and swaps a link to it.
        let mount = |key: &str| {
            fs::create_dir_all(secret.join(key)).unwrap();
            fs::write(secret.join(key).join("it"), format!("{key}\r\n")).unwrap();
            symlink(key, secret.join("..new")).unwrap();
            fs::rename(secret.join("..new"), secret.join("..data")).unwrap();
        };
        mount("made-up-1");
        symlink("..data/it", secret.join("it")).unwrap();

        let stub = Stub::start().await;
        let settings = Settings { secrets: Secrets::directory(root.path()), ..Settings::default() };
        let fixture = Fixture::new(settings, remote(format, &stub.url(), referring("apiKeySecretRef")));
        fixture.ask().await.unwrap();
        mount("made-up-2");
        stub.queue([Reply::status(401).body("Incorrect key made-up-2.")]);
        let failure = fixture.ask().await.unwrap_err();

        let sent: Vec<_> = stub.calls().iter().map(|call| call.header(header).unwrap().to_owned()).collect();
        assert_eq!(sent, [format!("{prefix}made-up-1"), format!("{prefix}made-up-2")]);
        assert!(failure.text.ends_with("Incorrect key [API key]."), "{}", failure.text);
    }
}

#[tokio::test]
async fn nothing_is_sent_without_a_usable_key() {
    let stub = Stub::start().await;
    for settings in [Settings::default(), with_secret("\n"), with_secret("made-up\nsecond line")] {
        let fixture = Fixture::new(settings, remote("openai", &stub.url(), referring("apiKeySecretRef")));
        assert_eq!(fixture.health().await.state, State::Down(Reason::SecretUnusable));
        assert!(!fixture.ask().await.unwrap_err().text.contains("made-up"));
    }
    assert!(stub.requests().is_empty());
}

#[tokio::test]
async fn a_private_ca_is_trusted_only_once_named_and_names_are_still_checked() {
    let ca = TestCa::generate();
    let stub = Stub::start_tls(ca.server("127.0.0.1")).await;
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("llm")).unwrap();
    let trust = |pem: &str| fs::write(root.path().join("llm/it"), pem).unwrap();
    let settings = Settings { secrets: Secrets::directory(root.path()), ..Settings::default() };

    let without = Fixture::new(settings.clone(), remote("openai", &stub.url(), json!({})));
    let failure = without.ask().await.unwrap_err();
    assert!(
        failure.text.contains("UnknownIssuer") && failure.text.contains("caSecretRef"),
        "{}",
        failure.text
    );
    assert_eq!(without.health().await.state, State::Down(Reason::Certificate));

    let with = Fixture::new(settings.clone(), remote("openai", &stub.url(), referring("caSecretRef")));
    trust("not PEM");
    assert_eq!(with.ask().await.unwrap_err().reason, Some(Reason::SecretUnusable));
    trust(&TestCa::generate().pem());
    assert_eq!(with.ask().await.unwrap_err().reason, Some(Reason::Certificate));
    assert!(stub.requests().is_empty());
    trust(&ca.pem());
    assert_eq!(with.ask().await.unwrap().text, "ok");

    let misnamed = Stub::start_tls(ca.server("other.test")).await;
    let fixture = Fixture::new(settings, remote("openai", &misnamed.url(), referring("caSecretRef")));
    assert_eq!(fixture.ask().await.unwrap_err().reason, Some(Reason::Certificate));
}

#[tokio::test]
async fn https_takes_the_proxy_and_is_verified_through_it() {
    let ca = TestCa::generate();
    let stub = Stub::start_tls(ca.server("llm.test")).await;
    let proxy = TestProxy::to(stub.address()).await;
    let network = Network { https_proxy: Some(proxy.url().replace("//", "//me:pw@")), ..Network::default() };
    let settings = Settings { network, ..with_secret(&ca.pem()) };

    let untrusting = Fixture::new(settings.clone(), remote("openai", "https://llm.test", json!({})));
    assert_eq!(untrusting.ask().await.unwrap_err().reason, Some(Reason::Certificate));
    let fixture = Fixture::new(settings, remote("openai", "https://llm.test", referring("caSecretRef")));
    assert_eq!(fixture.ask().await.unwrap().text, "ok");

    let tunnel = &proxy.requests()[1];
    assert!(tunnel.starts_with("CONNECT llm.test:443 ") && tunnel.contains("Basic bWU6cHc="), "{tunnel}");
    assert!(!stub.saw("bWU6cHc="));
}

#[tokio::test]
async fn loopback_never_takes_the_proxy() {
    let ca = TestCa::generate();
    let (plain, secure) = (Stub::start().await, Stub::start_tls(ca.server("127.0.0.1")).await);
    let named = Stub::start_tls(ca.server("localhost")).await;
    let proxy = TestProxy::to(plain.address()).await;
    let network = Network { https_proxy: Some(proxy.url()), ..Network::default() };
    for url in [plain.url(), secure.url(), named.url().replace("127.0.0.1", "localhost")] {
        let settings = Settings { network: network.clone(), ..with_secret(&ca.pem()) };
        Fixture::new(settings, remote("openai", &url, referring("caSecretRef"))).ask().await.unwrap();
    }
    assert!(crate::Sidecar::new("llm", plain.address().port(), false, &network).alive().await);
    assert!(plain.saw("/health"));
    assert!(proxy.requests().is_empty());
}

#[tokio::test]
async fn a_redirect_cannot_change_the_destination() {
    let elsewhere = Stub::start().await;
    let location = elsewhere.url() + "/v1/chat/completions";
    for status in [301, 302, 303, 307, 308] {
        let failure =
            outcome_of("openai", Reply::status(status).header("location", &location)).await.unwrap_err();
        assert!(failure.reason == Some(Reason::Redirected) && failure.text.contains(&location));
    }
    assert!(elsewhere.requests().is_empty());

    let (fixture, stub) = Fixture::with_stub("openai").await;
    let moved = Reply::status(307).header("location", "/v2/chat/completions");
    stub.queue([moved.clone()]);
    assert_eq!(fixture.ask().await.unwrap().text, "ok");
    assert_eq!(stub.calls()[1].user_text(), "Hello");
    stub.answer(move |_| moved.clone());
    assert_eq!(fixture.ask().await.unwrap_err().reason, Some(Reason::Redirected));
}

#[tokio::test]
async fn a_connection_to_llama_server_is_not_used_again_after_a_call() {
    for (server, connection) in [("llama.cpp", Some("close")), ("uvicorn", None)] {
        let (fixture, stub) = Fixture::with_stub("openai").await;
        stub.answer_gets(move |_| Reply::status(200).header("server", server));
        fixture.health().await;
        fixture.ask().await.unwrap();
        assert_eq!(stub.calls()[0].header("connection"), connection);
    }
}
