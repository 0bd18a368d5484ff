//! Connections that have no socket, through which another thread of the broker sends and receives like any client.
//!
//! A guest stays on the core that took it in. Its host gives one command at a time, and waits for the reply.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use foldhash::HashMap;

use super::mail::Letter;
use super::{Mail, Node};
use crate::client::{Connection, Context, Output};
use crate::shard::{ConnectionKey, Event};

pub type GuestCommand = Box<dyn FnOnce(&mut Connection, &mut Context) + Send>;

pub enum Visit {
    /// With the way back for its outputs, which must not block.
    Arrive(Box<dyn Fn(Output) + Send>),
    Command(GuestCommand),
    Leave,
}

impl fmt::Debug for Visit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Visit").finish_non_exhaustive()
    }
}

impl Mail {
    /// The host numbers its guests.
    pub fn visit(guest: u64, visit: Visit) -> Self {
        Self(Letter::Visit(guest, visit))
    }
}

#[derive(Default)]
pub(super) struct Guests {
    pub present: BTreeMap<ConnectionKey, Guest>,
    keys: HashMap<u64, ConnectionKey>,
    /// Those that have had input since they were last flushed.
    pub unflushed: BTreeSet<ConnectionKey>,
}

pub(super) struct Guest {
    pub connection: Connection,
    /// `None` once the host has left. The connection lingers until its work on the shards is wound up.
    host: Option<Box<dyn Fn(Output) + Send>>,
    timer_ms: Option<u64>,
}

impl Guests {
    pub fn wake_all(&mut self) {
        self.unflushed.extend(self.present.keys());
    }

    pub fn wake(&mut self, key: ConnectionKey) {
        self.unflushed.extend(self.present.contains_key(&key).then_some(key));
    }
}

impl Node {
    pub(super) fn handle_visit(&mut self, number: u64, visit: Visit) {
        let key = self.guests.keys.get(&number).copied();
        match (visit, key.and_then(|key| self.guests.present.get_mut(&key))) {
            (Visit::Arrive(host), _) if !self.is_stopping => {
                self.accepted_count += 1;
                let connection = Connection::new(ConnectionKey::new(self.core, self.accepted_count), self.context.now);
                self.guests.keys.insert(number, connection.key());
                self.guests.present.insert(connection.key(), Guest { connection, host: Some(host), timer_ms: None });
            }
            (Visit::Command(command), Some(guest)) => command(&mut guest.connection, &mut self.context),
            (Visit::Leave, guest) => {
                guest.into_iter().for_each(|guest| guest.host = None);
                self.guests.keys.remove(&number);
            }
            (Visit::Arrive(_) | Visit::Command(_), _) => {}
        }
        key.into_iter().for_each(|key| self.guests.wake(key));
    }

    pub(super) fn deliver_to_guest(&mut self, key: ConnectionKey, event: Event) {
        if let Some(guest) = self.guests.present.get_mut(&key) {
            guest.connection.handle_event(event, &mut self.context);
            self.guests.wake(key);
        }
    }

    #[inline]
    pub(super) fn flush_guests(&mut self) {
        while let Some(key) = self.guests.unflushed.pop_first() {
            let Some(Guest { connection, host, timer_ms }) = self.guests.present.get_mut(&key) else { continue };
            if self.is_stopping || connection.poll_disconnect().is_some() {
                *host = None;
            }
            connection.resume_sends(&mut self.context);
            if host.is_none() {
                connection.wind_up(false, &mut self.context);
            }
            connection.flush(&mut self.context);
            if let Some(host) = host {
                std::iter::from_fn(|| connection.poll_output()).for_each(host);
                connection.flush(&mut self.context);
            } else if connection.is_finished() {
                self.guests.present.remove(&key);
                continue;
            }
            if std::mem::replace(timer_ms, connection.deadline_ms()) != *timer_ms {
                timer_ms.iter().for_each(|&deadline_ms| self.timers.insert(deadline_ms, key));
            }
        }
    }
}
