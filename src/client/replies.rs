//! Tracks each command until the shards have answered for it, and releases the replies in order.

use std::collections::VecDeque;

use super::lanes::LaneKey;
use super::{Answer, Connection, ConnectionKey, Context, Errand, Memo, Output, Receipt, RefusalKind};
use crate::security::PasswordCheck;
use crate::shard::{Outcome, Progress, Request, Ticket, Unit};
use crate::store::ShardSet;

/// The socket is not read while sends of this size are unconfirmed.
const UNCONFIRMED_BYTES_MAX: usize = 4 << 20;
/// One-way sends are confirmed, unknown to the client, in runs of this size.
const FENCE_BYTES: usize = UNCONFIRMED_BYTES_MAX / 8;
const CALLS_MAX: usize = 16 * 1024;

/// A command that is being tracked.
#[derive(Clone, Copy)]
pub(super) struct Call(u64);

/// What the connection does when the shards have answered, before the client hears.
#[derive(Default)]
pub(super) enum Sequel {
    #[default]
    None,
    CheckOwner,
    ClaimClientId,
    FinishLogin,
    /// With the client's address.
    FinishCheck(String),
    /// Leaves only this user's branches in the answer to a recovery.
    ShowXids,
    ReleaseClientId,
    FinishClose,
    OpenLane(LaneKey),
    Unstall,
    /// Both with the memo's number.
    PassMemoOn(u64, Box<Option<Memo>>),
    NoteMemoStored(u64),
    /// Refuses the command unless some shard knew the subscription.
    RequireSubscription(String),
}

struct Pending {
    receipt: Option<Receipt>,
    waits: u32,
    bytes: usize,
    has_unit: bool,
    answer: Answer,
    sequel: Sequel,
}

pub(super) struct Replies {
    connection: ConnectionKey,
    pending: VecDeque<Pending>,
    first_number: u64,
    /// The shards that have had requests since they last answered one.
    unapplied: ShardSet,
    /// The shards that may have logged something for this connection that is not synced.
    unsynced: ShardSet,
    /// Those of them that may be making dead letters for it, which takes more than their own log.
    discarding: ShardSet,
    /// The shards that have ever had its acks.
    acked: ShardSet,
    unfenced_bytes: usize,
    pub unconfirmed_bytes: usize,
    unit_count: usize,
}

impl Replies {
    pub fn new(connection: ConnectionKey) -> Self {
        Self {
            connection,
            pending: VecDeque::new(),
            first_number: 0,
            unapplied: ShardSet::EMPTY,
            unsynced: ShardSet::EMPTY,
            discarding: ShardSet::EMPTY,
            acked: ShardSet::EMPTY,
            unfenced_bytes: 0,
            unconfirmed_bytes: 0,
            unit_count: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.unconfirmed_bytes < UNCONFIRMED_BYTES_MAX && self.pending.len() < CALLS_MAX
    }

    pub fn has_units(&self) -> bool {
        self.unit_count > 0
    }

    /// Starts tracking a command. [`Connection::seal`] must follow its requests.
    #[inline]
    pub fn begin(&mut self, receipt: Option<Receipt>) -> Call {
        let bytes = std::mem::take(&mut self.unfenced_bytes);
        self.unconfirmed_bytes += bytes;
        self.pending.push_back(Pending {
            receipt,
            waits: 1,
            bytes,
            has_unit: false,
            answer: Answer::Done,
            sequel: Sequel::None,
        });
        Call(self.first_number + self.pending.len() as u64 - 1)
    }

    #[inline]
    fn pending(&mut self, call: Call) -> &mut Pending {
        &mut self.pending[(call.0 - self.first_number) as usize]
    }

    pub fn answer(&mut self, call: Call) -> &mut Answer {
        &mut self.pending(call).answer
    }

    /// The call's answer stays `Absent` unless the password is right.
    pub fn check_password(&mut self, call: Call, check: PasswordCheck, context: &mut Context) {
        self.set_answer(call, Answer::Absent);
        context.errands.push(Errand::CheckPassword(Box::new(check), self.ticket(call)));
    }

    pub fn set_answer(&mut self, call: Call, answer: Answer) {
        self.pending(call).answer = answer;
    }

    pub fn set_sequel(&mut self, call: Call, sequel: Sequel) {
        self.pending(call).sequel = sequel;
    }

    #[inline]
    fn ticket(&mut self, call: Call) -> Ticket {
        self.pending(call).waits += 1;
        Ticket { connection: self.connection, number: call.0 }
    }

    /// Makes a request whose answer the call waits for.
    #[inline]
    pub fn ask(&mut self, call: Call, shard: usize, context: &mut Context, request: impl FnOnce(Ticket) -> Request) {
        self.unapplied.remove(shard);
        context.errands.push(Errand::Shard(shard, request(self.ticket(call))));
    }

    pub fn ask_each(
        &mut self,
        call: Call,
        shards: ShardSet,
        context: &mut Context,
        request: impl Fn(Ticket) -> Request,
    ) {
        shards.iter().for_each(|shard| self.ask(call, shard, context, &request));
    }

    pub fn start_unit(&mut self, call: Call, unit: Unit, context: &mut Context) {
        for (shard, _) in &unit.parts {
            self.unapplied.remove(*shard);
            // A stored part's sync covers all that the shard logged before it.
            if unit.is_stored && !self.discarding.contains(*shard) {
                self.unsynced.remove(*shard);
            }
        }
        self.unit_count += usize::from(!std::mem::replace(&mut self.pending(call).has_unit, true));
        context.errands.push(Errand::Unit(Box::new(unit), self.ticket(call)));
    }

    /// Makes a request that has no answer. The next reply vouches for it.
    #[inline]
    pub fn tell(&mut self, shard: usize, request: Request, context: &mut Context) {
        self.unapplied.insert(shard);
        // The unit that decides a branch syncs what was staged for it.
        if !matches!(request, Request::Stage(..) | Request::Xa(_)) {
            self.unsynced.insert(shard);
        }
        if let Request::Settle(_, outcome) = &request {
            self.acked.insert(shard);
            if matches!(outcome, Outcome::Poisoned(_) | Outcome::Expired) {
                self.discarding.insert(shard);
            }
        }
        context.errands.push(Errand::Shard(shard, request));
    }

    /// Counts the bytes of a send against the next call.
    #[inline]
    pub fn count_bytes(&mut self, bytes: usize) {
        self.unfenced_bytes += bytes;
    }

    /// Makes the call wait until all that the connection has logged so far is synced.
    pub fn await_sync(&mut self, call: Call, context: &mut Context) {
        let shards = std::mem::take(&mut self.unsynced);
        self.discarding = ShardSet::EMPTY;
        self.ask_each(call, shards, context, |ticket| Request::Fence(Progress::Synced, ticket));
    }

    /// Makes the call itself, and not only its reply, wait until the acks so far are synced. So it cannot rely on
    /// what an earlier call is waiting for.
    pub fn await_acks(&mut self, call: Call, context: &mut Context) {
        self.ask_each(call, self.acked, context, |ticket| Request::Fence(Progress::Synced, ticket));
    }
}

impl Connection {
    /// Ends a call's requests. Its reply also waits for the shards that have not vouched for earlier ones.
    #[inline]
    pub(super) fn seal(&mut self, call: Call, context: &mut Context) {
        let shards = self.replies.unapplied;
        self.replies.ask_each(call, shards, context, |ticket| Request::Fence(Progress::Applied, ticket));
        self.handle_done(call.0, Answer::Absent, context);
    }

