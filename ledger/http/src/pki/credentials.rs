//! A component's own key and certificate, and the TLS configurations that present them.

use std::{fmt::Display, path::Path, sync::Arc, time::Duration};

use aedile_ledger::SecretKey;
use rcgen::{CertificateParams, KeyPair};
use rustls::{
    ClientConfig, ServerConfig, SignatureScheme,
    client::ResolvesClientCert,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert, danger::ClientCertVerifier},
    sign::CertifiedKey,
    version::TLS13,
};
use tokio::sync::watch;

use super::{Error, Mounted, Server, Trust, provider};

/// Clones share one certificate, and every configuration made from them presents its latest renewal.
#[derive(Clone, Debug)]
pub struct Credentials {
    trust: Trust,
    current: watch::Receiver<Arc<CertifiedKey>>,
    renewed: watch::Sender<Arc<CertifiedKey>>,
    public: Option<Arc<Mounted>>,
}

impl Credentials {
    pub fn new(trust: Trust, key: &SecretKey, certificate: CertificateDer<'static>) -> Result<Self, Error> {
        let der = PrivateKeyDer::from_pem_slice(key.to_pem().as_bytes())
            .map_err(|_| Error::Malformed("the key"))?;
        let certified = CertifiedKey::from_der(vec![certificate], der, &provider())?;
        let (renewed, current) = watch::channel(Arc::new(certified));
        Ok(Self { trust, current, renewed, public: None })
    }

    /// Credentials that prove nothing but possession of `key`.
    pub(crate) fn self_signed(trust: Trust, key: &SecretKey) -> Result<Self, Error> {
        let certificate = CertificateParams::default().self_signed(&KeyPair::from_pem(&key.to_pem())?)?;
        Self::new(trust, key, certificate.into())
    }

    /// Shows the certificate in `folder` to clients that name a host, which aedile's own do not.
    pub(crate) fn with_public_certificate(self, folder: Option<&Path>) -> Result<Self, Error> {
        Ok(Self { public: folder.map(Mounted::open).transpose()?.map(Arc::new), ..self })
    }

    pub fn trust(&self) -> &Trust {
        &self.trust
    }

    /// For calling `server` with mutual TLS.
    pub fn client_config(&self, server: Server) -> Result<ClientConfig, Error> {
        self.trust.client_config(server, Some(Arc::new(self.clone())))
    }

    pub(crate) fn server_config(&self, clients: Arc<dyn ClientCertVerifier>) -> Result<ServerConfig, Error> {
        let config = ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&TLS13])?
            .with_client_cert_verifier(clients)
            .with_cert_resolver(Arc::new(self.clone()));
        Ok(config)
    }

    /// Asks `issue` for a new certificate every `period`, for as long as these credentials are in use.
    pub(crate) fn renew_every<F, E>(&self, period: Duration, issue: impl Fn() -> F + Send + 'static)
    where
        F: Future<Output = Result<CertificateDer<'static>, E>> + Send,
        E: Display,
    {
        let renewed = self.renewed.clone();
        tokio::spawn(async move {
            while tokio::time::timeout(period, renewed.closed()).await.is_err() {
                match issue().await {
                    Ok(certificate) => renewed.send_modify(|key| Arc::make_mut(key).cert = vec![certificate]),
                    Err(error) => tracing::warn!(%error, "cannot renew the certificate this time"),
                }
            }
        });
    }
}

impl ResolvesServerCert for Credentials {
    fn resolve(&self, hello: ClientHello) -> Option<Arc<CertifiedKey>> {
        match &self.public {
            Some(public) if hello.server_name().is_some() => public.resolve(hello),
            _ => Some(self.current.borrow().clone()),
        }
    }
}

impl ResolvesClientCert for Credentials {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        Some(self.current.borrow().clone())
    }

    fn has_certs(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc;

    use super::*;
    use crate::pki::{Identity, Keys};

    #[tokio::test]
    async fn a_renewal_reaches_configurations_made_before_it_and_stops_with_them() {
        let (authority, key) = (Keys::generate().unwrap().authority().unwrap(), SecretKey::generate());
        let [first, second] = [(); 2].map(|()| authority.issue(&Identity::Operator, &key.public()).unwrap());
        let mut credentials = Credentials::new(authority.trust().clone(), &key, first).unwrap();
        let config = credentials.client_config(Server::Ledger).unwrap();

        let ((renewing, mut stopped), renewal) = (mpsc::channel::<()>(1), second.clone());
        credentials.renew_every(Duration::from_millis(1), move || {
            let _ = &renewing;
            std::future::ready(Ok::<_, Error>(renewal.clone()))
        });
        credentials.current.changed().await.unwrap();
        assert_eq!(config.client_auth_cert_resolver.resolve(&[], &[]).unwrap().cert, [second]);
        drop((credentials, config));
        assert_eq!(stopped.recv().await, None);
    }
}
