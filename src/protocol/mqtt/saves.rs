//! Keeps a lasting session in its client id's memo, and so makes QoS 2 exactly once across a crash.
//!
//! No step of an exchange takes effect before the memo that records it is on disk:
//!
//! | The memo says | Before | Or else, after a crash |
//! |---|---|---|
//! | Which id the client's message was given | It is stored | Its resend would not be known as one |
//! | That the client has released it | PUBCOMP | The next message with its packet id would be dropped |
//! | The packet id of a message for the client | PUBLISH | It would come again under another |
//! | That the client has received it | PUBREL | It would come again after the client has let go of the id |
//!
//! A memo is stored only after the acks before it, so it never forgets a message that could still come back. All the
//! steps of one round share a save.

use std::collections::VecDeque;

use super::arrivals::Arrivals;
use super::packet::write_step;
use super::session::{Awaited, Mqtt};
use super::subscriptions::Filter;
use super::wire::{Result, write_binary};
use crate::client::{Connection, Context, Memo};
use crate::message::wire::{Reader, Writer};

pub(super) const NEVER_EXPIRES: u32 = u32::MAX;

/// The packets that wait for saves. The windows of their consumers and of the replies bound them.
#[derive(Default)]
pub(super) struct Saves {
    /// There is one if the session has changed since the last save began.
    due: Option<Vec<u8>>,
    under_way: VecDeque<Vec<u8>>,
}

impl Saves {
    #[inline]
    pub fn is_due(&self) -> bool {
        self.due.is_some()
    }

    /// Where to write a packet that may leave only when every change so far is on disk.
    #[inline]
    pub fn in_line<'a>(&'a mut self, out: &'a mut Vec<u8>) -> &'a mut Vec<u8> {
        self.due.as_mut().or(self.under_way.back_mut()).unwrap_or(out)
    }

    pub fn finish_oldest(&mut self, out: &mut Vec<u8>) {
        out.append(&mut self.under_way.pop_front().expect("each save has one reply"));
    }
}

/// What a memo's stored part holds.
#[derive(Default)]
pub(super) struct Saved<'a> {
    pub filters: Vec<Filter>,
    pub arrivals: Arrivals,
    pub flights: &'a [u8],
}

impl<'a> Saved<'a> {
    pub fn decode(memo: Option<&'a Memo>) -> Result<Self> {
        let reader = &mut Reader::new(memo.map_or(&[], |memo| &memo.stored));
        let filters = std::iter::from_fn(|| Filter::read(reader).transpose()).collect::<Result<_>>()?;
        let arrivals = if reader.rest().is_empty() { &[] } else { reader.long_run()? };
        Ok(Self { filters, arrivals: Arrivals::decode(arrivals)?, flights: reader.rest() })
    }
}

impl Mqtt {
    /// An exchange at QoS 2 has moved on.
    pub(super) fn note_change(&mut self) {
        if self.subscriptions.is_lasting {
            self.saves.due.get_or_insert_default();
        }
    }

    /// Sends a PUBREL or a PUBCOMP. As a reply, it counts against a client that does not read.
    pub(super) fn step_once_saved(
        &self,
        kind: u8,
        id: u16,
        out: &mut Vec<u8>,
        connection: &mut Connection,
        context: &mut Context,
    ) {
        if self.subscriptions.is_lasting {
            connection.confirm(Awaited::Packet(kind, id).receipt(), context)
        } else {
            write_step(out, kind, id)
        }
    }

    #[inline]
    pub(super) fn save_changes(&mut self, connection: &mut Connection, context: &mut Context) {
        if let Some(packets) = self.saves.due.take() {
            self.saves.under_way.push_back(packets);
            self.save(Awaited::Save, connection, context);
        }
    }

    /// Stores a lasting session. In any case, `awaited` is answered once all before it is done.
    pub(super) fn save(&self, awaited: Awaited, connection: &mut Connection, context: &mut Context) {
        if !self.subscriptions.is_lasting {
            return connection.confirm(awaited.receipt(), context);
        }
        let ([at_qos_2, at_qos_1], mut stored) = (self.flights.encode(), self.subscriptions.encode());
        // No filter is empty, so this ends them.
        write_binary(&mut stored, &[]);
        Writer(&mut stored).long_run(&self.arrivals.encode()).raw(&at_qos_2);
        let lifetime_s = Some(self.expiry_s).filter(|&expiry_s| expiry_s != NEVER_EXPIRES);
        let memo = Memo { stored: stored.into(), volatile: at_qos_1.into(), lifetime_s };
        connection.keep_memo(Some(memo), awaited.receipt(), context);
    }
}
