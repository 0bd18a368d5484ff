//! The node's side of its sockets: bytes in, bytes out, and what the driver must do with each.

use std::mem;
use std::net::SocketAddr;

use super::mail::Letter;
use super::peer::{Peer, Socket};
use super::{Node, Now, SocketEffect, SocketId};
use crate::client::Connection;
use crate::protocol::Session;
use crate::shard::{ConnectionKey, Event};

/// Outputs are encoded in pieces of this size, so a slow reader holds messages that others share, not copies.
const PIECE_BYTES: usize = 256 << 10;
/// How many connection timers fire in one turn.
const TIMER_BUDGET: usize = 1024;

impl Node {
    /// `listener` is an index into the configuration's listeners.
    pub fn handle_accepted(&mut self, listener: usize, address: SocketAddr, now: Now) -> SocketId {
        self.set_time(now);
        self.accepted_count += 1;
        let connection = Connection::new(ConnectionKey::new(self.core, self.accepted_count), now);
        SocketId(self.admit(Box::new(Peer::new(connection, Session::new(listener, address, &self.context)))))
    }

    pub(super) fn admit(&mut self, peer: Box<Peer>) -> usize {
        let key = peer.connection.key();
        let slot = self.peers.insert(peer);
        self.slots.insert(key, slot);
        self.mark_unflushed(slot);
        slot
    }

    pub(super) fn dismiss(&mut self, slot: usize) -> Box<Peer> {
        let mut peer = self.peers.remove(slot);
        self.unweigh(slot, &mut peer);
        self.slots.remove(&peer.connection.key());
        self.held_back.remove(&slot);
        peer
    }

    /// Takes all of `bytes`, and keeps any partial frame itself.
    pub fn handle_bytes(&mut self, SocketId(slot): SocketId, bytes: &[u8], now: Now) {
        self.set_time(now);
        let peer = &mut *self.peers[slot];
        peer.session.handle_bytes(bytes, &mut peer.connection, &mut self.context);
        peer.is_paused = !peer.wants_bytes();
        self.mark_unflushed(slot);
        // While the messages are still in the processor's cache.
        self.run_errands();
    }

    /// When false, the socket is not read until [`SocketEffect::Resume`].
    pub fn wants_bytes(&self, SocketId(slot): SocketId) -> bool {
        !self.peers[slot].is_paused
    }

    /// Comes once for each socket that does not depart: at its end, on an error, or after [`SocketEffect::Close`].
    pub fn handle_closed(&mut self, SocketId(slot): SocketId, now: Now) {
        self.set_time(now);
        let peer = &mut self.peers[slot];
        (peer.socket, peer.out, peer.written) = (Socket::Gone, Vec::new(), 0);
        self.effects.retain(|(socket, _)| socket.0 != slot);
        self.mark_unflushed(slot);
        self.cancel_departure(slot);
    }

    pub fn poll_socket(&mut self) -> Option<(SocketId, SocketEffect)> {
        self.effects.pop_front()
    }

    /// The next bytes to write. More may follow once these are written.
    pub fn output(&mut self, SocketId(slot): SocketId) -> &[u8] {
        let peer = &mut *self.peers[slot];
        if peer.out.is_empty() && peer.session.has_output(&peer.connection) {
            peer.out = mem::take(&mut self.spare_buffer);
            peer.session.write_output(&mut peer.out, PIECE_BYTES, &mut peer.connection, self.context.now);
            let is_timer_late =
                peer.deadline_ms().is_some_and(|deadline_ms| peer.timer_ms.is_none_or(|set_ms| deadline_ms < set_ms));
            if peer.connection.needs_flush() || peer.session.needs_flush() || peer.is_paused || is_timer_late {
                self.mark_unflushed(slot);
            }
        }
        let peer = &self.peers[slot];
        &peer.out[peer.written..]
    }

