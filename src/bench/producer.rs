//! Sends by copying one encoded message and patching the few bytes that differ.

use std::collections::VecDeque;

use super::link::{Conversation, ENDPOINT, Role, Tally, Wait};
use super::stamp::{NANOS_PER_MILLI, NANOS_PER_SECOND, Stamp};
use super::workload::Workload;
use crate::message::{BodyKind, Destination, Draft, Field, Message, Value};
use crate::protocol::openwire::peer::{Peer, Request, Step, Transaction};

/// A write carries about this much, which stays in the processor's cache.
const BURST_BYTES: usize = 128 * 1024;
const SIZE_PREFIX_BYTES: usize = 4;
const GROUP_DIGITS: usize = 10;

/// Decides when a producer's next message is due.
pub struct Pace {
    producer: u16,
    producers: u64,
    rate: u64,
    quota: u64,
    pub sequence: u64,
}

impl Pace {
    pub fn new(workload: &Workload, producer: u16) -> Self {
        let quota = workload.quota_of(producer);
        Self { producer, producers: workload.producers.into(), rate: workload.rate, quota, sequence: 0 }
    }

    pub fn is_over(&self, tally: &Tally) -> bool {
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

/// What all of a producer's messages have in common. The body is random, so that nothing can compress it.
pub fn draft(workload: &Workload, producer: u16) -> Draft<'static> {
    let mut body = vec![0; workload.size as usize];
    fastrand::Rng::with_seed(producer.into()).fill(&mut body);
    let draft = Draft::new(&workload.target_of(producer)).body(BodyKind::Bytes, &body);
    let draft = draft.persistent(workload.persistent).expiration_ms(workload.expiration_ms);
    workload.properties.iter().fold(draft, |draft, (name, value)| draft.text_property(name, value))
}

/// A frame, and the message in it, which knows where its fields lie.
struct Template {
    frame: Vec<u8>,
    message: Message,
}

impl Template {
    fn new(workload: &Workload, producer: u16, peer: &Peer) -> Self {
        let mut draft = draft(workload, producer).id(peer.message_id(ENDPOINT, 0));
        if workload.groups > 0 {
            draft = draft.group(&"0".repeat(GROUP_DIGITS), 0);
        }
        if workload.delay.is_some() {
            draft = draft.property("AMQ_SCHEDULED_DELAY", Value::Long(0));
        }
        let transaction = (workload.transaction > 0).then_some(&Transaction::Local(0));
        let mut scratch = Peer::new(&peer.connection_id().to_str());
        scratch.output.clear();
        scratch.tell(Request::Send { message: &draft.build(), transaction });
        let message = Message::decode(scratch.output[SIZE_PREFIX_BYTES..].to_vec().into());
        Self { message: message.expect("a peer encodes sound messages"), frame: scratch.output }
    }

    #[inline]
    fn append_to<'a>(&'a self, output: &'a mut Vec<u8>) -> Patch<'a> {
        let start = output.len() + SIZE_PREFIX_BYTES;
        output.extend_from_slice(&self.frame);
        Patch { bytes: &mut output[start..], layout: &self.message }
    }
}

struct Patch<'a> {
    bytes: &'a mut [u8],
    layout: &'a Message,
}

impl Patch<'_> {
    /// Overwrites a field from `skipped` bytes after its start.
    #[inline]
    fn start<const N: usize>(&mut self, field: Field, skipped: usize, value: [u8; N]) {
        self.bytes[self.layout.range(field).start + skipped..][..N].copy_from_slice(&value);
    }

    /// Overwrites a field up to `spared` bytes before its end.
    #[inline]
    fn end<const N: usize>(&mut self, field: Field, spared: usize, value: [u8; N]) {
        self.bytes[self.layout.range(field).end - spared - N..][..N].copy_from_slice(&value);
    }
}

/// Sends that one receipt will confirm.
struct Batch {
    due_ns: u64,
    count: u32,
}

pub struct Producer {
    workload: Workload,
    index: u16,
    destination: Destination,
    template: Option<Template>,
    pace: Pace,
    in_flight_max: u64,
    transaction_last: i64,
    uncommitted: Option<Batch>,
    unconfirmed: VecDeque<Batch>,
}

impl Producer {
    pub fn new(workload: &Workload, index: u16) -> Self {
        Self {
            workload: workload.clone(),
            index,
            destination: workload.target_of(index),
            template: None,
            pace: Pace::new(workload, index),
            in_flight_max: (workload.in_flight / u64::from(workload.producers)).max(workload.transaction.max(1).into()),
            transaction_last: 0,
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
            conversation.peer.tell(Request::Transaction(Step::Begin, &Transaction::Local(self.transaction_last)));
            // The commit's receipt is owed from now, so that a run cannot end with a transaction open.
            conversation.expect_reply(tally);
            Batch { due_ns: stamp.due_ns, count: 0 }
        });
        batch.count += 1;
        let is_full = batch.count == self.workload.transaction;
        self.write(stamp, &mut conversation.peer, tally.now_ns);
        if is_full {
            self.commit(&mut conversation.peer);
        }
    }

    fn commit(&mut self, peer: &mut Peer) {
        if let Some(batch) = self.uncommitted.take() {
            let transaction = Transaction::Local(self.transaction_last);
            peer.ask(Request::Transaction(Step::CommitOnePhase, &transaction));
            self.unconfirmed.push_back(batch);
        }
    }

    #[inline]
    fn write(&mut self, mut stamp: Stamp, peer: &mut Peer, now_ns: u64) {
        let (workload, command, now_ms) = (&self.workload, peer.next_command(), now_ns / NANOS_PER_MILLI);
        let template = self.template.get_or_insert_with(|| Template::new(workload, self.index, peer));
        let mut patch = template.append_to(&mut peer.output);
        patch.start(Field::CommandId, 0, command.to_be_bytes());
        // The broker's sequence follows the producer's, which starts at 1.
        patch.end(Field::Id, size_of::<i64>(), (stamp.sequence + 1).to_be_bytes());
        patch.start(Field::Timestamp, 0, now_ms.to_be_bytes());
        if workload.transaction > 0 {
            // After the presence flag and the type.
            patch.start(Field::Transaction, 2, self.transaction_last.to_be_bytes());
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
        let destination = Some(&self.destination);
        conversation.ask(Request::OpenProducer { producer: ENDPOINT, destination, window_bytes: 0 }, tally);
    }

    fn produce(&mut self, conversation: &mut Conversation, tally: &mut Tally) -> Wait {
        tally.now_ns = tally.clock.now_ns();
        let (first, room) = (self.pace.sequence, self.in_flight_max.saturating_sub(tally.ledger.in_flight(self.index)));
        let wait = loop {
            let stamp = match self.pace.peek(tally) {
                Err(wait) => break wait,
                Ok(_) if self.unconfirmed.len() >= self.workload.window.max(1) as usize => break Wait::Socket,
                Ok(stamp) if stamp.sequence - first == room => break Wait::Deliveries,
                Ok(_) if conversation.peer.output.len() >= BURST_BYTES => break Wait::Nothing,
                Ok(stamp) => stamp,
            };
            self.send(stamp, conversation, tally);
            self.pace.sequence += 1;
        };
        tally.ledger.note_sent(self.index, self.pace.sequence - first);
        if self.pace.is_over(tally) {
            self.commit(&mut conversation.peer);
        }
        wait
    }

    fn handle_reply(&mut self, tally: &mut Tally) {
        if let Some(batch) = self.unconfirmed.pop_front()
            && self.workload.consumers == 0
        {
            tally.note_completed(batch.due_ns, batch.count.into());
        }
    }
}
