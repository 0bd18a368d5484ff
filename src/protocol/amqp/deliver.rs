//! Transfers to a client, within its link's credit and its session's window.
//!
//! The connection is granted the link's credit, so a delivery seldom waits here: only when the client has cut its
//! credit or filled its window, or when a message is sent again. Then the grant is withdrawn until the link is clear.

use std::collections::VecDeque;

use super::channel::{self, Channel, Unsettled};
use super::codec::{Encoder, Frame, Layer, Outcome, code};
use super::link::{LinkKey, Role};
use super::mapping::write_message;
use super::settle::acknowledge;
use super::{Amqp, Turn};
use crate::client::{AckKind, DeliveryId};
use crate::message::Message;

/// More than a transfer frame needs besides its payload.
const TRANSFER_OVERHEAD_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Outlet {
    pub durable: Option<String>,
    pub default_outcome: Option<Outcome>,
    pub is_presettled: bool,
    /// Whether the broker forgets a message as it delivers it, so that only the link can send it again.
    pub keeps_copies: bool,
    pub is_draining: bool,
    /// Whether the connection's grant is not the link's credit.
    pub is_paused: bool,
    pub waiting: VecDeque<Pending>,
    /// The message whose frames the session's window or the socket has cut short.
    unfinished: Option<Unfinished>,
    /// Whether it is in the list of ready links, or of blocked ones.
    is_listed: bool,
}

#[derive(Clone)]
pub(super) struct Pending {
    pub number: u64,
    pub message: Message,
    pub redeliveries: u16,
}

struct Unfinished {
    payload: Vec<u8>,
    progress: Progress,
}

/// How far a delivery has been written.
struct Progress {
    delivery_id: u32,
    delivery: DeliveryId,
    sent_bytes: usize,
}

impl Amqp {
    #[inline]
    pub(super) fn handle_delivery(
        &mut self,
        key: LinkKey,
        pending: Pending,
        payload: &mut Vec<u8>,
        turn: &mut Turn<'_>,
    ) {
        let Some(Role::Outlet(outlet)) = self.links.get_mut(key).map(|link| &mut link.role) else { return };
        outlet.waiting.push_back(pending);
        if !outlet.is_listed && turn.has_room() {
            self.transmit(key, payload, turn);
        }
        self.review(key, turn);
    }

    pub(super) fn resume(&mut self, key: LinkKey, payload: &mut Vec<u8>, turn: &mut Turn<'_>) {
        let Some(Role::Outlet(outlet)) = self.links.get_mut(key).map(|link| &mut link.role) else { return };
        outlet.is_listed = false;
        self.transmit(key, payload, turn);
        self.review(key, turn);
    }

    /// Writes the rest of one message, or as much of the next as the client takes. `payload` is only scratch space.
    #[inline]
    fn transmit(&mut self, key: LinkKey, payload: &mut Vec<u8>, turn: &mut Turn<'_>) {
        let link = &mut self.links[key];
        let (Role::Outlet(outlet), channel) = (&mut link.role, channel::of_link(&mut self.channels, link.channel))
        else {
            return;
        };
        let mut progress = if let Some(unfinished) = outlet.unfinished.take() {
            *payload = unfinished.payload;
            unfinished.progress
        } else if let Some(pending) = outlet.waiting.pop_front_if(|_| link.credit > 0 && channel.window > 0) {
            payload.clear();
            write_message(payload, &pending.message, pending.redeliveries, turn.context.now.wall_ms);
            (link.credit, link.delivery_count) = (link.credit - 1, link.delivery_count.wrapping_add(1));
            outlet.start(key, pending, channel)
        } else {
            return;
        };
        while channel.window > 0 && turn.has_room() {
            let rest = &payload[progress.sent_bytes..];
            let piece = &rest[..rest.len().min(self.frame_bytes_max - TRANSFER_OVERHEAD_BYTES)];
            let has_more = piece.len() < rest.len();
            Frame::write(&mut turn.wire.own_frames, Layer::Amqp, link.channel, |out| {
                Encoder::new(out).composite(code::TRANSFER, |fields| {
                    fields.uint(link.handle).uint(progress.delivery_id).binary(&progress.delivery_id.to_be_bytes());
                    fields.uint(0).bool(outlet.is_presettled).bool(has_more);
                });
                out.extend_from_slice(piece);
            });
            (channel.window, channel.next_outgoing_id) = (channel.window - 1, channel.next_outgoing_id.wrapping_add(1));
            progress.sent_bytes += piece.len();
            if !has_more {
                if outlet.is_presettled {
                    acknowledge(key, progress.delivery, AckKind::Consumed, None, turn);
                }
                return;
            }
        }
        outlet.unfinished = Some(Unfinished { payload: std::mem::take(payload), progress });
    }

    /// Follows each change to an outlet: lines it up if it has work, keeps the grant in step, and ends a drain.
    #[inline]
    pub(super) fn review(&mut self, key: LinkKey, turn: &mut Turn<'_>) {
        let link = &mut self.links[key];
        let Role::Outlet(outlet) = &mut link.role else { return };
        if outlet.is_held_up() {
            outlet.is_paused = true;
            turn.connection.grant(key.into(), 0, false);
            if (link.credit > 0 || outlet.unfinished.is_some()) && !std::mem::replace(&mut outlet.is_listed, true) {
                let channel = channel::of_link(&mut self.channels, link.channel);
                match channel.window {
                    0 => channel.blocked.push(key),
                    _ if outlet.unfinished.is_some() => self.ready.push_front(key),
                    _ => self.ready.push_back(key),
                }
            }
        } else if std::mem::take(&mut outlet.is_paused) {
            turn.connection.grant(key.into(), link.credit, outlet.is_draining);
        }
        if link.credit == 0 && outlet.unfinished.is_none() {
            self.finish_drain(key, turn);
        }
    }

    /// The broker has nothing more for the consumer at present.
    pub(super) fn handle_drained(&mut self, key: LinkKey, turn: &mut Turn<'_>) {
        if matches!(self.links.get(key).map(|link| &link.role), Some(Role::Outlet(outlet)) if !outlet.is_held_up()) {
            self.finish_drain(key, turn);
        }
    }

    fn finish_drain(&mut self, key: LinkKey, turn: &mut Turn<'_>) {
        let link = &mut self.links[key];
        if !matches!(&link.role, Role::Outlet(outlet) if outlet.is_draining) {
            return;
        }
        link.delivery_count = link.delivery_count.wrapping_add(std::mem::take(&mut link.credit));
        link.write_flow(channel::of_link(&mut self.channels, link.channel), &mut turn.wire.own_frames);
        turn.connection.grant(key.into(), 0, false);
        if let Role::Outlet(outlet) = &mut link.role {
            outlet.is_draining = false;
        }
    }
}

impl Outlet {
    #[inline]
    fn is_held_up(&self) -> bool {
        !self.waiting.is_empty() || self.unfinished.is_some()
    }

    /// Gives a delivery its id.
    #[inline]
    fn start(&self, link: LinkKey, pending: Pending, channel: &mut Channel) -> Progress {
        let id = channel.next_delivery_id;
        let delivery = DeliveryId { number: pending.number, fingerprint: pending.message.fingerprint() };
        channel.next_delivery_id += 1;
        if !self.is_presettled {
            let copy = self.keeps_copies.then_some(pending);
            channel.unsettled.push_back(Unsettled { id, link, delivery, copy, transaction: None });
        }
        Progress { delivery_id: id as u32, delivery, sent_bytes: 0 }
    }
}
