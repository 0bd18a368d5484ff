//! `WireFormatInfo`: what each side offers in its first frame. Each works out the result by itself.

use crate::message::schema::{VERSION_NEWEST, code};
use crate::message::wire::{Reader, WireError};
use crate::message::{MapBuilder, MapEntries, Value};
use crate::protocol::sized_frames::write_frame;

const MAGIC: &[u8; 8] = b"ActiveMQ";
/// Java's name for it is misspelt, and NMS's is not.
const INITIAL_DELAY_NAMES: [&str; 2] = ["MaxInactivityDurationInitalDelay", "MaxInactivityDurationInitialDelay"];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HandshakeError {
    #[error("the first frame is not an OpenWire handshake")]
    NotOpenWire,
    #[error("OpenWire has no version {0}")]
    Version(i32),
    #[error(transparent)]
    Malformed(#[from] WireError),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offer {
    pub version: u8,
    /// How long a silent peer is kept; 0 means for ever.
    pub inactivity_ms: u64,
    pub inactivity_delay_ms: u64,
    pub frame_bytes_max: u64,
    /// Whether the peer means to keep its own sends within the limit.
    pub checks_frame_size: bool,
    /// Whether the peer is a 6.x client, which knows JMS exceptions by their `jakarta` names.
    pub is_jakarta: bool,
}

impl Offer {
    pub fn decode(frame: &[u8]) -> Result<Self, HandshakeError> {
        let mut reader = Reader::new(frame);
        if reader.u8() != Ok(code::WIRE_FORMAT_INFO) || reader.array() != Ok(*MAGIC) {
            return Err(HandshakeError::NotOpenWire);
        }
        let version = reader.i32()?;
        if version < 1 {
            return Err(HandshakeError::Version(version));
        }
        let properties = MapEntries::new(reader.bytes()?.unwrap_or_default());
        let number = |name| properties.clone().get(name).and_then(Value::to_integer).map(|value| value.max(0) as u64);
        let provider_version = properties.clone().get("ProviderVersion").and_then(Value::as_text).unwrap_or_default();
        let provider_major: Option<u32> =
            provider_version.to_str().split('.').next().and_then(|major| major.parse().ok());
        Ok(Self {
            version: version.min(VERSION_NEWEST.into()) as u8,
            inactivity_ms: number("MaxInactivityDuration").unwrap_or(0),
            inactivity_delay_ms: INITIAL_DELAY_NAMES.into_iter().find_map(number).unwrap_or(0),
            frame_bytes_max: number("MaxFrameSize").unwrap_or(0),
            checks_frame_size: properties.clone().get("MaxFrameSizeEnabled").is_some_and(Value::is_true),
            is_jakarta: provider_major >= Some(6),
        })
    }

    /// Clients cast the values, so each type here is exact.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let long = |value: u64| Value::Long(value.try_into().unwrap_or(i64::MAX));
        let mut properties = MapBuilder::default();
        for name in ["TightEncodingEnabled", "CacheEnabled", "SizePrefixDisabled", "StackTraceEnabled"] {
            properties.put(name, Value::Bool(false));
        }
        for name in INITIAL_DELAY_NAMES {
            properties.put(name, long(self.inactivity_delay_ms));
        }
        properties
            .put("CacheSize", Value::Int(0))
            .put("TcpNoDelayEnabled", Value::Bool(true))
            .put("MaxInactivityDuration", long(self.inactivity_ms))
            .put("MaxFrameSize", long(self.frame_bytes_max))
            .put("MaxFrameSizeEnabled", Value::Bool(self.checks_frame_size))
            .put_text("ProviderName", env!("CARGO_PKG_NAME"))
            .put_text("ProviderVersion", env!("CARGO_PKG_VERSION"));
        write_frame(out, |writer| {
            writer.u8(code::WIRE_FORMAT_INFO).raw(MAGIC).i32(self.version.into()).bytes(properties.encoded());
        });
    }
}
