use aedile_ledger_http::pki;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Kubernetes API: {0}")]
    Kubernetes(#[from] kube::Error),
    #[error(transparent)]
    Ledger(#[from] aedile_ledger::Error),
    #[error("the Secret aedile-keys cannot be used: {0}")]
    Keys(#[from] pki::Error),
    #[error("the Secret aedile-keys has no text under {0:?}; restore it from a backup")]
    KeyMissing(&'static str),
    #[error(
        "the Secret aedile-keys is gone, and new keys would not verify the existing log; restore it, or start \
         afresh by deleting the ledger's claim and the ConfigMaps aedile-trust and aedile-checkpoints"
    )]
    KeysLost,
    #[error("the ConfigMap aedile-policy-history is unreadable under {0:?}; restore or remove that key")]
    History(String),
    #[error("cannot serve health and metrics: {0}")]
    Health(#[source] std::io::Error),
    #[error("cannot register metrics: {0}")]
    Metrics(#[from] prometheus::Error),
    #[error("the leader's lease could not be renewed")]
    LeaseLost,
    #[error("a watch or a controller stopped")]
    TaskEnded,
}

/// Turns the refusals that `expected` picks into `None`.
pub(crate) fn unless<T>(
    result: kube::Result<T>,
    expected: impl FnOnce(&kube::core::Status) -> bool,
) -> kube::Result<Option<T>> {
    match result {
        Err(kube::Error::Api(status)) => {
            if expected(&status) {
                Ok(None)
            } else {
                Err(kube::Error::Api(status))
            }
        }
        other => other.map(Some),
    }
}
