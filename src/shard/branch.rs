//! Transactions whose work waits on the shards: XA branches, and local ones too large for their connection to hold.
//!
//! A branch's sends lie in a list of their own, which spills to disk like any other. A unit decides the branch by
//! putting a marker into that list on every shard. After a commit, each shard drains its list into the destinations
//! in atomic slices, and goes on after a crash, so a transaction may be larger than memory. A list that makes
//! only one slice is drained by the commit's own part, which saves a sync.
//!
//! | Markers found by recovery | Meaning          | Action                           |
//! |---------------------------|------------------|----------------------------------|
//! | none                      | never decided    | delete the list                  |
//! | prepared                  | in doubt         | hold its acked messages; wait    |
//! | committed                 | partly drained   | drain the rest before serving    |

use std::collections::VecDeque;

use foldhash::HashMap;

use super::catalog::Descriptor;
use super::consumer::Flight;
use super::read_ahead::ReadAhead;
use super::stored::{COMMITTED, PREPARED, is_staged, marker, staged_put, staged_send};
use super::*;
use crate::store::{Claim, Purpose, Put, RECORD_BYTES, UnitId};

/// How much one atomic slice of a drain holds.
const SLICE_BYTES: usize = 256 << 10;
const FOLDED_SENDS_MAX: usize = 512;

#[derive(Default)]
pub(super) struct Branches {
    undecided: HashMap<BranchKey, Branch>,
    draining: VecDeque<Drain>,
    awaits_disk: bool,
}

struct Branch {
    list: ListId,
    /// With the consumer that had each, unless the branch was recovered.
    acks: Vec<(Option<ConsumerKey>, Flight)>,
    /// The marker, once it is prepared.
    prepared: Option<Seq>,
    /// The staged sends that its commit's part carries.
    folded: Vec<Seq>,
}

struct Drain {
    list: ListId,
    is_deferred: bool,
    /// `None` for one that recovery found, or that is confirmed already.
    unit: Option<UnitId>,
    chore: Chore,
    read_ahead: ReadAhead,
}

impl Branches {
    pub fn is_busy(&self) -> bool {
        !self.draining.is_empty() && !self.awaits_disk
    }

    #[inline]
    pub fn has_deferred(&self) -> bool {
        self.draining.iter().any(|drain| drain.is_deferred)
    }

    pub fn wake(&mut self) {
        self.awaits_disk = false;
        self.draining.iter_mut().for_each(|drain| drain.read_ahead.wake());
    }
}

fn disk_bytes<'a>(sends: impl IntoIterator<Item = &'a Send>) -> u64 {
    let stored = sends.into_iter().filter(|send| send.is_persistent());
    stored.map(|send| send.message.bytes().len() as u64 + RECORD_BYTES).sum()
}

impl Shard {
    pub(super) fn stage(&mut self, key: BranchKey, Part { mut sends, acks, .. }: Part) {
        // Not at the commit: by then the filter may take a message for one that it has seen, for being so old.
        sends.retain(|send| !self.is_resent(send));
        let is_stored = self.config.persistent;
        let branch = self.branches.undecided.entry(key).or_insert_with(|| {
            let descriptor = Descriptor::Branch { xid: None, acks: Vec::new() };
            Branch {
                list: self.store.create_list(is_stored.then(|| descriptor.encode())),
                acks: Vec::new(),
                prepared: None,
                folded: Vec::new(),
            }
        });
        // A failover client replays a branch that it has already prepared.
        if branch.prepared.is_some() {
            return;
        }
        let group_bytes = Some(disk_bytes(&sends)).filter(|&bytes| self.store.is_large(bytes));
        group_bytes.inspect(|&bytes| self.store.begin_group(bytes as usize));
        for send in &sends {
            let put = staged_put(send);
            self.store.put(&[branch.list], &send.message, Put { persistent: put.persistent && is_stored, ..put });
        }
        group_bytes.inspect(|_| self.store.end_group());
        for ack in acks {
            let Some(slot) = self.consumers.find(ack.consumer) else { continue };
            let consumer = &mut self.consumers[slot];
            for flight in consumer.flights.range_mut(consumer.positions(&ack.tags)).filter(|flight| !flight.is_claimed)
            {
                flight.is_claimed = true;
                branch.acks.push((Some(ack.consumer), flight.clone()));
            }
        }
    }

