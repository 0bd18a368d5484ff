//! Who may log in to the console, besides its own `admin`, and in which role.

use std::net::IpAddr;

use super::{Channel, Credentials, LoadError, Logins, Principal, Verdict, realm};
use crate::config::{Console, Secret};

/// In the files that ActiveMQ ships, and so in every list of passwords to try.
const PUBLISHED: [(&str, &str); 5] =
    [("admin", "admin"), ("user", "user"), ("user", "password"), ("guest", "password"), ("system", "manager")];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Admin,
    /// May see everything and change nothing.
    ReadOnly,
}

pub struct Operators {
    /// `None` leaves it to the broker's logins.
    own: Option<Logins>,
    admin_groups: Vec<String>,
    read_only_groups: Vec<String>,
}

impl Operators {
    pub(super) fn load(console: &Console) -> Result<Self, LoadError> {
        let (mut admin_groups, mut read_only_groups) = (console.admin_groups.clone(), console.read_only_groups.clone());
        let own = match (&console.realm_file, &console.logins) {
            _ if console.address.is_none() => None,
            (Some(file), _) => {
                admin_groups.push("admin".into());
                read_only_groups.push("user".into());
                Some(realm::read(file)?)
            }
            (None, settings) => settings.as_ref().map(Logins::load).transpose()?,
        };
        Ok(Self { own, admin_groups, read_only_groups })
    }

    pub fn judge(&self, name: &str, password: &Secret, brokers_logins: Option<&Logins>) -> Verdict {
        let credentials = Credentials { user: Some(name.into()), password: Some(password.clone()) };
        let logins = self.own.as_ref().or(brokers_logins);
        logins.map(|logins| logins.judge(&credentials, &Channel::Plain)).unwrap_or_default()
    }

    pub fn role_of(&self, principal: &Principal) -> Option<Role> {
        let roles = [(Role::Admin, &self.admin_groups), (Role::ReadOnly, &self.read_only_groups)];
        let is_member = |groups: &[String]| groups.iter().any(|group| principal.groups.contains(group));
        roles.into_iter().find(|(_, groups)| is_member(groups)).map(|(role, _)| role)
    }
}

/// One of ActiveMQ's published passwords counts only from this machine.
pub fn is_usable_from(address: IpAddr, name: &str, password: &Secret) -> bool {
    address.to_canonical().is_loopback() || !PUBLISHED.contains(&(name, password.expose()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_published_password_works_only_from_loopback() {
        let is_usable =
            |address: &str, password| is_usable_from(address.parse().unwrap(), "admin", &Secret::new(password));
        assert!(["127.0.0.1", "::1", "::ffff:127.0.0.1"].iter().all(|address| is_usable(address, "admin")));
        assert!(!is_usable("192.0.2.1", "admin") && is_usable("192.0.2.1", "chosen"));
    }
}
