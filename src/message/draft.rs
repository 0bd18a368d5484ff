//! Makes a new message, or a changed copy of one.

use std::borrow::Cow;

use super::encoded::FIELD_COUNT;
use super::schema::MESSAGE_SLOTS;
use super::wire::{Reader, Writer};
use super::{BodyKind, Destination, Field, JavaStr, MapBuilder, MapEntries, Message, MessageId, Value};

const PRIORITY_DEFAULT: u8 = 4;

/// Each field in its encoded form. A copy borrows what it does not change.
#[derive(Clone)]
#[must_use]
pub struct Draft<'a> {
    kind: BodyKind,
    fields: [Cow<'a, [u8]>; FIELD_COUNT],
    blob_fields: &'a [u8],
}

impl<'a> Draft<'a> {
    /// A non-persistent message without a body.
    pub fn new(destination: &Destination) -> Self {
        let fields = std::array::from_fn(|index| MESSAGE_SLOTS[index].kind.blank().into());
        Self { kind: BodyKind::None, fields, blob_fields: &[] }
            .destination(destination)
            .id(MessageId::default())
            .priority(PRIORITY_DEFAULT)
    }

    pub fn text(destination: &Destination, text: &str) -> Self {
        let mut body = Vec::new();
        Writer(&mut body).long_run(&JavaStr::encode(text));
        Self::new(destination).body(BodyKind::Text, &body)
    }

    pub fn copy_of(message: &'a Message) -> Self {
        let fields = std::array::from_fn(|index| message.field_at(index).into());
        let blob_fields = &message.bytes()[message.range(Field::FirstOfGroup).end..];
        Self { kind: message.body_kind(), fields, blob_fields }
    }

    /// A copy bound for `target`, which remembers where the message was first sent.
    pub fn forward(message: &'a Message, target: &Destination) -> Self {
        let first =
            if message.has(Field::OriginalDestination) { Field::OriginalDestination } else { Field::Destination };
        Self::copy_of(message).encoded(Field::OriginalDestination, message.field(first)).destination(target)
    }

    /// Sets a field to bytes that are already encoded as that field's kind.
    pub fn encoded(mut self, field: Field, bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        self.fields[field as usize] = bytes.into();
        self
    }

