//! The settings for logins, rights and TLS. The files that they name are read by [`crate::security`].

use std::fmt;
use std::path::PathBuf;

use super::check;
use super::declare::{choice, settings};
use crate::message::Destination;

/// A password. It has no `Display`, and `Debug` hides it, so that it cannot reach a log by accident.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}

settings! {
    /// Who may connect: the users listed here, or those that JAAS admits.
    pub struct Logins {
        users: Vec<User> = Vec::new(),
        /// Whether a client that gives neither a name nor a password is let in.
        allow_anonymous: bool = false,
        anonymous_user: String = "anonymous".into(),
        anonymous_group: String = "anonymous".into(),
        jaas: Option<Jaas> = None,
    }
}

settings! {
    pub struct User {
        name: String => check::named,
        proof: Proof,
        groups: Vec<String> = Vec::new(),
    }
}

choice! {
    /// How a client shows that it is a user.
    pub enum Proof {
        Password(Secret) = "password",
        /// What `ringmq password` prints.
        Hash(Secret) = "hash",
        /// The subject of a TLS client certificate, as `keytool` prints it.
        Certificate(String) = "certificate",
    }
}

settings! {
    /// With both entries, TLS listeners use the one for certificates and the others the one for passwords.
    pub struct Jaas {
        file: PathBuf,
        password_entry: Option<String> = None,
        certificate_entry: Option<String> = None,
    }
}

settings! {
    /// What each group may do. Entries add up, and whatever none allows is refused.
    pub struct Rights {
        entries: Vec<super::Entry<Grant>> = Vec::new(),
        /// Applies to every queue and topic, besides the entries.
        everywhere: Grant = Grant::default(),
        /// For temporary destinations. `None` lets every user use them.
        temporary: Option<Grant> = None,
    }
}

impl Rights {
    /// Each name or pattern with what is granted on it.
    pub fn grants(&self) -> impl Iterator<Item = (&Destination, &Grant)> {
        self.entries.iter().flat_map(|entry| entry.destinations.iter().map(|name| (name, &entry.settings)))
    }
}

settings! {
    /// The groups that have each right. `*` stands for every user.
    pub struct Grant {
        read: Vec<String> = Vec::new(),
        write: Vec<String> = Vec::new(),
        /// To create and delete.
        admin: Vec<String> = Vec::new(),
    }
}

settings! {
    /// The broker's key, and the clients that it trusts. A store is a PEM, JKS or PKCS#12 file.
    pub struct Tls {
        key_store: PathBuf,
        key_store_password: Secret = Secret::default(),
        /// A PEM file with the private key, if `key_store` has only the certificates.
        key_file: Option<PathBuf> = None,
        /// For a JKS key that has a password of its own.
        key_password: Option<Secret> = None,
        trust_store: Option<PathBuf> = None,
        trust_store_password: Secret = Secret::default(),
        revocation_list: Option<PathBuf> = None,
    }
}

choice! {
    /// Whether a TLS listener asks its clients for a certificate.
    #[derive(Copy)]
    pub enum ClientCertificates {
        Unasked = "off",
        Optional = "optional",
        Required = "required",
    }
}

choice! {
    #[derive(Copy)]
    pub enum TlsVersion {
        V12 = "TLSv1.2",
        V13 = "TLSv1.3",
    }
}
