//! One shard's log and its index in memory.
//!
//! A [`Store`] keeps *lists* of *entries*, and knows nothing of queues or topics. It is a plain state
//! machine: calls change its memory at once and append to the log; [`Store::turn`] starts disk work;
//! [`Store::handle_completion`] takes the results; [`Store::poll_event`] tells what came of them.
//! Call `turn` after any other call that takes `&mut self`, and again when it asks.
//!
//! After a crash, [`Recovery`] yields the store as it was at some moment no earlier than the last
//! [`Store::synced`] mark, less its volatile lists, its entries that were not persistent, and its
//! parts of units that are not whole. `storage-format.md` describes the files.

mod batch;
mod bodies;
mod cache;
mod compaction;
mod delivery;
mod directory;
pub mod disk;
mod entries;
mod entry;
mod error;
mod files;
mod format;
mod limits;
mod lists;
mod loads;
mod log;
mod parts;
mod reader;
mod reclaimer;
mod recovery;
mod replay;
mod seen;
mod segments;
pub mod simulated_disk;
mod snapshot;
mod space;
mod tail;
mod unit;
mod writer;
mod zero_fill;

use std::collections::VecDeque;

pub use disk::{Completion, Disk};
pub use entries::DueSearch;
pub use entry::{Entry, EntryState};
pub use error::StoreError;
pub use format::FORMAT_VERSION;
pub use limits::{Room, Stored};
pub use lists::ListId;
pub use log::LogMark;
pub use parts::PartId;
pub use recovery::{Damage, Findings, Harm, Recovery, UnitReport};
pub use seen::Origin;
pub use snapshot::{ShardError, Snapshot};
pub use space::{Claim, Purpose, RECORD_BYTES, is_large_claim};
pub use unit::{ShardSet, UnitId};
pub use writer::Writer;

use disk::Token;

/// Numbers a shard's messages, lists and parts, from 1. No number that was synced is used again.
pub type Seq = u64;

const BATCH_TOKEN: Token = 0;
const ZEROS_TOKEN: Token = 1;
const CHORE_TOKEN: Token = 2;
const COMPACTION_TOKEN: Token = 3;
const FIRST_LOAD_TOKEN: Token = 4;

const CONGESTED_BYTES: u64 = 4 << 20;
/// Spilling and compaction pause while this much awaits the disk. Producers are slowed well before.
const UPKEEP_BACKLOG_BYTES_MAX: u64 = 4 * CONGESTED_BYTES;
/// The heads or bodies that each kind of upkeep handles in a quiet turn.
const UPKEEP_SLICE: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoreOptions {
    /// The size of a segment file, from 16 KiB to 4 GiB. A shard needs room for at least three.
    pub segment_bytes: u64,
    /// Memory for bodies.
    pub cache_bytes: u64,
    /// The limit on [`Usage::live_bytes`], over all shards.
    pub store_bytes_max: u64,
    /// The limit on [`Usage::spilled_bytes`], over all shards.
    pub temp_bytes_max: u64,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self { segment_bytes: 32 << 20, cache_bytes: 64 << 20, store_bytes_max: u64::MAX, temp_bytes_max: u64::MAX }
    }
}

/// How to store a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Put {
    pub persistent: bool,
    /// When it expires or, for a job, is due; 0 for never.
    pub due_ms: u64,
    pub priority: u8,
    pub redeliveries: u16,
    /// Whether [`Store::may_deliver`] refuses a persistent message until it is synced.
    pub hidden_until_synced: bool,
    /// Whether its write may wait a moment for company, as an ack's does.
    pub may_linger: bool,
    /// For [`Store::has_seen`].
    pub origin: Option<Origin>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Segments, spares and index files.
    pub disk_bytes: u64,
    /// Persistent messages, each counted once however many lists hold it.
    pub live_bytes: u64,
    /// Other messages that went to the log to save memory.
    pub spilled_bytes: u64,
    /// Messages in memory, with their bookkeeping.
    pub resident_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreEvent {
    /// [`Store::synced`] has advanced.
    Synced,
    /// Bodies that [`Store::load`] was asked for are in memory.
    Loaded(ListId),
    /// What made [`Store::may_deliver`] refuse has been synced.
    Deliverable(ListId),
    /// This shard's note that the unit is settled is durable.
    Noted(UnitId),
    /// [`Store::room`] has changed, or a [`Store::claim`] may fare better now.
    RoomChanged,
    /// Nothing more will be synced or read.
    Failed(StoreError),
}

/// An event on its way out. It names a list by key, so that it dies with the list.
enum Notice {
    Event(StoreEvent),
    Loaded(Seq),
    Deliverable(Seq),
}

/// One shard's messages. [`Recovery`] makes it.
pub struct Store {
    options: StoreOptions,
    log: log::Log,
    lists: lists::Lists,
    /// The entries of deleted lists, until they are freed.
    deleted: Vec<entries::Entries>,
    shared: bodies::Shared,
    cache: cache::Cache,
    loads: loads::Loads,
    parts: parts::Parts,
    seen: seen::Seen,
    reclaimer: reclaimer::Reclaimer,
    space: space::Space,
    shares: limits::Shares,
    /// The keys of lists that may deliver again once a batch is synced.
    blocked: Vec<(LogMark, Seq)>,
    notices: VecDeque<Notice>,
    announced_room: Room,
    changes_since_turn: usize,
    has_failed: bool,
    /// Room for the list keys of one put.
    keys: Vec<Seq>,
}

fn earliest(one_ms: Option<u64>, other_ms: Option<u64>) -> Option<u64> {
    one_ms.into_iter().chain(other_ms).min()
}

