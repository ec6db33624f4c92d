//! The console: one page that holds its own script and style, and calls the native API of its own origin.
//!
//! Its source is in `web/`. `e2e/console/bundle.sh` makes `dist/` of it, which is committed so that cargo needs no
//! Node.js.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

const SCRIPT: &str = include_str!("../dist/app.js");
const STYLE: &str = include_str!("../dist/app.css");
const ICON: &str = "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'>\
    <path fill='%236558d3' d='M8 1l7 4v1H1V5zM2 7h2v6H2zm5 0h2v6H7zm5 0h2v6h-2zM1 14h14v1H1z'/></svg>";

pub static PAGE: LazyLock<String> = LazyLock::new(|| {
    format!(
        "<!doctype html><html lang=\"en\"><head><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width,initial-scale=1\"><title>aedile</title>\
         <link rel=\"icon\" href=\"data:image/svg+xml,{ICON}\"><style>{STYLE}</style>\
         <script type=\"module\">{SCRIPT}</script></head><body></body></html>"
    )
});

/// Even if a run's text did become markup, it could run nothing and load nothing.
static POLICY: LazyLock<String> = LazyLock::new(|| {
    let [script, style] = [SCRIPT, STYLE].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    format!(
        "default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; connect-src 'self'; \
         img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'"
    )
});

/// To be sent with [`PAGE`].
pub fn headers() -> [(&'static str, &'static str); 6] {
    [
        ("content-type", "text/html; charset=utf-8"),
        ("content-security-policy", POLICY.as_str()),
        ("cross-origin-opener-policy", "same-origin"),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
        ("cache-control", "no-store"),
    ]
}
