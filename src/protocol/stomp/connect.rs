//! CONNECT: the version, the heart-beats and the login.

use super::destinations::Names;
use super::frame::{Frame, FrameWriter, Version};
use super::session::{Sequel, Stomp};
use crate::client::{Connection, Context, Login, Now, Secret};
use crate::config::parse_heart_beat;
use crate::message::IdSource;
use crate::protocol::Wire;

/// Best first.
const VERSIONS: [(Version, &str); 3] = [(Version::V12, "1.2"), (Version::V11, "1.1"), (Version::V10, "1.0")];
/// A client that asks for faster heart-beats gets these.
const HEART_BEAT_MS_MIN: u32 = 100;
/// Some clients choose ActiveMQ's headers by the first part.
const SERVER: &str = concat!("ActiveMQ/5.19.1 ringmq/", env!("CARGO_PKG_VERSION"));

/// What CONNECTED will say.
pub(super) struct Terms {
    version: &'static str,
    client_id: String,
    request_id: Option<String>,
    broker_beat_ms: u32,
    client_beat_ms: u32,
    grace: f64,
}

impl Terms {
    pub fn grant(&self, out: &mut Vec<u8>, receipt_id: Option<&str>, wire: &mut Wire, now: Now) {
        let silence_ms = (f64::from(self.client_beat_ms) * self.grace).min(u32::MAX.into());
        wire.watch_idleness(silence_ms as u64, self.broker_beat_ms.into(), now.mono_ms);
        let request_id = self.request_id.as_deref().or(receipt_id);
        FrameWriter::new(out, "CONNECTED", Version::V10)
            .header("version", self.version)
            .header("server", SERVER)
            .header("session", &self.client_id)
            .number("heart-beat", format_args!("{},{}", self.broker_beat_ms, self.client_beat_ms))
            .optional("response-id", request_id)
            .optional("receipt-id", request_id)
            .text("");
    }
}

impl Stomp {
    pub(super) fn connect(
        &mut self,
        frame: &Frame<'_>,
        wire: &Wire,
        connection: &mut Connection,
        context: &mut Context,
    ) -> Result<(), String> {
        let accepted = frame.get("accept-version").unwrap_or("1.0");
        let shared = VERSIONS.into_iter().find(|(_, name)| accepted.split(',').any(|theirs| theirs.trim() == *name));
        let (version, version_name) = shared.ok_or("The supported versions are 1.0, 1.1 and 1.2")?;
        let settings = &wire.listener(context).stomp;
        let beats = parse_heart_beat(frame.get("heart-beat").unwrap_or(&settings.default_heart_beat))?;
        let [client_beat_ms, broker_beat_ms] = beats.map(|ms| if ms == 0 { 0 } else { ms.max(HEART_BEAT_MS_MIN) });

        let login = wire.login(connection, context);
        let client_id = frame.get("client-id").unwrap_or(&login.connection_id).to_owned();
        (self.version, self.ids) = (version, IdSource::new(&login.connection_id));
        self.names = Names::new(&login.connection_id);
        let terms = Terms {
            version: version_name,
            client_id: client_id.clone(),
            request_id: frame.get("request-id").map(String::from),
            broker_beat_ms,
            client_beat_ms,
            grace: settings.heart_beat_grace,
        };
        let (user, password) = (frame.get("login").map(String::from), frame.get("passcode").map(Secret::new));
        let receipt = self.receipt(frame, Sequel::Connect(terms.into()));
        connection.log_in(Login { client_id: Some(client_id), user, password, ..login }, receipt, context);
        Ok(())
    }
}
