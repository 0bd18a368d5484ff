//! What SIGHUP does: it replaces the users, rights and certificates, all or none.

use std::error::Error;
use std::sync::Arc;

use crate::config::{Config, Tls};
use crate::security::{LoadError, Security};

/// Reads the configuration again, as it was read at the start.
pub type Reread = Box<dyn Fn() -> Result<Config, Box<dyn Error>>>;

pub struct Reloader {
    /// Gives every setting but those that a reload may change.
    running: Config,
    reread: Reread,
    pub current: Arc<Security>,
}

impl Reloader {
    pub fn new(config: &Config, reread: Reread) -> Result<Self, LoadError> {
        Ok(Self { running: config.clone(), reread, current: Arc::new(Security::load(config, 0)?) })
    }

    pub fn reload(&mut self) {
        match self.load() {
            Ok(security) => {
                self.current = Arc::new(security);
                tracing::info!("reloaded users, rights and certificates; other settings change only with a restart");
            }
            Err(error) => {
                let cause = error.to_string().replace('\n', "; ");
                tracing::error!("the old users, rights and certificates stay in force: {cause}");
            }
        }
    }

    fn load(&self) -> Result<Security, Box<dyn Error>> {
        let (Config { logins, rights, tls, .. }, running) = ((self.reread)()?, &self.running);
        // A file that is half written or cut short must not open the broker to everybody.
        let trusts = |tls: &Option<Tls>| tls.as_ref().map(|tls| tls.trust_store.is_some());
        if logins.is_some() != running.logins.is_some()
            || rights.is_some() != running.rights.is_some()
            || trusts(&tls) != trusts(&running.tls)
        {
            return Err("turning logins, rights, TLS or a trust store on or off takes a restart".into());
        }
        Ok(Security::load(&Config { logins, rights, tls, ..running.clone() }, self.current.access.generation + 1)?)
    }
}
