//! An AMQP session: its windows, its links by their handles, and the deliveries that the client has yet to settle.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use super::answers::Step;
use super::codec::{Encoder, Flow, code, say};
use super::deliver::Pending;
use super::fault::{Condition, Fault};
use super::link::{LinkKey, Role};
use super::{Amqp, Turn};
use crate::client::DeliveryId;

/// Link credit and the socket hold a client back, so the broker's session windows never do.
const WINDOW_FRAMES: u32 = i32::MAX as u32;

#[derive(Default)]
pub(super) struct Channel {
    pub number: u16,
    /// `None` where the broker has detached and the client has not yet.
    pub handles: BTreeMap<u32, Option<LinkKey>>,
    pub next_incoming_id: u32,
    pub next_outgoing_id: u32,
    /// How many more transfer frames the client takes.
    pub window: u32,
    /// The links that wait for that window, in order.
    pub blocked: Vec<LinkKey>,
    /// The client sees the lower 32 bits.
    pub next_delivery_id: i64,
    /// In order of id.
    pub unsettled: VecDeque<Unsettled>,
}

pub(super) struct Unsettled {
    pub id: i64,
    pub link: LinkKey,
    pub delivery: DeliveryId,
    /// Kept where the broker has no copy to send again.
    pub copy: Option<Pending>,
    /// The transaction in which the client has accepted it.
    pub transaction: Option<i64>,
}

impl Channel {
    #[inline]
    pub fn link(&self, handle: u32) -> Result<Option<LinkKey>, Fault> {
        let unattached = || Condition::UNATTACHED_HANDLE.because(format!("no link has handle {handle}"));
        self.handles.get(&handle).copied().ok_or_else(unattached)
    }

    /// Where the unsettled deliveries from `first` to `last` lie. Ids wrap, so each means the nearest that fits.
    #[inline]
    pub fn positions(&self, first: u32, last: u32) -> Range<usize> {
        let widen = |id: u32| self.next_delivery_id + i64::from(id.wrapping_sub(self.next_delivery_id as u32) as i32);
        let (first, last) = (widen(first), widen(last));
        let is_at_front = self.unsettled.front().is_none_or(|oldest| oldest.id >= first);
        let start = if is_at_front { 0 } else { self.unsettled.partition_point(|entry| entry.id < first) };
        start..start + self.unsettled.range(start..).take_while(|entry| entry.id <= last).count()
    }

    /// `link_fields` appends the handle and what follows it, if the frame is about a link.
    pub fn write_flow(&self, out: &mut Vec<u8>, link_fields: impl FnOnce(&mut Encoder<'_>)) {
        say(out, self.number, code::FLOW, |fields| {
            link_fields(
                fields.uint(self.next_incoming_id).uint(WINDOW_FRAMES).uint(self.next_outgoing_id).uint(WINDOW_FRAMES),
            )
        });
    }
}

#[inline]
pub(super) fn find(channels: &mut BTreeMap<u16, Channel>, number: u16) -> Result<&mut Channel, Fault> {
    channels
        .get_mut(&number)
        .ok_or_else(|| Condition::ILLEGAL_STATE.because(format!("channel {number} has no session")))
}

/// The session of a link.
#[inline]
pub(super) fn of_link(channels: &mut BTreeMap<u16, Channel>, number: u16) -> &mut Channel {
    channels.get_mut(&number).expect("a session outlives its links")
}

impl Amqp {
    pub(super) fn begin(
        &mut self,
        number: u16,
        next_incoming_id: u32,
        window: u32,
        turn: &mut Turn<'_>,
    ) -> Result<(), Fault> {
        if self.channels.contains_key(&number) {
            return Err(Condition::ILLEGAL_STATE.because(format!("channel {number} already has a session")));
        }
        self.channels.insert(number, Channel { number, next_incoming_id, window, ..Channel::default() });
        say(&mut turn.wire.own_frames, number, code::BEGIN, |fields| {
            fields.ushort(number).uint(0).uint(WINDOW_FRAMES).uint(WINDOW_FRAMES).uint(super::link::HANDLE_MAX);
        });
        Ok(())
    }

    pub(super) fn end(&mut self, number: u16, turn: &mut Turn<'_>) -> Result<(), Fault> {
        let channel = find(&mut self.channels, number)?;
        channel.unsettled.clear();
        channel.blocked.clear();
        self.handle_count -= channel.handles.len();
        for key in std::mem::take(&mut channel.handles).into_values().flatten() {
            self.remove_link(key, turn);
        }
        self.channels.remove(&number);
        turn.connection.confirm_synced(self.await_step(Step::End(number)), turn.context);
        Ok(())
    }

    #[inline]
    pub(super) fn handle_flow(&mut self, number: u16, flow: &Flow, turn: &mut Turn<'_>) -> Result<(), Fault> {
        let channel = find(&mut self.channels, number)?;
        let unseen_frames = channel.next_outgoing_id.wrapping_sub(flow.next_incoming_id.unwrap_or(0));
        channel.window = flow.incoming_window.saturating_sub(unseen_frames);
        if channel.window > 0 {
            // Ahead of the others, so that a message that was cut short is finished first.
            channel.blocked.drain(..).rev().for_each(|key| self.ready.push_front(key));
        }
        let Some(handle) = flow.handle else {
            if flow.wants_echo {
                channel.write_flow(&mut turn.wire.own_frames, |_| {});
            }
            return Ok(());
        };
        let Some(key) = channel.link(handle)? else { return Ok(()) };
        let link = &mut self.links[key];
        if let (Role::Outlet(outlet), Some(credit)) = (&mut link.role, flow.credit) {
            link.credit = credit.saturating_sub(link.delivery_count.wrapping_sub(flow.delivery_count.unwrap_or(0)));
            (outlet.is_draining, outlet.is_paused) = (flow.drains, true);
        }
        if flow.wants_echo {
            link.write_flow(channel, &mut turn.wire.own_frames);
        }
        self.review(key, turn);
        Ok(())
    }
}
