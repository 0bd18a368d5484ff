//! Decides who a client is.

use foldhash::HashMap;

use super::LoadError;
use super::jaas::Chain;
use super::password::{Digest, Hash, Password, PasswordCheck};
use crate::config::{self, Proof, Secret, User};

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

#[derive(Default)]
pub struct Logins {
    by_name: HashMap<String, (Password, Principal)>,
    by_subject: HashMap<String, Principal>,
    /// One of the hashes. A refusal that needs none pays for this one, so that its time does not tell who exists.
    decoy: Option<Secret>,
    anonymous: Option<Principal>,
    password_chain: Option<Chain>,
    certificate_chain: Option<Chain>,
}

impl Logins {
    pub fn listed(settings: &config::Logins) -> Self {
        let mut logins = Self::default();
        for User { name, groups, proof } in &settings.users {
            let principal = Principal { name: name.clone(), groups: groups.clone(), hash: None };
            match proof {
                Proof::Password(password) => logins.add(principal, Password::Plain(Digest::of(password))),
                Proof::Hash(text) => {
                    logins.decoy.get_or_insert_with(|| text.clone());
                    logins.add(Principal { hash: Some(text.clone()), ..principal }, Password::Hashed(Hash::new(text)));
                }
                Proof::Certificate(subject) => _ = logins.by_subject.insert(subject.clone(), principal),
            }
        }
        logins.anonymous = settings.allow_anonymous.then(|| Principal {
            name: settings.anonymous_user.clone(),
            groups: vec![settings.anonymous_group.clone()],
            hash: None,
        });
        logins
    }

    pub(super) fn add(&mut self, principal: Principal, password: Password) {
        self.by_name.insert(principal.name.clone(), (password, principal));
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
        let nobodys = Password::Plain(Digest::of(&Secret::default()));
        let user = self.by_name.get(name);
        let (stored, principal) =
            user.map_or((&nobodys, None), |(stored, principal)| (stored, Some(principal.clone())));
        let check = |hash| PasswordCheck { hash, password: password.clone() };
        match stored {
            _ if stored.is_known_to_match(password) && principal.is_some() => principal.into(),
            Password::Hashed(hash) => Verdict { principal, check: Some(check(hash.clone())) },
            _ => Verdict { principal: None, check: self.decoy.as_ref().map(Hash::new).map(check) },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::security::hash_password;

    #[test]
    fn every_refusal_pays_for_a_hash_and_only_the_first_good_login_does() {
        let hash = Secret::new(hash_password(&Secret::new("a")).unwrap());
        let user = |name: &str, proof| User { name: name.into(), proof, groups: Vec::new() };
        let users = vec![user("ann", Proof::Hash(hash)), user("bob", Proof::Password(Secret::new("b")))];
        let logins = Logins::listed(&config::Logins { users, ..Default::default() });
        let judge = |user: &str, password| {
            logins
                .judge(&Credentials { user: Some(user.into()), password: Some(Secret::new(password)) }, &Channel::Plain)
        };
        let first = judge("ann", "a");
        assert!(first.check.is_some() && first.settle().is_some());
        for (user, password) in [("ann", "a"), ("bob", "b")] {
            assert!(matches!(judge(user, password), Verdict { principal: Some(_), check: None }), "{user}");
        }
        for (user, password) in [("ann", "b"), ("bob", "a"), ("nobody", "a"), ("nobody", "")] {
            let verdict = judge(user, password);
            assert!(verdict.check.is_some() && verdict.settle().is_none(), "{user} {password}");
        }
    }
}
