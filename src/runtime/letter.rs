//! What the runtime's threads say to each other.

use std::{net::SocketAddr, sync::Arc};

use super::{ServeError, mailbox::Mailbox, port::Connection};
use crate::{
    node::{Mail, SocketId, Traveller},
    security::Security,
    shard::Ticket,
    store::disk::Completion,
};

/// The one thing that a core waits for.
pub type Inbox = Mailbox<Letter>;

pub enum Letter {
    Mail(Vec<Mail>),
    Accepted {
        connection: Connection,
        listener: usize,
        peer: SocketAddr,
    },
    Moved {
        connection: Connection,
        traveller: Box<Traveller>,
    },
    /// A hint, like `Writable`: the socket may have gone since, and another may have its id.
    Readable(SocketId),
    Writable(SocketId),
    Disk(Completion),
    Alarm,
    /// Users, rights and certificates, at the start and after each reload.
    Security(Arc<Security>),
    /// Whether the password is right, or `None` if it could not be checked now.
    PasswordChecked(Ticket, Option<bool>),
    /// The core is to make for this stage, and answer with [`Event::Reached`].
    Reach(Stage),
}

/// A point in the broker's life that every core reaches before any goes on to the next.
#[derive(Clone, Copy)]
pub enum Stage {
    /// The node can take connections.
    Ready,
    /// Its connections are closed and their work is settled.
    Quiet,
    /// Its store is closed.
    Closed,
}

/// What the supervisor hears.
pub enum Event {
    Reached,
    Failed(ServeError),
    Signal,
    /// SIGHUP.
    Reload,
}