    /// Keeps the one-way sends that are under way within bounds.
    #[inline]
    pub(super) fn pace_sends(&mut self, context: &mut Context) {
        if self.replies.unfenced_bytes >= FENCE_BYTES {
            let call = self.replies.begin(None);
            self.seal(call, context);
        }
    }

    #[inline]
    pub(super) fn handle_done(&mut self, number: u64, answer: Answer, context: &mut Context) {
        let call = Call(number);
        let pending = self.replies.pending(call);
        match (&mut pending.answer, answer) {
            (Answer::Refused(_), _) | (_, Answer::Absent) => {}
            (Answer::Prepared(xids), Answer::Prepared(more)) => xids.extend(more),
            (Answer::Remembered(so_far), Answer::Remembered(more)) => so_far.merge(*more),
            (Answer::Prepared(_) | Answer::ReadOnly, Answer::Done) => {}
            (so_far, answer) => *so_far = answer,
        }
        pending.waits -= 1;
        if pending.waits > 0 {
            return;
        }
        let (sequel, had_unit) = (std::mem::take(&mut pending.sequel), pending.has_unit);
        self.replies.unit_count -= usize::from(had_unit);
        self.run_sequel(call, sequel, context);

        while let Some(done) = self.replies.pending.pop_front_if(|pending| pending.waits == 0) {
            self.replies.first_number += 1;
            self.replies.unconfirmed_bytes -= done.bytes;
            if done.receipt.is_some() || matches!(done.answer, Answer::Refused(_)) {
                self.outputs.push(Output::Reply(done.receipt, done.answer));
            }
        }
    }

    #[inline]
    fn run_sequel(&mut self, call: Call, sequel: Sequel, context: &mut Context) {
        match sequel {
            Sequel::None => {}
            Sequel::CheckOwner => self.check_owner(call, context),
            Sequel::ClaimClientId => self.claim_client_id(call, context),
            Sequel::ShowXids => self.show_xids(call),
            Sequel::FinishLogin => {
                let is_granted = self.replies.pending(call).answer == Answer::Done;
                self.finish_login(is_granted);
            }
            Sequel::ReleaseClientId => self.release_client_id(call, context),
            Sequel::FinishCheck(address) => self.finish_check(call, &address, context),
            Sequel::FinishClose => self.finish_close(),
            Sequel::OpenLane(lane) => self.lanes.open(&lane),
            Sequel::Unstall => self.is_stalled = false,
            Sequel::PassMemoOn(number, memo) => self.pass_memo_on(call, number, *memo, context),
            Sequel::NoteMemoStored(number) => self.memos.stored = self.memos.stored.max(number),
            Sequel::RequireSubscription(text) => {
                let answer = &mut self.replies.pending(call).answer;
                if *answer == Answer::Absent {
                    *answer = RefusalKind::Destination.because(text).into();
                }
            }
        }
    }
}
