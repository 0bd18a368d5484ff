//! What a producer writes at the start of each body, and the quickest way to it in a dispatched message.

use std::time::{Instant, SystemTime, UNIX_EPOCH};

use crate::message::schema::{self, Class, Kind};
use crate::message::wire::{Reader, Result, WireError};
use crate::message::{DestinationRef, MessageId, ProducerId};

pub const STAMP_BYTES: usize = 16;
pub const NANOS_PER_MILLI: u64 = 1_000_000;
pub const NANOS_PER_SECOND: u64 = 1_000_000_000;
const SEQUENCE_BITS: u32 = 48;

/// Nanoseconds since 1970, so that one run can read another's stamps. It never steps within a run.
#[derive(Clone, Copy)]
pub struct Clock {
    start: Instant,
    start_ns: u64,
}

impl Clock {
    pub fn start() -> Self {
        let start_ns = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
        Self { start: Instant::now(), start_ns }
    }

    pub fn now_ns(&self) -> u64 {
        self.start_ns + self.start.elapsed().as_nanos() as u64
    }
}

/// It is in the body because a broker may give a message a new id, as ActiveMQ's scheduler does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub producer: u16,
    pub sequence: u64,
    pub due_ns: u64,
}

impl Stamp {
    #[inline]
    pub fn encode(self) -> [u8; STAMP_BYTES] {
        let origin = u64::from(self.producer) << SEQUENCE_BITS | self.sequence;
        (u128::from(origin) << 64 | u128::from(self.due_ns)).to_be_bytes()
    }

    #[inline]
    pub fn decode(body: &[u8]) -> Result<Self> {
        let mut reader = Reader::new(body);
        let (origin, due_ns) = (reader.i64()? as u64, reader.i64()? as u64);
        Ok(Self { producer: (origin >> SEQUENCE_BITS) as u16, sequence: origin % (1 << SEQUENCE_BITS), due_ns })
    }
}

/// The fields that a consumer needs. Unlike [`crate::message::Message`], it copies and checks nothing.
pub struct Glance<'a> {
    pub encoded_id: &'a [u8],
    pub reply_to: Option<DestinationRef<'a>>,
    pub body: &'a [u8],
}

impl<'a> Glance<'a> {
    #[inline]
    pub fn at(encoded: &'a [u8]) -> Result<Self> {
        const TRANSACTION: Kind = Kind::Object(Class::Transaction);
        let reader = &mut Reader::new(encoded);
        let (_type_and_header, _producer) = (reader.array::<6>()?, ProducerId::read(reader)?);
        let (_destination, _transaction) = (reader.destination()?, schema::skip(reader, TRANSACTION)?);
        let _original_destination = reader.destination()?;

        let id_start = *reader;
        MessageId::read(reader)?.ok_or(WireError::Missing("id of a message"))?;
        let encoded_id = reader.since(id_start);

        let _original_transaction = schema::skip(reader, TRANSACTION)?;
        let (_group, _group_sequence, _correlation) = (reader.string()?, reader.i32()?, reader.string()?);
        let (_persistent, _expiration, _priority) = (reader.bool()?, reader.i64()?, reader.u8()?);
        let (reply_to, _timestamp, _type) = (reader.destination()?, reader.i64()?, reader.string()?);
        Ok(Self { encoded_id, reply_to, body: reader.bytes()?.unwrap_or_default() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::{BodyKind, Destination, Draft, Field};

    #[test]
    fn a_stamp_is_found_behind_every_optional_header() {
        let stamp = Stamp { producer: u16::MAX, sequence: 1 << 40, due_ns: u64::MAX };
        let (queue, replies) = (Destination::queue("a"), Destination::topic("b"));
        let draft = Draft::new(&queue).group("g", 1).correlation_id("c").jms_type("t").reply_to(&replies);
        let message = Draft::forward(&draft.body(BodyKind::Bytes, &stamp.encode()).build(), &replies).build();

        let glance = Glance::at(message.bytes()).unwrap();
        assert_eq!(Stamp::decode(glance.body), Ok(stamp));
        assert_eq!((glance.encoded_id, glance.reply_to), (message.field(Field::Id), message.reply_to()));
    }
}
