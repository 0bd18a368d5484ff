//! The fields of every OpenWire structure, and the version that added each.
//!
//! Everything else in ringmq knows only the newest layout. [`convert`] uses this table to carry a structure
//! to or from an older one.

use super::wire::{Reader, Result, WireError, Writer};

pub const VERSION_NEWEST: u8 = 12;
/// From this version on, every structure that a client exchanges has the newest layout.
pub const VERSION_NEWEST_LAYOUT: u8 = 10;
/// An advisory about an advisory about a message is three deep, and a message's id adds two.
const DEPTH_MAX: u8 = 8;
/// A message's subject counts from 0 when it arrives, and leaves inside that message and a dispatch.
const DISPATCH_DEPTH: u8 = 2;

/// Type numbers.
pub mod code {
    pub const WIRE_FORMAT_INFO: u8 = 1;
    pub const BROKER_INFO: u8 = 2;
    pub const CONNECTION_INFO: u8 = 3;
    pub const SESSION_INFO: u8 = 4;
    pub const CONSUMER_INFO: u8 = 5;
    pub const PRODUCER_INFO: u8 = 6;
    pub const TRANSACTION_INFO: u8 = 7;
    pub const DESTINATION_INFO: u8 = 8;
    pub const REMOVE_SUBSCRIPTION_INFO: u8 = 9;
    pub const KEEP_ALIVE_INFO: u8 = 10;
    pub const SHUTDOWN_INFO: u8 = 11;
    pub const REMOVE_INFO: u8 = 12;
    pub const CONTROL_COMMAND: u8 = 14;
    pub const FLUSH_COMMAND: u8 = 15;
    pub const CONNECTION_ERROR: u8 = 16;
    pub const CONSUMER_CONTROL: u8 = 17;
    pub const CONNECTION_CONTROL: u8 = 18;
    pub const PRODUCER_ACK: u8 = 19;
    pub const MESSAGE_PULL: u8 = 20;
    pub const MESSAGE_DISPATCH: u8 = 21;
    pub const MESSAGE_ACK: u8 = 22;
    pub const MESSAGE: u8 = 23;
    pub const TEXT_MESSAGE: u8 = 28;
    pub const BLOB_MESSAGE: u8 = 29;
    pub const RESPONSE: u8 = 30;
    pub const EXCEPTION_RESPONSE: u8 = 31;
    pub const DATA_ARRAY_RESPONSE: u8 = 33;
    pub const INTEGER_RESPONSE: u8 = 34;
    pub const QUEUE: u8 = 100;
    pub const TEMP_TOPIC: u8 = 103;
    pub const MESSAGE_ID: u8 = 110;
    pub const LOCAL_TRANSACTION_ID: u8 = 111;
    pub const XA_TRANSACTION_ID: u8 = 112;
    pub const CONNECTION_ID: u8 = 120;
    pub const SESSION_ID: u8 = 121;
    pub const CONSUMER_ID: u8 = 122;
    pub const PRODUCER_ID: u8 = 123;
    pub const BROKER_ID: u8 = 124;
}

/// Which types a nested object may have. A client casts what it reads, so a wrong one would disconnect it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Only(u8),
    Destination,
    Transaction,
    Message,
    /// Anything without a throwable, whose class name a client would load.
    Harmless,
}