    /// Makes the staged sends part of the commit itself, if they are few, at hand and have room. Returns the bytes
    /// that it has claimed for them.
    pub(super) fn fold_into_commit(&mut self, part: &mut Part) -> Option<u64> {
        let (key, _) = part.branch.as_ref().filter(|(_, step)| *step == BranchStep::Commit)?;
        let list = self.branches.undecided.get(key)?.list;
        let is_small = self.store.bytes(list) <= self.slice_bytes() as u64 && self.store.len(list) <= FOLDED_SENDS_MAX;
        if !is_small || !self.branches.draining.is_empty() {
            return None;
        }
        let staged = || self.store.entries_from(list, 0).filter(is_staged);
        let sends = staged().map(|entry| Some(staged_send(entry, self.store.message(entry.seq())?.clone())));
        let sends: Vec<_> = sends.collect::<Option<_>>()?;
        let (folded, claimed_bytes) = (staged().map(|entry| entry.seq()).collect(), disk_bytes(&sends));
        if self.store.claim(claimed_bytes, Purpose::Move) != Claim::Granted {
            return None;
        }
        self.branches.undecided.get_mut(key).expect("it was just seen").folded = folded;
        part.sends.extend(sends);
        Some(claimed_bytes)
    }

    fn slice_bytes(&self) -> usize {
        SLICE_BYTES.min(self.store.lendable_bytes() as usize / 2)
    }

    /// Runs inside the deciding unit's part. Returns the deliveries that a commit consumes.
    pub(super) fn log_branch_step(&mut self, key: &BranchKey, step: BranchStep) -> Vec<Flight> {
        let Some(mut branch) = self.branches.undecided.remove(key) else { return Vec::new() };
        let mut consumed = Vec::new();
        match step {
            BranchStep::Prepare => {
                self.describe_prepared(key, &branch);
                branch.prepared = Some(self.put_marker(branch.list, PREPARED));
            }
            BranchStep::Commit => {
                self.store.remove(branch.list, &branch.folded);
                self.put_marker(branch.list, COMMITTED);
                consumed =
                    branch.acks.drain(..).map(|(consumer, flight)| self.commit_claim(consumer, flight)).collect();
            }
            BranchStep::Rollback => _ = self.store.remove(branch.list, branch.prepared.as_slice()),
        }
        self.branches.undecided.insert(key.clone(), branch);
        consumed
    }

    fn put_marker(&mut self, list: ListId, outcome: u8) -> Seq {
        let (message, put) = marker(outcome);
        self.store.put(&[list], &message, Put { persistent: self.config.persistent, ..put })
    }

    fn describe_prepared(&mut self, key: &BranchKey, branch: &Branch) {
        let (BranchKey::Xa(xid), true) = (key, self.config.persistent) else { return };
        let entries = branch.acks.iter().filter_map(|(_, flight)| flight.entry);
        let is_stored = |&(list, seq): &(ListId, Seq)| {
            self.queues.get(list).is_some() && self.store.entry(list, seq).is_some_and(|entry| entry.is_persistent())
        };
        let acks = entries.filter(is_stored).filter_map(|(list, seq)| Some((self.identity_of(list)?, seq))).collect();
        self.store.describe_list(branch.list, Descriptor::Branch { xid: Some(xid.clone()), acks }.encode());
    }

    fn identity_of(&self, list: ListId) -> Option<u64> {
        let descriptor = match self.queues[list].destination {
            Some(key) => Descriptor::Destination { name: self.destinations[key].name.clone(), wanted: Vec::new() },
            None => Descriptor::Durable(
                self.subscriptions[list].durable.clone()?,
                self.subscriptions[list].definition.clone(),
            ),
        };
        Some(descriptor.identity())
    }

    /// Takes a claimed delivery from its consumer, if that is still there.
    fn commit_claim(&mut self, consumer: Option<ConsumerKey>, flight: Flight) -> Flight {
        if let Some((key, slot)) = consumer.and_then(|key| Some((key, self.consumers.find(key)?))) {
            self.take_flights(&Ack { consumer: key, tags: flight.tag..flight.tag + 1 });
            self.consumers[slot].tell(ConsumerEvent::Committed(flight.tag), &mut self.out);
        }
        flight
    }

    pub(super) fn finish_branch_step(&mut self, unit: UnitId, key: &BranchKey, step: BranchStep) {
        let branch = (step != BranchStep::Prepare).then(|| self.branches.undecided.remove(key)).flatten();
        match branch {
            Some(branch) if step == BranchStep::Commit => return self.begin_drain(branch.list, Some(unit)),
            Some(branch) => {
                self.store.delete_list(branch.list);
                branch.acks.iter().for_each(|(consumer, flight)| self.drop_claim(*consumer, flight));
            }
            None => {}
        }
        self.out.notices.push(Notice::Part(unit, PartProgress::Drained));
    }

    /// A consumer that is still there keeps the message, since its client replays it.
    fn drop_claim(&mut self, consumer: Option<ConsumerKey>, flight: &Flight) {
        let consumer = consumer.and_then(|key| self.consumers.find(key)).map(|slot| &mut self.consumers[slot]);
        match consumer.and_then(|it| it.flights.range_mut(it.positions(&(flight.tag..flight.tag + 1))).next()) {
            Some(kept) => kept.is_claimed = false,
            None => self.give_back(flight),
        }
    }

