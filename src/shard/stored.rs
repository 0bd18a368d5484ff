//! What an entry's fields mean in each kind of list. `storage-format.md` fixes these values.
//!
//! Jobs and staged sends have no use for a priority, so that field says what they are.

use super::{Resend, Send, SendKind};
use crate::message::{Destination, Draft, Message};
use crate::store::{Entry, Put};

const KIND: u8 = 0b0011;
const IF_WANTED: u8 = 1;
const JOB: u8 = 2;
const REPEATING_JOB: u8 = 3;
const MAY_BE_RESENT: u8 = 0b0100;
pub const PREPARED: u8 = 8;
pub const COMMITTED: u8 = 9;

/// How a message is listed if it is not stored.
#[inline]
pub fn put_for(message: &Message) -> Put {
    Put {
        due_ms: message.expiration_ms(),
        priority: message.priority(),
        redeliveries: message.redeliveries(),
        ..Put::default()
    }
}

pub fn job_put(due_ms: u64, repeats: bool) -> Put {
    Put { due_ms: due_ms.max(1), priority: repeats.into(), ..Put::default() }
}

pub fn repeats(job: Entry) -> bool {
    job.priority() != 0
}

pub fn staged_put(send: &Send) -> Put {
    let (kind, due_ms) = match send.kind {
        SendKind::Plain => (0, 0),
        SendKind::IfWanted => (IF_WANTED, 0),
        SendKind::Retry(_) => unreachable!("only clients' sends are staged"),
        SendKind::Job { due_ms, repeats } => (if repeats { REPEATING_JOB } else { JOB }, due_ms),
    };
    let resent = if send.resend == Resend::Never { 0 } else { MAY_BE_RESENT };
    // It counts only with the unit that decides its branch, so it can share that one's sync.
    Put { persistent: send.is_persistent(), due_ms, priority: kind | resent, may_linger: true, ..Put::default() }
}

pub fn staged_send(entry: Entry, message: Message) -> Send {
    let kind = match entry.priority() & KIND {
        0 => SendKind::Plain,
        IF_WANTED => SendKind::IfWanted,
        job => SendKind::Job { due_ms: entry.due_ms(), repeats: job == REPEATING_JOB },
    };
    let resend = if entry.priority() & MAY_BE_RESENT == 0 { Resend::Never } else { Resend::Later };
    Send { resend, ..Send::new(message.destination().first_part(), message, kind) }
}

/// Whether an entry of a branch is a send, and not a marker.
pub fn is_staged(entry: &Entry) -> bool {
    entry.priority() < PREPARED
}

/// The entry that says a branch is [`PREPARED`] or [`COMMITTED`].
pub fn marker(outcome: u8) -> (Message, Put) {
    (Draft::new(&Destination::queue("marker")).build(), Put { priority: outcome, ..Put::default() })
}