impl Class {
    #[inline]
    fn admits(self, found: u8) -> bool {
        match self {
            Self::Only(expected) => found == expected,
            Self::Destination => matches!(found, code::QUEUE..=code::TEMP_TOPIC),
            Self::Transaction => matches!(found, code::LOCAL_TRANSACTION_ID | code::XA_TRANSACTION_ID),
            Self::Message => matches!(found, code::MESSAGE..=code::BLOB_MESSAGE),
            Self::Harmless => !matches!(found, code::CONNECTION_ERROR | code::MESSAGE_ACK | code::EXCEPTION_RESPONSE),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A number or a boolean of this many bytes.
    Fixed(u8),
    String,
    Bytes,
    Object(Class),
    Array(Class),
    Throwable,
}

impl Kind {
    /// Zero, false or null.
    pub fn blank(self) -> &'static [u8] {
        match self {
            Self::Fixed(width) => &[0; 8][..width.into()],
            _ => &[0],
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub kind: Kind,
    since: u8,
}

impl Slot {
    const fn of(kind: Kind) -> Self {
        Self { kind, since: 1 }
    }

    const fn object(code: u8) -> Self {
        Self::of(Kind::Object(Class::Only(code)))
    }

    const fn array(code: u8) -> Self {
        Self::of(Kind::Array(Class::Only(code)))
    }

    const fn since(self, since: u8) -> Self {
        Self { since, ..self }
    }
}

const BOOL: Slot = Slot::of(Kind::Fixed(1));
const BYTE: Slot = Slot::of(Kind::Fixed(1));
const INT: Slot = Slot::of(Kind::Fixed(4));
const LONG: Slot = Slot::of(Kind::Fixed(8));
const STRING: Slot = Slot::of(Kind::String);
const BYTES: Slot = Slot::of(Kind::Bytes);
const THROWABLE: Slot = Slot::of(Kind::Throwable);
const ANY: Slot = Slot::of(Kind::Object(Class::Harmless));
const DESTINATION: Slot = Slot::of(Kind::Object(Class::Destination));
const TRANSACTION: Slot = Slot::of(Kind::Object(Class::Transaction));
const CONNECTION: Slot = Slot::object(code::CONNECTION_ID);
const CONSUMER: Slot = Slot::object(code::CONSUMER_ID);
const PRODUCER: Slot = Slot::object(code::PRODUCER_ID);
const MESSAGE_ID: Slot = Slot::object(code::MESSAGE_ID);
const BROKERS: Slot = Slot::array(code::BROKER_ID);

/// A command's fields come after its id and its `responseRequired` flag.
macro_rules! command {
    ($($slot:expr),* $(,)?) => { const { &[INT, BOOL, $($slot),*] } };
}

/// In the order of [`super::Field`], then the three that only a blob message has.
#[rustfmt::skip]
const BLOB_SLOTS: &[Slot] = command![
    PRODUCER, DESTINATION, TRANSACTION, DESTINATION, MESSAGE_ID, TRANSACTION, STRING, INT, STRING, BOOL, LONG, BYTE,
    DESTINATION, LONG, STRING, BYTES, BYTES, ANY, CONSUMER, BOOL, INT, BROKERS, LONG, STRING, BOOL, BOOL.since(2),
    BROKERS.since(3), LONG.since(3), LONG.since(3), BOOL.since(10), STRING.since(3), STRING.since(3), BOOL.since(3),
];
pub const MESSAGE_SLOTS: &[Slot] = BLOB_SLOTS.split_at(BLOB_SLOTS.len() - 3).0;

#[rustfmt::skip]
#[inline(always)]
pub fn slots(code: u8) -> Result<&'static [Slot]> {
    Ok(match code {
        code::BROKER_INFO => command![
            Slot::object(code::BROKER_ID), STRING, Slot::array(code::BROKER_INFO), STRING, BOOL, BOOL, BOOL,
            BOOL.since(2), BOOL.since(2), LONG.since(2), STRING.since(3), STRING.since(3),
        ],
        code::CONNECTION_INFO => command![
            CONNECTION, STRING, STRING, STRING, BROKERS, BOOL, BOOL, BOOL.since(2), BOOL.since(6), BOOL.since(6),
            STRING.since(8),
        ],
        code::SESSION_INFO => command![Slot::object(code::SESSION_ID)],
        code::CONSUMER_INFO => command![
            CONSUMER, BOOL, DESTINATION, INT, INT, BOOL, STRING, STRING.since(10), STRING, BOOL, BOOL, BOOL, BYTE,
            BROKERS, ANY, BOOL, BOOL, BOOL, Slot::array(code::CONSUMER_ID).since(4),
        ],
        code::PRODUCER_INFO => command![PRODUCER, DESTINATION, BROKERS, BOOL.since(2), INT.since(3)],
        code::TRANSACTION_INFO => command![CONNECTION, TRANSACTION, BYTE],
        code::DESTINATION_INFO => command![CONNECTION, DESTINATION, BYTE, LONG, BROKERS],
        code::REMOVE_SUBSCRIPTION_INFO => command![CONNECTION, STRING, STRING],
        code::KEEP_ALIVE_INFO | code::SHUTDOWN_INFO | code::FLUSH_COMMAND => command![],
        code::REMOVE_INFO => command![ANY, LONG.since(5)],
        code::CONTROL_COMMAND => command![STRING],
        code::CONNECTION_ERROR => command![THROWABLE, CONNECTION],
        code::CONSUMER_CONTROL => command![
            DESTINATION.since(6), BOOL, CONSUMER, INT, BOOL.since(2), BOOL.since(2), BOOL.since(2),
        ],
        code::CONNECTION_CONTROL => command![
            BOOL, BOOL, BOOL, BOOL, BOOL, STRING.since(6), STRING.since(6), BOOL.since(6), BYTES.since(8),
        ],
        code::PRODUCER_ACK => command![PRODUCER, INT],
        code::MESSAGE_PULL => command![CONSUMER, DESTINATION, LONG, STRING.since(3), MESSAGE_ID.since(3)],
        code::MESSAGE_DISPATCH => command![CONSUMER, DESTINATION, Slot::of(Kind::Object(Class::Message)), INT],
        code::MESSAGE_ACK => command![
            DESTINATION, TRANSACTION, CONSUMER, BYTE, MESSAGE_ID, MESSAGE_ID, INT, THROWABLE.since(7),
        ],
        code::MESSAGE..=code::TEXT_MESSAGE => MESSAGE_SLOTS,
        code::BLOB_MESSAGE => BLOB_SLOTS,
        code::RESPONSE => command![INT],
        code::EXCEPTION_RESPONSE => command![INT, THROWABLE],
        code::DATA_ARRAY_RESPONSE => command![INT, Slot::of(Kind::Array(Class::Harmless))],
        code::INTEGER_RESPONSE => command![INT, INT],
        code::QUEUE..=code::TEMP_TOPIC | code::CONNECTION_ID | code::BROKER_ID => &[STRING],
        code::MESSAGE_ID => const { &[STRING.since(10), PRODUCER, LONG, LONG] },
        code::LOCAL_TRANSACTION_ID => &[LONG, CONNECTION],
        code::XA_TRANSACTION_ID => &[INT, BYTES, BYTES],
        code::SESSION_ID => &[STRING, LONG],
        code::CONSUMER_ID | code::PRODUCER_ID => &[STRING, LONG, LONG],
        unknown => return Err(WireError::UnexpectedType(unknown)),
    })
}

/// Checks a whole structure in the newest layout: its type and its fields.
pub fn check(structure: &[u8]) -> Result<()> {
    let mut reader = Reader::new(structure);
    skip_structure(&mut reader, Class::Only(*structure.first().ok_or(WireError::Truncated)?), 0)?;
    reader.finish()
}

/// Checks one field in the newest layout, and returns its bytes.
#[inline(always)]
pub fn skip<'a>(reader: &mut Reader<'a>, kind: Kind) -> Result<&'a [u8]> {
    let start = *reader;
    // The first two levels are spelled out, so that for a kind known at compile time no table is left to walk.
    skip_field(reader, kind, 0, |reader, class| {
        skip_fields(reader, class, 0, |reader, class| {
            skip_fields(reader, class, 1, |reader, class| skip_structure(reader, class, 2))
        })
    })?;
    Ok(reader.since(start))
}

