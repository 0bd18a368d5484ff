//! Moves a connection to the core that has most of its traffic, which saves a wake-up each way on every message.
//!
//! Mail is ordered only between two cores, so a move first drains the connection's mail in both directions. The old
//! core freezes it and sends `Hold` to every core, behind all its requests. Each answers `Holding`, behind all its
//! events, and keeps later ones until the new core says `Moved`.

use super::mail::Letter;
use super::peer::{Peer, Socket};
use super::{Node, Now, SocketEffect, SocketId};
use crate::shard::{ConnectionKey, Event};

/// A connection stays at least this long after a move.
const REST_MS: u64 = 1000;

/// A connection between two cores.
pub struct Traveller(Box<Peer>);

pub(super) struct Departure {
    core: usize,
    /// How many cores have yet to answer.
    awaited: usize,
    is_announced: bool,
    /// What came while it was frozen.
    pub events: Vec<Event>,
}

/// Known only for a connection that has left its first core, or is about to.
pub(super) enum Whereabouts {
    Core(usize),
    Moving(Vec<Event>),
}

impl Node {
    /// Sends an event to a connection, wherever it is.
    #[inline]
    pub(super) fn tell(&mut self, connection: ConnectionKey, event: Event) {
        let core = match self.whereabouts.get_mut(&connection) {
            None => connection.first_core(),
            Some(Whereabouts::Core(core)) => *core,
            Some(Whereabouts::Moving(events)) => return events.push(event),
        };
        self.traffic.count_event(&event, core == self.core);
        if core == self.core {
            self.deliver(connection, event)
        } else {
            self.post(core, Letter::Event(connection, event))
        }
    }

    pub(super) fn has_travellers(&self) -> bool {
        self.whereabouts.values().any(|whereabouts| matches!(whereabouts, Whereabouts::Moving(_)))
    }

    #[inline]
    pub(super) fn consider_moving(&mut self, slot: usize) {
        let (here, core_count, now_ms) = (self.core, self.core_count(), self.context.now.mono_ms);
        let peer = &mut self.peers[slot];
        let is_rested = peer.moved_ms.is_none_or(|moved_ms| now_ms >= moved_ms + REST_MS);
        if let Some(core) = peer.connection.preferred_shard().filter(|&core| core != here && is_rested) {
            peer.departure = Some(Departure { core, awaited: core_count, is_announced: false, events: Vec::new() });
            peer.is_paused = true;
            let key = peer.connection.key();
            self.post_to_all(|| Letter::Hold(key, here));
        }
    }

    pub(super) fn hold(&mut self, connection: ConnectionKey, core: usize) {
        self.whereabouts.insert(connection, Whereabouts::Moving(Vec::new()));
        self.post(core, Letter::Holding(connection));
    }

    pub(super) fn count_holding(&mut self, connection: ConnectionKey) {
        let slot = self.slots[&connection];
        let departure = self.peers[slot].departure.as_mut().expect("only a departing connection asks");
        departure.awaited -= 1;
        if departure.awaited == 0 {
            self.mark_unflushed(slot);
        }
    }

    pub(super) fn advance_departure(&mut self, slot: usize) {
        let peer = &mut self.peers[slot];
        let Some(departure) = peer.departure.as_mut().filter(|it| it.awaited == 0 && !it.is_announced) else { return };
        if peer.socket == Socket::Gone {
            return self.settle_in(slot);
        }
        departure.is_announced = true;
        self.effects.push_back((SocketId(slot), SocketEffect::Move { core: departure.core }));
    }

    /// Its socket has closed, so it stays where it is.
    pub(super) fn cancel_departure(&mut self, slot: usize) {
        self.peers[slot].departure.iter_mut().for_each(|departure| departure.is_announced = false);
    }

    pub fn depart(&mut self, SocketId(slot): SocketId) -> Traveller {
        Traveller(self.dismiss(slot))
    }

    pub fn handle_arrived(&mut self, Traveller(mut peer): Traveller, now: Now) -> SocketId {
        self.set_time(now);
        (peer.is_unflushed, peer.timer_ms) = (false, None);
        // It may have missed an advisory between the two cores' views.
        peer.connection.replay_temporaries(&self.context);
        let has_unwritten = !peer.out.is_empty();
        let slot = self.admit(peer);
        self.effects.extend(has_unwritten.then_some((SocketId(slot), SocketEffect::Write)));
        self.settle_in(slot);
        SocketId(slot)
    }

    fn settle_in(&mut self, slot: usize) {
        let peer = &mut self.peers[slot];
        peer.moved_ms = Some(self.context.now.mono_ms);
        let (key, here) = (peer.connection.key(), self.core);
        let events = peer.departure.take().map(|departure| departure.events).unwrap_or_default();
        events.into_iter().for_each(|event| self.deliver(key, event));
        self.mark_unflushed(slot);
        self.post_to_all(|| Letter::Moved(key, here));
    }

    pub(super) fn follow(&mut self, connection: ConnectionKey, core: usize) {
        if let Some(Whereabouts::Moving(events)) = self.whereabouts.insert(connection, Whereabouts::Core(core)) {
            events.into_iter().for_each(|event| self.tell(connection, event));
        }
    }
}
