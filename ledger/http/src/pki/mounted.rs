//! A certificate from somebody else's authority, in a folder that the kubelet keeps current.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};

use super::{Error, provider, read};

const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";
const READ_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Mounted {
    folder: PathBuf,
    latest: Mutex<(Instant, Arc<CertifiedKey>)>,
}

impl Mounted {
    pub fn open(folder: &Path) -> Result<Self, Error> {
        Ok(Self { folder: folder.to_owned(), latest: Mutex::new((Instant::now(), load(folder)?)) })
    }

    /// For apps, which may have nothing newer than TLS 1.2.
    pub fn server_config(self) -> Result<ServerConfig, Error> {
        let builder =
            ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        Ok(builder.with_no_client_auth().with_cert_resolver(Arc::new(self)))
    }
}

impl ResolvesServerCert for Mounted {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if latest.0.elapsed() >= READ_EVERY {
            latest.0 = Instant::now();
            match load(&self.folder) {
                Ok(renewed) => latest.1 = renewed,
                Err(error) => tracing::warn!(%error, "keeping the previous certificate"),
            }
        }
        Some(latest.1.clone())
    }
}

fn load(folder: &Path) -> Result<Arc<CertifiedKey>, Error> {
    let (chain, key) = (read(folder.join(CERTIFICATE))?, read(folder.join(KEY))?);
    // Windows editors begin a file with a byte order mark, which would hide its first PEM block.
    let [chain, key] = [&chain, &key].map(|text| text.trim_start_matches('\u{feff}').as_bytes());
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<Vec<_>, _>>();
    let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or(Error::Malformed(CERTIFICATE))?;
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| Error::Malformed(KEY))?;
    Ok(Arc::new(CertifiedKey::from_der(chain, key, &provider())?))
}
