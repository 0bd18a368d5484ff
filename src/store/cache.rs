//! The bodies that are in memory, oldest first.
//!
//! A body that is in the log can simply be dropped. One that is not must be spilled first, so the
//! two kinds are kept in separate orders.

use slab::Slab;
use smallvec::SmallVec;

use super::directory::Directory;
use super::{ListId, LogMark, Seq};
use crate::message::Message;

/// About what a resident message costs beyond its bytes.
const OVERHEAD_BYTES: u64 = 384;

pub(super) struct Resident {
    pub seq: Seq,
    pub message: Message,
    /// The lists that an unlogged body entered. Empty for a logged one.
    pub lists: SmallVec<[ListId; 4]>,
    /// It stays until this batch is synced and this turn has passed.
    written_by: LogMark,
    kept_through_turn: u64,
    older: Option<u32>,
    younger: Option<u32>,
}

impl Resident {
    fn bytes(&self) -> u64 {
        self.message.bytes().len() as u64 + OVERHEAD_BYTES
    }
}

#[derive(Default)]
struct Order {
    oldest: Option<u32>,
    youngest: Option<u32>,
    bytes: u64,
}

#[derive(Default)]
pub(super) struct Cache {
    residents: Slab<Resident>,
    by_seq: Directory,
    logged: Order,
    unlogged: Order,
    turns_passed: u64,
}

impl Cache {
    pub fn bytes(&self) -> u64 {
        self.logged.bytes + self.unlogged.bytes
    }

    pub fn unlogged_bytes(&self) -> u64 {
        self.unlogged.bytes
    }

    #[inline]
    pub fn get(&self, seq: Seq) -> Option<&Message> {
        self.by_seq.get(seq).map(|key| &self.residents[key as usize].message)
    }

    pub fn insert_logged(&mut self, seq: Seq, message: Message, written_by: LogMark) {
        self.insert(seq, message, SmallVec::new(), written_by);
    }

    pub fn insert_unlogged(&mut self, seq: Seq, message: Message, lists: &[ListId]) {
        self.insert(seq, message, SmallVec::from_slice(lists), LogMark::default());
    }

    fn insert(&mut self, seq: Seq, message: Message, lists: SmallVec<[ListId; 4]>, written_by: LogMark) {
        let resident = Resident { seq, message, lists, written_by, kept_through_turn: 0, older: None, younger: None };
        let key = self.residents.insert(resident) as u32;
        self.by_seq.insert(seq, key);
        self.link(key);
    }

    /// Makes a body the youngest and keeps it through the next turn. Returns whether it is resident.
    pub fn keep(&mut self, seq: Seq) -> bool {
        let Some(key) = self.by_seq.get(seq) else { return false };
        self.residents[key as usize].kept_through_turn = self.turns_passed + 1;
        self.unlink(key);
        self.link(key);
        true
    }

    pub fn end_turn(&mut self) {
        self.turns_passed += 1;
    }

    pub fn remove(&mut self, seq: Seq) -> Option<Resident> {
        let key = self.by_seq.remove(seq)?;
        self.unlink(key);
        Some(self.residents.remove(key as usize))
    }

    /// The oldest body of one kind, unless it must wait for a sync, and whether it is being kept.
    pub fn oldest(&self, is_logged: bool, synced: LogMark) -> Option<(Seq, bool)> {
        let order = if is_logged { &self.logged } else { &self.unlogged };
        let resident = &self.residents[order.oldest? as usize];
        (resident.written_by <= synced).then_some((resident.seq, resident.kept_through_turn > self.turns_passed))
    }

    fn link(&mut self, key: u32) {
        let resident = &mut self.residents[key as usize];
        let order = if resident.lists.is_empty() { &mut self.logged } else { &mut self.unlogged };
        order.bytes += resident.bytes();
        (resident.older, resident.younger) = (order.youngest, None);
        match order.youngest.replace(key) {
            Some(older) => self.residents[older as usize].younger = Some(key),
            None => order.oldest = Some(key),
        }
    }

    fn unlink(&mut self, key: u32) {
        let resident = &self.residents[key as usize];
        let order = if resident.lists.is_empty() { &mut self.logged } else { &mut self.unlogged };
        order.bytes -= resident.bytes();
        let (older, younger) = (resident.older, resident.younger);
        match older {
            Some(older) => self.residents[older as usize].younger = younger,
            None => order.oldest = younger,
        }
        match younger {
            Some(younger) => self.residents[younger as usize].older = older,
            None => order.youngest = older,
        }
    }
}
