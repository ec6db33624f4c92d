//! The engine and the policies can reach no file, socket or clock: `make lint` fails on the standard
//! library's ways there, and they depend on no crate that has others.

use std::{collections::BTreeSet, fs};

use aedile_e2e::{Call, Output, repository};
use serde_json::Value;

const PURE_CRATES: [(&str, &str); 4] = [
    ("aedile-engine", "node-agent/engine"),
    ("aedile-packages", "packages"),
    ("aedile-policies", "policies"),
    ("aedile-workflows", "workflows"),
];

/// Add a crate here only if it does no I/O.
const PURE_DEPENDENCIES: &str = "aedile-crds aedile-packages aedile-workflows aho-corasick base64 bytes cel \
    ed25519-dalek encoding_rs globset hex jiff jsonschema memchr percent-encoding regex \
    regex-automata schemars serde serde_json serde_path_to_error sha2 thiserror \
    unicode-normalization url wildmatch yaml_serde zip";

const WAYS_OUT: [&str; 12] = [
    r#"std::fs::read_to_string("x")"#,
    r#"std::fs::write("x", "x")"#,
    r#"std::fs::File::open("x")"#,
    r#"std::fs::OpenOptions::new().open("x")"#,
    r#"std::path::Path::new("x").read_dir()"#,
    r#"std::net::TcpStream::connect("x")"#,
    r#"std::net::UdpSocket::bind("x")"#,
    r#"std::net::ToSocketAddrs::to_socket_addrs("x")"#,
    r#"std::process::Command::new("x").status()"#,
    "std::time::SystemTime::now()",
    "std::time::UNIX_EPOCH.elapsed()",
    "std::time::Instant::now()",
];

/// Lints `item` under the crate's own attributes and `clippy.toml`. Nothing is run.
async fn lint_as_part_of(folder: &str, item: &str) -> Output {
    let root = fs::read_to_string(repository(folder).join("src/lib.rs")).expect("the crate's root");
    let attributes: String = root.lines().filter(|line| line.starts_with("#![")).collect();
    let scratch = tempfile::tempdir().expect("a temporary folder");
    let clippy = Call::new("clippy-driver").env("CLIPPY_CONF_DIR", repository(folder));
    let clippy =
        clippy.words("- --edition 2024 --crate-type lib --emit metadata --out-dir").arg(scratch.path());
    clippy.input(format!("{attributes}\n{item}")).output().await
}

#[tokio::test]
async fn clippy_rejects_files_sockets_processes_and_clocks() {
    for (name, folder) in PURE_CRATES {
        let harmless = lint_as_part_of(folder, r#"pub fn f() { let _ = "x".len(); }"#).await;
        assert!(harmless.succeeded(), "{harmless:?}");

        for way in WAYS_OUT {
            let linted = lint_as_part_of(folder, &format!("pub fn f() {{ let _ = {way}; }}")).await;
            let rejected = !linted.succeeded() && linted.stderr.contains("error: use of a disallowed");
            assert!(rejected, "{name} may use {way}: {linted:?}");
        }
    }
}

#[tokio::test]
async fn the_lints_cannot_be_switched_off_from_inside() {
    for (_, folder) in PURE_CRATES {
        let item = format!("#[allow(clippy::disallowed_methods)] pub fn f() {{ let _ = {}; }}", WAYS_OUT[0]);
        let linted = lint_as_part_of(folder, &item).await;
        assert!(linted.stderr.contains("incompatible with previous forbid"), "{linted:?}");
    }
}

#[tokio::test]
async fn they_depend_only_on_crates_that_do_no_io() {
    let metadata = Call::new(env!("CARGO")).words("metadata --no-deps --offline --format-version 1");
    let metadata: Value = metadata.exits(0).await.json();
    let pure: BTreeSet<_> = PURE_DEPENDENCIES.split_whitespace().collect();

    for (name, _) in PURE_CRATES {
        let package = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == name);
        let dependencies = package.unwrap()["dependencies"].as_array().unwrap();
        for dependency in dependencies.iter().filter(|dependency| dependency["kind"] != "dev") {
            let dependency = dependency["name"].as_str().unwrap();
            assert!(
                pure.contains(dependency),
                "{name} depends on {dependency}, which is not known to be pure"
            );
        }
    }
}
