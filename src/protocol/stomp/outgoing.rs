//! Makes a MESSAGE frame of a delivery.

use super::destinations::Names;
use super::frame::{CONTENT_LENGTH, FrameWriter, Version};
use super::incoming::TRANSFORMATION_ERROR;
use super::map_json;
use super::subscriptions::{Addressee, Subscription};
use crate::client::Delivery;
use crate::message::{Body, DestinationRef, JavaStr, Message, Value};

/// Headers that a client acts on. A property of such a name is left out.
const RESERVED: [&str; 6] = ["", CONTENT_LENGTH, "subscription", "ack", "browser", "receipt-id"];

pub(super) fn write_message(out: &mut Vec<u8>, version: Version, delivery: &Delivery, to: &Addressee, names: &Names) {
    let message = &delivery.message;
    let mut frame = FrameWriter::new(out, "MESSAGE", version);
    frame.optional("subscription", to.subscription.id.as_ref()).header("message-id", to.message_id);
    if let (Version::V12, Some((key, number))) = (version, to.ack_id) {
        frame.number("ack", format_args!("{key}-{number}"));
    }
    frame
        .header("destination", &names.spell(message.destination()))
        .number("timestamp", message.timestamp_ms())
        .number("expires", message.expiration_ms())
        .number("priority", message.priority())
        .optional("persistent", message.is_persistent().then_some("true"))
        .optional("redelivered", (delivery.redeliveries > 0).then_some("true"))
        .optional("correlation-id", message.correlation_id().map(JavaStr::to_str))
        .optional("reply-to", message.reply_to().map(|name| names.spell(name)))
        .optional("type", message.jms_type().map(JavaStr::to_str))
        .optional("JMSXUserID", message.user_id().map(JavaStr::to_str))
        .optional("original-destination", message.original_destination().map(|name| names.spell(name)));
    if let Some(group) = message.group() {
        frame.header("JMSXGroupID", &group.to_str()).number("JMSXGroupSeq", message.group_sequence());
    }

    let (body, transformation) = (Body::of(message), to.subscription.transformation.as_deref());
    for (name, value) in message.properties() {
        let name = name.to_str();
        if !is_written(&name, message) && (transformation.is_none() || name != "transformation") {
            let text = if let Value::Text(text) = value { text.to_str() } else { value.to_string().into() };
            frame.header(&name, &text);
        }
    }
    let sent_with = || message.property("transformation").and_then(Value::as_text).map(JavaStr::to_str);
    match (body, transformation) {
        (Err(error), _) => frame.header(TRANSFORMATION_ERROR, &error.to_string()).text(""),
        (Ok(Body::Text(text)), _) => frame.optional("transformation", transformation).text(&text),
        (Ok(Body::Bytes(bytes)), _) => frame.optional("transformation", transformation).bytes(&bytes),
        (Ok(Body::Map(map)), Some(map_json::NAME | "jms-json")) => {
            frame.header("transformation", map_json::NAME).text(&map_json::write(&map))
        }
        (Ok(Body::Map(map)), None) if sent_with().as_deref() == Some(map_json::NAME) => {
            frame.text(&map_json::write(&map))
        }
        (Ok(Body::Map(_) | Body::Object(_)), Some(_)) => frame.header(TRANSFORMATION_ERROR, map_json::OTHERS).text(""),
        (Ok(_), _) => frame.text(""),
    }
}

/// Many clients take the last of a repeated header, so a property must not repeat one.
fn is_written(name: &str, message: &Message) -> bool {
    match name {
        "message-id" | "destination" | "timestamp" | "expires" | "priority" | "persistent" | "redelivered" => true,
        "JMSXUserID" => message.user_id().is_some(),
        "correlation-id" => message.correlation_id().is_some(),
        "reply-to" => message.reply_to().is_some(),
        "type" => message.jms_type().is_some(),
        "original-destination" => message.original_destination().is_some(),
        "JMSXGroupID" | "JMSXGroupSeq" => message.group().is_some(),
        _ => RESERVED.contains(&name),
    }
}

pub(super) fn write_browse_end(out: &mut Vec<u8>, version: Version, subscription: &Subscription, names: &Names) {
    let (kind, name) = (subscription.destination.kind(), JavaStr::encode(subscription.destination.name()));
    FrameWriter::new(out, "MESSAGE", version)
        .optional("subscription", subscription.id.as_ref())
        .header("message-id", "0")
        .header("destination", &names.spell(DestinationRef { kind, name: JavaStr(&name) }))
        .header("browser", "end")
        .text("");
}