    pub fn handle_written(&mut self, SocketId(slot): SocketId, count: usize) {
        let peer = &mut self.peers[slot];
        peer.written += count;
        if peer.written == peer.out.len() {
            let mut buffer = mem::take(&mut peer.out);
            peer.written = 0;
            if buffer.capacity() <= 4 * PIECE_BYTES {
                buffer.clear();
                self.spare_buffer = buffer;
            }
            self.weigh(slot);
        }
    }

    /// Hands an event to a connection of this core. One that has ended needs none.
    #[inline]
    pub(super) fn deliver(&mut self, connection: ConnectionKey, event: Event) {
        let Some(&slot) = self.slots.get(&connection) else { return self.deliver_to_guest(connection, event) };
        let peer = &mut *self.peers[slot];
        match &mut peer.departure {
            Some(departure) => departure.events.push(event),
            None => peer.connection.handle_event(event, &mut self.context),
        }
        self.mark_unflushed(slot);
    }

    #[inline]
    pub(super) fn mark_unflushed(&mut self, slot: usize) {
        if !mem::replace(&mut self.peers[slot].is_unflushed, true) {
            self.unflushed.push(slot);
        }
    }

    pub(super) fn fire_timers(&mut self) {
        let mut budget = TIMER_BUDGET;
        while let Some(connection) = self.timers.pop(self.context.now.mono_ms, &mut budget) {
            self.guests.wake(connection);
            if let Some(&slot) = self.slots.get(&connection) {
                self.peers[slot].timer_ms.take_if(|set_ms| *set_ms <= self.context.now.mono_ms);
                self.mark_unflushed(slot);
            }
        }
    }

    #[inline]
    pub(super) fn flush_peers(&mut self) {
        for slot in self.unflushed.drain(..) {
            // A peer that has left may still be listed, and its slot may have gone to another.
            let Some(peer) = self.peers.get_mut(slot).filter(|peer| peer.is_unflushed) else { continue };
            peer.is_unflushed = false;
            if peer.departure.is_none() {
                peer.flush(&mut self.context);
                // At once, because the shard may find room later in this very turn.
                if peer.connection.is_held_back() {
                    self.held_back.insert(slot);
                }
            }
            if !mem::replace(&mut peer.is_touched, true) {
                self.touched.push(slot);
            }
        }
    }

    /// Comes once a turn, after all errands, so each socket gets one write.
    pub(super) fn attend_to_sockets(&mut self) {
        let mut touched = mem::take(&mut self.touched);
        touched.drain(..).for_each(|slot| self.attend_to(slot));
        self.touched = touched;
    }

    #[inline]
    fn attend_to(&mut self, slot: usize) {
        self.weigh(slot);
        let peer = &mut *self.peers[slot];
        peer.is_touched = false;
        if peer.departure.is_some() {
            return self.advance_departure(slot);
        }
        let key = peer.connection.key();
        if let Some(deadline_ms) =
            peer.deadline_ms().filter(|&deadline_ms| peer.timer_ms.is_none_or(|set_ms| deadline_ms < set_ms))
        {
            peer.timer_ms = Some(deadline_ms);
            self.timers.insert(deadline_ms, key);
        }
        let mut tell_driver = |effect| self.effects.push_back((SocketId(slot), effect));
        let must_close = peer.socket == Socket::Open && (self.is_stopping || peer.must_close());
        match peer.socket {
            Socket::Open if must_close => {
                (peer.socket, peer.is_paused) = (Socket::Closing, true);
                tell_driver(SocketEffect::Close);
            }
            Socket::Open => {
                if peer.out.is_empty() && peer.session.has_output(&peer.connection) {
                    tell_driver(SocketEffect::Write);
                }
                let is_paused = !peer.wants_bytes();
                if mem::replace(&mut peer.is_paused, is_paused) && !is_paused {
                    tell_driver(SocketEffect::Resume);
                }
                self.consider_moving(slot);
            }
            Socket::Gone if peer.connection.is_finished() && !peer.session.has_backlog() => {
                if self.dismiss(slot).moved_ms.is_some() {
                    self.post_to_all(|| Letter::Gone(key));
                }
            }
            Socket::Gone | Socket::Closing => {}
        }
    }
}
