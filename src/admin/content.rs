//! Reads a message for people and scripts, and makes one from what they give. A Java object is never deserialised.

use std::collections::BTreeMap;
use std::str::FromStr;

use data_encoding::BASE64;
use serde_json::{Map, Value as Json, json};

use super::failure::{Failure, Result};
use super::link::now_ms;
use crate::message::{Destination, DestinationKind, Draft, JavaStr, MapBuilder, MapEntries, Message, Value};

/// The longest header or property name. Three times as many bytes still fit an OpenWire string.
const HEADER_BYTES_MAX: usize = 16 << 10;

pub type Fields = BTreeMap<String, String>;

pub enum Body {
    Text(String),
    /// Also a serialised object or a stream, as it stands.
    Bytes(Vec<u8>),
    Map(Map<String, Json>),
}

impl Body {
    pub fn of(message: &Message) -> Result<Self> {
        use crate::message::Body as Stored;
        Ok(match Stored::of(message).map_err(|error| Failure::invalid(format!("Cannot read it: {error}.")))? {
            Stored::None => Self::Text(String::new()),
            Stored::Text(text) => Self::Text(text.into_owned()),
            Stored::Map(encoded) => Self::Map(to_map(MapEntries::new(&encoded))),
            Stored::Bytes(bytes) | Stored::Stream(bytes) | Stored::Object(bytes) => Self::Bytes(bytes.into_owned()),
        })
    }
}

pub fn to_json(value: Value<'_>) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Bool(value) => value.into(),
        Value::Byte(_) | Value::Short(_) | Value::Int(_) | Value::Long(_) => value.to_integer().into(),
        Value::Char(unit) => String::from_utf16_lossy(&[unit]).into(),
        Value::Double(value) => value.into(),
        Value::Float(value) => value.into(),
        Value::Text(text) => text.to_string().into(),
        Value::Bytes(bytes) | Value::List(bytes) => BASE64.encode(bytes).into(),
        Value::Map(encoded) => to_map(MapEntries::new(encoded)).into(),
    }
}

pub fn to_map(entries: MapEntries<'_>) -> Map<String, Json> {
    entries.map(|(name, value)| (name.to_string(), to_json(value))).collect()
}

/// Text without its quotes, and null as nothing.
pub fn plain(value: &Json) -> String {
    match value {
        Json::String(text) => text.clone(),
        Json::Null => String::new(),
        other => other.to_string(),
    }
}

pub fn time(time_ms: u64) -> Option<String> {
    let time = chrono::DateTime::from_timestamp_millis(time_ms as i64).filter(|_| time_ms > 0)?;
    Some(time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true))
}

pub fn delivery_mode(message: &Message) -> &'static str {
    if message.is_persistent() { "PERSISTENT" } else { "NON-PERSISTENT" }
}

/// Under the names that ActiveMQ's MBeans give them.
pub fn headers(message: &Message, redeliveries: u16) -> Map<String, Json> {
    let text = |text: Option<JavaStr<'_>>| Json::from(text.map(|text| text.to_string()));
    let headers = [
        ("JMSMessageID", message.id().to_string().into()),
        ("JMSDestination", message.destination().to_string().into()),
        ("JMSCorrelationID", text(message.correlation_id())),
        ("JMSReplyTo", message.reply_to().map(|name| name.to_string()).into()),
        ("JMSType", text(message.jms_type())),
        ("JMSDeliveryMode", delivery_mode(message).into()),
        ("JMSPriority", message.priority().into()),
        ("JMSExpiration", message.expiration_ms().into()),
        ("JMSTimestamp", time(message.timestamp_ms()).into()),
        ("JMSRedelivered", (redeliveries > 0).into()),
        ("JMSXGroupID", text(message.group())),
        ("JMSXGroupSeq", message.group_sequence().into()),
        ("JMSXUserID", text(message.user_id())),
        ("OriginalDestination", message.original_destination().map(|name| name.to_string()).into()),
    ];
    headers.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

/// The whole message, as the commands print it for scripts.
pub fn describe(message: &Message, redeliveries: u16) -> Json {
    let (name, body) = match Body::of(message) {
        Ok(Body::Text(text)) => ("text", text.into()),
        Ok(Body::Bytes(bytes)) => ("base64", BASE64.encode(&bytes).into()),
        Ok(Body::Map(map)) => ("map", map.into()),
        Err(failure) => ("error", Json::from(failure.text)),
    };
    json!({ "headers": headers(message, redeliveries), "properties": to_map(message.properties()), name: body })
}

pub fn number<T: FromStr>(name: &str, text: &str) -> Result<T> {
    text.trim().parse().map_err(|_| Failure::invalid(format!("{name} must be a whole number in range, not {text:?}.")))
}

/// A persistent message, unless `fields` says otherwise. A field that is not a JMS header becomes a text property.
pub fn compose(mut draft: Draft<'static>, fields: &Fields) -> Result<Draft<'static>> {
    let (now_ms, mut properties) = (now_ms(), MapBuilder::default());
    draft = draft.persistent(true).timestamp_ms(now_ms);
    for (name, text) in fields {
        if name.len() > HEADER_BYTES_MAX || (name.starts_with("JMS") && text.len() > HEADER_BYTES_MAX) {
            return Err(Failure::invalid("A header, or a property's name, is over the limit of 16 KiB."));
        }
        draft = match name.as_str() {
            "JMSDeliveryMode" => match text.to_ascii_lowercase().replace('_', "-").as_str() {
                "persistent" | "2" => draft,
                "non-persistent" | "nonpersistent" | "1" => draft.persistent(false),
                _ => return Err(Failure::invalid("JMSDeliveryMode must be persistent or non-persistent.")),
            },
            "JMSPriority" => match number(name, text)? {
                priority @ 0..=9 => draft.priority(priority),
                _ => return Err(Failure::invalid("JMSPriority must be from 0 to 9.")),
            },
            "JMSTimeToLive" => match number(name, text)? {
                0 => draft,
                life_ms => draft.expiration_ms(now_ms.saturating_add(life_ms)),
            },
            "JMSCorrelationID" => draft.correlation_id(text),
            "JMSReplyTo" => draft.reply_to(&Destination::parse(DestinationKind::Queue, text)?),
            "JMSType" => draft.jms_type(text),
            "JMSXGroupID" => {
                draft.group(text, fields.get("JMSXGroupSeq").map_or(Ok(0), |text| number("JMSXGroupSeq", text))?)
            }
            "JMSXGroupSeq" => draft,
            _ => {
                properties.put_text(name, text);
                draft
            }
        };
    }
    Ok(draft.properties(&properties))
}
