//! Who may log in to the console. This is the only place that checks a name and a password.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::net::IpAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use data_encoding::BASE64URL_NOPAD;

use crate::config::{Config, Secret};
use crate::runtime::{Current, ServeError};
use crate::security::{Digest, Principal, Role, is_usable_from};

pub const ADMIN: &str = "admin";
pub const PASSWORD_VARIABLE: &str = "RINGMQ_ADMIN_PASSWORD";
/// In the data directory.
pub const PASSWORD_FILE: &str = "admin-password";

/// A user whose password is right.
#[derive(Clone)]
pub struct Account {
    pub principal: Principal,
    pub role: Role,
    /// Only the console's own `admin` is exempt from the broker's rights.
    pub is_unrestricted: bool,
}

pub struct Accounts {
    admin_password: Digest,
    security: Current,
    /// Each hash takes 19 MiB, so they go one at a time.
    hashing: Arc<tokio::sync::Mutex<()>>,
}

impl Accounts {
    pub fn open(config: &Config, security: Current) -> Result<Self, ServeError> {
        let admin_password = Digest::of(&Secret::new(admin_password(config)?));
        Ok(Self { admin_password, security, hashing: Default::default() })
    }

    /// Comes with every request, on the console's only thread.
    pub async fn check(&self, name: &str, password: &Secret, from: IpAddr) -> Option<Account> {
        if !is_usable_from(from, name, password) {
            tracing::warn!(peer = %from, "ActiveMQ's published passwords work only from loopback; choose another");
            return None;
        }
        if self.admin_password.matches(password) && name == ADMIN {
            let principal = Principal { name: ADMIN.into(), ..Principal::default() };
            return Some(Account { principal, role: Role::Admin, is_unrestricted: true });
        }
        let security = self.security.get();
        let verdict = security.operators.judge(name, password, security.access.logins.as_ref());
        let principal = if verdict.check.is_some() {
            let turn = Arc::clone(&self.hashing).lock_owned().await;
            tokio::task::spawn_blocking(move || (verdict.settle(), turn).0).await.ok()??
        } else {
            verdict.principal?
        };
        Some(Account { role: security.operators.role_of(&principal)?, principal, is_unrestricted: false })
    }
}

fn admin_password(config: &Config) -> Result<String, ServeError> {
    let configured = config.console.admin_password.as_ref().map(|password| password.expose().into());
    let given = [std::env::var(PASSWORD_VARIABLE).ok(), configured];
    if let Some(password) = given.into_iter().flatten().find(|password| !password.is_empty()) {
        return Ok(password);
    }
    let path = config.data_directory.join(PASSWORD_FILE);
    let password = keep_password(&path).map_err(|cause| ServeError::ConsolePassword { path: path.clone(), cause })?;
    tracing::info!(user = ADMIN, file = ?path, "the console's password is in a file");
    Ok(password)
}

/// A text that nobody can guess, and that is safe in a URL, a cookie or a shell.
pub fn random_token() -> String {
    let mut bytes = [0; 18];
    getrandom::fill(&mut bytes).expect("Linux has a source of random bytes");
    BASE64URL_NOPAD.encode(&bytes).replace(['-', '_'], "x")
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
