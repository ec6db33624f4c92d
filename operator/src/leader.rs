//! Leader election on a Lease. Two leaders can overlap briefly, which is safe: submissions are
//! idempotent, and status and policy history are written on condition of the version that was read.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::{NAME, error::unless};

const DURATION: Duration = Duration::from_secs(15);
/// The leader gives up this long after its last renewal, well before another can take over.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);

pub struct Election {
    leases: Api<Lease>,
    identity: String,
}

/// The lease as last seen, and since when. Expiry is timed on this clock, because the holder's may differ.
struct Sighting {
    spec: LeaseSpec,
    since: Instant,
}

impl Sighting {
    fn new() -> Self {
        Self { spec: LeaseSpec::default(), since: Instant::now() }
    }

    fn is_open_to(&mut self, identity: &str, spec: &LeaseSpec, now: Instant) -> bool {
        if self.spec != *spec {
            *self = Self { spec: spec.clone(), since: now };
        }
        spec.holder_identity.as_deref().is_none_or(|holder| holder == identity)
            || now - self.since >= DURATION
    }
}

impl Election {
    pub fn new(client: Client, namespace: &str, identity: &str) -> Self {
        Self { leases: Api::namespaced(client, namespace), identity: identity.to_owned() }
    }

    /// Returns once this replica leads.
    pub async fn acquire(&self) {
        let mut sighting = Sighting::new();
        loop {
            match timeout(RENEW_DEADLINE / 2, self.claim(&mut sighting)).await {
                Ok(Ok(true)) => return,
                Ok(Ok(false)) => {}
                Ok(Err(error)) => tracing::warn!(%error, "cannot claim the lease"),
                Err(_) => tracing::warn!("claiming the lease timed out"),
            }
            sleep(RETRY).await;
        }
    }

    /// Returns once this replica no longer leads.
    pub async fn hold(&self) {
        loop {
            let deadline = Instant::now() + RENEW_DEADLINE;
            sleep(RETRY).await;
            if timeout_at(deadline, self.acquire()).await.is_err() {
                return;
            }
        }
    }

    /// Spares the next leader the wait. If it fails, the lease runs out by itself.
    pub async fn release(&self) {
        let release = async {
            let mut lease = self.leases.get(NAME).await?;
            let holder = &mut lease.spec.get_or_insert_default().holder_identity;
            if holder.take_if(|holder| *holder == self.identity).is_some() {
                self.leases.replace(NAME, &PostParams::default(), &lease).await?;
            }
            kube::Result::Ok(())
        };
        let _: Result<kube::Result<()>, _> = timeout(RETRY, release).await;
    }

    async fn claim(&self, sighting: &mut Sighting) -> kube::Result<bool> {
        let spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: i32::try_from(DURATION.as_secs()).ok(),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..LeaseSpec::default()
        });
        let written = match self.leases.get_opt(NAME).await? {
            None => {
                let metadata = ObjectMeta { name: Some(NAME.to_owned()), ..ObjectMeta::default() };
                self.leases.create(&PostParams::default(), &Lease { metadata, spec }).await
            }
            Some(Lease { metadata, spec: held }) => {
                if !sighting.is_open_to(&self.identity, &held.unwrap_or_default(), Instant::now()) {
                    return Ok(false);
                }
                self.leases.replace(NAME, &PostParams::default(), &Lease { metadata, spec }).await
            }
        };
        Ok(unless(written, |status| status.is_conflict() || status.is_already_exists())?.is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held_by(holder: &str, renewed: i64) -> LeaseSpec {
        let renew_time = Some(MicroTime(Timestamp::from_second(renewed).unwrap()));
        LeaseSpec { holder_identity: Some(holder.to_owned()), renew_time, ..LeaseSpec::default() }
    }

    #[test]
    fn a_lease_opens_only_after_standing_still_on_our_own_clock() {
        let (mut sighting, start) = (Sighting::new(), Instant::now());
        assert!(
            !sighting.is_open_to("me", &held_by("other", 1), start),
            "its time of 1970 counts for nothing"
        );
        assert!(!sighting.is_open_to("me", &held_by("other", 2), start + DURATION), "it was renewed");
        assert!(sighting.is_open_to("me", &held_by("other", 2), start + DURATION * 2));
    }

    #[test]
    fn a_released_lease_and_our_own_are_open_at_once() {
        assert!(Sighting::new().is_open_to("me", &LeaseSpec::default(), Instant::now()));
        assert!(Sighting::new().is_open_to("me", &held_by("me", 1), Instant::now()));
    }
}
