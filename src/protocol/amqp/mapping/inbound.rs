//! Makes the broker's message from an AMQP client's.

use super::values::{self, NESTING_MAX};
use super::{
    ANNOTATION_PREFIX, CONTENT_ENCODING, CONTENT_TYPE, FOOTER_PREFIX, JAVA_OBJECT, NATIVE, ORIGINAL_ENCODING, PREFIX,
    REPLY_TO_GROUP, Sections, encoding, ids, parse_address,
};
use crate::config::AmqpTransformer;
use crate::message::wire::Writer;
use crate::message::{BodyKind, Destination, Draft, JavaStr, MapBuilder, Message, MessageId, Value, schedule};
use crate::protocol::amqp::codec::{Item, Malformed, Result, code};
use crate::protocol::amqp::fault::Fault;

const PRIORITY_MAX: u32 = 9;

/// What is known of a message besides its sections.
pub struct Arrival<'a> {
    pub transformer: AmqpTransformer,
    /// `None` on an anonymous link, where the message's `to` decides.
    pub destination: Option<&'a Destination>,
    pub id: MessageId<'a>,
    pub now_ms: u64,
}

#[inline]
pub fn to_message(encoded: &[u8], arrival: &Arrival<'_>) -> std::result::Result<Message, Fault> {
    let sections = Sections::read(encoded)?;
    let draft = match arrival.destination {
        Some(destination) => Draft::new(destination),
        None => {
            let to = { sections.properties }.skip(2)?.text()?;
            Draft::new(&parse_address(to.ok_or(Malformed::Expected("a `to` address, as the link has none,"))?)?.0)
        }
    };
    let mut properties = MapBuilder::default();
    let (draft, converted) = match arrival.transformer {
        AmqpTransformer::Raw => (draft.id(arrival.id).persistent(true).timestamp_ms(arrival.now_ms), None),
        transformer => {
            let (draft, content_type) = map_fields(draft, &sections, arrival, &mut properties)?;
            let is_whole = map_properties(&sections, arrival.now_ms, &mut properties)?;
            let converts = transformer == AmqpTransformer::Jms && is_whole;
            (draft, if converts { convert_body(&sections, content_type)? } else { None })
        }
    };
    let draft = match converted {
        Some((kind, body, encoding)) => {
            properties.put(ORIGINAL_ENCODING, Value::Short(encoding));
            if body.is_empty() && kind == BodyKind::None { draft } else { draft.body(kind, &body) }
        }
        None => {
            properties.put(NATIVE, Value::Bool(true));
            draft.body(BodyKind::Bytes, encoded)
        }
    };
    Ok(Message::arrive(draft.properties(&properties).encode(), arrival.now_ms).map_err(Malformed::from)?)
}

/// Also returns the content type.
#[inline]
fn map_fields<'a, 'b>(
    mut draft: Draft<'a>,
    sections: &Sections<'b>,
    arrival: &Arrival<'_>,
    properties: &mut MapBuilder,
) -> Result<(Draft<'a>, Option<&'b str>)> {
    let (mut header, mut fields) = (sections.header, sections.properties);
    draft = draft.persistent(header.flag()?);
    if let Some(priority) = header.uint()? {
        draft = draft.priority(priority.min(PRIORITY_MAX) as u8);
    }
    let lifetime_ms = header.uint()?.filter(|&lifetime_ms| lifetime_ms > 0);

    let id = ids::to_text(fields.item()?)?;
    draft = draft.id(MessageId { text: id.as_deref().map(JavaStr::encode).as_deref().map(JavaStr), ..arrival.id });
    if let Some(subject) = fields.skip(2)?.text()? {
        draft = draft.jms_type(subject);
    }
    if let Some(Ok((reply_to, _))) = fields.text()?.map(parse_address) {
        draft = draft.reply_to(&reply_to);
    }
    if let Some(id) = ids::to_text(fields.item()?)? {
        draft = draft.correlation_id(&id);
    }
    let (content_type, content_encoding) = (fields.text()?, fields.text()?);
    if let Some(time_ms) = fields.time_ms()?.or(lifetime_ms.map(|lifetime_ms| arrival.now_ms + u64::from(lifetime_ms)))
    {
        draft = draft.expiration_ms(time_ms);
    }
    draft = draft.timestamp_ms(fields.time_ms()?.unwrap_or(arrival.now_ms));
    if let (Some(group), sequence) = (fields.text()?, fields.uint()?) {
        draft = draft.group(group, sequence.unwrap_or(0) as i32);
    }
    for (name, text) in
        [(CONTENT_TYPE, content_type), (CONTENT_ENCODING, content_encoding), (REPLY_TO_GROUP, fields.text()?)]
    {
        text.into_iter().for_each(|text| _ = properties.put_text(name, text));
    }
    Ok((draft, content_type))
}

