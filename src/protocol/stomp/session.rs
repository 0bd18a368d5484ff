//! One socket's STOMP conversation: frames in, and receipts, errors and messages out.

use std::collections::VecDeque;

use foldhash::HashMap;
use slab::Slab;

use super::destinations::Names;
use super::frame::{self, Frame, FrameWriter, Splitter, Version};
use super::subscriptions::{Sent, Subscriptions};
use super::{connect, outgoing};
use crate::client::{Answer, Connection, Context, Now, Output, Receipt};
use crate::message::IdSource;
use crate::protocol::{Dialect, Ending, Wire};

pub struct Stomp {
    pub(super) version: Version,
    splitter: Splitter,
    pub(super) ids: IdSource,
    pub(super) names: Names,
    pub(super) subscriptions: Subscriptions,
    pub(super) transactions: HashMap<Box<str>, Transaction>,
    pub(super) transaction_count: i64,
    /// The commands that wait for a reply, by their receipts' numbers.
    awaited: Slab<Awaited>,
    /// What a subscription kept back until its receipt was written.
    released: VecDeque<Output>,
    /// A STOMP client need not wait for a receipt, yet expects each command to find the last one done. That takes a
    /// pause after a commit, whose messages a later one could overtake, and after a new temporary destination.
    pub(super) lets_work_finish: bool,
}

pub(super) struct Transaction {
    pub number: i64,
    /// They are the subscriptions' again if it does not commit.
    pub acked: Vec<Sent>,
}

struct Awaited {
    receipt_id: Option<Box<str>>,
    sequel: Sequel,
}

/// What a reply brings about besides a RECEIPT or an ERROR.
pub(super) enum Sequel {
    None,
    Connect(Box<connect::Terms>),
    Subscribe(i64),
    Commit(Vec<Sent>),
    Disconnect,
}

impl Stomp {
    pub fn new() -> Self {
        Self {
            version: Version::V10,
            splitter: Splitter::default(),
            ids: IdSource::new(""),
            names: Names::default(),
            subscriptions: Subscriptions::default(),
            transactions: HashMap::default(),
            transaction_count: 0,
            awaited: Slab::new(),
            released: VecDeque::new(),
            lets_work_finish: false,
        }
    }

    pub(super) fn receipt(&mut self, frame: &Frame<'_>, sequel: Sequel) -> Option<Receipt> {
        let receipt_id = frame.get("receipt").map(Box::from);
        let is_needed = receipt_id.is_some() || !matches!(sequel, Sequel::None);
        is_needed.then(|| Receipt::Command(self.awaited.insert(Awaited { receipt_id, sequel }) as u64))
    }

    pub(super) fn fail(&self, cause: String, receipt_id: Option<&str>, wire: &mut Wire) {
        write_error(&mut wire.own_frames, self.version, &cause, receipt_id);
        wire.end(Ending::Fault(format!("{cause:?}")));
    }

    fn write_reply(&mut self, out: &mut Vec<u8>, receipt: Option<Receipt>, answer: Answer, wire: &mut Wire, now: Now) {
        let Awaited { receipt_id, sequel } = match receipt {
            Some(Receipt::Command(number)) => self.awaited.remove(number as usize),
            _ => Awaited { receipt_id: None, sequel: Sequel::None },
        };
        let receipt_id = receipt_id.as_deref();
        let refusal = if let Answer::Refused(refusal) = answer { Some(refusal.text) } else { None };
        match (sequel, &refusal) {
            (Sequel::Connect(terms), None) => return terms.grant(out, receipt_id, wire, now),
            (Sequel::Connect(_), Some(cause)) => return self.fail(cause.clone(), receipt_id, wire),
            (Sequel::Subscribe(key), None) => self.released.extend(self.subscriptions.confirm(key)),
            (Sequel::Subscribe(key), Some(_)) => self.subscriptions.remove(key),
            (Sequel::Commit(acked), Some(_)) => self.subscriptions.restore(acked),
            (Sequel::Disconnect, _) => wire.end(Ending::Goodbye),
            (Sequel::Commit(_) | Sequel::None, _) => {}
        }
        match (refusal, receipt_id) {
            (Some(cause), _) => write_error(out, self.version, &cause, receipt_id),
            (None, Some(id)) => FrameWriter::new(out, "RECEIPT", self.version).header("receipt-id", id).text(""),
            (None, None) => {}
        }
    }
}

