//! Making the release's keys, and issuing certificates with them.

use std::{
    io::ErrorKind,
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

use aedile_ledger::{PublicKey, SecretKey};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PKCS_ED25519, PublicKeyData, SerialNumber, SignatureAlgorithm,
};
use rustls::pki_types::CertificateDer;

use super::{Credentials, Error, Identity, RENEW_EVERY, Server, Trust, read};

const DAY: Duration = Duration::from_hours(24);
const AUTHORITY_LIFE: Duration = DAY.saturating_mul(20 * 365);
/// Holders renew daily, so a certificate survives an outage of the ledger of almost this long.
const CERTIFICATE_LIFE: Duration = DAY.saturating_mul(30);
const CLOCK_SKEW: Duration = Duration::from_hours(1);

/// The contents of the Secret `aedile-keys`, as PEM. It has no `Debug`, so that it cannot be logged.
#[derive(Clone)]
pub struct Keys {
    pub ca_certificate: String,
    pub ca_key: String,
    pub ledger_key: String,
}

impl Keys {
    pub const CA_CERTIFICATE: &str = "ca.crt";
    pub const CA_KEY: &str = "ca.key";
    pub const LEDGER_KEY: &str = "ledger.key";
    pub const PREVIOUS_LEDGER_KEY: &str = "ledger.previous.key";

    pub fn generate() -> Result<Self, Error> {
        let ca_key = KeyPair::generate_for(&PKCS_ED25519)?;
        let mut params = valid_for(AUTHORITY_LIFE)?;
        params.distinguished_name.push(DnType::CommonName, "aedile");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Ok(Self {
            ca_certificate: params.self_signed(&ca_key)?.pem(),
            ca_key: ca_key.serialize_pem(),
            ledger_key: SecretKey::generate().to_pem(),
        })
    }

    /// Reads the folder in which the Secret is mounted.
    pub fn load(folder: &Path) -> Result<Self, Error> {
        Ok(Self {
            ca_certificate: read(folder.join(Self::CA_CERTIFICATE))?,
            ca_key: read(folder.join(Self::CA_KEY))?,
            ledger_key: read(folder.join(Self::LEDGER_KEY))?,
        })
    }

    pub fn authority(&self) -> Result<Authority, Error> {
        let key = KeyPair::from_pem(&self.ca_key).map_err(|_| Error::Malformed(Self::CA_KEY))?;
        let trust = Trust::from_pem(&self.ca_certificate)?;
        Ok(Authority { issuer: Arc::new(Issuer::from_ca_cert_pem(&self.ca_certificate, key)?), trust })
    }

    /// The key that signs checkpoints and exports.
    pub fn signing_key(&self) -> Result<SecretKey, Error> {
        SecretKey::from_pem(&self.ledger_key).map_err(|_| Error::Malformed(Self::LEDGER_KEY))
    }

    /// The key that a rotation retires, if the Secret mounted in `folder` has one.
    pub fn previous_signing_key(folder: &Path) -> Result<Option<SecretKey>, Error> {
        match read(folder.join(Self::PREVIOUS_LEDGER_KEY)) {
            Err(Error::Read { cause, .. }) if cause.kind() == ErrorKind::NotFound => Ok(None),
            pem => {
                SecretKey::from_pem(&pem?).map(Some).map_err(|_| Error::Malformed(Self::PREVIOUS_LEDGER_KEY))
            }
        }
    }
}

#[derive(Clone)]
pub struct Authority {
    issuer: Arc<Issuer<'static, KeyPair>>,
    trust: Trust,
}

impl Authority {
    pub fn trust(&self) -> &Trust {
        &self.trust
    }

    pub fn issue(&self, identity: &Identity, key: &PublicKey) -> Result<CertificateDer<'static>, Error> {
        let mut params = valid_for(CERTIFICATE_LIFE)?;
        params.distinguished_name = identity.subject();
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        if let Some(name) = identity.server().map(Server::dns_name) {
            params.subject_alt_names = vec![rcgen::SanType::DnsName(name.try_into()?)];
            params.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
        }
        Ok(params.signed_by(&Ed25519(key), &self.issuer)?.into())
    }

    /// Credentials on a new key, for a component that holds the authority. They renew themselves.
    pub fn credentials(&self, identity: Identity) -> Result<Credentials, Error> {
        let key = SecretKey::generate();
        let public = key.public();
        let credentials = Credentials::new(self.trust.clone(), &key, self.issue(&identity, &public)?)?;
        let authority = self.clone();
        credentials.renew_every(RENEW_EVERY, move || std::future::ready(authority.issue(&identity, &public)));
        Ok(credentials)
    }
}

fn valid_for(life: Duration) -> Result<CertificateParams, Error> {
    // The default serial number is a hash of the key, which a renewed certificate would repeat.
    let mut serial = [0; 16];
    getrandom::fill(&mut serial).map_err(Error::Random)?;
    let now = SystemTime::now();
    let mut params = CertificateParams::default();
    params.serial_number = Some(SerialNumber::from_slice(&serial));
    params.not_before = (now - CLOCK_SKEW).into();
    params.not_after = (now + life).into();
    Ok(params)
}

struct Ed25519<'a>(&'a PublicKey);

impl PublicKeyData for Ed25519<'_> {
    fn der_bytes(&self) -> &[u8] {
        &self.0.0
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &PKCS_ED25519
    }
}
