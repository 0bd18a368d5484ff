//! What an operator can see of a connection, and do to it.

use std::sync::Arc;

use super::Connection;
use crate::shard::Identity;

impl Connection {
    /// Set from the login until the close.
    pub fn identity(&self) -> Option<&Arc<Identity>> {
        self.identity.as_ref()
    }

    pub fn expel(&mut self) {
        self.disconnect = Some("an operator asked for it");
    }
}
