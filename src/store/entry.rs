//! One message's place in one list, packed into 28 bytes.

use super::segments::Slot;
use super::{Put, Seq};

const OFFSET_BITS: u32 = 36;
const SLOT_BITS: u32 = 20;
const PLACE_MASK: u64 = (1 << (OFFSET_BITS + SLOT_BITS)) - 1;
/// The place of a body that is only in memory.
const NOWHERE: u64 = PLACE_MASK;
const DUE_BITS: u32 = 44;
const DUE_MAX: u64 = (1 << DUE_BITS) - 1;
const PRIORITY_MAX: u8 = 15;
const REDELIVERIES_SHIFT: u32 = 48;

/// Where a body lies in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub slot: Slot,
    pub offset: u64,
}

/// A fact about an entry, numbered by its bit.
#[derive(Clone, Copy)]
pub(super) enum Flag {
    Persistent = 56,
    Taken,
    Reserved,
    /// Put by a part that is not yet committed.
    Arriving,
    /// Removed by a part that is not yet committed.
    Leaving,
    HiddenUntilSynced,
    /// The put entered several lists.
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryState {
    Waiting,
    /// The shard gave it to someone. This is never logged.
    Taken,
    /// The shard keeps it for someone who does not have it yet. This is never logged either.
    Reserved,
    /// Put or removed by a part that is not yet committed.
    Held,
}

/// What the store knows of a message in a list without reading its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, packed(4))]
pub struct Entry {
    seq: Seq,
    /// From the lowest bit: offset, slot, flags.
    place: u64,
    /// From the lowest bit: due time, priority, redeliveries.
    delivery: u64,
    size: u32,
}

const _: () = assert!(size_of::<Entry>() == 28);

impl Entry {
    pub(super) fn new(seq: Seq, size: u32, put: &Put) -> Self {
        let delivery = put.due_ms.min(DUE_MAX) | u64::from(put.priority.min(PRIORITY_MAX)) << DUE_BITS;
        let mut entry = Self { seq, place: NOWHERE, delivery, size };
        entry.set_redeliveries(put.redeliveries);
        entry.set(Flag::Persistent, put.persistent);
        entry.set(Flag::HiddenUntilSynced, put.persistent && put.hidden_until_synced);
        entry
    }

    pub fn seq(&self) -> Seq {
        self.seq
    }

    /// The length of the message's stored form in bytes.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// When it expires or, for a job, is due; 0 for never. Saturates in the year 2527.
    pub fn due_ms(&self) -> u64 {
        self.delivery & DUE_MAX
    }

    /// Saturates at 15.
    pub fn priority(&self) -> u8 {
        (self.delivery >> DUE_BITS) as u8 & PRIORITY_MAX
    }

    pub fn redeliveries(&self) -> u16 {
        (self.delivery >> REDELIVERIES_SHIFT) as u16
    }

    pub fn is_persistent(&self) -> bool {
        self.is(Flag::Persistent)
    }

    pub fn state(&self) -> EntryState {
        if self.is(Flag::Arriving) || self.is(Flag::Leaving) {
            EntryState::Held
        } else if self.is(Flag::Taken) {
            EntryState::Taken
        } else if self.is(Flag::Reserved) {
            EntryState::Reserved
        } else {
            EntryState::Waiting
        }
    }

    /// Whether a unit that is under way brings it.
    pub fn is_arriving(&self) -> bool {
        self.is(Flag::Arriving)
    }

    /// Whether it waits, for anyone or for someone in particular.
    pub fn is_undelivered(&self) -> bool {
        matches!(self.state(), EntryState::Waiting | EntryState::Reserved)
    }

    pub(super) fn is(&self, flag: Flag) -> bool {
        self.place >> flag as u32 & 1 == 1
    }

    pub(super) fn set(&mut self, flag: Flag, value: bool) {
        self.place = self.place & !(1 << flag as u32) | u64::from(value) << flag as u32;
    }

    pub(super) fn set_redeliveries(&mut self, count: u16) {
        self.delivery = self.delivery & ((1 << REDELIVERIES_SHIFT) - 1) | u64::from(count) << REDELIVERIES_SHIFT;
    }

    pub(super) fn place(&self) -> Option<Place> {
        let bits = self.place & PLACE_MASK;
        (bits != NOWHERE).then_some(Place { slot: (bits >> OFFSET_BITS) as Slot, offset: bits % (1 << OFFSET_BITS) })
    }

    pub(super) fn set_place(&mut self, place: Place) {
        assert!(place.slot >> SLOT_BITS == 0 && place.offset >> OFFSET_BITS == 0, "{place:?} is out of range");
        self.place = self.place & !PLACE_MASK | (place.slot as u64) << OFFSET_BITS | place.offset;
    }
}
