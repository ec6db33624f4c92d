//! The native API of a ledger in a state folder, where a token stands in for the cluster.

use std::sync::Arc;

use aedile_ledger::Ledger;
use axum::Router;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use super::{Context, Routes, Site, who::Who};
use crate::Door;

pub struct Local(Arc<Context>);

pub(super) struct Owner {
    name: String,
    namespace: String,
    token: Token,
}

/// Digests are compared, so that the time it takes says nothing of the token.
pub(super) struct Token([u8; 32]);

impl Token {
    pub fn new(token: &str) -> Self {
        Self(Sha256::digest(token).into())
    }

    pub fn is(&self, shown: &str) -> bool {
        self.0 == Self::new(shown).0
    }
}

impl Owner {
    pub fn holding(&self, token: &str) -> Option<Who> {
        let owner = || Who::Owner { name: self.name.clone(), namespace: self.namespace.clone() };
        self.token.is(token).then(owner)
    }
}

impl Local {
    /// Whoever shows `token` is recorded as `name`, has every right, and calls the gateway in
    /// `namespace`. Long polls end at `shutdown`.
    pub fn new(
        ledger: Ledger,
        name: String,
        namespace: String,
        token: &str,
        shutdown: CancellationToken,
    ) -> Self {
        let owner = Owner { name, namespace, token: Token::new(token) };
        Self(Context::new(ledger, Site::Local(owner), shutdown))
    }

    pub fn door(&self) -> Door {
        let context = self.0.clone();
        Door::new(move |token| {
            let context = context.clone();
            async move {
                let admitted = Who::holding(Some(&token), &context).await?.admitted(&context).await?;
                Ok(admitted.with(Arc::new(context.ledger.clone())))
            }
        })
    }

    pub fn router(&self) -> Router {
        self.0.clone().router(Routes::new())
    }
}
