//! Checking the certificates of others against one authority.

use std::{path::Path, sync::Arc};

use rustls::{
    ClientConfig, DigitallySignedStruct, DistinguishedName, RootCertStore, SignatureScheme,
    client::{
        ResolvesClientCert, Resumption, WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::{
        WebPkiClientVerifier,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
    version::TLS13,
};

use super::{Error, Identity, Keys, Server, provider, read};

#[derive(Clone, Debug)]
pub struct Trust {
    servers: Arc<WebPkiServerVerifier>,
    clients: Arc<dyn ClientCertVerifier>,
}

impl Trust {
    pub fn from_pem(pem: &str) -> Result<Self, Error> {
        const MALFORMED: Error = Error::Malformed("the authority's certificate");
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_slice_iter(pem.as_bytes()) {
            roots.add(certificate.map_err(|_| MALFORMED)?)?;
        }
        let roots = Arc::new(roots);
        let servers = WebPkiServerVerifier::builder_with_provider(roots.clone(), provider()).build();
        let clients = WebPkiClientVerifier::builder_with_provider(roots, provider()).build();
        Ok(Self { servers: servers.map_err(|_| MALFORMED)?, clients: clients.map_err(|_| MALFORMED)? })
    }

    /// Reads the folder in which the ConfigMap `aedile-trust` is mounted.
    pub fn load(folder: &Path) -> Result<Self, Error> {
        Self::from_pem(&read(folder.join(Keys::CA_CERTIFICATE))?)
    }

    pub(crate) fn client_config(
        &self,
        server: Server,
        certificate: Option<Arc<dyn ResolvesClientCert>>,
    ) -> Result<ClientConfig, Error> {
        let name = ServerName::try_from(server.dns_name()).map_err(|_| rustls::Error::UnsupportedNameType)?;
        let builder = ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Named { name, inner: self.servers.clone() }));
        let mut config = match certificate {
            Some(certificate) => builder.with_client_cert_resolver(certificate),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"h2".to_vec()];
        // A server shows the installation's own certificate, if it has one, to clients that name a host.
        config.enable_sni = false;
        // A resumed session keeps the certificate that it began with, and would never show a renewed one.
        config.resumption = Resumption::disabled();
        Ok(config)
    }

    /// The first certificate of `chain`, if this authority vouches for it as a client's, now.
    pub(crate) fn vouched<'a>(&self, chain: &'a [CertificateDer<'a>]) -> Option<&'a CertificateDer<'a>> {
        let (leaf, intermediates) = chain.split_first()?;
        self.clients.verify_client_cert(leaf, intermediates, UnixTime::now()).ok().map(|_| leaf)
    }

    pub(crate) fn identify(&self, chain: &[CertificateDer]) -> Option<Identity> {
        Identity::of(self.vouched(chain)?)
    }

    /// Fails the handshake of every client without a certificate from this authority.
    pub(crate) fn require_certificate(&self) -> Arc<dyn ClientCertVerifier> {
        self.clients.clone()
    }

    /// Lets every client in. One that shows a certificate must prove that it has the key.
    pub(crate) fn request_certificate(&self) -> Arc<dyn ClientCertVerifier> {
        Arc::new(ProofOfKey(self.clients.clone()))
    }
}

/// Handshake signatures are checked the usual way by both verifiers below.
macro_rules! check_signatures_with {
    ($inner:tt) => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            self.$inner.verify_tls12_signature(message, certificate, signature)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            self.$inner.verify_tls13_signature(message, certificate, signature)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.$inner.supported_verify_schemes()
        }
    };
}

/// Verifies a server in full, by a fixed name instead of the address that was dialled.
#[derive(Debug)]
struct Named {
    name: ServerName<'static>,
    inner: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for Named {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        _dialled: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.inner.verify_server_cert(leaf, intermediates, &self.name, ocsp, now)
    }

    check_signatures_with!(inner);
}

/// The ledger has two authorities that must never stand in for each other. So the handshake settles
/// only that the client has the key, and each route asks its own authority about the chain.
#[derive(Debug)]
struct ProofOfKey(Arc<dyn ClientCertVerifier>);

impl ClientCertVerifier for ProofOfKey {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    check_signatures_with!(0);
}
