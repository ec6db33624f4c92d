//! The ledger's traits, implemented by calling a ledger elsewhere.
//!
//! A client has one HTTP/2 connection and makes a new one when that breaks. It knows nothing of
//! proxies or redirects, and repeats no call that may have taken effect.

mod cluster;
mod connection;
mod keeping;
mod node;
mod operator;
mod user;

pub use cluster::through_cluster;
pub use node::{Enrolled, enrol};
pub use operator::operator;
pub use user::{apps::door, tunnel::Tunnel, user};

use aedile_ledger::{
    AuditApi, Error, UserApi,
    api::{AppApi, KeepingApi},
};

use crate::pki;

/// All that a person can ask of a ledger, in this process or elsewhere.
pub trait NativeApi: UserApi + AuditApi + AppApi + KeepingApi {}
impl<T: UserApi + AuditApi + AppApi + KeepingApi> NativeApi for T {}

impl From<pki::Error> for Error {
    fn from(error: pki::Error) -> Self {
        Self::Invalid(error.to_string())
    }
}