impl Store {
    fn new(options: StoreOptions) -> Self {
        let (log, lists, deleted, shared, cache, loads, parts, seen, reclaimer) = Default::default();
        let (blocked, notices, announced_room, changes_since_turn, has_failed, keys) = Default::default();
        Self {
            options,
            log,
            lists,
            deleted,
            shared,
            cache,
            loads,
            parts,
            seen,
            reclaimer,
            space: space::Space::default(),
            shares: limits::Shares::default(),
            blocked,
            notices,
            announced_room,
            changes_since_turn,
            has_failed,
            keys,
        }
    }

    /// Counts the broker's starts. It is the same on every shard.
    pub fn epoch(&self) -> u32 {
        self.log.epoch
    }

    /// Has all that was logged so far written without delay. It is durable once [`Self::synced`]
    /// reaches the mark, which may be so already.
    pub fn request_sync(&mut self) -> LogMark {
        let mark = self.log.last_mark();
        self.log.hurry(mark);
        mark
    }

    pub fn synced(&self) -> LogMark {
        self.log.synced.mark
    }

    /// Whether so much awaits the disk that producers should wait for a sync.
    pub fn is_congested(&self) -> bool {
        self.log.backlog_bytes() > CONGESTED_BYTES
    }

    /// Takes time in proportion to the number of segments.
    pub fn usage(&self) -> Usage {
        let log = &self.log;
        Usage {
            disk_bytes: log.segments.disk_bytes() + log.files.spares(log.current_segment()) * log.files.segment_bytes,
            live_bytes: log.segments.persistent_bytes,
            spilled_bytes: log.segments.spilled_bytes,
            resident_bytes: self.cache.bytes(),
        }
    }

    pub fn handle_completion(&mut self, Completion { token, result }: Completion) {
        if self.has_failed {
            return;
        }
        let was_full = self.log.files.has_refusals();
        let outcome = match token {
            BATCH_TOKEN | ZEROS_TOKEN | CHORE_TOKEN => self.log.handle_completion(token, result),
            COMPACTION_TOKEN => {
                let compaction = self.reclaimer.compaction.as_mut().expect("a compaction is under way");
                compaction.handle_completion(result, self.log.salt)
            }
            _ => self.handle_load(token, result),
        };
        match outcome {
            Err(error) => self.fail(error),
            Ok(()) if token == BATCH_TOKEN => {
                self.notices.push_back(Notice::Event(StoreEvent::Synced));
                self.announce_deliverable();
                self.advance_parts();
            }
            // On a full disk more segments are worth reclaiming, and each spare makes more affordable.
            Ok(()) if token == CHORE_TOKEN => {
                self.log.segments.has_new_candidate |= was_full || self.log.files.has_refusals();
                self.announce_space();
            }
            Ok(()) => {}
        }
    }

    fn fail(&mut self, error: StoreError) {
        self.has_failed = true;
        self.notices.push_back(Notice::Event(StoreEvent::Failed(error)));
    }

    /// Starts the disk work that is due and does a slice of upkeep. Returns when it next wants a
    /// turn, on the monotonic clock of `now_ms`, or `None` if only a call or a completion gives it work.
    pub fn turn(&mut self, now_ms: u64, disk: &mut dyn Disk) -> Option<u64> {
        if self.has_failed {
            return None;
        }
        // Upkeep grows with the traffic, or a busy shard would outrun it.
        let budget = UPKEEP_SLICE + 2 * std::mem::take(&mut self.changes_since_turn);
        // The batch goes first, so that the disk works during the upkeep.
        let had_refusals = self.log.files.has_refusals();
        let mut wake_at_ms = self.log.turn(now_ms, disk);
        if !self.log.files.has_refusals() {
            self.space.is_spill_refused = false;
            had_refusals.then(|| self.announce_space());
        }
        if !self.log.is_lean {
            self.free_deleted(budget);
            self.end_wasteful_segment();
            let is_busy = self.shrink_cache(budget) || !self.deleted.is_empty();
            let compact_at_ms = match self.compact(now_ms, disk, budget) {
                Ok(compact_at_ms) => compact_at_ms,
                Err(error) => {
                    self.fail(error);
                    return None;
                }
            };
            self.submit_loads(disk);
            wake_at_ms = earliest(earliest(is_busy.then_some(now_ms), compact_at_ms), self.log.turn(now_ms, disk));
        }
        self.cache.end_turn();
        wake_at_ms
    }

    pub fn poll_event(&mut self) -> Option<StoreEvent> {
        while let Some(notice) = self.notices.pop_front() {
            let event = match notice {
                Notice::Event(event) => Some(event),
                Notice::Loaded(key) => self.lists.find(key).map(StoreEvent::Loaded),
                Notice::Deliverable(key) => self.lists.find(key).map(StoreEvent::Deliverable),
            };
            if event.is_some() {
                return event;
            }
        }
        let room = self.room();
        (std::mem::replace(&mut self.announced_room, room) != room).then_some(StoreEvent::RoomChanged)
    }

    /// Begins a clean stop: upkeep and loads end, all that was logged is written, and an empty batch
    /// follows. Go on with turns and completions until [`Self::is_closed`].
    pub fn close(&mut self) {
        self.log.is_lean = true;
    }

    /// Whether a clean stop is over, or a failure or a full disk has ended it.
    pub fn is_closed(&self) -> bool {
        let is_compacting = self.reclaimer.compaction.as_ref().is_some_and(compaction::Compaction::is_in_flight);
        self.log.is_lean
            && (self.has_failed || (self.log.is_at_rest() && self.loads.in_flight() == 0 && !is_compacting))
    }
}
