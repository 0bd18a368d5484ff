//! Compares passwords in constant time, and keeps the cost of argon2 away from the cores.
//!
//! A hash remembers a keyed digest of the password that last passed it. So only a user's first login, and each wrong
//! guess, pays for argon2.

use std::sync::{Arc, LazyLock, OnceLock};

use argon2::Argon2;
use argon2::password_hash::{self, PasswordHasher, PasswordVerifier};
use md5::{Digest as _, Md5};
use ring::hmac;

use crate::config::Secret;

/// Made afresh by each process, so a digest is worth nothing outside it.
static KEY: LazyLock<hmac::Key> = LazyLock::new(|| {
    hmac::Key::generate(hmac::HMAC_SHA256, &ring::rand::SystemRandom::new()).expect("the kernel has random numbers")
});

/// Stands for a password. Comparing with it takes a time that says nothing of the password, not even its length.
#[derive(Clone, Copy)]
pub struct Digest(hmac::Tag);

impl Digest {
    pub fn of(password: &Secret) -> Self {
        Self::of_bytes(password.expose().as_bytes())
    }

    pub(super) fn of_bytes(bytes: &[u8]) -> Self {
        Self(hmac::sign(&KEY, bytes))
    }

    pub fn matches(&self, password: &Secret) -> bool {
        self.matches_bytes(password.expose().as_bytes())
    }

    fn matches_bytes(&self, bytes: &[u8]) -> bool {
        hmac::verify(&KEY, bytes, self.0.as_ref()).is_ok()
    }
}

/// A user's password, in the form that its file gave.
pub(super) enum Password {
    Plain(Digest),
    /// Jetty's: of the password in ISO 8859-1, without a salt.
    Md5(Digest),
    Hashed(Arc<Hash>),
}

impl Password {
    /// Is quick. If it says no for a hash, a [`PasswordCheck`] decides.
    pub fn is_known_to_match(&self, password: &Secret) -> bool {
        match self {
            Self::Plain(digest) => digest.matches(password),
            Self::Md5(digest) => {
                let bytes: Result<Vec<_>, _> = password.expose().chars().map(u8::try_from).collect();
                bytes.is_ok_and(|bytes| digest.matches_bytes(&Md5::digest(bytes)))
            }
            Self::Hashed(hash) => hash.is_known_to_match(password),
        }
    }
}

pub(super) struct Hash {
    text: Secret,
    proven: OnceLock<Digest>,
}

impl Hash {
    pub fn new(text: &Secret) -> Arc<Self> {
        Arc::new(Self { text: text.clone(), proven: OnceLock::new() })
    }

    fn is_known_to_match(&self, password: &Secret) -> bool {
        self.proven.get().is_some_and(|digest| digest.matches(password))
    }
}

/// A comparison that takes tens of milliseconds, and so must not run on a core.
pub struct PasswordCheck {
    pub(super) hash: Arc<Hash>,
    pub(super) password: Secret,
}

impl PasswordCheck {
    pub fn run(&self) -> bool {
        let Self { hash, password } = self;
        if hash.is_known_to_match(password) {
            return true;
        }
        let is_match = Argon2::default().verify_password(password.expose().as_bytes(), hash.text.expose()).is_ok();
        if is_match {
            hash.proven.get_or_init(|| Digest::of(password));
        }
        is_match
    }
}

impl std::fmt::Debug for PasswordCheck {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PasswordCheck").finish_non_exhaustive()
    }
}

/// Argon2id with a random salt, in the PHC string format.
pub fn hash_password(password: &Secret) -> Result<String, password_hash::Error> {
    Ok(Argon2::default().hash_password(password.expose().as_bytes())?.to_string())
}
