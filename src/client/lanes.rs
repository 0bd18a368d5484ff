//! Keeps each producer's work in order while some of it must wait: for room, for an earlier unit to commit, or for a
//! memo.
//!
//! A lane exists only while it has something to wait for. The rest of the connection, acks included, flows on.

use std::collections::{BTreeMap, VecDeque};

use super::replies::Sequel;
use super::{Admission, Connection, Context, EndpointId, Receipt, RefusalKind, Sends};
use crate::config::WhenFull;
use crate::message::Destination;
use crate::shard::{BranchKey, Request, Send, Unit};
use crate::store::Purpose;

/// The socket is not read while this much waits in lanes.
const PARKED_BYTES_MAX: usize = 8 << 20;
/// How much of a lane's waiting fan-outs go into one unit.
const UNIT_BYTES_MAX: usize = 1 << 20;
/// What a copy costs in memory beside its bytes.
const COPY_BYTES: usize = 256;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LaneKey {
    Producer(EndpointId),
    Transaction(BranchKey),
}

pub(super) struct Work {
    pub task: Task,
    pub sends: Sends,
    pub receipt: Option<Receipt>,
    /// The number of the memo that must be stored first, or 0.
    pub after_memo: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Task {
    Send,
    /// The rest are steps of the lane's transaction.
    Stage,
    Commit,
    EndXa,
}

#[inline]
pub(super) fn bytes_of(sends: &[Send]) -> usize {
    sends.iter().map(|send| send.message.bytes().len() + COPY_BYTES).sum()
}

impl Work {
    /// Copies that must all be stored, or none.
    fn needs_unit(&self) -> bool {
        self.task == Task::Send && self.sends.len() > 1 && self.sends.iter().any(Send::is_persistent)
    }
}

#[derive(Default)]
pub(super) struct Lanes {
    lanes: BTreeMap<LaneKey, Lane>,
    pub parked_bytes: usize,
    /// Once the socket is lost and no more work can come, none waits for room.
    is_impatient: bool,
}

#[derive(Default)]
struct Lane {
    /// Each with the monotonic time at which it came.
    waiting: VecDeque<(u64, Work)>,
    awaits_unit: bool,
    awaits_memo: bool,
    awaits_space: bool,
    /// When the first in line gives up waiting for room.
    deadline_ms: Option<u64>,
}

impl Lanes {
    pub fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }

    /// One send may wait whatever its size, since the ack that makes room for it may come on this very socket.
    #[inline]
    pub fn has_room(&self) -> bool {
        self.parked_bytes < PARKED_BYTES_MAX || self.lanes.values().flat_map(|lane| &lane.waiting).nth(1).is_none()
    }

    pub fn is_held_back(&self) -> bool {
        self.lanes.values().any(|lane| !lane.awaits_unit && !lane.awaits_memo)
    }

    /// Whether work waits a moment for a shard to set space aside. No later command may get ahead of it.
    #[inline]
    pub fn awaits_space(&self) -> bool {
        !self.lanes.is_empty() && self.lanes.values().any(|lane| lane.awaits_space)
    }

    pub fn deadline_ms(&self) -> Option<u64> {
        self.lanes.values().filter_map(|lane| lane.deadline_ms).min()
    }

    pub fn open(&mut self, key: &LaneKey) {
        self.lanes.get_mut(key).into_iter().for_each(|lane| lane.awaits_unit = false);
    }

    pub fn stop_waiting(&mut self) {
        self.is_impatient = true;
    }

    /// Drops what waits in a transaction's lane, none of which has a receipt.
    pub fn cancel(&mut self, key: &LaneKey) {
        if let Some(mut lane) = self.lanes.remove(key) {
            self.clear(&mut lane);
        }
    }

    fn clear(&mut self, lane: &mut Lane) {
        while self.pop(lane, |_| true).is_some() {}
    }

    fn contains(&self, key: &LaneKey) -> bool {
        self.lanes.contains_key(key)
    }

    fn pop(&mut self, lane: &mut Lane, is_wanted: impl FnOnce(&Work) -> bool) -> Option<Work> {
        let (_, work) = lane.waiting.pop_front_if(|(_, work)| is_wanted(work))?;
        self.parked_bytes -= bytes_of(&work.sends);
        Some(work)
    }
}

enum Obstacle {
    NoRoom(Destination),
    SpaceOnItsWay,
}

/// If there is none, the work's disk space has been spent, and it must go ahead.
#[inline]
fn admit(work: &Work, context: &mut Context) -> Option<Obstacle> {
    let no_room = |send: &Send| Obstacle::NoRoom(send.target.clone());
    if let Some(send) = work.sends.iter().find(|send| !context.views.has_room_for(send)) {
        return Some(no_room(send));
    }
    if !context.config.persistent {
        return None;
    }
    match context.allowances.admit(&work.sends, Purpose::Send) {
        Admission::Admitted => None,
        Admission::Soon => Some(Obstacle::SpaceOnItsWay),
        Admission::Refused(shard) => {
            work.sends.iter().find(|send| send.target.home_shard(context.shard_count) == shard).map(no_room)
        }
    }
}

/// As [`admit`], but a full store does not hold back what it would not keep. Few sends need this closer look.
fn admit_passing(work: &mut Work, context: &mut Context) -> Option<Obstacle> {
    work.sends.iter_mut().for_each(|send| send.is_passing = context.views.lets_pass(send));
    admit(work, context).inspect(|_| work.sends.iter_mut().for_each(|send| send.is_passing = false))
}

