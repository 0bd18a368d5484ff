//! The messages at QoS 1 and 2 that are with the client, by packet id. A session takes them from one socket to the
//! next.

use foldhash::HashMap;

use super::wire::{Fault, Result, read_u16};
use crate::client::DeliveryId;
use crate::message::wire::{Reader, Writer};

/// Half of all packet ids, so that a free one is always near.
pub(super) const FLIGHTS_MAX: u16 = u16::MAX / 2;

/// The packet that the client sends next. `storage-format.md` has the numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Awaits {
    Puback = 0,
    Pubrec = 1,
    Pubcomp = 2,
}

/// What a later socket needs to know of a flight.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    /// Names the message and its subscription on any socket, and in any run of the broker.
    pub key: u64,
    pub awaits: Awaits,
}

impl Progress {
    #[inline]
    pub fn is_qos_2(self) -> bool {
        self.awaits != Awaits::Puback
    }
}

pub(super) struct Flight {
    pub consumer: i64,
    pub delivery: DeliveryId,
    pub progress: Progress,
}

#[derive(Default)]
pub(super) struct Flights {
    pub current: HashMap<u16, Flight>,
    /// Those of earlier sockets whose messages have not come again. Some never do, because they have expired.
    interrupted: HashMap<u16, Progress>,
    interrupted_ids: HashMap<u64, u16>,
    last_id: u16,
}

impl Flights {
    /// A restart forgets the ids that a client holds at QoS 1. Starting at another each time keeps clear of them.
    pub fn new(seed: u64) -> Self {
        Self { last_id: (seed as u16).reverse_bits(), ..Self::default() }
    }

    /// The packet id and the progress that a message had on an earlier socket.
    #[inline]
    pub fn resume(&mut self, key: u64) -> Option<(u16, Progress)> {
        self.interrupted.remove_entry(&self.interrupted_ids.remove(&key)?)
    }

    /// There is always one, since neither kind of flight is more than [`FLIGHTS_MAX`].
    #[inline]
    pub fn free_id(&mut self) -> u16 {
        loop {
            self.last_id = self.last_id.checked_add(1).unwrap_or(1);
            if !self.current.contains_key(&self.last_id) && !self.interrupted.contains_key(&self.last_id) {
                return self.last_id;
            }
        }
    }

    /// Takes a PUBREC, and returns whether it is news.
    pub fn note_received(&mut self, id: u16) -> bool {
        let progress = self.current.get_mut(&id).map(|flight| &mut flight.progress).or(self.interrupted.get_mut(&id));
        progress.filter(|it| it.awaits == Awaits::Pubrec).map(|it| it.awaits = Awaits::Pubcomp).is_some()
    }

    /// The flights at QoS 2, and those at QoS 1.
    pub fn encode(&self) -> [Vec<u8>; 2] {
        let current = self.current.iter().map(|(id, flight)| (id, &flight.progress));
        let mut encoded = [Vec::new(), Vec::new()];
        for (id, progress) in current.chain(&self.interrupted).take(FLIGHTS_MAX.into()) {
            let writer = &mut Writer(&mut encoded[usize::from(!progress.is_qos_2())]);
            writer.raw(&id.to_be_bytes()).u8(progress.awaits as u8).i64(progress.key as i64);
        }
        encoded
    }

    pub fn restore(&mut self, bytes: &[u8]) -> Result<()> {
        let reader = &mut Reader::new(bytes);
        while !reader.rest().is_empty() {
            let (id, code, key) = (read_u16(reader)?, reader.u8()?, reader.i64()? as u64);
            let awaits = [Awaits::Puback, Awaits::Pubrec, Awaits::Pubcomp].into_iter().find(|&it| it as u8 == code);
            let awaits = awaits.ok_or_else(|| Fault::malformed("its stored session has an unknown step"))?;
            self.interrupted.insert(id, Progress { key, awaits });
            self.interrupted_ids.insert(key, id);
        }
        Ok(())
    }
}
