//! Which client certificates are good: those in the trust store, and those that an authority in it has issued.
//!
//! ActiveMQ's users commonly import each client's own certificate. Such a one vouches for itself alone, so its holder
//! cannot issue another in somebody else's name.

use std::sync::Arc;

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore, SignatureScheme};
use x509_parser::prelude::{FromDer, X509Certificate, X509Version};

use super::revoked::Revoked;
use super::{PROVIDER, Store};
use crate::config::Tls;
use crate::security::files::LoadError;

#[derive(Debug)]
pub(super) struct Trust {
    is_mandatory: bool,
    /// Each with the seconds since 1970 during which it is valid.
    pinned: Vec<(CertificateDer<'static>, std::ops::RangeInclusive<i64>)>,
    authorities: Option<Arc<dyn ClientCertVerifier>>,
    revoked: Revoked,
    /// A Java client offers only a certificate from one of these.
    issuers: Vec<DistinguishedName>,
}

impl Trust {
    pub fn load(settings: &Tls, is_mandatory: bool) -> Result<Self, LoadError> {
        let path = settings.trust_store.as_ref().expect("the configuration's checks require a trust store");
        let revoked = settings.revocation_list.as_deref().map(Revoked::load).transpose()?.unwrap_or_default();
        let mut trust = Self { is_mandatory, pinned: Vec::new(), authorities: None, revoked, issuers: Vec::new() };
        let mut roots = RootCertStore::empty();
        for der in Store::read(path, &settings.trust_store_password, None)?.trusted {
            let (_, certificate) = X509Certificate::from_der(&der).map_err(|error| LoadError::new(path, error))?;
            let is_authority = certificate.is_ca() || certificate.version() == X509Version::V1;
            let issuer = if is_authority { certificate.subject() } else { certificate.issuer() };
            trust.issuers.push(issuer.as_raw().to_vec().into());
            if is_authority {
                roots.add(der.clone()).map_err(|error| LoadError::new(path, error))?;
            }
            let validity = certificate.validity();
            trust.pinned.push((der.clone(), validity.not_before.timestamp()..=validity.not_after.timestamp()));
        }
        if trust.issuers.is_empty() {
            return Err(LoadError::new(path, "holds no certificate to trust"));
        }
        if !roots.is_empty() {
            let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), PROVIDER.clone()).build();
            trust.authorities = Some(verifier.map_err(|error| LoadError::new(path, error))?);
        }
        Ok(trust)
    }
}

impl ClientCertVerifier for Trust {
    fn client_auth_mandatory(&self) -> bool {
        self.is_mandatory
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.issuers
    }

    fn verify_client_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        if intermediates.iter().chain([certificate]).any(|der| self.revoked.contains(der)) {
            return Err(CertificateError::Revoked.into());
        }
        let now_s = now.as_secs() as i64;
        match (self.pinned.iter().find(|(pinned, _)| pinned == certificate), &self.authorities) {
            (Some((_, valid)), _) if now_s < *valid.start() => Err(CertificateError::NotValidYet.into()),
            (Some((_, valid)), _) if now_s > *valid.end() => Err(CertificateError::Expired.into()),
            (Some(_), _) => Ok(ClientCertVerified::assertion()),
            (None, Some(authorities)) => authorities.verify_client_cert(certificate, intermediates, now),
            (None, None) => Err(CertificateError::UnknownIssuer.into()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &PROVIDER.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &PROVIDER.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
