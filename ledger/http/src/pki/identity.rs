//! Who a certificate says its holder is.

use aedile_ledger::PublicKey;
use rcgen::{DistinguishedName, DnType};
use rustls::pki_types::CertificateDer;
use x509_parser::{oid_registry::OID_SIG_ED25519, parse_x509_certificate, x509::AttributeTypeAndValue};

const LEDGER: &str = "aedile-ledger";
const OPERATOR: &str = "aedile-operator";

/// A component of the release.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Identity {
    Ledger,
    Operator,
    Node { id: PublicKey, pool: String },
}

/// A server that a client expects to reach. It is checked by this name, whatever address is dialled.
#[derive(Clone, Copy, Debug)]
pub enum Server<'a> {
    Ledger,
    /// Any node of this pool.
    Pool(&'a str),
}

impl Server<'_> {
    pub fn dns_name(self) -> String {
        match self {
            Self::Ledger => LEDGER.to_owned(),
            Self::Pool(pool) => format!("{pool}.pool.aedile"),
        }
    }
}

impl Identity {
    pub(super) fn server(&self) -> Option<Server<'_>> {
        match self {
            Self::Ledger => Some(Server::Ledger),
            Self::Operator => None,
            Self::Node { pool, .. } => Some(Server::Pool(pool)),
        }
    }

    pub(super) fn subject(&self) -> DistinguishedName {
        let mut subject = DistinguishedName::new();
        match self {
            Self::Ledger => subject.push(DnType::CommonName, LEDGER),
            Self::Operator => subject.push(DnType::CommonName, OPERATOR),
            Self::Node { id, pool } => {
                subject.push(DnType::OrganizationalUnitName, pool);
                subject.push(DnType::CommonName, id.to_string());
            }
        }
        subject
    }

    /// Reads a certificate that the caller has already verified.
    pub(super) fn of(certificate: &CertificateDer) -> Option<Self> {
        let Subject { name, unit, .. } = Subject::of(certificate)?;
        match (unit, name.as_str()) {
            (Some(pool), id) => Some(Self::Node { id: id.parse().ok()?, pool }),
            (None, LEDGER) => Some(Self::Ledger),
            (None, OPERATOR) => Some(Self::Operator),
            (None, _) => None,
        }
    }
}

pub(crate) struct Subject {
    pub name: String,
    pub organisations: Vec<String>,
    unit: Option<String>,
}

impl Subject {
    pub fn of(certificate: &CertificateDer) -> Option<Self> {
        let (_, certificate) = parse_x509_certificate(certificate).ok()?;
        let subject = certificate.subject();
        let text = |attribute: &AttributeTypeAndValue| attribute.as_str().ok().map(str::to_owned);
        Some(Self {
            // Of several common names, Kubernetes takes the last.
            name: subject.iter_common_name().last().and_then(text).filter(|name| !name.is_empty())?,
            organisations: subject.iter_organization().map(text).collect::<Option<_>>()?,
            unit: subject.iter_organizational_unit().next().and_then(text),
        })
    }
}

pub(crate) fn ed25519_key(certificate: &CertificateDer) -> Option<PublicKey> {
    let (_, certificate) = parse_x509_certificate(certificate).ok()?;
    let key = Some(certificate.public_key()).filter(|key| key.algorithm.algorithm == OID_SIG_ED25519)?;
    key.subject_public_key.as_ref().try_into().ok().map(PublicKey)
}
