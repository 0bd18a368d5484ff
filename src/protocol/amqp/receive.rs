//! A client's transfers: joining their frames, sending the messages on, and the credit for more.

use super::answers::Awaited;
use super::channel;
use super::codec::Transfer;
use super::fault::{Condition, Fault};
use super::link::{LinkKey, Role};
use super::mapping::{Arrival, to_message};
use super::{Amqp, Turn};
use crate::client::{EndpointId, Receipt, RefusalKind, TransactionId};
use crate::message::{Destination, JavaStr, MessageId, ProducerId};

/// A connection may be in the middle of this many messages of the largest size.
const PARTIAL_MESSAGES_MAX: usize = 4;

#[derive(Default)]
pub(super) struct Inlet {
    /// `None` if each message names its own.
    pub destination: Option<Destination>,
    pub is_coordinator: bool,
    /// Transfers that have no outcome yet. Their credit is not given again, so a full queue holds only its own senders.
    pub in_flight: u32,
    sequence: i64,
    partial: Option<(Head, Vec<u8>)>,
}

/// What a delivery's first frame says of it.
#[derive(Clone, Copy)]
pub(super) struct Head {
    pub delivery_id: u32,
    pub is_settled: bool,
    format: u32,
    transaction: Option<i64>,
}

impl Inlet {
    pub fn new(is_coordinator: bool) -> Self {
        Self { is_coordinator, ..Self::default() }
    }

    pub fn partial_bytes(&self) -> usize {
        self.partial.as_ref().map_or(0, |(_, bytes)| bytes.len())
    }
}

impl Amqp {
    #[inline]
    pub(super) fn handle_transfer(
        &mut self,
        number: u16,
        transfer: Transfer<'_>,
        turn: &mut Turn<'_>,
    ) -> Result<(), Fault> {
        let channel = channel::find(&mut self.channels, number)?;
        channel.next_incoming_id = channel.next_incoming_id.wrapping_add(1);
        let Some(key) = channel.link(transfer.handle)? else { return Ok(()) };
        if let Err(fault) = self.join_frames(key, transfer, turn) {
            self.force_detach(key, &fault, turn);
        }
        Ok(())
    }

    /// An error ends the link.
    #[inline]
    fn join_frames(&mut self, key: LinkKey, transfer: Transfer<'_>, turn: &mut Turn<'_>) -> Result<(), Fault> {
        let link = &mut self.links[key];
        let Role::Inlet(inlet) = &mut link.role else {
            return Err(Condition::NOT_ALLOWED.because("A receiver cannot send"));
        };
        let (mut head, mut bytes) = match inlet.partial.take() {
            Some(partial) => partial,
            None => {
                let no_credit = || Condition::TRANSFER_LIMIT.because("A message came without credit");
                let no_id = || Condition::INVALID_FIELD.because("A message's first frame needs a delivery id");
                link.credit = link.credit.checked_sub(1).ok_or_else(no_credit)?;
                link.delivery_count = link.delivery_count.wrapping_add(1);
                inlet.in_flight += 1;
                let delivery_id = transfer.delivery_id.ok_or_else(no_id)?;
                (Head { delivery_id, is_settled: false, format: transfer.format, transaction: None }, Vec::new())
            }
        };
        head.is_settled |= transfer.is_settled;
        head.transaction = transfer.state.transaction.or(head.transaction);
        self.partial_bytes -= bytes.len();
        if transfer.is_aborted {
            self.finish_transfer(key, turn);
            return Ok(());
        }
        let (size, limit) =
            (bytes.len() + transfer.payload.len(), turn.wire.frame_bytes_max(turn.connection, turn.context));
        if size > limit {
            return Err(Condition::MESSAGE_SIZE.because(format!("A message is over the limit of {limit} bytes")));
        }
        if transfer.has_more {
            if self.partial_bytes + size > limit.saturating_mul(PARTIAL_MESSAGES_MAX) {
                return Err(Condition::RESOURCE_LIMIT.because("Too many large messages are under way at once"));
            }
            bytes.extend_from_slice(transfer.payload);
            (self.partial_bytes, inlet.partial) = (self.partial_bytes + size, Some((head, bytes)));
            return Ok(());
        }
        let payload = if bytes.is_empty() {
            transfer.payload
        } else {
            bytes.extend_from_slice(transfer.payload);
            &bytes
        };
        if inlet.is_coordinator {
            return self.handle_coordination(key, head, payload, turn);
        }
        self.send(key, head, payload, turn);
        Ok(())
    }

    #[inline]
    fn send(&mut self, key: LinkKey, head: Head, payload: &[u8], turn: &mut Turn<'_>) {
        let Role::Inlet(inlet) = &mut self.links[key].role else { unreachable!("only an inlet has transfers") };
        let id @ EndpointId { session, value } = key.into();
        inlet.sequence += 1;
        // The connection's id is ASCII, which is the same in Java's encoding.
        let producer = ProducerId { connection: JavaStr(self.connection_id.as_bytes()), session, value };
        let arrival = Arrival {
            transformer: turn.wire.listener(turn.context).amqp_transformer,
            destination: inlet.destination.as_ref(),
            id: MessageId { producer, sequence: inlet.sequence, ..MessageId::default() },
            now_ms: turn.context.now.wall_ms,
        };
        let message = match head.format {
            0 => to_message(payload, &arrival),
            format => Err(Condition::NOT_IMPLEMENTED.because(format!("message format {format} is not AMQP's own"))),
        };
        let receipt = Some(if head.is_settled {
            Receipt::Window { producer: id, bytes: 0 }
        } else {
            let awaited = Awaited::Send { link: key, delivery_id: head.delivery_id, transaction: head.transaction };
            Receipt::Command(self.awaited.insert(awaited) as u64)
        });
        let transaction = head.transaction.map(TransactionId::Local);
        match message {
            Ok(message) => turn.connection.send(id, message, transaction.as_ref(), receipt, turn.context),
            Err(fault) => {
                let refusal =
                    RefusalKind::MessageFormat.because(format!("The message was not sent: {}", fault.description));
                turn.connection.refuse_send(transaction.as_ref(), receipt, refusal, turn.context)
            }
        }
    }

    #[inline]
    pub(super) fn finish_transfer(&mut self, key: LinkKey, turn: &mut Turn<'_>) {
        if let Some(Role::Inlet(inlet)) = self.links.get_mut(key).map(|link| &mut link.role) {
            inlet.in_flight -= 1;
            self.replenish(key, turn);
        }
    }

    /// Tops a sender's credit up once more than a quarter of it is free to give.
    #[inline]
    pub(super) fn replenish(&mut self, key: LinkKey, turn: &mut Turn<'_>) {
        let (link, full) = (&mut self.links[key], turn.wire.listener(turn.context).amqp_producer_credit);
        if let Role::Inlet(inlet) = &link.role
            && full - inlet.in_flight - link.credit > full / 4
        {
            link.credit = full - inlet.in_flight;
            link.write_flow(channel::of_link(&mut self.channels, link.channel), &mut turn.wire.own_frames);
        }
    }
}