fn write_error(out: &mut Vec<u8>, version: Version, cause: &str, receipt_id: Option<&str>) {
    FrameWriter::new(out, "ERROR", version)
        .header("message", cause)
        .header("content-type", "text/plain")
        .optional("receipt-id", receipt_id)
        .text(cause);
}

impl Dialect for Stomp {
    fn partial_bytes(&self) -> usize {
        self.splitter.partial_bytes()
    }

    fn read_frame(&mut self, input: &mut &[u8], wire: &mut Wire, connection: &mut Connection, context: &mut Context) {
        self.lets_work_finish = false;
        let outcome = self.splitter.next(input, wire.frame_bytes_max(connection, context)).and_then(|raw| {
            let Some(raw) = raw else { return Ok(()) };
            raw.parse(self.version).map(|frame| self.run(&frame, wire, connection, context))
        });
        if let Err(error) = outcome {
            self.fail(error.to_string(), None, wire);
        }
    }

    fn write_output(
        &mut self,
        out: &mut Vec<u8>,
        enough: usize,
        wire: &mut Wire,
        connection: &mut Connection,
        now: Now,
    ) {
        // A message that is written to a closing socket would count as consumed.
        while out.len() < enough
            && wire.ending().is_none()
            && let Some(output) = self.released.pop_front().or_else(|| connection.poll_output())
        {
            match self.subscriptions.keep_back(output) {
                None => {}
                Some(Output::Reply(receipt, answer)) => self.write_reply(out, receipt, answer, wire, now),
                Some(Output::Delivery { consumer, number, delivery }) => {
                    if let Some(addressee) = self.subscriptions.note_sent(consumer.value, number, &delivery.message) {
                        outgoing::write_message(out, self.version, &delivery, &addressee, &self.names);
                    }
                }
                Some(Output::Drained(consumer)) => {
                    if let Some(subscription) = self.subscriptions.get(consumer.value) {
                        outgoing::write_browse_end(out, self.version, subscription, &self.names);
                    }
                }
                Some(Output::Prefetch(consumer, _)) => self.subscriptions.start_pulling(consumer.value),
                Some(Output::ConsumerClosed(consumer)) => {
                    if let Some(subscription) = self.subscriptions.get(consumer.value) {
                        let cause = format!("The broker has ended the subscription to {}", subscription.destination);
                        write_error(out, self.version, &cause, None);
                    }
                    self.subscriptions.remove(consumer.value);
                }
            }
        }
    }

    fn write_keep_alive(&self, out: &mut Vec<u8>) {
        out.push(b'\n');
    }

    fn has_output(&self, connection: &Connection) -> bool {
        !self.released.is_empty() || connection.has_output()
    }

    fn is_stalled(&self, connection: &Connection) -> bool {
        connection.is_stalled() || (self.lets_work_finish && connection.has_work_under_way())
    }

    fn needs_flush(&self) -> bool {
        self.subscriptions.needs_tending()
    }

    fn flush(&mut self, _wire: &mut Wire, connection: &mut Connection, context: &mut Context) {
        self.subscriptions.tend(connection, context);
    }

    /// Browsers' clients expect one frame in each message, and as text if it can be.
    fn first_message(&self, written: &[u8]) -> (usize, bool) {
        let length = frame::first_length(written);
        (length, str::from_utf8(&written[..length]).is_ok())
    }
}
