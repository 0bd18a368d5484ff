//! The outcomes that a client gives its deliveries.

use super::channel::{self, Unsettled};
use super::codec::{Disposition, Encoder, Outcome, State, code, say};
use super::fault::{Condition, Fault};
use super::link::{LinkKey, Role};
use super::{Amqp, Turn};
use crate::client::{AckKind, Acknowledgement, DeliveryId, TransactionId};

/// A dead letter's cause is cut to this length.
const CAUSE_BYTES_MAX: usize = 1024;

impl Amqp {
    #[inline]
    pub(super) fn handle_disposition(
        &mut self,
        number: u16,
        disposition: Disposition,
        turn: &mut Turn<'_>,
    ) -> Result<(), Fault> {
        let Disposition { is_receiver, first, last, is_settled, state: State { transaction, outcome } } = disposition;
        let channel = channel::find(&mut self.channels, number)?;
        // The broker settles what it is sent as it answers, so a sender has nothing to add.
        if !is_receiver || (!is_settled && outcome.is_none()) {
            return Ok(());
        }
        let positions = channel.positions(first, last);
        let transaction = transaction.filter(|_| outcome == Some(Outcome::Accepted));
        if let Some(id) = transaction {
            let unknown =
                || Condition::UNKNOWN_TRANSACTION.because("a delivery was accepted in a transaction that is not open");
            let open = self.transactions.get_mut(&id).filter(|open| !open.is_ending).ok_or_else(unknown)?;
            for entry in channel.unsettled.range_mut(positions.clone()).filter(|entry| entry.transaction.is_none()) {
                entry.transaction = Some(id);
                acknowledge(entry.link, entry.delivery, AckKind::Consumed, Some(id), turn);
            }
            if !is_settled {
                open.has_unsettled = true;
                return Ok(());
            }
        }
        let entries: smallvec::SmallVec<[_; 4]> = channel.unsettled.drain(positions).collect();
        for entry in entries {
            match entry.transaction.and_then(|id| self.transactions.get_mut(&id)) {
                Some(open) => open.settled.push(entry),
                None => self.apply_outcome(entry, outcome.as_ref(), turn),
            }
        }
        if let Some(outcome) = outcome.filter(|_| !is_settled) {
            write_disposition(number, false, first, last, turn, |state| outcome.write(state));
        }
        Ok(())
    }

    /// Without an outcome or the link's default one, a message comes back when its link ends.
    #[inline]
    pub(super) fn apply_outcome(&mut self, entry: Unsettled, outcome: Option<&Outcome>, turn: &mut Turn<'_>) {
        let Unsettled { link: key, delivery, copy, .. } = entry;
        let Some(Role::Outlet(outlet)) = self.links.get_mut(key).map(|link| &mut link.role) else { return };
        let poisoned = |cause: &str| {
            let cause = &cause[..cause.floor_char_boundary(CAUSE_BYTES_MAX)];
            AckKind::Poisoned(format!("java.lang.Throwable: Rejected by its consumer: {cause}").into())
        };
        let kind = match outcome.or(outlet.default_outcome.as_ref()) {
            None => return,
            Some(Outcome::Accepted) => AckKind::Consumed,
            Some(Outcome::Rejected(cause)) => poisoned(cause),
            Some(Outcome::Modified { is_undeliverable_here: true, .. }) => poisoned("undeliverable here"),
            Some(&Outcome::Modified { has_failed, .. }) => AckKind::GivenBack { was_seen: has_failed },
            Some(Outcome::Released) => AckKind::GivenBack { was_seen: false },
        };
        if let (&AckKind::GivenBack { was_seen }, Some(mut copy)) = (&kind, copy) {
            copy.redeliveries = copy.redeliveries.saturating_add(was_seen.into());
            let position = outlet.waiting.partition_point(|other| other.number < copy.number);
            outlet.waiting.insert(position, copy);
            return self.review(key, turn);
        }
        acknowledge(key, delivery, kind, None, turn);
    }
}

#[inline]
pub(super) fn acknowledge(
    link: LinkKey,
    delivery: DeliveryId,
    kind: AckKind,
    transaction: Option<i64>,
    turn: &mut Turn<'_>,
) {
    let transaction = transaction.map(TransactionId::Local);
    let ack = Acknowledgement {
        consumer: link.into(),
        kind,
        first: Some(delivery),
        last: delivery,
        count: Some(1),
        transaction,
    };
    turn.connection.acknowledge(ack, None, turn.context);
}

/// Settles the deliveries from `first` to `last`.
#[inline]
pub(super) fn write_disposition(
    channel: u16,
    as_receiver: bool,
    first: u32,
    last: u32,
    turn: &mut Turn<'_>,
    state: impl FnOnce(&mut Encoder<'_>),
) {
    say(&mut turn.wire.own_frames, channel, code::DISPOSITION, |fields| {
        state(fields.bool(as_receiver).uint(first).uint(last).bool(true))
    });
}
