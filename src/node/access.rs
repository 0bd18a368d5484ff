//! The node's part in logins: it passes slow password checks to its driver, and reloads to its connections.

use std::sync::Arc;

use super::{Node, Now, SocketId};
use crate::security::{Access, PasswordCheck};
use crate::shard::{Answer, Event, RefusalKind, Ticket};

impl Node {
    /// Open connections are judged again by the new rules.
    pub fn set_access(&mut self, access: Arc<Access>) {
        self.context.access = access;
        self.guests.wake_all();
        for slot in self.peers.iter().map(|(slot, _)| slot).collect::<Vec<_>>() {
            self.mark_unflushed(slot);
        }
    }

    /// Comes before the first bytes of a TLS socket, with the subject of the client's certificate if it has one.
    pub fn handle_secured(&mut self, SocketId(slot): SocketId, subject: Option<String>) {
        self.peers[slot].connection.handle_secured(subject);
    }

    /// The driver runs each away from the core, and answers with [`Self::handle_password_checked`].
    pub fn poll_password_check(&mut self) -> Option<(PasswordCheck, Ticket)> {
        self.password_checks.pop_front()
    }

    /// `None` says that too many checks were waiting.
    pub fn handle_password_checked(&mut self, ticket: Ticket, is_match: Option<bool>, now: Now) {
        self.set_time(now);
        let answer = match is_match {
            Some(true) => Answer::Done,
            Some(false) => Answer::Absent,
            None => RefusalKind::NoSpace.because("Too many logins are waiting; try again").into(),
        };
        self.tell(ticket.connection, Event::Done(ticket.number, answer));
    }
}