    fn write(self, field: Field, write: impl FnOnce(&mut Writer<'_>)) -> Self {
        let mut bytes = Vec::with_capacity(64);
        write(&mut Writer(&mut bytes));
        self.encoded(field, bytes)
    }

    /// Sets a field to null, zero or false.
    pub fn clear(self, field: Field) -> Self {
        self.encoded(field, MESSAGE_SLOTS[field as usize].kind.blank())
    }

    pub fn id(self, id: MessageId<'_>) -> Self {
        self.write(Field::Id, |writer| id.write(writer)).write(Field::Producer, |writer| id.producer.write(writer))
    }

    pub fn destination(self, destination: &Destination) -> Self {
        self.write(Field::Destination, |writer| _ = writer.destination(destination))
    }

    pub fn reply_to(self, destination: &Destination) -> Self {
        self.write(Field::ReplyTo, |writer| _ = writer.destination(destination))
    }

    pub fn persistent(self, persistent: bool) -> Self {
        self.encoded(Field::Persistent, if persistent { &[1][..] } else { &[0] })
    }

    pub fn priority(self, priority: u8) -> Self {
        self.encoded(Field::Priority, vec![priority])
    }

    pub fn expiration_ms(self, time_ms: u64) -> Self {
        self.time_ms(Field::Expiration, time_ms)
    }

    pub fn timestamp_ms(self, time_ms: u64) -> Self {
        self.time_ms(Field::Timestamp, time_ms)
    }

    fn time_ms(self, field: Field, time_ms: u64) -> Self {
        self.write(field, |writer| _ = writer.i64(time_ms.try_into().unwrap_or(i64::MAX)))
    }

    pub fn redeliveries(self, count: u16) -> Self {
        self.write(Field::Redeliveries, |writer| _ = writer.i32(count.into()))
    }

    pub fn group(self, name: &str, sequence: i32) -> Self {
        self.write(Field::Group, |writer| _ = writer.string(name))
            .write(Field::GroupSequence, |writer| _ = writer.i32(sequence))
    }

    pub fn correlation_id(self, id: &str) -> Self {
        self.write(Field::CorrelationId, |writer| _ = writer.string(id))
    }

    pub fn user_id(self, name: Option<&str>) -> Self {
        self.write(Field::UserId, |writer| _ = writer.optional_string(name))
    }

    pub fn jms_type(self, name: &str) -> Self {
        self.write(Field::Type, |writer| _ = writer.string(name))
    }

    pub fn body(self, kind: BodyKind, body: &[u8]) -> Self {
        assert!(kind != BodyKind::Blob, "a blob message has a URL in place of a body");
        Self { kind, blob_fields: &[], ..self }.write(Field::Body, |writer| _ = writer.bytes(body))
    }

    /// Sets what an advisory is about: an encoded structure, from its type byte on.
    pub fn subject(self, structure: &[u8]) -> Self {
        self.write(Field::Subject, |writer| _ = writer.bool(true).raw(structure))
    }

    pub fn properties(self, properties: &MapBuilder) -> Self {
        self.write(Field::Properties, |writer| _ = writer.bytes(properties.encoded()))
    }

    pub fn property(self, name: &str, value: Value<'_>) -> Self {
        let mut properties = self.properties_except(&[name]);
        self.properties(properties.put(name, value))
    }

    pub fn text_property(self, name: &str, text: &str) -> Self {
        self.property(name, Value::Text(JavaStr(&JavaStr::encode(text))))
    }

    pub fn without_properties(self, names: &[&str]) -> Self {
        let properties = self.properties_except(names);
        self.properties(&properties)
    }

    fn properties_except(&self, names: &[&str]) -> MapBuilder {
        let encoded = Reader::new(&self.fields[Field::Properties as usize]).bytes().ok().flatten();
        let mut kept = MapBuilder::default();
        for (key, value) in MapEntries::new(encoded.unwrap_or_default()) {
            if !names.iter().any(|name| *JavaStr::encode(name) == *key.0) {
                kept.entry(key, value);
            }
        }
        kept
    }

    /// The type byte and the fields.
    pub fn encode(&self) -> Vec<u8> {
        let length = 1 + self.fields.iter().map(|field| field.len()).sum::<usize>() + self.blob_fields.len();
        let mut bytes = Vec::with_capacity(length);
        bytes.push(self.kind as u8);
        self.fields.iter().for_each(|field| bytes.extend_from_slice(field));
        bytes.extend_from_slice(self.blob_fields);
        bytes
    }

    pub fn build(&self) -> Message {
        Message::decode(self.encode().into()).expect("a draft's fields are well formed")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_changes_only_what_it_is_told_to() {
        let (first, second, third) = (Destination::queue("a,b"), Destination::queue("b"), Destination::topic("c"));
        let sent = Draft::text(&first, "nul\0 😀").persistent(true).property("n", Value::Int(1)).build();
        let copy = Draft::forward(&sent, &second).text_property("城市", "北京").property("n", Value::Long(2)).build();
        let copy = Draft::forward(&copy, &third).build();

        assert_eq!(copy.destination().to_destination(), third);
        assert_eq!(copy.original_destination().unwrap().to_destination(), first);
        assert_eq!(copy.text().unwrap().to_str(), "nul\0 😀");
        assert_eq!(copy.property("城市").unwrap().as_text().unwrap().to_str(), "北京");
        assert_eq!((copy.property("n"), copy.properties().count()), (Some(Value::Long(2)), 2));
        assert!(copy.is_persistent() && copy.fingerprint() == sent.fingerprint());
    }

    #[test]
    fn every_cut_of_a_message_is_refused() {
        let bytes = Draft::text(&Destination::queue("a"), "body").group("g", 1).encode();
        for length in 0..bytes.len() {
            assert!(Message::decode(bytes[..length].to_vec().into()).is_err(), "{length} bytes");
        }
    }
}