/// `skip_object` gets a nested object that is not null, from its type on.
#[inline(always)]
fn skip_field(
    reader: &mut Reader<'_>,
    kind: Kind,
    depth: u8,
    skip_object: impl Fn(&mut Reader<'_>, Class) -> Result<()>,
) -> Result<()> {
    match kind {
        Kind::Fixed(width) => reader.take(width.into()).map(drop),
        Kind::String => skip_string(reader),
        Kind::Bytes => reader.bytes().map(drop),
        _ if !reader.bool()? => Ok(()),
        Kind::Throwable => skip_string(reader).and_then(|()| skip_string(reader)),
        Kind::Object(class) => skip_object(reader, class),
        Kind::Array(class) => skip_elements(reader, class, depth),
    }
}

#[inline(always)]
fn skip_fields(
    reader: &mut Reader<'_>,
    class: Class,
    depth: u8,
    skip_object: impl Fn(&mut Reader<'_>, Class) -> Result<()> + Copy,
) -> Result<()> {
    for slot in enter(reader, class, depth)?.1 {
        skip_field(reader, slot.kind, depth + 1, skip_object)?;
    }
    Ok(())
}

#[inline(always)]
fn skip_string(reader: &mut Reader<'_>) -> Result<()> {
    if reader.string()?.is_none_or(|text| text.is_well_formed()) { Ok(()) } else { Err(WireError::BadString) }
}

fn skip_structure(reader: &mut Reader<'_>, class: Class, depth: u8) -> Result<()> {
    skip_fields(reader, class, depth, |reader, class| skip_structure(reader, class, depth + 1))
}

fn skip_elements(reader: &mut Reader<'_>, class: Class, depth: u8) -> Result<()> {
    for _ in 0..element_count(reader)? {
        if reader.bool()? {
            skip_structure(reader, class, depth)?;
        }
    }
    Ok(())
}

#[inline(always)]
fn enter(reader: &mut Reader<'_>, class: Class, depth: u8) -> Result<(u8, &'static [Slot])> {
    let code = reader.u8()?;
    if depth > DEPTH_MAX {
        return Err(WireError::TooDeep);
    }
    if !class.admits(code) {
        return Err(WireError::UnexpectedType(code));
    }
    let same_layout = match class {
        Class::Only(only) => only,
        Class::Destination => code::QUEUE,
        _ => code,
    };
    Ok((code, slots(same_layout)?))
}

fn element_count(reader: &mut Reader<'_>) -> Result<u16> {
    u16::try_from(reader.i16()?).map_err(|_| WireError::NegativeLength)
}

/// Rewrites a structure (its type and fields) from one version's layout to another's, onto the end of `out`.
/// A field that the source lacks is left blank, and one that the target lacks is dropped.
pub fn convert(structure: &[u8], from: u8, to: u8, out: &mut Vec<u8>) -> Result<()> {
    let mut conversion = Conversion { reader: Reader::new(structure), out: Writer(out), from, to };
    let code = *structure.first().ok_or(WireError::Truncated)?;
    conversion.structure(Class::Only(code), 0)?;
    conversion.reader.finish()
}

struct Conversion<'a> {
    reader: Reader<'a>,
    out: Writer<'a>,
    from: u8,
    to: u8,
}

impl Conversion<'_> {
    fn structure(&mut self, class: Class, depth: u8) -> Result<()> {
        let (code, slots) = enter(&mut self.reader, class, depth.saturating_sub(DISPATCH_DEPTH))?;
        // Blob messages came with version 3. An older client gets the headers and properties.
        self.out.u8(if code == code::BLOB_MESSAGE && self.to < 3 { code::MESSAGE } else { code });
        for slot in slots {
            let start = self.out.0.len();
            if slot.since <= self.from {
                self.field(slot.kind, depth + 1)?;
            } else {
                self.out.raw(slot.kind.blank());
            }
            if slot.since > self.to {
                self.out.0.truncate(start);
            }
        }
        Ok(())
    }

    fn field(&mut self, kind: Kind, depth: u8) -> Result<()> {
        let (Kind::Object(class) | Kind::Array(class)) = kind else {
            self.out.raw(skip(&mut self.reader, kind)?);
            return Ok(());
        };
        let present = self.reader.bool()?;
        self.out.bool(present);
        match kind {
            _ if !present => Ok(()),
            Kind::Array(_) => {
                let count = element_count(&mut self.reader)?;
                self.out.raw(&count.to_be_bytes());
                (0..count).try_for_each(|_| self.field(Kind::Object(class), depth))
            }
            _ => self.structure(class, depth),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::{Destination, Draft, Message};

    fn converted(structure: &[u8], from: u8, to: u8) -> Vec<u8> {
        let mut out = Vec::new();
        convert(structure, from, to, &mut out).unwrap();
        out
    }

    #[test]
    fn a_message_survives_the_trip_through_every_older_version() {
        let message = Draft::text(&Destination::queue("订单"), "😀").build();
        for version in 1..=VERSION_NEWEST {
            let old = converted(message.bytes(), VERSION_NEWEST, version);
            assert_eq!(converted(&old, version, VERSION_NEWEST), message.bytes()[..], "version {version}");
        }
    }

    #[test]
    fn version_nine_lacks_the_text_view_and_the_group_flag() {
        let message = Draft::text(&Destination::queue("a"), "b").build();
        assert_eq!(converted(message.bytes(), VERSION_NEWEST, 9).len(), message.bytes().len() - 2);
    }

    #[test]
    fn any_message_that_is_accepted_can_be_dispatched_to_an_old_client() {
        let queue = Destination::queue("a");
        let nest = |inner: &Message| Message::decode(Draft::new(&queue).subject(inner.bytes()).encode().into()).ok();
        for message in std::iter::successors(Some(Draft::new(&queue).build()), nest) {
            let mut dispatch = vec![code::MESSAGE_DISPATCH];
            Writer(&mut dispatch).i32(0).bool(false).null().null().bool(true).raw(message.bytes()).i32(0);
            assert_eq!(converted(&converted(&dispatch, VERSION_NEWEST, 9), 9, VERSION_NEWEST), dispatch);
        }
    }

    #[test]
    fn a_message_cannot_smuggle_a_throwable_to_its_consumer() {
        let mut error = vec![code::EXCEPTION_RESPONSE];
        Writer(&mut error).i32(0).bool(false).i32(0).bool(true).string("evil.Class").string("argument");
        let bytes = Draft::text(&Destination::queue("a"), "").subject(&error).encode();
        assert_eq!(Message::decode(bytes.into()).unwrap_err(), WireError::UnexpectedType(code::EXCEPTION_RESPONSE));
    }
}
