//! Sends at the pace, and within the window and the transactions, that a workload asks for.

use std::collections::VecDeque;

use super::link::{Conversation, ENDPOINT, Role, Tally, Wait};
use super::stamp::{NANOS_PER_MILLI, NANOS_PER_SECOND, Stamp};
use super::strand::Strander;
use super::template::{self, GROUP_DIGITS, Template};
use super::workload::Workload;
use crate::message::Field;
use crate::protocol::openwire::peer::{Peer, Request, Step};

/// A write carries about this much, which stays in the processor's cache.
const BURST_BYTES: usize = 128 * 1024;

/// Decides when a producer's next message is due, and whether it may go.
pub struct Pace {
    producer: u16,
    producers: u64,
    rate: u64,
    quota: u64,
    unconfirmed_max: usize,
    in_flight_max: u64,
    pub sequence: u64,
}

/// The sends that share one write.
pub struct Burst {
    sequence_first: u64,
    /// How many the limit on messages in flight allows.
    room: u64,
}

impl Pace {
    pub fn new(workload: &Workload, producer: u16) -> Self {
        Self {
            producer,
            producers: workload.producers.into(),
            rate: workload.rate,
            quota: workload.quota_of(producer),
            unconfirmed_max: workload.window.max(1) as usize,
            in_flight_max: (workload.in_flight / u64::from(workload.producers)).max(workload.transaction.max(1).into()),
            sequence: 0,
        }
    }

    pub fn start_burst(&self, tally: &mut Tally) -> Burst {
        tally.now_ns = tally.clock.now_ns();
        let room = self.in_flight_max.saturating_sub(tally.ledger.in_flight(self.producer));
        Burst { sequence_first: self.sequence, room }
    }

    /// As [`Self::peek`], but only while the window, the limit on messages in flight and the write have room.
    #[inline]
    pub fn admit(
        &self,
        burst: &Burst,
        unconfirmed: usize,
        conversation: &Conversation,
        tally: &Tally,
    ) -> Result<Stamp, Wait> {
        match self.peek(tally)? {
            _ if unconfirmed >= self.unconfirmed_max => Err(Wait::Socket),
            _ if self.sequence - burst.sequence_first == burst.room => Err(Wait::Deliveries),
            _ if conversation.peer.output.len() >= BURST_BYTES => Err(Wait::Nothing),
            stamp => Ok(stamp),
        }
    }

    pub fn end_burst(&self, burst: Burst, tally: &mut Tally) {
        tally.ledger.note_sent(self.producer, self.sequence - burst.sequence_first);
    }

    fn is_over(&self, tally: &Tally) -> bool {
        tally.sending_since_ns.is_none() || self.sequence == self.quota
    }

    /// At a fixed rate the stamp has the time from the timetable, however late the send is, so that a broker's
    /// stall counts against every message that it held up.
    #[inline]
    pub fn peek(&self, tally: &Tally) -> Result<Stamp, Wait> {
        let start_ns = tally.sending_since_ns.filter(|_| self.sequence < self.quota).ok_or(Wait::Socket)?;
        let due_ns = if self.rate == 0 {
            tally.now_ns
        } else {
            let turn = u128::from(self.sequence * self.producers + u64::from(self.producer));
            start_ns + (turn * u128::from(NANOS_PER_SECOND) / u128::from(self.rate)) as u64
        };
        let stamp = Stamp { producer: self.producer, sequence: self.sequence, due_ns };
        if due_ns <= tally.now_ns { Ok(stamp) } else { Err(Wait::Until(due_ns)) }
    }
}

/// Sends that one receipt will confirm.
struct Batch {
    due_ns: u64,
    count: u32,
}

/// How far the last XA branch has come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Branch {
    Preparing,
    Prepared,
}

pub struct Producer {
    workload: Workload,
    index: u16,
    /// One for each lane.
    templates: Vec<Template>,
    strander: Option<Strander>,
    pace: Pace,
    transaction_last: i64,
    branch: Option<Branch>,
    uncommitted: Option<Batch>,
    unconfirmed: VecDeque<Batch>,
}

impl Producer {
    pub fn new(workload: &Workload, index: u16) -> Self {
        Self {
            workload: workload.clone(),
            index,
            templates: Vec::new(),
            strander: Strander::new(workload, index),
            pace: Pace::new(workload, index),
            transaction_last: 0,
            branch: None,
            uncommitted: None,
            unconfirmed: VecDeque::new(),
        }
    }

