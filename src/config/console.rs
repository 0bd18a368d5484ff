//! The settings of the web console and the management API.

use super::declare::settings;
use super::scalars::parse_address;
use super::{Address, Secret};

settings! {
    pub struct Console {
        /// With `None` there is no console.
        address: Option<Address> = Some(Address { host: "127.0.0.1".into(), port: 8161 }),
        /// With `None`, the first start makes one and keeps it in the data directory.
        admin_password: Option<Secret> = None,
    }
}

impl Console {
    /// Takes an address, or `off`.
    pub fn override_address(&mut self, text: &str) -> Result<(), String> {
        self.address = (text != "off").then(|| parse_address(text)).transpose()?;
        Ok(())
    }
}
