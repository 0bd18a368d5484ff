//! A certificate's subject as Java prints it, which is the form that ActiveMQ's files of users hold.

use x509_parser::prelude::{AttributeTypeAndValue, FromDer, X509Certificate};

const KEYWORDS: [(&str, &str); 16] = [
    ("2.5.4.3", "CN"),
    ("2.5.4.4", "SURNAME"),
    ("2.5.4.5", "SERIALNUMBER"),
    ("2.5.4.6", "C"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.9", "STREET"),
    ("2.5.4.10", "O"),
    ("2.5.4.11", "OU"),
    ("2.5.4.12", "T"),
    ("2.5.4.42", "GIVENNAME"),
    ("2.5.4.43", "INITIALS"),
    ("2.5.4.46", "DNQ"),
    ("0.9.2342.19200300.100.1.1", "UID"),
    ("0.9.2342.19200300.100.1.25", "DC"),
    ("1.2.840.113549.1.9.1", "EMAILADDRESS"),
];

/// Such as `CN=orders, O="Acme, Inc.", C=US`. A subject that is not all text has no name.
pub fn subject_of(certificate: &[u8]) -> Option<String> {
    let (_, certificate) = X509Certificate::from_der(certificate).ok()?;
    let parts = certificate.subject().iter().map(|part| part.iter().map(spell).collect::<Option<Vec<_>>>());
    let mut parts: Vec<_> = parts.map(|part| Some(part?.join(" + "))).collect::<Option<_>>()?;
    parts.reverse();
    Some(parts.join(", "))
}

fn spell(attribute: &AttributeTypeAndValue) -> Option<String> {
    let (id, value) = (attribute.attr_type().to_id_string(), attribute.as_str().ok()?);
    let keyword =
        KEYWORDS.iter().find(|(known, _)| *known == id).map_or(format!("OID.{id}"), |(_, word)| word.to_string());
    // Quoting keeps a value from passing for several parts of another subject.
    let needs_quotes = value.contains([',', '+', '=', '\n', '<', '>', '#', ';', '\\', '"'])
        || value.contains("  ")
        || value.trim_matches(' ') != value;
    Some(if needs_quotes {
        format!("{keyword}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
    } else {
        format!("{keyword}={value}")
    })
}
