//! Puts the name of the user that logged in into a native message, in place of whatever its sender claimed.

use super::Sections;
use crate::message::wire::Reader;
use crate::protocol::amqp::codec::{Encoder, Item, Items, Malformed, Result, code};

pub(super) fn with_user(encoded: &[u8], user: &str) -> Result<Vec<u8>> {
    let Sections { mut properties, mut application_properties, .. } = Sections::read(encoded)?;
    let (mut before, mut after, mut reader) = (Vec::new(), Vec::new(), Reader::new(encoded));
    while !reader.rest().is_empty() {
        let start = reader;
        match Item::read(&mut reader)? {
            Item::Described(code::PROPERTIES | code::APPLICATION_PROPERTIES, _) => {}
            Item::Described(..code::PROPERTIES, _) => before.extend_from_slice(reader.since(start)),
            Item::Described(..) => after.extend_from_slice(reader.since(start)),
            _ => return Err(Malformed::Expected("a section of a message")),
        }
    }
    let id = properties.encoded_item()?;
    let rest = encoded_items(*properties.skip(1)?)?;
    let mut kept = Vec::new();
    while !application_properties.is_empty() {
        let is_claim = matches!({ application_properties }.item()?, Item::Text(b"JMSXUserID"));
        let entry = [application_properties.encoded_item()?, application_properties.encoded_item()?];
        kept.extend(entry.into_iter().filter(|_| !is_claim));
    }

    let mut encoder = Encoder::new(&mut before);
    encoder.composite(code::PROPERTIES, |fields| {
        rest.into_iter().fold(fields.encoded(id).binary(user.as_bytes()), Encoder::encoded);
    });
    if !kept.is_empty() {
        encoder
            .described(code::APPLICATION_PROPERTIES)
            .map(|entries| _ = kept.into_iter().fold(entries, Encoder::encoded));
    }
    Ok([before, after].concat())
}

fn encoded_items(mut items: Items<'_>) -> Result<Vec<&[u8]>> {
    std::iter::from_fn(|| (!items.is_empty()).then(|| items.encoded_item())).collect()
}