    fn begin_drain(&mut self, list: ListId, unit: Option<UnitId>) {
        let drain = Drain {
            list,
            is_deferred: false,
            unit,
            chore: self.waiters.begin_chore(),
            read_ahead: ReadAhead::default(),
        };
        if self.store.entries_from(list, 0).any(|entry| is_staged(&entry)) {
            self.branches.draining.push_back(drain);
        } else {
            // It has nothing to move, so it must not queue behind one that waits for disk space.
            self.branches.draining.push_front(drain);
            self.branches.awaits_disk = false;
        }
    }

    /// Branches drain one after another, so that they reach each queue in the order of their commits.
    #[inline]
    pub(super) fn drain_branches(&mut self, budget: &mut usize) {
        while self.branches.is_busy() && *budget > 0 {
            if self.store.is_congested() {
                self.store.request_sync();
                self.branches.awaits_disk = true;
                return;
            }
            let mut drain = self.branches.draining.pop_front().expect("it is busy");
            let slice_bytes = self.slice_bytes();
            let (mut slice, mut bytes) = (Vec::new(), 0);
            let mut next = self.store.entries_from(drain.list, 0).find(is_staged);
            while let Some(entry) = next.filter(|_| bytes < slice_bytes && slice.len() < *budget) {
                let Some(message) = drain.read_ahead.fetch_in_order(&mut self.store, drain.list, entry, is_staged)
                else {
                    self.branches.awaits_disk = true;
                    break;
                };
                bytes += message.bytes().len();
                slice.push((entry.seq(), staged_send(entry, message)));
                next = self.store.entries_from(drain.list, entry.seq() + 1).find(is_staged);
            }
            *budget -= slice.len();

            let claimed_bytes = disk_bytes(slice.iter().map(|(_, send)| send));
            let claim = self.store.claim(claimed_bytes, Purpose::Move);
            if claim != Claim::Granted {
                self.branches.draining.push_front(drain);
                self.branches.awaits_disk = true;
                if claim == Claim::Refused {
                    self.defer_drains();
                }
                return;
            }
            self.store.begin_group(claimed_bytes as usize);
            // If the slice is lost it is drained again, and must not have been seen.
            slice.iter().for_each(|(_, send)| _ = self.enqueue(send, true));
            self.store.remove(drain.list, &slice.iter().map(|&(seq, _)| seq).collect::<Vec<_>>());
            self.store.end_group();
            self.store.unclaim(claimed_bytes);

            if next.is_some() {
                self.branches.draining.push_front(drain);
            } else {
                self.store.delete_list(drain.list);
                self.waiters.end_chore(drain.chore);
                self.out.notices.extend(drain.unit.map(|unit| Notice::Part(unit, PartProgress::Drained)));
            }
        }
    }

    /// Only consumers can free the disk, so no reply waits for the drains any longer. They are committed, and new
    /// sends are held back until they are done.
    fn defer_drains(&mut self) {
        for drain in &mut self.branches.draining {
            drain.is_deferred = true;
            self.waiters.end_chore(drain.chore);
            self.out.notices.extend(drain.unit.take().map(|unit| Notice::Part(unit, PartProgress::Drained)));
        }
    }

    pub(super) fn restore_branch(&mut self, list: ListId, xid: Option<Xid>, acked: Vec<(ListId, Seq)>) {
        let last = self.store.entries_from(list, 0).last();
        match (last.map(|entry| (entry.priority(), entry.seq())), xid) {
            (Some((COMMITTED, _)), _) => self.begin_drain(list, None),
            (Some((PREPARED, marker)), Some(xid)) => {
                let acks =
                    acked.into_iter().filter_map(|(list, seq)| Some((None, self.restore_claim(list, seq)?))).collect();
                self.branches.undecided.insert(
                    BranchKey::Xa(xid.clone()),
                    Branch { list, acks, prepared: Some(marker), folded: Vec::new() },
                );
                let keeper = keeper_of(&xid.0, self.shard_count);
                let request = Request::Xa(Box::new(XaRequest { xid, action: XaAction::Recovered(self.index) }));
                self.out.notices.push(Notice::Request(keeper, request));
            }
            _ => self.store.delete_list(list),
        }
    }

    fn restore_claim(&mut self, list: ListId, seq: Seq) -> Option<Flight> {
        self.store.entry(list, seq)?;
        self.store.set_taken(list, seq, true);
        let queue = self.queues.get_mut(list)?;
        queue.in_flight += 1;
        let destination = queue.destination.unwrap_or_default();
        self.destinations.get_mut(destination).into_iter().for_each(|state| state.counters.in_flight += 1);
        Some(Flight { tag: 0, entry: Some((list, seq)), destination, is_claimed: true, message: None })
    }
}
