//! One socket's MQTT conversation: each packet's call on the connection, and each reply's packet.

use std::collections::VecDeque;

use super::arrivals::Arrivals;
use super::connect::{Greeting, write_refusal};
use super::deliver::Outgoing;
use super::flights::Flights;
use super::inbound::Composer;
use super::outbound::Encoder;
use super::packet::*;
use super::saves::Saves;
use super::subscriptions::{Filter, Subscriptions};
use super::wire::{Fault, Result, Splitter, reason, write_packet};
use crate::client::{Acknowledgement, Answer, Connection, Context, EndpointId, Now, Output, Receipt};
use crate::message::Message;
use crate::protocol::{Dialect, Ending, Wire};

pub(super) const PRODUCER: EndpointId = EndpointId { session: 0, value: 0 };

pub(super) enum Phase {
    New,
    Greeting(Box<Greeting>),
    Open,
    Closed,
}

/// What a reply from the connection is for.
#[derive(Clone, Copy)]
pub(super) enum Awaited {
    Nothing,
    Greeting,
    Consumer(i64),
    Save,
    /// A packet with this first byte and this id is due.
    Packet(u8, u16),
}

impl Awaited {
    #[inline]
    pub fn receipt(self) -> Option<Receipt> {
        Some(Receipt::Command(match self {
            Self::Nothing => 0,
            Self::Greeting => 1,
            Self::Consumer(consumer) => (consumer as u64) << 8 | 2,
            Self::Save => 3,
            Self::Packet(kind, id) => u64::from(id) << 8 | u64::from(kind),
        }))
    }

    #[inline]
    pub fn of(receipt: Option<Receipt>) -> Self {
        let Some(Receipt::Command(number)) = receipt else { return Self::Nothing };
        match number as u8 {
            0 => Self::Nothing,
            1 => Self::Greeting,
            2 => Self::Consumer((number >> 8) as i64),
            3 => Self::Save,
            kind => Self::Packet(kind, (number >> 8) as u16),
        }
    }
}

pub struct Mqtt {
    pub(super) version: Version,
    pub(super) phase: Phase,
    splitter: Splitter,
    pub(super) composer: Composer,
    pub(super) encoder: Encoder,
    pub(super) will: Option<Message>,
    /// How long the session outlives the socket.
    pub(super) expiry_s: u32,
    pub(super) subscriptions: Subscriptions,
    /// For each SUBACK and UNSUBACK that is due, each filter's code, with its consumer if that may yet be refused.
    verdicts: VecDeque<Vec<(u8, Option<i64>)>>,
    pub(super) arrivals: Arrivals,
    pub(super) flights: Flights,
    pub(super) saves: Saves,
    /// Messages that wait for a place in the client's window. Their consumers' windows bound them.
    pub(super) held: VecDeque<Outgoing>,
    /// The acks that follow from writing.
    pub(super) settled: Vec<Acknowledgement>,
}

impl Default for Mqtt {
    fn default() -> Self {
        Self {
            version: Version::default(),
            phase: Phase::New,
            splitter: Splitter::default(),
            composer: Composer::new(""),
            encoder: Encoder::default(),
            will: None,
            expiry_s: 0,
            subscriptions: Subscriptions::default(),
            verdicts: VecDeque::new(),
            arrivals: Arrivals::default(),
            flights: Flights::default(),
            saves: Saves::default(),
            held: VecDeque::new(),
            settled: Vec::new(),
        }
    }
}

impl Mqtt {
    #[inline]
    fn take_packet(
        &mut self,
        input: &mut &[u8],
        wire: &mut Wire,
        connection: &mut Connection,
        context: &mut Context,
    ) -> Result<()> {
        let Some(bytes) = self.splitter.next(input, wire.frame_bytes_max(connection, context))? else { return Ok(()) };
        let mut version = self.version;
        let packet = Packet::decode(&bytes, &mut version);
        if matches!(self.phase, Phase::New) {
            self.version = version;
            let Packet::Connect(connect) = packet? else {
                return Err(Fault::new(reason::PROTOCOL_ERROR, "the first packet is not a CONNECT"));
            };
            return self.connect(&connect, wire, connection, context);
        }
        match packet? {
            Packet::Publish(publish) => self.publish(&publish, connection, context)?,
            Packet::Step { kind: PUBREL, id, .. } => self.release(id, &mut wire.own_frames, connection, context),
            Packet::Step { kind, id, has_failed } => {
                self.take_step((kind, id, has_failed), &mut wire.own_frames, connection, context)
            }
            Packet::Subscribe { id, subscription_id, filters } => {
                let verdicts = filters.into_iter().map(|(text, options)| {
                    let filter = Filter { text: text.into(), options, subscription_id };
                    let consumer = self.subscriptions.subscribe(filter, false, connection, context);
                    (consumer.err().unwrap_or(options.qos()), consumer.ok())
                });
                self.verdicts.push_back(verdicts.collect());
                self.save(Awaited::Packet(SUBACK, id), connection, context);
            }
            Packet::Unsubscribe { id, filters } => {
                let verdicts = filters.into_iter().map(|text| {
                    let was_there = self.subscriptions.unsubscribe(text, connection, context);
                    (if was_there { reason::SUCCESS } else { reason::NO_SUBSCRIPTION }, None)
                });
                self.verdicts.push_back(verdicts.collect());
                self.save(Awaited::Packet(UNSUBACK, id), connection, context);
            }
            Packet::Ping => write_packet(&mut wire.own_frames, PINGRESP, &[]),
            Packet::Disconnect { session_expiry_s: Some(1..), .. } if self.expiry_s == 0 => {
                return Err(Fault::new(reason::PROTOCOL_ERROR, "a DISCONNECT cannot make a session last"));
            }
            Packet::Disconnect { keeps_will, session_expiry_s } => {
                self.will.take_if(|_| !keeps_will);
                self.expiry_s = session_expiry_s.unwrap_or(self.expiry_s);
                wire.end(Ending::Goodbye);
            }
            Packet::Connect(_) => return Err(Fault::new(reason::PROTOCOL_ERROR, "a second CONNECT")),
        }
        Ok(())
    }

