//! Message and correlation ids have four types in AMQP and are text in JMS, where a prefix keeps the type.

use std::borrow::Cow;

use data_encoding::{HEXLOWER, HEXUPPER_PERMISSIVE};

use crate::protocol::amqp::codec::{Encoder, Item, Result};

const UUID: &str = "AMQP_UUID:";
const ULONG: &str = "AMQP_ULONG:";
const BINARY: &str = "AMQP_BINARY:";
/// For a string that would otherwise be taken for another type.
const STRING: &str = "AMQP_STRING:";

/// `JMSMessageID` puts `ID:` in front, and a reply's correlation id often repeats it.
fn split_type(text: &str) -> Option<(&'static str, &str)> {
    let text = text.strip_prefix("ID:").unwrap_or(text);
    [UUID, ULONG, BINARY, STRING].into_iter().find_map(|prefix| Some((prefix, text.strip_prefix(prefix)?)))
}

pub fn uuid_text(bytes: &[u8]) -> String {
    [&bytes[..4], &bytes[4..6], &bytes[6..8], &bytes[8..10], &bytes[10..]].map(|part| HEXLOWER.encode(part)).join("-")
}

pub fn to_text(id: Item<'_>) -> Result<Option<Cow<'_, str>>> {
    Ok(Some(match id {
        Item::Uuid(bytes) => format!("{UUID}{}", uuid_text(bytes)).into(),
        Item::Ulong(number) => format!("{ULONG}{number}").into(),
        Item::Binary(bytes) => format!("{BINARY}{}", HEXUPPER_PERMISSIVE.encode(bytes)).into(),
        _ => match id.text()? {
            None => return Ok(None),
            Some(text) if split_type(text).is_some() => format!("{STRING}{text}").into(),
            Some(text) => text.into(),
        },
    }))
}

pub fn write(encoder: &mut Encoder<'_>, text: &str) {
    let typed = split_type(text).and_then(|(prefix, rest)| match prefix {
        UUID => u128::from_str_radix(&rest.replace('-', ""), 16).ok().map(|uuid| _ = encoder.uuid(uuid)),
        ULONG => rest.parse().ok().map(|number| _ = encoder.ulong(number)),
        BINARY => HEXUPPER_PERMISSIVE.decode(rest.as_bytes()).ok().map(|bytes| _ = encoder.binary(&bytes)),
        _ => Some(_ = encoder.string(rest)),
    });
    if typed.is_none() {
        encoder.string(text);
    }
}
