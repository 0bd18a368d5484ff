//! Talks to a running broker's management API for the operator's commands.

use std::path::Path;
use std::time::Duration;
use std::{env, fs, io};

use data_encoding::BASE64;
use serde::de::DeserializeOwned;
use ureq::http::{Method, Request, StatusCode};
use ureq::tls::{Certificate, TlsConfig};

use crate::admin::accounts::{PASSWORD_FILE, PASSWORD_VARIABLE};
use crate::config::Secret;
use crate::security::{LoadError, tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no password: set {PASSWORD_VARIABLE}, or name the broker's data directory with --data ({0})")]
    NoPassword(io::Error),
    #[error("the broker refused the login; set {PASSWORD_VARIABLE} to the user's password")]
    Login,
    #[error("cannot reach the console at {0}: {1}; --console names another address")]
    Unreachable(String, ureq::Error),
    #[error("--console takes an http:// address, or an https:// one together with --trust")]
    Scheme,
    #[error(transparent)]
    Trust(#[from] LoadError),
    #[error("{0}")]
    Refused(String),
    #[error("the answer is not ringmq's: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

pub struct Remote {
    agent: ureq::Agent,
    root: String,
    authorization: String,
}

impl Remote {
    /// With `trust`, it speaks HTTPS.
    pub fn new(console: &str, trust: Option<&Path>, user: &str, data: &Path) -> Result<Self> {
        let scheme = if trust.is_some() { "https" } else { "http" };
        let address = match console.split_once("://") {
            Some((named, _)) if named != scheme => return Err(Error::Scheme),
            Some((_, address)) => address.trim_end_matches('/'),
            None => console,
        };
        let roots = trust.map(|file| tls::trusted_by(file, &Secret::default())).transpose()?.unwrap_or_default();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(tls::PROVIDER.clone())
            .root_certs(roots.iter().map(|root| Certificate::from_der(root).to_owned()).into());
        let stored = || fs::read_to_string(data.join(PASSWORD_FILE)).map(|text| text.trim().into());
        let password = env::var(PASSWORD_VARIABLE).or_else(|_| stored()).map_err(Error::NoPassword)?;
        // The password goes to the address that was named, and to no proxy or redirect.
        let settings = ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        Ok(Self {
            agent: settings.timeout_connect(Some(CONNECT_TIMEOUT)).tls_config(tls.build()).build().into(),
            root: format!("{scheme}://{address}"),
            authorization: format!("Basic {}", BASE64.encode(format!("{user}:{password}").as_bytes())),
        })
    }

    /// The body of the answer, or `None` if it has no content.
    pub fn call(
        &self,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<Option<Vec<u8>>> {
        let unreachable = |cause| Error::Unreachable(self.root.clone(), cause);
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        let request = Request::builder().method(method).uri(format!("{}{path}?{query}", self.root));
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let request = request.header("authorization", &self.authorization).body(body);
        let mut response =
            request.map_err(Into::into).and_then(|request| self.agent.run(request)).map_err(unreachable)?;
        let body = response.body_mut().with_config().read_to_vec().map_err(unreachable)?;
        match response.status() {
            StatusCode::OK => Ok(Some(body)),
            StatusCode::NO_CONTENT => Ok(None),
            StatusCode::UNAUTHORIZED => Err(Error::Login),
            status if body.is_empty() => Err(Error::Refused(status.to_string())),
            _ => Err(Error::Refused(printable(String::from_utf8_lossy(&body).trim()))),
        }
    }

    pub fn json<T: DeserializeOwned>(&self, method: Method, path: &str, query: &[(&str, &str)]) -> Result<T> {
        Ok(serde_json::from_slice(&self.call(method, path, query, &[], &[])?.unwrap_or_default())?)
    }
}

/// Keeps a client's text from steering the operator's terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Declares a command's arguments, followed by those that say which broker it is for.
macro_rules! remote_command {
    ($(#[$($meta:tt)*])* pub struct $name:ident { $($fields:tt)* }) => {
        #[derive(argh::FromArgs)]
        $(#[$($meta)*])*
        pub struct $name {
            $($fields)*
            /// the console's address; by default 127.0.0.1:8161
            #[argh(option, arg_name = "ADDR", default = "\"127.0.0.1:8161\".into()")]
            console: String,
            /// for a console with TLS: a PEM file with its certificate, or with that certificate's authority
            #[argh(option, arg_name = "FILE")]
            trust: Option<std::path::PathBuf>,
            /// by default admin; the password is read from RINGMQ_ADMIN_PASSWORD
            #[argh(option, arg_name = "NAME", default = "crate::admin::accounts::ADMIN.into()")]
            user: String,
            /// where to find the password that the broker made, if that variable is unset; by default ./data
            #[argh(option, arg_name = "DIR", default = "\"data\".into()")]
            data: std::path::PathBuf,
            /// print JSON, for scripts
            #[argh(switch)]
            json: bool,
        }

        impl $name {
            fn remote(&self) -> super::remote::Result<super::remote::Remote> {
                super::remote::Remote::new(&self.console, self.trust.as_deref(), &self.user, &self.data)
            }
        }
    };
}

pub(super) use remote_command;
