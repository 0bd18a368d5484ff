//! Producers and consumers that speak STOMP 1.2. The run is still set up and cleared over OpenWire.

use std::collections::VecDeque;

use super::Error;
use super::link::{Conversation, FRAME_BYTES_MAX, Role, Tally, Wait};
use super::network::Target;
use super::producer::{BURST_BYTES, Pace};
use super::stamp::{Glance, STAMP_BYTES};
use super::template;
use super::workload::{AckMode, Pattern, Workload};
use crate::message::Destination;
use crate::protocol::stomp::frame::{Frame, FrameWriter, Splitter, Version};

/// Refuses what only OpenWire's producers and consumers can do.
pub fn check(load: &Workload) -> Result<(), Error> {
    let is_plain = matches!(load.pattern, Pattern::Queue | Pattern::Topic | Pattern::VirtualTopic)
        && matches!(load.ack, AckMode::Range | AckMode::Each)
        && (load.span, load.transaction, load.groups, load.strand_every, load.expiration_ms) == (1, 0, 0, 0, 0)
        && load.delay.is_none()
        && !load.is_failover;
    let cause = "--stomp runs plain sends to a queue, topic or virtual topic, with --ack range or each";
    if is_plain { Ok(()) } else { Err(Error::Shape(cause)) }
}

fn frame<'a>(conversation: &'a mut Conversation, command: &str) -> FrameWriter<'a> {
    FrameWriter::new(&mut conversation.peer.output, command, Version::V12)
}

fn spell(destination: &Destination) -> String {
    format!("/{}/{}", if destination.kind().is_topic() { "topic" } else { "queue" }, destination.name())
}

/// One connection, which either sends or receives.
pub struct Client {
    connect: Vec<u8>,
    splitter: Splitter,
    workload: Workload,
    index: u16,
    sender: Option<Sender>,
    unacked: u16,
    ack_id: String,
}

struct Sender {
    pace: Pace,
    /// A whole SEND frame.
    frame: Vec<u8>,
    /// When each was due.
    unconfirmed: VecDeque<u64>,
}

impl Client {
    pub fn consumer(workload: &Workload, index: u16, target: &Target) -> Self {
        let mut connect = Vec::new();
        FrameWriter::new(&mut connect, "CONNECT", Version::V10)
            .header("accept-version", "1.2")
            .header("host", "bench")
            .optional("login", target.user.as_ref())
            .optional("passcode", target.password.as_ref())
            .text("");
        let (splitter, workload) = (Splitter::default(), workload.clone());
        Self { connect, splitter, workload, index, sender: None, unacked: 0, ack_id: String::new() }
    }

    pub fn producer(workload: &Workload, index: u16, target: &Target) -> Self {
        let mut frame = Vec::new();
        let mut send = FrameWriter::new(&mut frame, "SEND", Version::V12);
        send.header("destination", &spell(&workload.target_of(index, 0)))
            .optional("persistent", workload.persistent.then_some("true"))
            .optional("receipt", (workload.window > 0).then_some("send"));
        workload.properties.iter().for_each(|(name, value)| _ = send.header(name, value));
        send.bytes(template::draft(workload, index, 0).build().body());
        let sender = Sender { pace: Pace::new(workload, index), frame, unconfirmed: VecDeque::new() };
        Self { sender: Some(sender), ..Self::consumer(workload, index, target) }
    }

    fn handle(&mut self, got: &Frame<'_>, conversation: &mut Conversation, tally: &mut Tally) -> Result<(), Error> {
        match got.command {
            b"MESSAGE" => {
                self.unacked += 1;
                got.get("ack").unwrap_or_default().clone_into(&mut self.ack_id);
                if self.workload.ack == AckMode::Each || self.unacked == self.workload.ack_batch {
                    self.acknowledge(conversation);
                }
                return tally.note_delivery(self.index, &Glance { encoded_id: &[], reply_to: None, body: got.body });
            }
            b"CONNECTED" if self.sender.is_none() => {
                // Its receipt is the reply that is still owed.
                frame(conversation, "SUBSCRIBE")
                    .header("destination", &spell(&self.workload.source_of(self.index, 0)))
                    .header("id", "bench")
                    .header("ack", "client")
                    .number("activemq.prefetchSize", self.workload.prefetch)
                    .optional("selector", self.workload.selector.as_ref())
                    .header("receipt", "subscribe")
                    .text("");
                return Ok(());
            }
            b"CONNECTED" | b"RECEIPT" if conversation.unanswered > 0 => {}
            _ => return Err(Error::Stomp(got.get("message").unwrap_or("an unexpected frame").into())),
        }
        (conversation.unanswered, tally.unanswered) = (conversation.unanswered - 1, tally.unanswered - 1);
        let confirmed = self.sender.as_mut().and_then(|sender| sender.unconfirmed.pop_front());
        if let Some(due_ns) = confirmed.filter(|_| self.workload.consumers == 0) {
            tally.note_completed(due_ns, 1);
        }
        Ok(())
    }

    fn acknowledge(&mut self, conversation: &mut Conversation) {
        if std::mem::take(&mut self.unacked) > 0 {
            frame(conversation, "ACK").header("id", &self.ack_id).text("");
        }
    }
}

impl Role for Client {
    fn speaks_openwire(&self) -> bool {
        false
    }

    fn open(&mut self, conversation: &mut Conversation, tally: &mut Tally) {
        conversation.peer.output = std::mem::take(&mut self.connect);
        conversation.expect_reply(tally);
    }

    fn handle_bytes(
        &mut self,
        mut input: &[u8],
        conversation: &mut Conversation,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        while let Some(raw) = self.splitter.next(&mut input, FRAME_BYTES_MAX)? {
            self.handle(&raw.parse(Version::V12)?, conversation, tally)?;
            tally.progress_ns = tally.now_ns;
        }
        Ok(())
    }

    fn produce(&mut self, conversation: &mut Conversation, tally: &mut Tally) -> Wait {
        let (Some(Sender { pace, frame, unconfirmed }), workload) = (&mut self.sender, &self.workload) else {
            return Wait::Socket;
        };
        tally.now_ns = tally.clock.now_ns();
        let share = (workload.in_flight / u64::from(workload.producers)).max(1);
        let (first, room) = (pace.sequence, share.saturating_sub(tally.ledger.in_flight(self.index)));
        let wait = loop {
            let stamp = match pace.peek(tally) {
                Err(wait) => break wait,
                Ok(_) if unconfirmed.len() >= workload.window.max(1) as usize => break Wait::Socket,
                Ok(stamp) if stamp.sequence - first == room => break Wait::Deliveries,
                Ok(_) if conversation.peer.output.len() >= BURST_BYTES => break Wait::Nothing,
                Ok(stamp) => stamp,
            };
            // A NUL and a newline follow the body.
            let body_start = frame.len() - 2 - workload.size as usize;
            frame[body_start..][..STAMP_BYTES].copy_from_slice(&stamp.encode());
            conversation.peer.output.extend_from_slice(frame);
            if workload.window > 0 {
                conversation.expect_reply(tally);
                unconfirmed.push_back(stamp.due_ns);
            }
            pace.sequence += 1;
        };
        tally.ledger.note_sent(self.index, pace.sequence - first);
        wait
    }

    /// Not with DISCONNECT, after which a broker may hang up before the other links have closed.
    fn close(&mut self, conversation: &mut Conversation, tally: &mut Tally) {
        self.acknowledge(conversation);
        if self.sender.is_none() {
            frame(conversation, "UNSUBSCRIBE").header("id", "bench").header("receipt", "unsubscribe").text("");
            conversation.expect_reply(tally);
        }
    }
}
