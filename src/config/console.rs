//! The settings of the web console and the management API.

use std::path::PathBuf;

use super::declare::settings;
use super::scalars::parse_address;
use super::setting::OFF;
use super::{Address, Logins, Secret};

settings! {
    pub struct Console {
        /// With `None` there is no console.
        address: Option<Address> = Some(Address { host: "127.0.0.1".into(), port: 8161 }),
        /// With `None`, the first start makes one and keeps it in the data directory.
        admin_password: Option<Secret> = None,
        /// Whether it speaks HTTPS, with the keys of [`super::Config::tls`].
        tls: bool = false,
        /// More users come from the first that is set: this `jetty-realm.properties`, `logins`, or the broker's logins.
        realm_file: Option<PathBuf> = None,
        logins: Option<Logins> = None,
        admin_groups: Vec<String> = vec!["admins".into()],
        read_only_groups: Vec<String> = vec!["viewers".into()],
    }
}

impl Console {
    /// Takes an address, or `off`.
    pub fn override_address(&mut self, text: &str) -> Result<(), String> {
        self.address = (text != OFF).then(|| parse_address(text)).transpose()?;
        Ok(())
    }
}
