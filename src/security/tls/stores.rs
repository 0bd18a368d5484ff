//! Reads keys and certificates from JKS, PKCS#12 and PEM files. As in Java, the contents say which a file is.

use std::path::Path;

use p12_keystore::{KeyStoreEntry, Pkcs12ImportPolicy};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};

use crate::config::Secret;
use crate::security::files::{self, LoadError};

const JKS_MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
/// A PKCS#12 file is one ASN.1 sequence, whose length takes more than a byte.
const SEQUENCE_TAG: u8 = 0x30;

#[derive(Default)]
pub(super) struct Store {
    /// Of several, the one whose alias sorts first.
    pub key: Option<PrivateKeyDer<'static>>,
    pub chain: Vec<CertificateDer<'static>>,
    /// As in Java, this includes the certificate of each key.
    pub trusted: Vec<CertificateDer<'static>>,
}

type Outcome = Result<Store, Box<dyn std::error::Error>>;

impl Store {
    /// Without `key_password`, the keys in a JKS file stay unread.
    pub fn read(path: &Path, password: &Secret, key_password: Option<&Secret>) -> Result<Self, LoadError> {
        let bytes = files::read(path)?;
        let (format, store) = match bytes[..] {
            _ if bytes.starts_with(&JKS_MAGIC) => {
                ("JKS; check its passwords", from_jks(&bytes, password, key_password))
            }
            [SEQUENCE_TAG, 0x80..=0x84, ..] => ("PKCS#12; check its password", from_pkcs12(&bytes, password)),
            _ => ("PEM", from_pem(&bytes)),
        };
        store.map_err(|error| LoadError::new(path, format!("cannot be read as {format} ({error})")))
    }

    fn add_key(&mut self, key: Option<Vec<u8>>, chain: Vec<CertificateDer<'static>>) {
        self.trusted.extend(chain.first().cloned());
        if self.key.is_none() {
            (self.key, self.chain) = (key.map(|key| PrivatePkcs8KeyDer::from(key).into()), chain);
        }
    }
}

fn from_jks(bytes: &[u8], password: &Secret, key_password: Option<&Secret>) -> Outcome {
    let mut jks = jks::KeyStore::with_options(jks::KeyStoreOptions {
        ordered_aliases: true,
        min_password_len: 0,
        password_bytes: |text| String::from_utf8_lossy(text).encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ..Default::default()
    });
    jks.load(bytes, password.expose().as_bytes())?;
    let mut store = Store::default();
    for alias in jks.aliases() {
        if let Ok(entry) = jks.get_trusted_certificate_entry(&alias) {
            store.trusted.push(entry.certificate.content.into());
            continue;
        }
        let password = key_password.filter(|_| store.key.is_none());
        let entry = password.map(|password| jks.get_private_key_entry(&alias, password.expose().as_bytes()));
        let chain = jks.get_private_key_entry_certificate_chain(&alias)?.into_iter().map(|it| it.content.into());
        store.add_key(entry.transpose()?.map(|entry| entry.private_key), chain.collect());
    }
    Ok(store)
}

fn from_pkcs12(bytes: &[u8], password: &Secret) -> Outcome {
    let der = |certificate: &p12_keystore::Certificate| certificate.as_der().to_vec().into();
    let mut store = Store::default();
    for (_, entry) in
        p12_keystore::KeyStore::from_pkcs12(bytes, password.expose(), Pkcs12ImportPolicy::Strict)?.entries()
    {
        match entry {
            KeyStoreEntry::PrivateKeyChain(entry) => {
                store.add_key(Some(entry.key().as_der().into()), entry.certs().iter().map(der).collect())
            }
            KeyStoreEntry::Certificate(certificate) => store.trusted.push(der(certificate)),
            KeyStoreEntry::Secret(_) => {}
        }
    }
    Ok(store)
}

fn from_pem(bytes: &[u8]) -> Outcome {
    // The library's errors quote lines of the file, which may be part of a key.
    let malformed = |_| "a section is malformed";
    let chain: Vec<_> = CertificateDer::pem_slice_iter(bytes).collect::<Result<_, _>>().map_err(malformed)?;
    let key = PrivateKeyDer::pem_slice_iter(bytes).next().transpose().map_err(malformed)?;
    Ok(Store { key, trusted: chain.clone(), chain })
}
