//! A message: its bytes, and where each header field lies in them.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::schema::{self, MESSAGE_SLOTS};
use super::wire::{Reader, Result, WireError};
use super::{DestinationRef, JavaStr, MapEntries, MessageId, Value};

/// The discriminants are OpenWire's type numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BodyKind {
    None = 23,
    Bytes = 24,
    Map = 25,
    Object = 26,
    Stream = 27,
    Text = 28,
    Blob = 29,
}

/// A message's fields, in the order in which they are encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    CommandId,
    ResponseRequired,
    Producer,
    Destination,
    Transaction,
    OriginalDestination,
    Id,
    OriginalTransaction,
    Group,
    GroupSequence,
    CorrelationId,
    Persistent,
    Expiration,
    Priority,
    ReplyTo,
    Timestamp,
    Type,
    Body,
    Properties,
    Subject,
    TargetConsumer,
    Compressed,
    Redeliveries,
    BrokerPath,
    Arrival,
    UserId,
    ReceivedByBridge,
    Droppable,
    Cluster,
    BrokerInTime,
    BrokerOutTime,
    FirstOfGroup,
}

/// What ActiveMQ counts for a message besides its body and its properties.
pub const ACCOUNTED_OVERHEAD_BYTES: u64 = 1024;
pub(super) const FIELD_COUNT: usize = MESSAGE_SLOTS.len();
const _: () = assert!(Field::FirstOfGroup as usize + 1 == FIELD_COUNT && FIELD_COUNT == 32);

/// Immutable, and cheap to clone. [`super::Draft`] makes a changed copy.
#[derive(Clone)]
pub struct Message(Arc<Encoded>);

/// In this order, what dispatch reads lies beside the reference count, and costs one cache miss.
#[repr(C)]
struct Encoded {
    summary: Summary,
    bytes: Bytes,
    layout: Layout,
}

struct Summary {
    fingerprint: u64,
    expiration_ms: u64,
    broker_in_time_ms: u64,
    redeliveries: u16,
    priority: u8,
    is_persistent: bool,
    has_group: bool,
}

/// Where each field starts, and where the last one ends.
struct Layout {
    offsets: [u32; FIELD_COUNT + 1],
}

/// An expiration of 0 means never.
#[inline]
pub fn has_expired(expiration_ms: u64, now_ms: u64) -> bool {
    (1..now_ms).contains(&expiration_ms)
}

fn read_time_ms(reader: &mut Reader<'_>) -> Result<u64> {
    Ok(reader.i64()?.max(0) as u64)
}

impl Layout {
    fn read(bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader::new(bytes);
        let code = reader.u8()?;
        if !(BodyKind::None as u8..=BodyKind::Blob as u8).contains(&code) {
            return Err(WireError::UnexpectedType(code));
        }
        let mut layout = Self { offsets: [1; FIELD_COUNT + 1] };
        // Unrolled, so that each field's kind is a constant.
        seq_macro::seq!(INDEX in 0..32 {
            schema::skip(&mut reader, const { MESSAGE_SLOTS[INDEX].kind })?;
            layout.offsets[1..][INDEX] = (bytes.len() - reader.rest().len()) as u32;
        });
        for slot in &schema::slots(code)?[FIELD_COUNT..] {
            schema::skip(&mut reader, slot.kind)?;
        }
        reader.finish()?;
        Ok(layout)
    }

    #[inline]
    fn summarize(&self, bytes: &[u8]) -> Result<Summary> {
        let field = |field| Reader::new(&bytes[self.range(field)]);
        field(Field::Destination).object()?.ok_or(WireError::Missing("destination of a message"))?;
        Ok(Summary {
            fingerprint: MessageId::read(&mut field(Field::Id))?
                .ok_or(WireError::Missing("id of a message"))?
                .fingerprint(),
            expiration_ms: read_time_ms(&mut field(Field::Expiration))?,
            broker_in_time_ms: read_time_ms(&mut field(Field::BrokerInTime))?,
            redeliveries: field(Field::Redeliveries).i32()?.clamp(0, u16::MAX.into()) as u16,
            priority: (field(Field::Priority).u8()? as i8).clamp(0, 9) as u8,
            is_persistent: field(Field::Persistent).bool()?,
            has_group: field(Field::Group).bool()?,
        })
    }

    #[inline]
    fn range(&self, field: Field) -> Range<usize> {
        self.range_at(field as usize)
    }

    #[inline]
    fn range_at(&self, index: usize) -> Range<usize> {
        self.offsets[index] as usize..self.offsets[index + 1] as usize
    }
}

impl Message {
    /// Takes the type byte and the fields. Neither the body nor the properties are looked into.
    pub fn decode(bytes: Bytes) -> Result<Self> {
        let layout = Layout::read(&bytes)?;
        Ok(Self(Arc::new(Encoded { summary: layout.summarize(&bytes)?, bytes, layout })))
    }

    /// Decodes a message from a producer, and stamps the time of its arrival.
    pub fn arrive(mut bytes: Vec<u8>, now_ms: u64) -> Result<Self> {
        let layout = Layout::read(&bytes)?;
        bytes[layout.range(Field::BrokerInTime)].copy_from_slice(&now_ms.to_be_bytes());
        Ok(Self(Arc::new(Encoded {
            summary: layout.summarize(&bytes)?,
            bytes: bytes.into_boxed_slice().into(),
            layout,
        })))
    }