/// Returns whether every annotation and property has a JMS form.
#[inline]
fn map_properties(sections: &Sections<'_>, now_ms: u64, properties: &mut MapBuilder) -> Result<bool> {
    let has_annotations = values::convert_entries(sections.annotations, NESTING_MAX, |name, value| {
        match (name, value.to_integer()) {
            ("x-opt-delivery-time", Some(time_ms)) if time_ms > now_ms as i64 => {
                properties.put(schedule::DELAY, Value::Long(time_ms - now_ms as i64))
            }
            ("x-opt-delivery-delay", _) => properties.put(schedule::DELAY, value),
            ("x-opt-delivery-period", _) => properties.put(schedule::PERIOD, value),
            ("x-opt-delivery-repeat", _) => properties.put(schedule::REPEAT, value),
            ("x-opt-delivery-cron", _) => properties.put(schedule::CRON, value),
            _ => properties.put(&[ANNOTATION_PREFIX, name].concat(), value),
        };
    })?;
    let has_properties = values::convert_entries(sections.application_properties, NESTING_MAX, |name, value| {
        if !name.starts_with(PREFIX) {
            properties.put(name, value);
        }
    })?;
    let has_footer = values::convert_entries(sections.footer, NESTING_MAX, |name, value| {
        properties.put(&[FOOTER_PREFIX, name].concat(), value);
    })?;
    Ok(has_annotations && has_properties && has_footer)
}

fn is_utf8_text(content_type: &str) -> bool {
    let content_type = content_type.to_ascii_lowercase();
    let mut parts = content_type.split(';').map(str::trim);
    let (kind, subtype) = parts.next().and_then(|name| name.split_once('/')).unwrap_or_default();
    let format = subtype.rsplit('+').next().unwrap_or_default();
    let is_textual = ["json", "xml", "xml-dtd", "javascript", "ecmascript"].contains(&format);
    (kind == "text" || (kind == "application" && is_textual))
        && parts.filter_map(|part| part.strip_prefix("charset=")).all(|charset| charset.trim_matches('"') == "utf-8")
}

fn text_body(text: &str) -> Vec<u8> {
    let mut body = Vec::new();
    Writer(&mut body).long_run(&JavaStr::encode(text));
    body
}

/// The kind, the body and the original encoding, if JMS has a form for the body.
fn convert_body(sections: &Sections<'_>, content_type: Option<&str>) -> Result<Option<(BodyKind, Vec<u8>, i16)>> {
    let binary_kind = if content_type == Some(JAVA_OBJECT) { BodyKind::Object } else { BodyKind::Bytes };
    let (mut values, mut body) = (sections.body(), Vec::new());
    Ok(match sections.body_descriptor() {
        None => Some((BodyKind::None, body, encoding::ABSENT)),
        Some(code::DATA) => {
            for value in values {
                let Item::Binary(bytes) = value? else { return Err(Malformed::Expected("binary data")) };
                body.extend_from_slice(bytes);
            }
            Some(match str::from_utf8(&body).ok().filter(|_| content_type.is_some_and(is_utf8_text)) {
                Some(text) => (BodyKind::Text, text_body(text), encoding::DATA),
                None => (binary_kind, body, encoding::DATA),
            })
        }
        Some(code::SEQUENCE) => {
            for value in values {
                if values::convert_items(value?.items()?, 0, &mut body)?.is_none() {
                    return Ok(None);
                }
            }
            Some((BodyKind::Stream, body, encoding::SEQUENCE))
        }
        Some(_) => match values.next().unwrap_or(Ok(Item::Null))? {
            Item::Null => Some((BodyKind::Text, (-1i32).to_be_bytes().into(), encoding::NULL)),
            text @ Item::Text(_) => text.text()?.map(|text| (BodyKind::Text, text_body(text), encoding::STRING)),
            Item::Binary(bytes) => Some((binary_kind, bytes.into(), encoding::BINARY)),
            Item::List(items) => {
                values::convert_items(items, 0, &mut body)?.map(|_| (BodyKind::Stream, body, encoding::LIST))
            }
            Item::Map(entries) => {
                let mut map = MapBuilder::default();
                let is_whole = values::convert_entries(entries, NESTING_MAX, |name, value| _ = map.put(name, value))?;
                is_whole.then(|| (BodyKind::Map, map.encoded().into(), encoding::MAP))
            }
            _ => None,
        },
    })
}
