//! The settings of rustls, from the stores that the configuration names. The runtime does the encrypting.

mod elliptic;
mod revoked;
mod stores;
mod subject;
mod trust;

use std::path::Path;
use std::sync::{Arc, LazyLock};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, Error, ServerConfig, version};
pub use subject::subject_of;

use self::stores::Store;
use self::trust::Trust;
use super::LoadError;
use crate::config::{ClientCertificates, Listener, Secret, Tls, TlsVersion};

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, which is an accepted price for its small build")]
pub static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(rustls::crypto::ring::default_provider()));

/// The broker's own key, and the clients that it trusts.
pub struct Keys<'a> {
    settings: &'a Tls,
    own: Arc<SingleCertAndKey>,
}

impl<'a> Keys<'a> {
    pub fn load(settings: &'a Tls) -> Result<Self, LoadError> {
        let (path, password) = (&settings.key_store, &settings.key_store_password);
        let mut store = Store::read(path, password, Some(settings.key_password.as_ref().unwrap_or(password)))?;
        if let Some(key_file) = &settings.key_file {
            store.key = Store::read(key_file, password, None)?.key;
        }
        let key_path = settings.key_file.as_ref().unwrap_or(path);
        let key = store
            .key
            .ok_or_else(|| LoadError::new(key_path, "holds no private key that is not encrypted by itself"))?;
        let key = store.chain.first().and_then(|certificate| elliptic::complete(&key, certificate)).unwrap_or(key);
        let own = CertifiedKey::from_der(store.chain, key, &PROVIDER).map_err(|error| {
            let advice = "it must be RSA of 2048 bits or more, P-256, P-384 or Ed25519, and match its certificate";
            LoadError::new(key_path, format!("the key cannot be used ({error}); {advice}"))
        })?;
        Ok(Self { settings, own: Arc::new(own.into()) })
    }

    pub fn server_config(&self, listener: &Listener) -> Result<Arc<ServerConfig>, LoadError> {
        let mut provider = CryptoProvider::clone(&PROVIDER);
        if !listener.tls_cipher_suites.is_empty() {
            // rustls has the standard names, but for its mark on the suites of TLS 1.3.
            let name = |suite: &rustls::SupportedCipherSuite| format!("{:?}", suite.suite()).replace("TLS13_", "TLS_");
            provider.cipher_suites.retain(|suite| listener.tls_cipher_suites.contains(&name(suite)));
        }
        let versions = listener.tls_versions.iter().map(|version| match version {
            TlsVersion::V12 => &version::TLS12,
            TlsVersion::V13 => &version::TLS13,
        });
        let builder = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_protocol_versions(&versions.collect::<Vec<_>>())
            .map_err(|_| {
                let cause = format!("the listener {:?} allows no cipher suite that ringmq has", listener.name);
                LoadError::new(&self.settings.key_store, cause)
            })?;
        let builder = match listener.client_certificates {
            ClientCertificates::Unasked => builder.with_no_client_auth(),
            wish => {
                let trust = Trust::load(self.settings, wish == ClientCertificates::Required)?;
                builder.with_client_cert_verifier(Arc::new(trust))
            }
        };
        Ok(Arc::new(builder.with_cert_resolver(self.own.clone())))
    }
}

pub fn trusted_by(trust_store: &Path, password: &Secret) -> Result<Vec<CertificateDer<'static>>, LoadError> {
    Ok(Store::read(trust_store, password, None)?.trusted)
}

/// For a client that trusts the certificates in one store.
pub fn client_config(trust_store: &Path, password: &Secret) -> Result<Arc<ClientConfig>, LoadError> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(trusted_by(trust_store, password)?);
    let builder = ClientConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions();
    let builder = builder.expect("the provider has suites for every version");
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()))
}

/// Why a handshake failed, in an operator's words.
pub fn explain(error: &Error) -> String {
    use rustls::CertificateError::*;
    match error {
        Error::NoCertificatesPresented => "it sent no certificate, and this listener requires one".into(),
        Error::InvalidCertificate(Expired | ExpiredContext { .. }) => "its certificate has expired".into(),
        Error::InvalidCertificate(NotValidYet | NotValidYetContext { .. }) => "its certificate is not valid yet".into(),
        Error::InvalidCertificate(Revoked) => "its certificate is revoked".into(),
        Error::InvalidCertificate(UnknownIssuer | BadSignature) => {
            "neither its certificate nor that certificate's issuer is in the trust store".into()
        }
        Error::InvalidCertificate(cause) => format!("its certificate cannot be trusted: {cause}"),
        Error::InvalidMessage(rustls::InvalidMessage::InvalidContentType) => "it does not speak TLS".into(),
        other => other.to_string(),
    }
}
