//! Turns a PUBLISH into a message.

use super::names;
use super::packet::Publish;
use super::properties::{self, Properties};
use super::wire::Result;
use crate::client::RETAIN;
use crate::message::wire::Writer;
use crate::message::{BodyKind, Destination, Draft, Field, IdSource, JavaStr, MapBuilder, Message, Value};

/// Starts the names of the properties that a client's own may not pass for.
pub(super) const RESERVED_PREFIX: &str = "ActiveMQ.";
pub(super) const QOS: &str = "ActiveMQ.MQTT.QoS";
pub(super) const CONTENT_TYPE: &str = "content-type";
/// Correlation data that is not a short text.
pub(super) const CORRELATION_DATA: &str = "ActiveMQ.MQTT.CorrelationData";
/// All the user properties as they came, where a map cannot hold them.
pub(super) const USER_PROPERTIES: &str = "ActiveMQ.MQTT.UserProperties";

/// Text of this size fits a header field or a property's name in any encoding.
const SHORT_TEXT_BYTES_MAX: usize = 16 << 10;

/// Makes one connection's messages.
pub struct Composer {
    ids: IdSource,
    /// For each QoS, with and without the retain flag, a message with an empty name and an empty body.
    blanks: [Option<Message>; 6],
    name: String,
}

impl Composer {
    pub fn new(connection_id: &str) -> Self {
        Self { ids: IdSource::new(connection_id), blanks: Default::default(), name: String::new() }
    }

    /// `None` for a message that is to be dropped.
    #[inline]
    pub fn compose(&mut self, publish: &Publish<'_>, now_ms: u64) -> Result<Option<Message>> {
        let kind = names::read_topic(publish.topic, &mut self.name)?;
        if names::is_reserved(publish.topic) {
            return Ok(None);
        }
        let bytes = match &publish.properties {
            None => self.fill_blank(kind as u8, publish, now_ms),
            Some(properties) => {
                let draft = draft(&Destination::new(kind, &self.name), publish, properties, now_ms)?;
                draft.id(self.ids.next_id()).encode()
            }
        };
        Ok(Some(Message::arrive(bytes, now_ms)?))
    }

    /// Costs one allocation and one copy of the payload.
    #[inline]
    fn fill_blank(&mut self, kind: u8, publish: &Publish<'_>, now_ms: u64) -> Vec<u8> {
        let blank = self.blanks[usize::from(publish.qos * 2 + u8::from(publish.retains))].get_or_insert_with(|| {
            let draft = Draft::new(&Destination::topic("")).id(self.ids.next_id()).body(BodyKind::Bytes, &[]);
            draft.persistent(publish.qos > 0).properties(&flags_of(publish)).build()
        });
        let [destination, id, timestamp, body] =
            [Field::Destination, Field::Id, Field::Timestamp, Field::Body].map(|field| blank.range(field));
        let (blank, name) = (blank.bytes(), JavaStr::encode(&self.name));
        let mut bytes = Vec::with_capacity(blank.len() + name.len() + publish.payload.len());
        let writer = &mut Writer(&mut bytes);
        writer.raw(&blank[..destination.start]).object(kind).java_string(JavaStr(&name));
        self.ids.next_id().write(writer.raw(&blank[destination.end..id.start]));
        writer.raw(&blank[id.end..timestamp.start]).i64(now_ms as i64);
        writer.raw(&blank[timestamp.end..body.start]).bytes(publish.payload).raw(&blank[body.end..]);
        bytes
    }
}

fn flags_of(publish: &Publish<'_>) -> MapBuilder {
    let mut map = MapBuilder::default();
    map.put(QOS, Value::Int(publish.qos.into()));
    if publish.retains {
        map.put(RETAIN, Value::Bool(true));
    }
    map
}

fn draft(to: &Destination, publish: &Publish<'_>, properties: &Properties<'_>, now_ms: u64) -> Result<Draft<'static>> {
    // An empty payload stays an empty body, which is what removes a retained message.
    let text = Some(publish.payload).filter(|payload| properties.is_text && !payload.is_empty());
    let mut draft = match text.and_then(|text| str::from_utf8(text).ok()) {
        Some(text) => Draft::text(to, text),
        None => Draft::new(to).body(BodyKind::Bytes, publish.payload),
    };
    let mut map = flags_of(publish);
    if let Some(expiry_s) = properties.message_expiry_s {
        draft = draft.expiration_ms(now_ms + u64::from(expiry_s) * 1000);
    }
    if let Some(topic) = properties.response_topic {
        let mut name = String::new();
        draft = draft.reply_to(&Destination::new(names::read_topic(topic, &mut name)?, &name));
    }
    if let Some(data) = properties.correlation_data {
        match str::from_utf8(data).ok().filter(|text| text.len() <= SHORT_TEXT_BYTES_MAX) {
            Some(text) => draft = draft.correlation_id(text),
            None => _ = map.put(CORRELATION_DATA, Value::Bytes(data)),
        }
    }
    if let Some(content_type) = properties.content_type {
        map.put_text(CONTENT_TYPE, content_type);
    }
    put_user_properties(&mut map, &properties.user);
    Ok(draft.persistent(publish.qos > 0).timestamp_ms(now_ms).properties(&map))
}

fn put_user_properties(map: &mut MapBuilder, pairs: &[(&str, &str)]) {
    let mut names = foldhash::HashSet::default();
    for &(name, value) in pairs {
        let is_free = name.len() <= SHORT_TEXT_BYTES_MAX && !name.starts_with(RESERVED_PREFIX) && name != CONTENT_TYPE;
        if is_free && names.insert(name) {
            map.put_text(name, value);
        }
    }
    if names.len() < pairs.len() {
        let mut encoded = Vec::new();
        for &(name, value) in pairs {
            properties::write_texts(&mut encoded, properties::USER_PROPERTY, &[name, value]);
        }
        map.put(USER_PROPERTIES, Value::Bytes(&encoded));
    }
}
