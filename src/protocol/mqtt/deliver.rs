//! Sends a subscription's messages, and settles each when its QoS says that the client has it.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::flights::{Awaits, Flight, Progress};
use super::names;
use super::outbound::{Flags, Header};
use super::packet::{PUBCOMP, PUBREC, PUBREL, write_step};
use super::session::Mqtt;
use super::subscriptions::endpoint;
use crate::client::{AckKind, Acknowledgement, Connection, Context, DeliveryId};
use crate::message::{Field, Message};

/// A message for the client.
pub(super) struct Outgoing {
    pub consumer: i64,
    pub number: u64,
    pub message: Message,
    pub is_redelivered: bool,
}

#[inline]
fn ack_of(consumer: i64, id: DeliveryId, kind: AckKind) -> Acknowledgement {
    Acknowledgement { consumer: endpoint(consumer), kind, first: Some(id), last: id, count: None, transaction: None }
}

/// The same in every run and release, because a memo stores it. Copies of a message on two topics differ.
#[inline]
fn key_of(message: &Message, filter_hash: u64) -> u64 {
    let id = message.id();
    let seed = id.producer.stable_hash(filter_hash.wrapping_add(id.sequence as u64));
    xxh3_64_with_seed(message.field(Field::Destination), seed)
}

impl Mqtt {
    #[inline]
    fn has_window(&self) -> bool {
        self.flights.current.len() < self.subscriptions.window.into()
    }

    #[inline]
    pub(super) fn may_send_held(&self) -> bool {
        !self.held.is_empty() && self.has_window()
    }

    /// The caller offers held messages first, so that none is overtaken at its own QoS.
    #[inline]
    pub(super) fn deliver(&mut self, out: &mut Vec<u8>, outgoing: Outgoing, now_ms: u64) {
        let Outgoing { consumer, number, ref message, .. } = outgoing;
        let Some(subscription) = self.subscriptions.get(consumer) else { return };
        let (source, filter) = (&subscription.source, &subscription.filter);
        let delivery = DeliveryId { number, fingerprint: message.fingerprint() };
        if source.is_pattern() && names::is_hidden_from(source, &message.destination().name.to_str()) {
            return self.settled.push(ack_of(consumer, delivery, AckKind::Consumed));
        }
        if message.is_expired(now_ms) {
            return self.settled.push(ack_of(consumer, delivery, AckKind::Expired));
        }
        let flags = Flags::of(message);
        let header = Header {
            qos: flags.qos.min(filter.options.qos()),
            is_retained: flags.is_retained || (flags.retains && filter.options.keeps_retain_flag()),
            subscription_id: filter.subscription_id,
            ..Header::default()
        };
        if header.qos > 0 {
            if !self.has_window() {
                return self.held.push_back(outgoing);
            }
            let key = key_of(message, subscription.hash);
            return self.start_flight(out, &outgoing, delivery, key, header, now_ms);
        }
        if let Err(cause) = self.encoder.write(out, message, &header, self.version, now_ms) {
            return self.settled.push(ack_of(consumer, delivery, AckKind::Poisoned(cause.into())));
        }
        match self.settled.last_mut() {
            // A subscription at QoS 0 has nothing unsettled between two of its messages.
            Some(run)
                if filter.options.qos() == 0 && run.consumer.value == consumer && run.kind == AckKind::Consumed =>
            {
                run.last = delivery
            }
            _ => self.settled.push(ack_of(consumer, delivery, AckKind::Consumed)),
        }
    }

    /// Goes on where an earlier socket left the message, if one had it.
    #[inline]
    fn start_flight(
        &mut self,
        out: &mut Vec<u8>,
        &Outgoing { consumer, ref message, is_redelivered, .. }: &Outgoing,
        delivery: DeliveryId,
        key: u64,
        header: Header,
        now_ms: u64,
    ) {
        let resumed = self.flights.resume(key);
        let awaits = if header.qos == 1 { Awaits::Puback } else { Awaits::Pubrec };
        let (id, progress) = resumed.unwrap_or_else(|| (self.flights.free_id(), Progress { key, awaits }));
        if progress.is_qos_2() {
            self.note_change();
        }
        let (out, is_duplicate) = (self.saves.in_line(out), is_redelivered || resumed.is_some());
        let header = Header { id, is_duplicate, ..header };
        if progress.awaits == Awaits::Pubcomp {
            write_step(out, PUBREL, id);
        } else if let Err(cause) = self.encoder.write(out, message, &header, self.version, now_ms) {
            return self.settled.push(ack_of(consumer, delivery, AckKind::Poisoned(cause.into())));
        }
        self.flights.current.insert(id, Flight { consumer, delivery, progress });
    }

    /// Takes a PUBACK, PUBREC or PUBCOMP. A message stays in the broker until PUBCOMP, because many clients hand it
    /// to the application only at PUBREL.
    #[inline]
    pub(super) fn take_step(
        &mut self,
        (kind, id, has_failed): (u8, u16, bool),
        out: &mut Vec<u8>,
        connection: &mut Connection,
        context: &mut Context,
    ) {
        if kind == PUBREC && !has_failed {
            if self.flights.note_received(id) {
                self.note_change();
            }
            return self.step_once_saved(PUBREL, id, out, connection, context);
        }
        if let Some(Flight { consumer, delivery, progress }) = self.flights.current.remove(&id) {
            if progress.is_qos_2() {
                self.note_change();
            }
            let is_refused = has_failed && kind != PUBCOMP;
            let kind =
                if is_refused { AckKind::Poisoned("Its MQTT subscriber refused it".into()) } else { AckKind::Consumed };
            connection.acknowledge(ack_of(consumer, delivery, kind), None, context);
        }
    }
}
