//! The official MCP servers and conformance suite, installed on first use.

use std::{
    path::PathBuf,
    process::{Command, Stdio},
    sync::LazyLock,
};

const INSTALL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../mcp/install.sh");

/// Node.js is in its `bin`.
pub static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let output = Command::new(INSTALL).stderr(Stdio::inherit()).output().expect("the script exists");
    assert!(output.status.success(), "{INSTALL} failed");
    String::from_utf8_lossy(&output.stdout).trim().into()
});

/// The script of a package in `@modelcontextprotocol`, for `node` to run.
pub fn script(package: &str) -> PathBuf {
    PREFIX.join("node_modules/@modelcontextprotocol").join(package).join("dist/index.js")
}