impl Connection {
    #[inline]
    pub(super) fn submit(&mut self, key: LaneKey, work: Work, context: &mut Context) {
        let is_free = !self.lanes.contains(&key) && work.after_memo <= self.memos.stored;
        if is_free && !work.needs_unit() && admit(&work, context).is_none() {
            return self.perform(&key, work, context);
        }
        self.lanes.parked_bytes += bytes_of(&work.sends);
        let mut lane = self.lanes.lanes.remove(&key).unwrap_or_default();
        lane.waiting.push_back((context.now.mono_ms, work));
        self.run_lane(key, lane, context);
    }

    /// Lets work that waited for its space go ahead, so that the commands stalled behind it can follow.
    #[inline]
    pub fn resume_sends(&mut self, context: &mut Context) {
        if self.lanes.awaits_space() {
            self.run_lanes(context);
        }
    }

    #[inline]
    pub(super) fn run_lanes(&mut self, context: &mut Context) {
        if !self.lanes.is_empty() {
            for (key, lane) in std::mem::take(&mut self.lanes.lanes) {
                self.run_lane(key, lane, context);
            }
        }
    }

    /// Puts the lane back if it still has something to wait for.
    fn run_lane(&mut self, key: LaneKey, mut lane: Lane, context: &mut Context) {
        (lane.deadline_ms, lane.awaits_memo, lane.awaits_space) = (None, false, false);
        while let Some((came_ms, work)) = lane.waiting.front_mut().filter(|_| !lane.awaits_unit) {
            if work.after_memo > self.memos.stored {
                lane.awaits_memo = true;
                break;
            }
            let obstacle = match admit(work, context) {
                Some(Obstacle::NoRoom(_)) if !self.will_stage(&key, work) => admit_passing(work, context),
                obstacle => obstacle,
            };
            if let Some(Obstacle::SpaceOnItsWay) = obstacle {
                lane.awaits_space = true;
                break;
            }
            if let Some(Obstacle::NoRoom(blocked)) = obstacle {
                // Later sends go too, even if they have room: they would get ahead of this one's resend.
                if self.lanes.is_impatient && matches!(key, LaneKey::Producer(_)) {
                    return self.lanes.clear(&mut lane);
                }
                lane.deadline_ms = match context.config.when_full(context.config.policy_for(&blocked)) {
                    _ if self.lanes.is_impatient => Some(0),
                    WhenFull::Wait => None,
                    WhenFull::Fail => Some(0),
                    WhenFull::FailAfter(timeout) => Some(*came_ms + timeout.as_millis() as u64),
                };
                if lane.deadline_ms.is_none_or(|deadline_ms| deadline_ms > context.now.mono_ms) {
                    break;
                }
                let refusal = RefusalKind::NoSpace.because(format!("There is no room for a send to {blocked}"));
                let work = self.lanes.pop(&mut lane, |_| true).expect("it was just seen");
                match &key {
                    LaneKey::Producer(_) => self.refuse(work.receipt, refusal, context),
                    LaneKey::Transaction(branch) => self.refuse_step(branch, work, refusal, context),
                }
                lane.deadline_ms = None;
            } else if work.needs_unit() {
                self.fan_out(&key, &mut lane, context);
            } else {
                let work = self.lanes.pop(&mut lane, |_| true).expect("it was just seen");
                self.perform(&key, work, context);
            }
        }
        if lane.awaits_unit || !lane.waiting.is_empty() {
            self.lanes.lanes.insert(key, lane);
        }
    }

    /// A staged send is stored whatever its target.
    fn will_stage(&self, key: &LaneKey, work: &Work) -> bool {
        matches!(key, LaneKey::Transaction(branch) if work.task != Task::Commit || self.has_staged(branch))
    }

    /// Nothing that the producer sent later may be seen before a fan-out, so the lane waits for its unit. The
    /// fan-outs that gather meanwhile share the next one.
    fn fan_out(&mut self, key: &LaneKey, lane: &mut Lane, context: &mut Context) {
        let (mut unit, mut receipts, mut bytes) = (Unit::default(), Vec::new(), 0);
        while let Some(work) = self.lanes.pop(lane, |work| {
            let may_join = bytes < UNIT_BYTES_MAX && work.needs_unit() && work.after_memo <= self.memos.stored;
            // The first has been admitted.
            bytes == 0 || (may_join && admit(work, context).is_none())
        }) {
            bytes += bytes_of(&work.sends);
            receipts.push(work.receipt);
            work.sends.into_iter().for_each(|send| unit.send(send, context.shard_count));
        }
        lane.awaits_unit = true;
        self.replies.count_bytes(bytes);
        let call = self.replies.begin(receipts[0]);
        self.replies.set_sequel(call, Sequel::OpenLane(key.clone()));
        self.replies.start_unit(call, unit, context);
        self.seal(call, context);
        // Replies leave in order, so these follow the first.
        receipts[1..].iter().for_each(|&receipt| self.confirm(receipt, context));
    }

    #[inline]
    fn perform(&mut self, key: &LaneKey, work: Work, context: &mut Context) {
        self.replies.count_bytes(bytes_of(&work.sends));
        if let LaneKey::Transaction(branch) = key {
            return self.perform_step(branch, work, context);
        }
        let call = work.receipt.map(|receipt| self.replies.begin(Some(receipt)));
        for send in work.sends {
            let shard = send.target.home_shard(context.shard_count);
            self.affinity.count(shard);
            match call {
                Some(call) => self.replies.ask(call, shard, context, |ticket| Request::Send(send, Some(ticket))),
                None => self.replies.tell(shard, Request::Send(send, None), context),
            }
        }
        match call {
            Some(call) => self.seal(call, context),
            None => self.pace_sends(context),
        }
    }
}
