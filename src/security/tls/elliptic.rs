//! Java stores an elliptic-curve key without its public half, which ring insists on. The certificate has it.

use rustls::pki_types::{PrivateKeyDer, PrivateSec1KeyDer};
use x509_parser::der_parser::parse_der;
use x509_parser::oid_registry::OID_KEY_TYPE_EC_PUBLIC_KEY;
use x509_parser::prelude::{FromDer, X509Certificate};

const INTEGER: u8 = 0x02;
const BIT_STRING: u8 = 0x03;
const OCTET_STRING: u8 = 0x04;
const SEQUENCE: u8 = 0x30;
const PUBLIC_KEY: u8 = 0xa1;

/// The key as RFC 5915 has it, with both halves. `None` for any other kind of key. ring checks that the halves match.
pub(super) fn complete(key: &PrivateKeyDer, certificate: &[u8]) -> Option<PrivateKeyDer<'static>> {
    let (_, certificate) = X509Certificate::from_der(certificate).ok()?;
    let public = Some(certificate.public_key()).filter(|it| it.algorithm.algorithm == OID_KEY_TYPE_EC_PUBLIC_KEY)?;
    let PrivateKeyDer::Pkcs8(key) = key else { return None };
    let scalar = field(field(key.secret_pkcs8_der(), 2)?, 1)?;
    let point = element(BIT_STRING, &[&[0], &*public.subject_public_key.data].concat())?;
    let fields = [element(INTEGER, &[1])?, element(OCTET_STRING, scalar)?, element(PUBLIC_KEY, &point)?];
    Some(PrivateSec1KeyDer::from(element(SEQUENCE, &fields.concat())?).into())
}

fn field(sequence: &[u8], index: usize) -> Option<&[u8]> {
    parse_der(sequence).ok()?.1.as_sequence().ok()?.get(index)?.as_slice().ok()
}

fn element(tag: u8, content: &[u8]) -> Option<Vec<u8>> {
    let length = u8::try_from(content.len()).ok()?;
    let header: &[u8] = if length < 0x80 { &[tag, length] } else { &[tag, 0x81, length] };
    Some([header, content].concat())
}
