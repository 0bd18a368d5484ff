//! Who may log in to the console. This is the only place that checks a name and a password.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::net::IpAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use subtle::ConstantTimeEq;

use crate::config::Config;
use crate::runtime::ServeError;

pub const ADMIN: &str = "admin";
pub const PASSWORD_VARIABLE: &str = "RINGMQ_ADMIN_PASSWORD";
/// In the data directory.
pub const PASSWORD_FILE: &str = "admin-password";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Admin,
    /// May see everything and change nothing.
    ReadOnly,
}

pub struct Accounts {
    admin_password: String,
}

impl Accounts {
    pub fn open(config: &Config) -> Result<Self, ServeError> {
        let configured = config.console.admin_password.as_ref().map(|password| password.expose().into());
        let given = [std::env::var(PASSWORD_VARIABLE).ok(), configured];
        if let Some(admin_password) = given.into_iter().flatten().find(|password| !password.is_empty()) {
            return Ok(Self { admin_password });
        }
        let path = config.data_directory.join(PASSWORD_FILE);
        let admin_password =
            keep_password(&path).map_err(|cause| ServeError::ConsolePassword { path: path.clone(), cause })?;
        tracing::info!(user = ADMIN, file = ?path, "the console's password is in a file");
        Ok(Self { admin_password })
    }

    /// Comes with every request, on the console's only thread: slow work belongs in `spawn_blocking`.
    pub async fn check(&self, name: &str, password: &str, _from: IpAddr) -> Option<Role> {
        let is_right = bool::from(password.as_bytes().ct_eq(self.admin_password.as_bytes()));
        (is_right && name == ADMIN).then_some(Role::Admin)
    }
}

/// A text that nobody can guess, and that is safe in a URL, a cookie or a shell.
pub fn random_token() -> String {
    let mut bytes = [0; 18];
    getrandom::fill(&mut bytes).expect("Linux has a source of random bytes");
    URL_SAFE_NO_PAD.encode(bytes).replace(['-', '_'], "x")
}

/// The password in the file, which is made if it is missing or a crash left it empty.
fn keep_password(path: &Path) -> io::Result<String> {
    match fs::read_to_string(path) {
        Ok(text) if !text.trim().is_empty() => return Ok(text.trim().into()),
        Ok(_) => fs::remove_file(path)?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => return Err(error),
    }
    let password = random_token();
    writeln!(OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?, "{password}")?;
    Ok(password)
}
