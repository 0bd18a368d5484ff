//! What SIGHUP does: it replaces the users, rights and certificates, all or none.

use std::error::Error;
use std::sync::{Arc, Mutex};

use crate::config::{Config, Console, Tls};
use crate::security::{LoadError, Security};

/// Reads the configuration again, as it was read at the start.
pub type Reread = Box<dyn Fn() -> Result<Config, Box<dyn Error>>>;

/// The latest that was loaded, for side threads. Each core is sent its own copy, and takes no lock.
#[derive(Clone)]
pub struct Current(Arc<Mutex<Arc<Security>>>);

impl Current {
    pub fn get(&self) -> Arc<Security> {
        Arc::clone(&self.0.lock().expect("a panic aborts the process"))
    }

    fn set(&self, security: Security) {
        *self.0.lock().expect("a panic aborts the process") = Arc::new(security);
    }
}

pub struct Reloader {
    /// Gives every setting but those that a reload may change.
    running: Config,
    reread: Reread,
    pub current: Current,
}

impl Reloader {
    pub fn new(config: &Config, reread: Reread) -> Result<Self, LoadError> {
        let current = Current(Arc::new(Mutex::new(Arc::new(Security::load(config, 0)?))));
        Ok(Self { running: config.clone(), reread, current })
    }

    /// Returns whether the new ones are in force.
    pub fn reload(&self) -> bool {
        match self.load() {
            Ok(security) => {
                self.current.set(security);
                tracing::info!("reloaded users, rights and certificates; other settings change only with a restart");
                true
            }
            Err(error) => {
                let cause = error.to_string().replace('\n', "; ");
                tracing::error!("the old users, rights and certificates stay in force: {cause}");
                false
            }
        }
    }

    fn load(&self) -> Result<Security, Box<dyn Error>> {
        let (Config { logins, rights, tls, console, .. }, running) = ((self.reread)()?, &self.running);
        // A file that is half written or cut short must not open the broker to everybody.
        let trusts = |tls: &Option<Tls>| tls.as_ref().map(|tls| tls.trust_store.is_some());
        if logins.is_some() != running.logins.is_some()
            || rights.is_some() != running.rights.is_some()
            || trusts(&tls) != trusts(&running.tls)
        {
            return Err("turning logins, rights, TLS or a trust store on or off takes a restart".into());
        }
        let console = Console { address: running.console.address.clone(), tls: running.console.tls, ..console };
        Ok(Security::load(
            &Config { logins, rights, tls, console, ..running.clone() },
            self.current.get().access.generation + 1,
        )?)
    }
}
