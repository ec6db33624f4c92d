//! Who a certificate says its holder is.

use rcgen::{DistinguishedName, DnType};
use rustls::pki_types::CertificateDer;
use x509_parser::{prelude::AttributeTypeAndValue, x509::X509Name};

const LEDGER: &str = "aedile-ledger";
const OPERATOR: &str = "aedile-operator";

/// A component of the release.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Identity {
    Ledger,
    Operator,
    Node { id: String, pool: String },
}

/// A server that a client expects to reach. It is checked by this name, whatever address is dialled.
#[derive(Clone, Copy, Debug)]
pub enum Server<'a> {
    Ledger,
    /// Any node of this pool.
    Pool(&'a str),
}

impl Server<'_> {
    pub(crate) fn dns_name(self) -> String {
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
                subject.push(DnType::CommonName, id);
            }
        }
        subject
    }

    /// Reads the subject of a certificate that the caller has already verified.
    pub(super) fn of(certificate: &CertificateDer) -> Option<Self> {
        let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
        let subject: &X509Name = certificate.subject();
        let text = |attribute: &AttributeTypeAndValue| attribute.as_str().ok().map(str::to_owned);
        let name = subject.iter_common_name().next().and_then(text)?;
        match (subject.iter_organizational_unit().next(), name.as_str()) {
            (Some(pool), _) => Some(Self::Node { id: name, pool: text(pool)? }),
            (None, LEDGER) => Some(Self::Ledger),
            (None, OPERATOR) => Some(Self::Operator),
            (None, _) => None,
        }
    }
}
