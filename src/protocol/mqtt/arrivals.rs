//! The client's messages at QoS 2 that await their PUBREL, by packet id.

use std::collections::BTreeMap;

use super::wire::{Result, read_binary, read_u16, write_binary};
use crate::message::wire::{Reader, Writer};
use crate::message::{Draft, JavaStr, Message, MessageId, ProducerId};

/// The id that the broker gave a message, by which its filter for resends knows it.
pub(super) struct GivenId {
    connection: Box<[u8]>,
    sequence: i64,
}

impl GivenId {
    pub fn of(message: &Message) -> Self {
        let id = message.id();
        Self { connection: id.producer.connection.0.into(), sequence: id.sequence }
    }

    pub fn stamp(&self, message: &Message) -> Message {
        let producer = ProducerId { connection: JavaStr(&self.connection), ..ProducerId::default() };
        Draft::copy_of(message).id(MessageId { producer, sequence: self.sequence, ..MessageId::default() }).build()
    }
}

pub(super) enum Arrival {
    /// Its PUBREC is yet to be written.
    UnderWay(GivenId),
    /// It was under way when an earlier socket ended, so the broker may or may not have it.
    InDoubt(GivenId),
    Taken,
}

#[derive(Default)]
pub(super) struct Arrivals(pub BTreeMap<u16, Arrival>);

impl Arrivals {
    /// As `storage-format.md` defines it.
    pub fn encode(&self) -> Vec<u8> {
        let (mut bytes, mut last_connection) = (Vec::new(), &[][..]);
        for (id, arrival) in &self.0 {
            let writer = &mut Writer(&mut bytes);
            writer.raw(&id.to_be_bytes()).bool(matches!(arrival, Arrival::Taken));
            if let Arrival::UnderWay(given) | Arrival::InDoubt(given) = arrival {
                writer.i64(given.sequence);
                write_binary(&mut bytes, if *given.connection == *last_connection { &[] } else { &given.connection });
                last_connection = &given.connection;
            }
        }
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let (reader, mut arrivals, mut connection) = (&mut Reader::new(bytes), BTreeMap::new(), &[][..]);
        while !reader.rest().is_empty() {
            let (id, is_taken) = (read_u16(reader)?, reader.bool()?);
            let arrival = if is_taken {
                Arrival::Taken
            } else {
                let sequence = reader.i64()?;
                connection = Some(read_binary(reader)?).filter(|name| !name.is_empty()).unwrap_or(connection);
                Arrival::InDoubt(GivenId { connection: connection.into(), sequence })
            };
            arrivals.insert(id, arrival);
        }
        Ok(Self(arrivals))
    }
}
