//! Turns a message into a PUBLISH.

use std::borrow::Cow;

use super::inbound::{CONTENT_TYPE, CORRELATION_DATA, QOS, RESERVED_PREFIX, USER_PROPERTIES};
use super::names;
use super::packet::{DUP, PUBLISH, Version};
use super::properties::{self, Properties};
use super::wire::{NUMBER_MAX, number_bytes, write_binary, write_number};
use crate::client::{RETAIN, RETAINED};
use crate::message::{Body, BodyKind, Message, Value};

/// What a message says of itself.
pub struct Flags {
    pub qos: u8,
    /// Whether it is the copy that its topic kept.
    pub is_retained: bool,
    /// Whether its sender set the retain flag.
    pub retains: bool,
}

impl Flags {
    #[inline]
    pub fn of(message: &Message) -> Self {
        let mut flags = Self { qos: 1, is_retained: false, retains: false };
        for (name, value) in message.properties() {
            if name.0 == QOS.as_bytes() {
                flags.qos = value.to_integer().unwrap_or(1).clamp(0, 2) as u8;
            }
            flags.is_retained |= name.0 == RETAINED.as_bytes() && value.is_true();
            flags.retains |= name.0 == RETAIN.as_bytes() && value.is_true();
        }
        flags
    }
}

/// What differs between two deliveries of one message.
#[derive(Default)]
pub struct Header {
    pub qos: u8,
    pub id: u16,
    pub is_duplicate: bool,
    pub is_retained: bool,
    pub subscription_id: Option<u32>,
}

/// Writes one connection's PUBLISH packets.
#[derive(Default)]
pub struct Encoder {
    /// The client's limit.
    pub packet_bytes_max: Option<u32>,
    topic: String,
    properties: Vec<u8>,
}

impl Encoder {
    /// Appends the packet, or says why this client cannot have the message.
    #[inline]
    pub fn write(
        &mut self,
        out: &mut Vec<u8>,
        message: &Message,
        header: &Header,
        version: Version,
        now_ms: u64,
    ) -> Result<(), &'static str> {
        names::from_broker(&message.destination().name.to_str(), &mut self.topic);
        if !names::is_plain(&self.topic) || self.topic.len() > u16::MAX.into() {
            return Err("MQTT cannot spell the name of its topic");
        }
        let payload = payload_of(message)?;
        let mut length = 2 + self.topic.len() + if header.qos > 0 { 2 } else { 0 } + payload.len();
        if version == Version::V5 {
            self.properties.clear();
            write_properties(&mut self.properties, message, header, now_ms);
            length += number_bytes(self.properties.len()) + self.properties.len();
        }
        if 1 + number_bytes(length) + length
            > self.packet_bytes_max.map_or(usize::MAX, |it| it as usize).min(NUMBER_MAX)
        {
            return Err("It is larger than its MQTT subscriber accepts");
        }

        out.push(PUBLISH | if header.is_duplicate { DUP } else { 0 } | header.qos << 1 | u8::from(header.is_retained));
        write_number(out, length);
        write_binary(out, self.topic.as_bytes());
        if header.qos > 0 {
            out.extend_from_slice(&header.id.to_be_bytes());
        }
        if version == Version::V5 {
            write_number(out, self.properties.len());
            out.extend_from_slice(&self.properties);
        }
        out.extend_from_slice(&payload);
        Ok(())
    }
}

#[inline]
fn payload_of(message: &Message) -> Result<Cow<'_, [u8]>, &'static str> {
    Ok(match Body::of(message).or(Err("Its body cannot be read"))? {
        Body::None => Cow::default(),
        Body::Bytes(bytes) | Body::Stream(bytes) | Body::Object(bytes) => bytes,
        Body::Text(Cow::Borrowed(text)) => text.as_bytes().into(),
        Body::Text(Cow::Owned(text)) => text.into_bytes().into(),
        Body::Map(entries) => Value::Map(&entries).to_string().into_bytes().into(),
    })
}

fn write_properties(out: &mut Vec<u8>, message: &Message, header: &Header, now_ms: u64) {
    if message.body_kind() == BodyKind::Text {
        out.extend([properties::PAYLOAD_FORMAT, 1]);
    }
    if message.expiration_ms() > 0 {
        let left_s = message.expiration_ms().saturating_sub(now_ms).div_ceil(1000);
        properties::write_u32(out, properties::MESSAGE_EXPIRY, left_s.try_into().unwrap_or(u32::MAX));
    }
    if let Some(id) = header.subscription_id {
        out.push(properties::SUBSCRIPTION_ID);
        write_number(out, id as usize);
    }
    if let Some(topic) = message.reply_to().map(names::response_topic).filter(|topic| names::is_plain(topic)) {
        properties::write_texts(out, properties::RESPONSE_TOPIC, &[&topic]);
    }
    if let Some(content_type) = message.property(CONTENT_TYPE) {
        properties::write_texts(out, properties::CONTENT_TYPE, &[&content_type.to_string()]);
    }
    let correlation_id = message.correlation_id().map(|id| id.to_str());
    let data = correlation_id.as_deref().map(str::as_bytes).or_else(|| bytes_property(message, CORRELATION_DATA));
    if let Some(data) = data.filter(|data| data.len() <= u16::MAX.into()) {
        out.push(properties::CORRELATION_DATA);
        write_binary(out, data);
    }

    let mut write_pair =
        |name: &str, value: &str| properties::write_texts(out, properties::USER_PROPERTY, &[name, value]);
    // Any producer can set the property, so its bytes are not passed on unread.
    if let Some(exact) = bytes_property(message, USER_PROPERTIES).and_then(|bytes| Properties::decode(bytes).ok()) {
        let is_overruled = |name| name == "JMSXUserID" && message.user_id().is_some();
        return exact
            .user
            .into_iter()
            .filter(|&(name, _)| !is_overruled(name))
            .for_each(|(name, value)| write_pair(name, value));
    }
    for (name, value) in message.properties() {
        if !name.0.starts_with(RESERVED_PREFIX.as_bytes()) && name.0 != CONTENT_TYPE.as_bytes() {
            write_pair(&name.to_str(), &value.to_string());
        }
    }
}

fn bytes_property<'a>(message: &'a Message, name: &str) -> Option<&'a [u8]> {
    if let Value::Bytes(bytes) = message.property(name)? { Some(bytes) } else { None }
}
