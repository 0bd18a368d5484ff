//! Logins, rights and TLS, built from the configuration and the files that it names.
//!
//! Only loading touches the disk. What it builds is never changed: a reload builds a new [`Security`], which replaces
//! the old one whole or not at all. `client` is the one place that enforces an [`Access`].

mod files;
mod jaas;
mod login_config;
mod logins;
mod operators;
mod password;
mod realm;
mod rights;
pub mod tls;

use std::sync::Arc;

pub use files::LoadError;
pub use logins::{Channel, Credentials, Logins, Principal, Verdict};
pub use operators::{Operators, Role, is_usable_from};
pub use password::{Digest, PasswordCheck, hash_password};
pub use rights::{Grants, Right};
use rustls::ServerConfig;

use crate::config::{Config, Listener, Rights, VirtualTopic};

/// Who may connect, and what each may do.
pub struct Access {
    /// Counts the reloads.
    pub generation: u64,
    /// `None` lets everybody in.
    pub logins: Option<Logins>,
    rights: Option<Rights>,
    virtual_topics: Vec<VirtualTopic>,
}

impl Access {
    /// What the configuration says without its files. JAAS then admits nobody.
    pub fn new(config: &Config) -> Self {
        Self {
            generation: 0,
            logins: config.logins.as_ref().map(Logins::listed),
            rights: config.rights.clone(),
            virtual_topics: config.virtual_topics.clone(),
        }
    }

    /// `None` if there are no rights to check.
    pub fn grants(&self, principal: &Principal) -> Option<Grants> {
        self.rights.as_ref().map(|rights| Grants::new(rights, &self.virtual_topics, &principal.groups))
    }
}

pub struct Security {
    pub access: Arc<Access>,
    /// One for each of the configuration's listeners.
    pub listeners: Vec<Option<Arc<ServerConfig>>>,
    pub operators: Operators,
    pub console: Option<Arc<ServerConfig>>,
}

impl Security {
    pub fn load(config: &Config, generation: u64) -> Result<Self, LoadError> {
        let logins = config.logins.as_ref().map(Logins::load).transpose()?;
        let is_tls_used = config.console.tls || config.listeners.iter().any(|listener| listener.tls);
        let keys = config.tls.as_ref().filter(|_| is_tls_used).map(tls::Keys::load).transpose()?;
        let server_config = |listener: &Listener| {
            let keys = listener.tls.then(|| keys.as_ref().expect("the configuration's checks require keys"));
            keys.map(|keys| keys.server_config(listener)).transpose()
        };
        Ok(Self {
            access: Arc::new(Access { generation, logins, ..Access::new(config) }),
            listeners: config.listeners.iter().map(server_config).collect::<Result<_, _>>()?,
            operators: Operators::load(&config.console)?,
            console: server_config(&Listener { tls: config.console.tls, ..Listener::default() })?,
        })
    }
}