    #[inline]
    pub fn bytes(&self) -> &Bytes {
        &self.0.bytes
    }

    /// Where a field lies in [`Self::bytes`].
    #[inline]
    pub fn range(&self, field: Field) -> Range<usize> {
        self.0.layout.range(field)
    }

    /// A field as it is encoded.
    #[inline]
    pub fn field(&self, field: Field) -> &[u8] {
        self.field_at(field as usize)
    }

    #[inline]
    pub(super) fn field_at(&self, index: usize) -> &[u8] {
        &self.0.bytes[self.0.layout.range_at(index)]
    }

    #[inline]
    fn read<'a, T>(&'a self, field: Field, read: impl FnOnce(&mut Reader<'a>) -> Result<T>) -> T {
        read(&mut Reader::new(self.field(field))).expect("decoding checked every field")
    }

    /// Whether a boolean field is true, or another is not null.
    #[inline]
    pub fn has(&self, field: Field) -> bool {
        self.0.bytes[self.range(field).start] != 0
    }

    pub fn body_kind(&self) -> BodyKind {
        use BodyKind::*;
        [None, Bytes, Map, Object, Stream, Text, Blob][usize::from(self.0.bytes[0] - None as u8)]
    }

    pub fn id(&self) -> MessageId<'_> {
        self.read(Field::Id, MessageId::read).expect("decoding checked the id")
    }

    /// See [`MessageId::fingerprint`].
    #[inline]
    pub fn fingerprint(&self) -> u64 {
        self.0.summary.fingerprint
    }

    pub fn destination(&self) -> DestinationRef<'_> {
        self.read(Field::Destination, Reader::destination).expect("decoding checked the destination")
    }

    pub fn original_destination(&self) -> Option<DestinationRef<'_>> {
        self.read(Field::OriginalDestination, Reader::destination)
    }

    pub fn reply_to(&self) -> Option<DestinationRef<'_>> {
        self.read(Field::ReplyTo, Reader::destination)
    }

    #[inline]
    pub fn group(&self) -> Option<JavaStr<'_>> {
        if self.0.summary.has_group { self.read(Field::Group, Reader::string) } else { None }
    }

    pub fn group_sequence(&self) -> i32 {
        self.read(Field::GroupSequence, Reader::i32)
    }

    pub fn correlation_id(&self) -> Option<JavaStr<'_>> {
        self.read(Field::CorrelationId, Reader::string)
    }

    pub fn jms_type(&self) -> Option<JavaStr<'_>> {
        self.read(Field::Type, Reader::string)
    }

    pub fn user_id(&self) -> Option<JavaStr<'_>> {
        self.read(Field::UserId, Reader::string)
    }

    /// Tells the users of failover clients apart. It is kept in a field that clients leave at zero.
    pub fn sender_mark(&self) -> u64 {
        self.read(Field::Arrival, Reader::i64) as u64
    }

    #[inline]
    pub fn is_persistent(&self) -> bool {
        self.0.summary.is_persistent
    }

    /// From 0 to 9.
    #[inline]
    pub fn priority(&self) -> u8 {
        self.0.summary.priority
    }

    /// On the producer's clock; 0 means never.
    #[inline]
    pub fn expiration_ms(&self) -> u64 {
        self.0.summary.expiration_ms
    }

    #[inline]
    pub fn is_expired(&self, now_ms: u64) -> bool {
        has_expired(self.expiration_ms(), now_ms)
    }

    pub fn timestamp_ms(&self) -> u64 {
        self.read(Field::Timestamp, read_time_ms)
    }

    pub fn broker_in_time_ms(&self) -> u64 {
        self.0.summary.broker_in_time_ms
    }

    /// The count that the message arrived with. Its queue keeps the current one.
    #[inline]
    pub fn redeliveries(&self) -> u16 {
        self.0.summary.redeliveries
    }

    pub fn body(&self) -> &[u8] {
        self.read(Field::Body, Reader::bytes).unwrap_or_default()
    }

    /// The text of an uncompressed text message.
    pub fn text(&self) -> Option<JavaStr<'_>> {
        let is_plain_text = self.body_kind() == BodyKind::Text && !self.has(Field::Compressed);
        Reader::new(self.body()).long_run().ok().filter(|_| is_plain_text).map(JavaStr)
    }

    pub fn encoded_properties(&self) -> &[u8] {
        self.read(Field::Properties, Reader::bytes).unwrap_or_default()
    }

    /// The size as ActiveMQ's clients and statistics reckon it.
    #[inline]
    pub fn accounted_bytes(&self) -> u64 {
        ACCOUNTED_OVERHEAD_BYTES + (self.body().len() + self.encoded_properties().len()) as u64
    }

    pub fn properties(&self) -> MapEntries<'_> {
        MapEntries::new(self.encoded_properties())
    }

    pub fn property(&self, name: &str) -> Option<Value<'_>> {
        self.properties().get(name)
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "message {:?} to {:?}", self.id().to_string(), self.destination().to_string())
    }
}
