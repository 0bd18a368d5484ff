//! Writes one of the broker's messages as AMQP sections.

use std::borrow::Cow;

use super::{
    ANNOTATION_PREFIX, CONTENT_ENCODING, CONTENT_TYPE, FOOTER_PREFIX, JAVA_OBJECT, NATIVE, ORIGINAL_ENCODING, PREFIX,
    REPLY_TO_GROUP, Sections, encoding, ids, sender, values,
};
use crate::message::{Body, BodyKind, DestinationKind, DestinationRef, JavaStr, Message, Value, Values};
use crate::protocol::amqp::codec::{Encoder, Result, code};

const BODY_KIND: &str = "x-opt-jms-msg-type";
const DESTINATION_KIND: &str = "x-opt-jms-dest";
const REPLY_TO_KIND: &str = "x-opt-jms-reply-to";

#[inline]
pub fn write_message(out: &mut Vec<u8>, message: &Message, redeliveries: u16, now_ms: u64) {
    // A body that cannot be read goes as the bytes that it is.
    let body = Body::of(message).unwrap_or(Body::Bytes(message.body().into()));
    if let Body::Bytes(encoded) = &body
        && message.property(NATIVE).is_some_and(Value::is_true)
        && write_native(out, encoded, message.user_id(), redeliveries).is_ok()
    {
        return;
    }
    let mut encoder = Encoder::new(out);
    encoder.composite(code::HEADER, |fields| {
        let lifetime_ms =
            expiration_ms(message).and_then(|time_ms| time_ms.saturating_sub(now_ms).max(1).try_into().ok());
        fields.bool(message.is_persistent()).ubyte(message.priority()).optional(lifetime_ms, Encoder::uint);
        fields.bool(false).uint(redeliveries.into());
    });
    encoder.described(code::MESSAGE_ANNOTATIONS).map(|entries| write_annotations(entries, message, &body));
    encoder.composite(code::PROPERTIES, |fields| write_fields(fields, message));
    encoder.described(code::APPLICATION_PROPERTIES).map(|entries| {
        for (name, value) in message.properties().filter(|(name, _)| !name.0.starts_with(PREFIX.as_bytes())) {
            values::write(entries.string(&name.to_str()), value);
        }
    });
    write_body(&mut encoder, &body, message.property(ORIGINAL_ENCODING));
    if prefixed(message, FOOTER_PREFIX).next().is_some() {
        encoder.described(code::FOOTER).map(|entries| {
            prefixed(message, FOOTER_PREFIX).for_each(|(name, value)| values::write(entries.symbol(&name), value))
        });
    }
}

/// Writes nothing if it fails, as it may: any client can set the property that marks a message as native.
#[inline]
fn write_native(out: &mut Vec<u8>, encoded: &[u8], user: Option<JavaStr<'_>>, redeliveries: u16) -> Result<()> {
    let renamed = user.map(|user| sender::with_user(encoded, &user.to_str())).transpose()?;
    let encoded = renamed.as_deref().unwrap_or(encoded);
    let Sections { mut header, after_header, .. } = Sections::read(encoded)?;
    if redeliveries == 0 {
        out.extend_from_slice(encoded);
        return Ok(());
    }
    let kept = [header.encoded_item()?, header.encoded_item()?, header.encoded_item()?];
    let count = header.skip(1)?.uint()?.unwrap_or(0).saturating_add(redeliveries.into());
    Encoder::new(out).composite(code::HEADER, |fields| {
        kept.into_iter().fold(fields, Encoder::encoded).bool(false).uint(count);
    });
    out.extend_from_slice(after_header);
    Ok(())
}

fn expiration_ms(message: &Message) -> Option<u64> {
    Some(message.expiration_ms()).filter(|&time_ms| time_ms > 0)
}

/// The properties with a prefix, under the rest of their names.
fn prefixed<'a>(message: &'a Message, prefix: &'a str) -> impl Iterator<Item = (Cow<'a, str>, Value<'a>)> {
    message
        .properties()
        .filter_map(move |(name, value)| Some((JavaStr(name.0.strip_prefix(prefix.as_bytes())?).to_str(), value)))
}

