//! Makes a message of a SEND frame.

use super::commands::{Result, number};
use super::frame::{CONTENT_LENGTH, Frame};
use super::map_json;
use crate::message::{BodyKind, Destination, Draft, MapBuilder, Message, MessageId};

pub(super) fn message(
    frame: &Frame<'_>,
    destination: &Destination,
    reply_to: Option<Destination>,
    id: MessageId<'_>,
    now_ms: u64,
) -> Result<Message> {
    let mut properties = MapBuilder::default();
    let mut draft = with_body(frame, destination, &mut properties)?.id(id);
    let (mut timestamp_ms, mut group_sequence) = (now_ms, 0);
    for (name, value) in &frame.headers {
        let time_ms = || number(name, value).map(|time_ms: i64| time_ms.max(0) as u64);
        match &**name {
            "persistent" => draft = draft.persistent(value == "true"),
            "priority" => draft = draft.priority(number::<i32>(name, value)?.clamp(0, 9) as u8),
            "expires" => draft = draft.expiration_ms(time_ms()?),
            "timestamp" => timestamp_ms = time_ms()?,
            "correlation-id" => draft = draft.correlation_id(value),
            "type" => draft = draft.jms_type(value),
            "JMSXGroupSeq" => group_sequence = number(name, value)?,
            "reply-to" if reply_to.is_some() => {}
            "" | "destination" | "receipt" | "transaction" | "JMSXGroupID" | CONTENT_LENGTH => {}
            // Only the broker says these, but a client that relays a message may pass them on.
            "message-id" | "redelivered" | "subscription" | "JMSXUserID" | TRANSFORMATION_ERROR => {}
            _ => _ = properties.put_text(name, value),
        }
    }
    if let Some(group) = frame.get("JMSXGroupID") {
        draft = draft.group(group, group_sequence);
    }
    if let Some(reply_to) = reply_to {
        draft = draft.reply_to(&reply_to);
    }
    let bytes = draft.timestamp_ms(timestamp_ms).properties(&properties).encode();
    Ok(Message::arrive(bytes, now_ms).expect("a draft's fields are well formed"))
}

pub(super) const TRANSFORMATION_ERROR: &str = "transformation-error";

fn with_body(frame: &Frame<'_>, destination: &Destination, properties: &mut MapBuilder) -> Result<Draft<'static>> {
    let has_length = frame.get(CONTENT_LENGTH).is_some();
    if let Some(name) = frame.get("transformation").filter(|&name| !has_length && name != "jms-byte") {
        let map = if name == map_json::NAME { map_json::read(frame.body) } else { Err(map_json::OTHERS.into()) };
        match map {
            Ok(map) => return Ok(Draft::new(destination).body(BodyKind::Map, map.encoded())),
            Err(cause) => _ = properties.put_text(TRANSFORMATION_ERROR, &cause),
        }
    }
    let is_bytes = match frame.get("amq-msg-type") {
        None => has_length,
        Some(kind) if kind.eq_ignore_ascii_case("bytes") => true,
        Some(kind) if kind.eq_ignore_ascii_case("text") => false,
        Some(_) => return Err("The header amq-msg-type must be text or bytes".into()),
    };
    Ok(if is_bytes {
        Draft::new(destination).body(BodyKind::Bytes, frame.body)
    } else {
        Draft::text(destination, &String::from_utf8_lossy(frame.body))
    })
}
