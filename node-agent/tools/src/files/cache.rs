//! The documents that this process read last, so that paging through one parses it once.
//!
//! The key is a digest of the bytes. A caller must have read those itself, so an entry is never stale,
//! and gives nobody a text that they could not have had.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use aedile_documents::{Document, Fault as DocumentFault};
use sha2::{Digest, Sha256};

use super::{Fault, Parsed};

const MAX_BYTES: usize = 64 << 20;
const MAX_ENTRIES: usize = 2048;

/// Callers that want one document at the same time wait for one parser.
type Slot = Arc<OnceLock<Result<Arc<Parsed>, DocumentFault>>>;

/// The most recently used is first.
static KEPT: Mutex<VecDeque<([u8; 32], Slot)>> = Mutex::new(VecDeque::new());

pub(super) fn document(bytes: &[u8]) -> Result<Arc<Parsed>, Fault> {
    kept(Sha256::new_with_prefix("document").chain_update(bytes), || aedile_documents::read(bytes))
}

pub(super) fn text(text: &str) -> Result<Arc<Parsed>, Fault> {
    kept(Sha256::new_with_prefix("text").chain_update(text), || {
        Ok(Document { text: text.into(), ..Document::default() })
    })
}

fn kept(
    digest: Sha256,
    parse: impl FnOnce() -> Result<Document, DocumentFault>,
) -> Result<Arc<Parsed>, Fault> {
    let key = digest.finalize().into();
    let slot = {
        let mut kept = lock();
        let known = kept.iter().position(|(known, _)| *known == key).and_then(|at| kept.remove(at));
        let slot = known.map(|(_, slot)| slot).unwrap_or_default();
        kept.push_front((key, slot.clone()));
        slot
    };
    let parsed = slot.get_or_init(|| parse().map(|document| Arc::new(document.into()))).clone();

    let (mut kept, mut bytes) = (lock(), 0);
    kept.truncate(MAX_ENTRIES);
    kept.retain(|(_, slot)| match slot.get() {
        Some(Ok(parsed)) => {
            bytes += parsed.document.text.len() + parsed.document.rest.len();
            bytes <= MAX_BYTES
        }
        Some(Err(fault)) => fault.is_lasting(),
        None => true,
    });
    parsed.map_err(Fault::Document)
}

fn lock() -> MutexGuard<'static, VecDeque<([u8; 32], Slot)>> {
    KEPT.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_are_parsed_once_unless_the_failure_may_pass() {
        let digest = |name: &str| Sha256::new_with_prefix(name);
        let first = kept(digest("good"), || Ok(Document::default())).unwrap();
        assert!(Arc::ptr_eq(&first, &kept(digest("good"), || unreachable!()).unwrap()));

        assert!(kept(digest("bad"), || Err(DocumentFault::Damaged)).is_err());
        assert!(kept(digest("bad"), || unreachable!()).is_err());
        assert!(kept(digest("slow"), || Err(DocumentFault::TooSlow)).is_err());
        assert!(kept(digest("slow"), || Ok(Document::default())).is_ok());
    }
}
