//! The OpenWire structures inside records. Both stores write them behind a length, loosely and without the cache.

use bytes::Bytes;

use super::Fault;
use crate::message::schema::{self, VERSION_NEWEST};
use crate::message::wire::{Reader, Writer};
use crate::message::{Destination, Message, WireError};
use crate::shard::{DurableName, Xid};

/// One version for each older layout of a message. A store does not say which it holds, and an upgrade can mix them.
const OLDER_VERSIONS: [u8; 3] = [9, 2, 1];
const SUBSCRIPTION_INFO: u8 = 55;

pub fn message(frame: &Bytes) -> Result<Message, Fault> {
    let structure = Reader::new(frame).long_run()?;
    let upgraded = |version| {
        let mut bytes = Vec::new();
        schema::convert(structure, version, VERSION_NEWEST, &mut bytes).ok()?;
        Message::decode(bytes.into()).ok()
    };
    Message::decode(frame.slice_ref(structure))
        .or_else(|cause| OLDER_VERSIONS.into_iter().find_map(upgraded).ok_or(cause.into()))
}

#[derive(Clone)]
pub struct SubscriptionInfo {
    pub name: DurableName,
    /// As the subscriber named it, so perhaps a pattern or a list.
    pub topic: Destination,
    pub selector: String,
    pub no_local: bool,
}

pub fn subscription(frame: &[u8]) -> Result<SubscriptionInfo, Fault> {
    let reader = &mut Reader::new(Reader::new(frame).long_run()?);
    let text = |reader: &mut Reader<'_>| reader.string().map(|text| text.unwrap_or_default().to_str().into_owned());
    match reader.u8()? {
        SUBSCRIPTION_INFO => {}
        other => return Err(WireError::UnexpectedType(other).into()),
    }
    let (client_id, stored_under, selector, name) =
        (text(reader)?, reader.destination()?, text(reader)?, text(reader)?);
    // Versions 3 and 11 each added one of these.
    let named = if reader.rest().is_empty() { None } else { reader.destination()? };
    let no_local = !reader.rest().is_empty() && reader.bool()?;
    let topic = named.or(stored_under).ok_or(WireError::Missing("topic of a subscription"))?.to_destination();
    Ok(SubscriptionInfo { name: DurableName { client_id, name }, topic, selector, no_local })
}

pub fn xid(xa: &super::records::Xa) -> Xid {
    let mut bytes = Vec::new();
    Writer(&mut bytes).i32(xa.format).bytes(&xa.global_id).bytes(&xa.qualifier);
    Xid(bytes.into())
}
