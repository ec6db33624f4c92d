//! The release's certificate authority and the certificates it issues.
//!
//! The operator makes [`Keys`] once. Whoever holds them has the [`Authority`], which binds a public
//! key to an [`Identity`]. A component keeps its key and certificate in [`Credentials`], which yield
//! its TLS configurations. [`Trust`] is the public half, and all that a user needs.

mod authority;
mod credentials;
mod identity;
mod mounted;
mod trust;

pub use authority::{Authority, Keys};
pub use credentials::Credentials;
pub use identity::{Identity, Server};
pub(crate) use identity::{Subject, ed25519_key};
pub(crate) use mounted::Mounted;
pub use trust::Trust;

use std::{path::PathBuf, sync::Arc, time::Duration};

use rustls::crypto::{CryptoProvider, aws_lc_rs};

pub(crate) const RENEW_EVERY: Duration = Duration::from_hours(24);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: std::io::Error },
    #[error("{0} is not in the expected PEM form")]
    Malformed(&'static str),
    #[error("cannot make a certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
    #[error("the system gives no random numbers: {0}")]
    Random(getrandom::Error),
}

fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

fn read(path: PathBuf) -> Result<String, Error> {
    std::fs::read_to_string(&path).map_err(|cause| Error::Read { path, cause })
}