    fn send(&mut self, stamp: Stamp, conversation: &mut Conversation, tally: &mut Tally) {
        if self.workload.transaction == 0 {
            self.write(stamp, &mut conversation.peer, tally.now_ns);
            if self.workload.window > 0 {
                conversation.expect_reply(tally);
                self.unconfirmed.push_back(Batch { due_ns: stamp.due_ns, count: 1 });
            }
            return;
        }
        let batch = self.uncommitted.get_or_insert_with(|| {
            self.transaction_last += 1;
            let transaction = template::transaction(&self.workload, self.transaction_last, &conversation.peer);
            conversation.peer.tell(Request::Transaction(Step::Begin, &transaction));
            // The commit's receipt is owed from now, so that a run cannot end with a transaction open.
            conversation.expect_reply(tally);
            Batch { due_ns: stamp.due_ns, count: 0 }
        });
        batch.count += 1;
        let is_full = batch.count == self.workload.transaction;
        self.write(stamp, &mut conversation.peer, tally.now_ns);
        if is_full {
            self.commit(conversation, tally);
        }
    }

    fn commit(&mut self, conversation: &mut Conversation, tally: &mut Tally) {
        let Some(batch) = self.uncommitted.take() else { return };
        self.unconfirmed.push_back(batch);
        let transaction = template::transaction(&self.workload, self.transaction_last, &conversation.peer);
        if self.workload.is_xa {
            conversation.peer.tell(Request::Transaction(Step::End, &transaction));
            conversation.ask(Request::Transaction(Step::Prepare, &transaction), tally);
            self.branch = Some(Branch::Preparing);
        } else {
            conversation.peer.ask(Request::Transaction(Step::CommitOnePhase, &transaction));
        }
    }

    #[inline]
    fn write(&mut self, mut stamp: Stamp, peer: &mut Peer, now_ns: u64) {
        let (workload, command, now_ms) = (&self.workload, peer.next_command(), now_ns / NANOS_PER_MILLI);
        let lane = if workload.span > 1 { stamp.sequence as usize % self.templates.len() } else { 0 };
        let mut patch = self.templates[lane].append_to(&mut peer.output);
        patch.start(Field::CommandId, 0, command.to_be_bytes());
        // The broker's sequence follows the producer's, which starts at 1.
        patch.end(Field::Id, size_of::<i64>(), (stamp.sequence + 1).to_be_bytes());
        patch.start(Field::Timestamp, 0, now_ms.to_be_bytes());
        if workload.transaction > 0 {
            patch.transaction(workload, self.transaction_last);
        } else {
            patch.start(Field::ResponseRequired, 0, [u8::from(workload.window > 0)]);
        }
        if let Some(group) = stamp.sequence.checked_rem(workload.groups.into()) {
            let digit = |place| b'0' + (group / 10_u64.pow((GROUP_DIGITS - 1 - place) as u32) % 10) as u8;
            patch.end::<GROUP_DIGITS>(Field::Group, 0, std::array::from_fn(digit));
        }
        if let Some(delay) = workload.delay {
            let progress = stamp.sequence as f64 / self.pace.quota as f64;
            let delay_ms = (delay + workload.delay_spread.mul_f64(progress)).as_millis() as u64;
            patch.end(Field::Properties, 0, delay_ms.to_be_bytes());
            stamp.due_ns = (now_ms + delay_ms) * NANOS_PER_MILLI;
        }
        // After the presence flag and the length.
        patch.start(Field::Body, 5, stamp.encode());
    }
}

impl Role for Producer {
    fn open(&mut self, conversation: &mut Conversation, tally: &mut Tally) {
        let (workload, target) = (&self.workload, self.workload.target_of(self.index, 0));
        self.templates =
            (0..workload.span).map(|lane| Template::new(workload, self.index, lane, &conversation.peer)).collect();
        self.strander.iter().for_each(|strander| strander.open(conversation, tally));
        let destination = (workload.span == 1).then_some(&target);
        conversation.ask(Request::OpenProducer { producer: ENDPOINT, destination, window_bytes: 0 }, tally);
    }

    fn produce(&mut self, conversation: &mut Conversation, tally: &mut Tally) -> Wait {
        if self.branch.take_if(|branch| *branch == Branch::Prepared).is_some() {
            let transaction = template::transaction(&self.workload, self.transaction_last, &conversation.peer);
            conversation.peer.ask(Request::Transaction(Step::CommitTwoPhase, &transaction));
        }
        let burst = self.pace.start_burst(tally);
        let wait = loop {
            match self.pace.admit(&burst, self.unconfirmed.len(), conversation, tally) {
                Ok(stamp) => self.send(stamp, conversation, tally),
                Err(wait) => break wait,
            }
            self.pace.sequence += 1;
        };
        self.strander.iter_mut().for_each(|strander| strander.catch_up(self.pace.sequence, &mut conversation.peer));
        self.pace.end_burst(burst, tally);
        if self.pace.is_over(tally) {
            self.commit(conversation, tally);
        }
        wait
    }

    fn handle_reply(&mut self, tally: &mut Tally) {
        if self.branch == Some(Branch::Preparing) {
            self.branch = Some(Branch::Prepared);
        } else if let Some(batch) = self.unconfirmed.pop_front()
            && self.workload.consumers == 0
        {
            tally.note_completed(batch.due_ns, batch.count.into());
        }
    }
}
