//! The native API of a ledger in a state folder, where a token stands in for the cluster.

use std::sync::Arc;

use aedile_ledger::Ledger;
use axum::Router;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use super::{Context, Routes, Site};

pub struct Local(Arc<Context>);

pub(super) struct Owner {
    name: String,
    /// Digests are compared, so that the time it takes says nothing of the token.
    token: [u8; 32],
}

impl Owner {
    /// The owner's name, if this is the token.
    pub fn holding(&self, token: &str) -> Option<String> {
        (self.token == <[u8; 32]>::from(Sha256::digest(token))).then(|| self.name.clone())
    }
}

impl Local {
    /// Whoever shows `token` is recorded as `name`, and has every right. Long polls end at `shutdown`.
    pub fn new(ledger: Ledger, name: String, token: &str, shutdown: CancellationToken) -> Self {
        let owner = Owner { name, token: Sha256::digest(token).into() };
        Self(Context::new(ledger, Site::Local(owner), shutdown))
    }

    pub fn router(&self) -> Router {
        self.0.clone().router(Routes::new())
    }
}
