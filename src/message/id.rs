//! The ids inside a message.

use std::fmt;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::JavaStr;
use super::schema::code;
use super::wire::{Reader, Result, WireError, Writer};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ProducerId<'a> {
    pub connection: JavaStr<'a>,
    pub session: i64,
    pub value: i64,
}

impl<'a> ProducerId<'a> {
    #[inline]
    pub fn read(reader: &mut Reader<'a>) -> Result<Option<Self>> {
        if reader.object_of(code::PRODUCER_ID)? { Self::read_fields(reader).map(Some) } else { Ok(None) }
    }

    /// The value comes before the session, unlike in a consumer's id and in the printed form.
    #[inline]
    pub fn read_fields(reader: &mut Reader<'a>) -> Result<Self> {
        Ok(Self { connection: reader.string()?.unwrap_or_default(), value: reader.i64()?, session: reader.i64()? })
    }

    pub fn write(&self, writer: &mut Writer<'_>) {
        writer.object(code::PRODUCER_ID).java_string(self.connection).i64(self.value).i64(self.session);
    }

    /// The same in every run and release, because the log stores it.
    #[inline]
    pub fn stable_hash(&self, seed: u64) -> u64 {
        let numbers = (u128::from(self.session as u64) << 64 | u128::from(self.value as u64)).to_be_bytes();
        xxh3_64_with_seed(self.connection.0, xxh3_64_with_seed(&numbers, seed))
    }
}

impl fmt::Display for ProducerId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.connection, self.session, self.value)
    }
}

/// Not unique in the broker: every copy of a fanned-out message has the same one.
#[derive(Clone, Copy, Debug, Default)]
pub struct MessageId<'a> {
    /// The `JMSMessageID`, where it is not made from the other fields.
    pub text: Option<JavaStr<'a>>,
    pub producer: ProducerId<'a>,
    pub sequence: i64,
    /// OpenWire's `brokerSequenceId`. Each dispatch stamps it, and a client echoes it in its ack.
    pub dispatch_number: i64,
}

impl<'a> MessageId<'a> {
    #[inline]
    pub fn read(reader: &mut Reader<'a>) -> Result<Option<Self>> {
        if !reader.object_of(code::MESSAGE_ID)? {
            return Ok(None);
        }
        Ok(Some(Self {
            text: reader.string()?,
            producer: ProducerId::read(reader)?.ok_or(WireError::Missing("producer of a message id"))?,
            sequence: reader.i64()?,
            dispatch_number: reader.i64()?,
        }))
    }

    pub fn write(&self, writer: &mut Writer<'_>) {
        writer.object(code::MESSAGE_ID);
        match self.text {
            Some(text) => writer.java_string(text),
            None => writer.null(),
        };
        self.producer.write(writer);
        writer.i64(self.sequence).i64(self.dispatch_number);
    }

    /// Equal for ids that clients take to be equal.
    #[inline]
    pub fn fingerprint(&self) -> u64 {
        let ProducerId { connection, session, value } = self.producer;
        FixedState::default().hash_one((connection.0, session, value, self.sequence))
    }
}

impl fmt::Display for MessageId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.text {
            Some(text) if text.0.starts_with(b"ID:") => write!(f, "{text}"),
            Some(text) => write!(f, "ID:{text}"),
            None => write!(f, "{}:{}", self.producer, self.sequence),
        }
    }
}

/// Makes the ids of the messages that the broker writes itself.
pub struct IdSource {
    connection: Vec<u8>,
    count: i64,
}

impl IdSource {
    /// No other source, in this run or another, may have the same `name`.
    pub fn new(name: &str) -> Self {
        Self { connection: JavaStr::encode(name).into_owned(), count: 0 }
    }

    pub fn next_id(&mut self) -> MessageId<'_> {
        self.count += 1;
        let producer = ProducerId { connection: JavaStr(&self.connection), session: 0, value: 0 };
        MessageId { producer, sequence: self.count, ..MessageId::default() }
    }
}
