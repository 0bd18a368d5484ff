//! The exchanges at QoS 1 and 2 that are under way, by packet id. A session takes them from one socket to the next.

use foldhash::{HashMap, HashSet};

use crate::client::DeliveryId;
use crate::message::wire::{Reader, Result, Writer};

/// Half of all packet ids, so that a free one is always near.
pub(super) const FLIGHTS_MAX: u16 = u16::MAX / 2;
/// How many of the last socket's exchanges are passed on again. Their messages may have expired, and never come.
const INTERRUPTED_MAX: usize = 1024;

/// A message with the client.
pub(super) struct Flight {
    pub consumer: i64,
    pub delivery: DeliveryId,
    /// Names the message and its subscription on any socket.
    pub key: u64,
    /// Whether the client has sent PUBREC.
    pub is_received: bool,
}

#[derive(Default)]
pub(super) struct Flights {
    pub outgoing: HashMap<u16, Flight>,
    /// By key, the packet id and `is_received` of what was with the client when its last socket ended.
    interrupted: HashMap<u64, (u16, bool)>,
    /// The packet ids in `interrupted`.
    reserved: HashSet<u16>,
    last_id: u16,
    /// The client's QoS 2 messages that await PUBREL, and whether the broker has confirmed each.
    pub incoming: HashMap<u16, bool>,
}

impl Flights {
    /// A restart forgets which ids a client still holds. Starting at a different one each time keeps clear of them.
    pub fn new(seed: u64) -> Self {
        Self { last_id: (seed as u16).reverse_bits(), ..Self::default() }
    }

    /// The packet id and the progress that a message had on the last socket.
    #[inline]
    pub fn resume(&mut self, key: u64) -> Option<(u16, bool)> {
        self.interrupted.remove(&key).inspect(|(id, _)| _ = self.reserved.remove(id))
    }

    #[inline]
    pub fn free_id(&mut self) -> u16 {
        if self.outgoing.len() + self.reserved.len() >= u16::MAX.into() {
            (self.interrupted, self.reserved) = Default::default();
        }
        loop {
            self.last_id = self.last_id.checked_add(1).unwrap_or(1);
            if !self.outgoing.contains_key(&self.last_id) && !self.reserved.contains(&self.last_id) {
                return self.last_id;
            }
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let writer = &mut Writer(&mut bytes);
        writer.i32(self.incoming.len() as i32);
        self.incoming.keys().for_each(|id| _ = writer.raw(&id.to_be_bytes()));
        let current = self.outgoing.iter().map(|(&id, flight)| (flight.key, (id, flight.is_received)));
        let earlier = self.interrupted.iter().take(INTERRUPTED_MAX).map(|(&key, &progress)| (key, progress));
        for (key, (id, is_received)) in current.chain(earlier) {
            writer.i64(key as i64).raw(&id.to_be_bytes()).bool(is_received);
        }
        bytes
    }

    pub fn restore(&mut self, bytes: &[u8]) -> Result<()> {
        let reader = &mut Reader::new(bytes);
        for _ in 0..if bytes.is_empty() { 0 } else { reader.i32()? } {
            self.incoming.insert(reader.i16()? as u16, true);
        }
        while !reader.rest().is_empty() {
            let (key, id) = (reader.i64()? as u64, reader.i16()? as u16);
            self.interrupted.insert(key, (id, reader.bool()?));
            self.reserved.insert(id);
        }
        Ok(())
    }
}