    #[inline]
    fn write_reply(&mut self, out: &mut Vec<u8>, awaited: Awaited, answer: Answer) -> Result<()> {
        match (awaited, answer) {
            (Awaited::Packet(kind @ (SUBACK | UNSUBACK), id), _) => self.write_verdicts(out, kind, id),
            (Awaited::Packet(kind @ (PUBACK | PUBREC), id), answer) => {
                return self.answer_publish(out, kind, id, answer);
            }
            (Awaited::Packet(kind, id), _) => write_step(self.saves.in_line(out), kind, id),
            (Awaited::Save, _) => self.saves.finish_oldest(out),
            (Awaited::Consumer(consumer), Answer::Refused(refusal)) => {
                self.subscriptions.forget(consumer);
                let verdicts = self.verdicts.iter_mut().flatten();
                verdicts.filter(|(_, it)| *it == Some(consumer)).for_each(|(code, _)| *code = reason::of(refusal.kind));
            }
            // A refusal at QoS 0 has no packet either.
            (Awaited::Nothing | Awaited::Greeting | Awaited::Consumer(_), _) => {}
        }
        Ok(())
    }

    fn write_verdicts(&mut self, out: &mut Vec<u8>, kind: u8, id: u16) {
        let codes = self.verdicts.pop_front().into_iter().flatten().map(|(code, _)| code);
        let rest: Vec<u8> = match self.version {
            Version::V5 => [0].into_iter().chain(codes).collect(),
            _ if kind == SUBACK => codes.map(|code| code.min(reason::UNSPECIFIED)).collect(),
            _ => Vec::new(),
        };
        write_packet(out, kind, &[&id.to_be_bytes(), &rest]);
    }

    #[cold]
    fn fail(&mut self, fault: Fault, wire: &mut Wire) {
        if !matches!(self.phase, Phase::Open) {
            write_refusal(&mut wire.own_frames, self.version, fault.reason);
            self.phase = Phase::Closed;
        } else if self.version == Version::V5 {
            write_packet(&mut wire.own_frames, DISCONNECT, &[&[fault.reason]]);
        }
        wire.end(Ending::Fault(fault.text));
    }
}

impl Dialect for Mqtt {
    #[inline]
    fn read_frame(&mut self, input: &mut &[u8], wire: &mut Wire, connection: &mut Connection, context: &mut Context) {
        if let Err(fault) = self.take_packet(input, wire, connection, context) {
            self.fail(fault, wire);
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
        // Nothing may follow a DISCONNECT, or the gap that a refused PUBLISH leaves.
        while out.len() < enough && self.has_output(connection) && !matches!(wire.ending(), Some(Ending::Fault(_))) {
            if self.may_send_held() {
                let outgoing = self.held.pop_front().expect("it is not empty");
                self.deliver(out, outgoing, now.wall_ms);
                continue;
            }
            let outcome = match connection.poll_output() {
                Some(Output::Delivery { consumer, number, delivery }) => {
                    let (consumer, is_redelivered) = (consumer.value, delivery.redeliveries > 0);
                    self.deliver(
                        out,
                        Outgoing { consumer, number, message: delivery.message, is_redelivered },
                        now.wall_ms,
                    );
                    Ok(())
                }
                Some(Output::Reply(receipt, answer)) => self.write_reply(out, Awaited::of(receipt), answer),
                // MQTT can neither end one subscription nor pull.
                Some(Output::ConsumerClosed(_)) => {
                    Err(Fault::new(reason::UNSPECIFIED, "the broker ended one of its subscriptions"))
                }
                Some(Output::Prefetch(..)) => Err(Fault::new(reason::UNSPECIFIED, "a policy sets its prefetch to 0")),
                Some(Output::Drained(_)) | None => Ok(()),
            };
            if let Err(fault) = outcome {
                self.fail(fault, wire);
            }
        }
    }

    fn partial_bytes(&self) -> usize {
        self.splitter.partial_bytes()
    }

    fn needs_flush(&self) -> bool {
        !self.settled.is_empty() || self.saves.is_due()
    }

    #[inline]
    fn has_output(&self, connection: &Connection) -> bool {
        matches!(self.phase, Phase::Open) && (connection.has_output() || self.may_send_held())
    }

    #[inline]
    fn is_stalled(&self, connection: &Connection) -> bool {
        connection.is_stalled() || matches!(self.phase, Phase::Greeting(_))
    }

    fn flush(&mut self, wire: &mut Wire, connection: &mut Connection, context: &mut Context) {
        if let Err(fault) = self.greet(wire, connection, context) {
            self.fail(fault, wire);
        }
        self.settled.drain(..).for_each(|ack| connection.acknowledge(ack, None, context));
        self.save_changes(connection, context);
    }

    fn handle_closed(&mut self, _wire: &mut Wire, connection: &mut Connection, context: &mut Context) {
        if matches!(std::mem::replace(&mut self.phase, Phase::Closed), Phase::Open) {
            self.end_session(connection, context);
        }
    }
}
