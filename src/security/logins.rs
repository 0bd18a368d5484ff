//! Decides who a client is.

use std::sync::Arc;

use foldhash::HashMap;

use super::LoadError;
use super::jaas::Chain;
use super::password::{Digest, Hash, PasswordCheck};
use crate::config::{self, Proof, Secret};

/// What a client says to log in.
#[derive(Clone, Debug, Default)]
pub struct Credentials {
    pub user: Option<String>,
    pub password: Option<Secret>,
}

/// What a client's socket has shown.
#[derive(Clone, Debug, Default)]
pub enum Channel {
    #[default]
    Plain,
    /// With the subject of the client's certificate, if it sent one. The trust store has vouched for it.
    Tls(Option<String>),
    /// The console has checked this user's password. Its own `admin` is unrestricted, as no entry can name it.
    Console { principal: Principal, is_unrestricted: bool },
}

impl Channel {
    pub fn subject(&self) -> Option<&str> {
        if let Self::Tls(subject) = self { subject.as_deref() } else { None }
    }
}

/// A user that has logged in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Principal {
    pub name: String,
    pub groups: Vec<String>,
    /// The hash that its password had to pass, by which a reload tells that the password is unchanged.
    pub hash: Option<Secret>,
}

/// The client is `principal`, provided that `check` passes. A check must be run even without a principal, so that an
/// unknown name takes as long to refuse as a wrong password.
#[derive(Debug, Default)]
pub struct Verdict {
    pub principal: Option<Principal>,
    pub check: Option<PasswordCheck>,
}

impl Verdict {
    /// For a thread that can afford the check.
    pub fn settle(self) -> Option<Principal> {
        self.check.is_none_or(|check| check.run()).then_some(self.principal).flatten()
    }
}

impl From<Option<Principal>> for Verdict {
    fn from(principal: Option<Principal>) -> Self {
        Self { principal, check: None }
    }
}

#[derive(Clone)]
enum Password {
    Plain(Digest),
    Hashed(Arc<Hash>),
}

#[derive(Default)]
pub struct Logins {
    by_name: HashMap<String, (Password, Principal)>,
    by_subject: HashMap<String, Principal>,
    /// What the password of an unknown user is compared with.
    decoy: Option<Password>,
    anonymous: Option<Principal>,
    password_chain: Option<Chain>,
    certificate_chain: Option<Chain>,
}

impl Logins {
    pub fn listed(settings: &config::Logins) -> Self {
        let mut logins = Self::default();
        for user in &settings.users {
            let mut principal = Principal { name: user.name.clone(), groups: user.groups.clone(), hash: None };
            let password = match &user.proof {
                Proof::Password(password) => Password::Plain(Digest::of(password)),
                Proof::Hash(text) => {
                    principal.hash = Some(text.clone());
                    Password::Hashed(Arc::new(Hash::new(text.clone())))
                }
                Proof::Certificate(subject) => {
                    logins.by_subject.insert(subject.clone(), principal);
                    continue;
                }
            };
            if !matches!(logins.decoy, Some(Password::Hashed(_))) {
                logins.decoy = Some(password.clone());
            }
            logins.by_name.insert(user.name.clone(), (password, principal));
        }
        logins.anonymous = settings.allow_anonymous.then(|| Principal {
            name: settings.anonymous_user.clone(),
            groups: vec![settings.anonymous_group.clone()],
            hash: None,
        });
        logins
    }

    pub(super) fn load(settings: &config::Logins) -> Result<Self, LoadError> {
        let Some(jaas) = &settings.jaas else { return Ok(Self::listed(settings)) };
        let load = |entry: &Option<String>| entry.as_ref().map(|entry| Chain::load(&jaas.file, entry)).transpose();
        let (password_chain, certificate_chain) = (load(&jaas.password_entry)?, load(&jaas.certificate_entry)?);
        Ok(Self { password_chain, certificate_chain, ..Self::default() })
    }

    pub fn judge(&self, credentials: &Credentials, channel: &Channel) -> Verdict {
        match (&self.password_chain, &self.certificate_chain, channel) {
            (.., Channel::Console { principal, .. }) => Some(principal.clone()).into(),
            (_, Some(chain), Channel::Tls(_)) | (None, Some(chain), _) => {
                chain.log_in(&Credentials::default(), channel.subject()).into()
            }
            (Some(chain), ..) => chain.log_in(credentials, None).into(),
            (None, None, _) => self.judge_listed(credentials, channel),
        }
    }

    fn judge_listed(&self, credentials: &Credentials, channel: &Channel) -> Verdict {
        if let Some(principal) = channel.subject().and_then(|subject| self.by_subject.get(subject)) {
            return Some(principal.clone()).into();
        }
        let (name, password) = match credentials {
            Credentials { user: Some(name), password: Some(password) } => (name, password),
            Credentials { user: None, password: None } => return self.anonymous.clone().into(),
            _ => return Verdict::default(),
        };
        let user = self.by_name.get(name);
        let principal = user.map(|(_, principal)| principal.clone());
        match user.map(|(stored, _)| stored).or(self.decoy.as_ref()) {
            Some(Password::Hashed(hash)) if hash.is_known_to_match(password) => principal.into(),
            Some(Password::Hashed(hash)) => {
                Verdict { principal, check: Some(PasswordCheck { hash: hash.clone(), password: password.clone() }) }
            }
            Some(Password::Plain(digest)) if digest.matches(password) => principal.into(),
            _ => Verdict::default(),
        }
    }
}
