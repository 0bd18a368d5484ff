//! The thread that checks passwords against their hashes, so that no core does.

use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::{io, thread};

use super::letter::{Inbox, Letter};
use crate::security::PasswordCheck;
use crate::shard::Ticket;

/// Logins past this many are told to try again.
const WAITING_MAX: usize = 4096;

pub struct PasswordChecker(SyncSender<(PasswordCheck, Ticket, Arc<Inbox>)>);

impl PasswordChecker {
    /// One thread, so a flood of guesses takes one CPU and the memory of one hash.
    pub fn spawn() -> io::Result<Self> {
        let (sender, checks) = mpsc::sync_channel::<(PasswordCheck, Ticket, Arc<Inbox>)>(WAITING_MAX);
        thread::Builder::new().name("passwords".into()).spawn(move || {
            for (check, ticket, inbox) in checks {
                inbox.post(Letter::PasswordChecked(ticket, Some(check.run())));
            }
        })?;
        Ok(Self(sender))
    }

    pub fn submit(&self, check: PasswordCheck, ticket: Ticket, inbox: &Arc<Inbox>) {
        if self.0.try_send((check, ticket, Arc::clone(inbox))).is_err() {
            inbox.post(Letter::PasswordChecked(ticket, None));
        }
    }
}
