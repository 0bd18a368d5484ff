//! The certificates that the operator's revocation lists name.
//!
//! rustls takes only lists of version 2 with extensions, which `keytool` does not make. A list can only shut clients
//! out, and comes from the operator, so its signature needs no check.

use std::collections::BTreeSet;
use std::path::Path;

use rustls::pki_types::CertificateRevocationListDer;
use rustls::pki_types::pem::PemObject;
use x509_parser::num_bigint::BigUint;
use x509_parser::prelude::{CertificateRevocationList, FromDer, X509Certificate, X509Name};

use crate::security::files::{self, LoadError};

/// By issuer and serial number.
#[derive(Debug, Default)]
pub(super) struct Revoked(BTreeSet<(String, BigUint)>);

/// As text, because a list and a certificate may encode one name with different types of string.
fn key(issuer: &X509Name, serial: &BigUint) -> (String, BigUint) {
    (issuer.to_string(), serial.clone())
}

impl Revoked {
    pub fn load(path: &Path) -> Result<Self, LoadError> {
        let (bytes, mut revoked) = (files::read(path)?, BTreeSet::new());
        let malformed = || LoadError::new(path, "is no revocation list in DER or PEM");
        let mut lists: Vec<_> =
            CertificateRevocationListDer::pem_slice_iter(&bytes).collect::<Result<_, _>>().map_err(|_| malformed())?;
        if lists.is_empty() {
            lists.push(bytes.into());
        }
        for der in &lists {
            let (_, list) = CertificateRevocationList::from_der(der).map_err(|_| malformed())?;
            revoked.extend(list.iter_revoked_certificates().map(|entry| key(list.issuer(), entry.serial())));
        }
        Ok(Self(revoked))
    }

    pub fn contains(&self, der: &[u8]) -> bool {
        X509Certificate::from_der(der).is_ok_and(|(_, it)| self.0.contains(&key(it.issuer(), &it.serial)))
    }
}
