//! Whose database this is, and handing it over to a new key.

use super::Config;
use super::divergence::is_sound;
use super::open_log::OpenLog;
use crate::anchor::Checkpoints;
use crate::chain::{Handover, KeyChain};
use crate::store::{Db, ledger, logs};
use crate::{Digest, Entry, Error, Event, Record, SecretKey};

pub(super) struct Keyring {
    pub chain: KeyChain,
    mask: Digest,
    /// The key of [`digest`](Self::digest). It outlasts a rotation, or every Run object would be submitted
    /// again and every policy superseded. The database holds it only under the signing key's pad.
    secret: Digest,
}

impl Keyring {
    /// Makes the database this key's if it is new or the previous key's.
    pub async fn open(db: &mut Db, config: &Config, anchored: &Checkpoints) -> Result<Self, Error> {
        let key = &config.key;
        db.begin().await?;
        let mut mask = ledger::mask(db).await?;
        let mut chain = ledger::keys_or_first(db, key.public()).await?;
        if chain.current() != key.public() {
            let previous = may_hand_over(&chain, config)?;
            hand_over_logs(db, &chain, previous, key, anchored).await?;
            let handover = Handover::sign(previous, key.public());
            mask = padded(padded(mask, previous), key);
            ledger::hand_over(db, &handover, mask).await?;
            chain.handovers.push(handover);
        }
        db.commit().await?;
        Ok(Self { chain, mask, secret: padded(mask, key) })
    }

    /// Fails once another process has rotated the key, or upgraded, moved or replaced the database.
    pub async fn check(&self, db: &mut Db) -> Result<(), Error> {
        if ledger::mask(db).await? == self.mask {
            return Ok(());
        }
        Err(Error::Unusable("its key was rotated, or it was replaced, after this process opened it".into()))
    }

    /// A digest that only the ledger can compute, so that nobody can test a guess at `material`.
    pub fn digest(&self, material: &[u8]) -> Digest {
        Digest::keyed(&self.secret.0, material)
    }
}

fn padded(value: Digest, key: &SecretKey) -> Digest {
    let pad = key.pad();
    Digest(std::array::from_fn(|index| value.0[index] ^ pad.0[index]))
}

fn may_hand_over<'a>(chain: &KeyChain, config: &'a Config) -> Result<&'a SecretKey, Error> {
    let owner = chain.current();
    if chain.keys().any(|retired| retired == config.key.public()) {
        return Err(Error::Unusable(format!("this key was retired; the ledger's key is now {owner}")));
    }
    config.previous_key.as_ref().filter(|previous| previous.public() == owner).ok_or_else(|| {
        Error::Unusable(format!(
            "it was signed with another key, {owner}; restore that key, or give it as the previous key"
        ))
    })
}

/// A log that takes no entries is passed over: the chain still tells its verifier of the new key.
async fn hand_over_logs(
    db: &mut Db,
    chain: &KeyChain,
    previous: &SecretKey,
    key: &SecretKey,
    anchored: &Checkpoints,
) -> Result<(), Error> {
    for head in logs::all(db).await? {
        if !head.closed && is_sound(db, chain, Some(&head), anchored.get(&head.org)).await? {
            let mut log = OpenLog::new(head);
            log.add_own(Record::new(Entry::new(Event::Rotated { key: key.public() }), None)?, None, previous);
            log.flush(db, previous).await?;
        }
    }
    Ok(())
}
