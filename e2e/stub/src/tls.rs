//! A throwaway certificate authority.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer},
    server::WebPkiClientVerifier,
};

pub struct TestCa(CertifiedIssuer<'static, KeyPair>);

impl TestCa {
    pub fn generate() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "test CA");
        Self(CertifiedIssuer::self_signed(params, new_key()).expect("valid parameters"))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A server whose certificate names `name`, a host name or an IP address.
    pub fn server(&self, name: &str) -> Arc<ServerConfig> {
        self.server_verifying(name, WebPkiClientVerifier::no_client_auth())
    }

    /// A server that accepts only clients with a certificate from this authority.
    pub fn mutual_server(&self, name: &str) -> Arc<ServerConfig> {
        let clients = WebPkiClientVerifier::builder_with_provider(self.roots(), provider());
        self.server_verifying(name, clients.build().expect("there is a root"))
    }

    /// A client that trusts this authority and has a certificate from it.
    pub fn mutual_client(&self) -> ClientConfig {
        let (chain, key) = self.issue("client");
        ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("the provider has them")
            .with_root_certificates(self.roots())
            .with_client_auth_cert(chain, key)
            .expect("the key fits the certificate")
    }

    fn server_verifying(
        &self,
        name: &str,
        clients: Arc<dyn rustls::server::danger::ClientCertVerifier>,
    ) -> Arc<ServerConfig> {
        let (chain, key) = self.issue(name);
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("the provider has them")
            .with_client_cert_verifier(clients)
            .with_single_cert(chain, key);
        Arc::new(config.expect("the key fits the certificate"))
    }

    fn issue(&self, name: &str) -> (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>) {
        let key = new_key();
        let params = CertificateParams::new([name.to_owned()]).expect("a valid name");
        let certificate = params.signed_by(&key, &self.0).expect("valid parameters");
        (vec![certificate.der().clone()], PrivateKeyDer::Pkcs8(key.serialize_der().into()))
    }

    fn roots(&self) -> Arc<RootCertStore> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).expect("a valid certificate");
        Arc::new(roots)
    }
}

fn new_key() -> KeyPair {
    KeyPair::generate().expect("the system has randomness")
}

fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}