/// Qpid JMS picks a message's and a destination's class by these.
fn write_annotations(entries: &mut Encoder<'_>, message: &Message, body: &Body<'_>) {
    let kind = |destination: DestinationRef<'_>| destination.kind as i8 - DestinationKind::Queue as i8;
    entries.symbol(BODY_KIND).byte(match body {
        Body::None if message.body_kind() != BodyKind::Text => 0,
        Body::Object(_) => 1,
        Body::Map(_) => 2,
        Body::Bytes(_) => 3,
        Body::Stream(_) => 4,
        Body::Text(_) | Body::None => 5,
    });
    entries.symbol(DESTINATION_KIND).byte(kind(message.destination()));
    if let Some(reply_to) = message.reply_to() {
        entries.symbol(REPLY_TO_KIND).byte(kind(reply_to));
    }
    for (name, value) in prefixed(message, ANNOTATION_PREFIX) {
        if ![BODY_KIND, DESTINATION_KIND, REPLY_TO_KIND].contains(&&*name) {
            values::write(entries.symbol(&name), value);
        }
    }
}

fn write_fields(fields: &mut Encoder<'_>, message: &Message) {
    let property = |name| message.property(name).and_then(Value::as_text).map(JavaStr::to_str);
    let id = message.id();
    ids::write(fields, &id.text.map_or_else(|| id.to_string().into(), JavaStr::to_str));
    fields.optional(message.user_id().map(JavaStr::to_str).as_deref().map(str::as_bytes), Encoder::binary);
    fields.string(&message.destination().to_string());
    fields.optional(message.jms_type().map(JavaStr::to_str).as_deref(), Encoder::string);
    fields.optional(message.reply_to().map(|reply_to| reply_to.to_string()).as_deref(), Encoder::string);
    match message.correlation_id() {
        Some(id) => ids::write(fields, &id.to_str()),
        None => _ = fields.null(),
    }
    let implied_type = (message.body_kind() == BodyKind::Object).then_some(JAVA_OBJECT);
    fields.optional(property(CONTENT_TYPE).as_deref().or(implied_type), Encoder::symbol);
    fields.optional(property(CONTENT_ENCODING).as_deref(), Encoder::symbol);
    fields.optional(expiration_ms(message), Encoder::time_ms);
    fields.optional(Some(message.timestamp_ms()).filter(|&time_ms| time_ms > 0), Encoder::time_ms);
    fields.optional(message.group().map(JavaStr::to_str).as_deref(), Encoder::string);
    fields.optional(Some(message.group_sequence() as u32).filter(|&sequence| sequence != 0), Encoder::uint);
    fields.optional(property(REPLY_TO_GROUP).as_deref(), Encoder::string);
}

fn write_body(encoder: &mut Encoder<'_>, body: &Body<'_>, original: Option<Value<'_>>) {
    let came_as = |encoding| original == Some(Value::Short(encoding));
    match body {
        Body::None if came_as(encoding::ABSENT) => {}
        Body::None => _ = encoder.described(code::VALUE).null(),
        Body::Text(text) if came_as(encoding::DATA) => _ = encoder.described(code::DATA).binary(text.as_bytes()),
        Body::Text(text) => _ = encoder.described(code::VALUE).string(text),
        Body::Bytes(bytes) | Body::Object(bytes) => {
            encoder.described(if came_as(encoding::BINARY) { code::VALUE } else { code::DATA }).binary(bytes);
        }
        Body::Map(encoded) => values::write(encoder.described(code::VALUE), Value::Map(encoded)),
        Body::Stream(encoded) => {
            encoder.described(if came_as(encoding::SEQUENCE) { code::SEQUENCE } else { code::VALUE });
            encoder.list(|items| Values::of_stream(encoded).for_each(|value| values::write(items, value)));
        }
    }
}
