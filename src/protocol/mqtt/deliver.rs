//! Sends a subscription's messages, and settles each when its QoS says that the client has it.

use super::flights::Flight;
use super::names;
use super::outbound::{Flags, Header};
use super::packet::{PUBCOMP, PUBREC, PUBREL, write_step};
use super::session::Mqtt;
use super::subscriptions::endpoint;
use crate::client::{AckKind, Acknowledgement, Connection, Context, DeliveryId};
use crate::message::Message;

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

impl Mqtt {
    #[inline]
    fn has_window(&self) -> bool {
        self.flights.outgoing.len() < self.subscriptions.window.into()
    }

    #[inline]
    pub(super) fn may_send_held(&self) -> bool {
        !self.held.is_empty() && self.has_window()
    }

    /// The caller offers held messages first, so that none is overtaken at its own QoS.
    #[inline]
    pub(super) fn deliver(&mut self, out: &mut Vec<u8>, outgoing: Outgoing, now_ms: u64) {
        let Outgoing { consumer, number, ref message, is_redelivered } = outgoing;
        let Some(subscription) = self.subscriptions.get(consumer) else { return };
        let (source, filter) = (&subscription.source, &subscription.filter);
        let delivery = DeliveryId { number, fingerprint: message.fingerprint() };
        if source.is_pattern() && names::is_hidden_from(source, &message.destination().name.to_str()) {
            return self.settled.push(ack_of(consumer, delivery, AckKind::Consumed));
        }
        let flags = Flags::of(message);
        let mut header = Header {
            qos: flags.qos.min(filter.options.qos()),
            is_retained: flags.is_retained || (flags.retains && filter.options.keeps_retain_flag()),
            subscription_id: filter.subscription_id,
            ..Header::default()
        };
        let (key, mut is_received) = (delivery.fingerprint ^ subscription.hash, false);
        if header.qos > 0 {
            if !self.has_window() {
                return self.held.push_back(outgoing);
            }
            let resumed = self.flights.resume(key);
            header.is_duplicate = is_redelivered || resumed.is_some();
            (header.id, is_received) = resumed.unwrap_or_else(|| (self.flights.free_id(), false));
        }

        if is_received {
            write_step(out, PUBREL, header.id);
        } else if message.is_expired(now_ms) {
            return self.settled.push(ack_of(consumer, delivery, AckKind::Expired));
        } else if let Err(cause) = self.encoder.write(out, message, &header, self.version, now_ms) {
            return self.settled.push(ack_of(consumer, delivery, AckKind::Poisoned(cause.into())));
        }
        if header.qos > 0 {
            self.flights.outgoing.insert(header.id, Flight { consumer, delivery, key, is_received });
            return;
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
            self.flights.outgoing.entry(id).and_modify(|flight| flight.is_received = true);
            return write_step(out, PUBREL, id);
        }
        if let Some(Flight { consumer, delivery, .. }) = self.flights.outgoing.remove(&id) {
            let is_refused = has_failed && kind != PUBCOMP;
            let kind =
                if is_refused { AckKind::Poisoned("Its MQTT subscriber refused it".into()) } else { AckKind::Consumed };
            connection.acknowledge(ack_of(consumer, delivery, kind), None, context);
        }
    }
}
