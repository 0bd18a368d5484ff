//! Applies a client's acknowledgements to its unacked deliveries, and tells the shards.
//!
//! An ack that matches nothing is common after a reconnect. It is ignored, except that it fails its transaction.

use std::ops::Range;
use std::sync::Arc;

use super::{Connection, Context, DeliveryId, EndpointId, Errand, Receipt, Refusal, RefusalKind, TransactionId};
use crate::shard::{Ack, ConsumerHandle, ConsumerKey, Outcome, Request};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AckKind {
    Consumed,
    /// The application has taken everything up to the last message, but not settled it.
    Taken,
    /// As `Taken`, from a client that also reports expired messages this way.
    TakenOrExpired,
    /// The client has replayed them to the application.
    Replayed,
    /// Back to their queue, for any consumer. See [`Connection::can_give_back`].
    GivenBack {
        was_seen: bool,
    },
    Poisoned(Arc<str>),
    Expired,
}

/// Covers the deliveries from `first`, or from the oldest, to `last`.
#[derive(Debug)]
pub struct Acknowledgement {
    pub consumer: EndpointId,
    pub kind: AckKind,
    pub first: Option<DeliveryId>,
    pub last: DeliveryId,
    /// How many messages the client believes that is.
    pub count: Option<usize>,
    pub transaction: Option<TransactionId>,
}

impl Connection {
    #[inline]
    pub fn acknowledge(&mut self, ack: Acknowledgement, receipt: Option<Receipt>, context: &mut Context) {
        // An ack can cross the connection's close, which has already given its message back.
        if self.identity.is_none() {
            return self.confirm(receipt, context);
        }
        self.command(receipt, context, |this, context| {
            let handle = this.consumer_ids.get(&ack.consumer).copied();
            let mut is_lost = handle.is_none_or(|handle| !this.consumers[handle].is_fire_and_forget);
            if let Some(handle) = handle {
                // From the back, so that the earlier positions stay valid.
                for positions in this.covered(handle, &ack).into_iter().rev().filter(|it| !it.is_empty()) {
                    is_lost = false;
                    this.apply_ack(handle, positions, &ack, context)?;
                }
            }
            // The message is back in its queue, so committing what came of it would have the work done twice.
            if let (true, AckKind::Consumed, Some(transaction)) = (is_lost, &ack.kind, &ack.transaction) {
                let refusal = RefusalKind::Illegal.because("It acknowledged a message that its consumer no longer has");
                this.fail_transaction(transaction, &refusal);
            }
            this.confirm_synced(receipt, context);
            Ok(())
        });
    }

    /// A range that cannot be trusted covers only the two messages that it names: the application may not have
    /// seen those between. That happens after a reconnect, and with clients that reorder their prefetch.
    #[inline]
    fn covered(&mut self, handle: ConsumerHandle, ack: &Acknowledgement) -> [Range<usize>; 2] {
        let consumer = &self.consumers[handle];
        let Some((last, is_current)) = consumer.unacked.find(ack.last) else { return [0..0, 0..0] };
        let first = match ack.first {
            Some(first) if first == ack.last => Some(last),
            Some(first) => consumer.unacked.find(first).map(|(position, _)| position),
            None => None,
        };
        let start = first.unwrap_or(0);
        let length = (last + 1).saturating_sub(start);
        let is_sound = match ack.count {
            _ if start > last => false,
            Some(count) if !is_current => count == length,
            Some(count) => {
                count >= length || ack.first.is_none() || ack.transaction.is_some() || consumer.is_fire_and_forget
            }
            None => true,
        };
        if is_sound || (is_current && matches!(ack.kind, AckKind::Taken | AckKind::TakenOrExpired)) {
            return [0..0, start.min(last)..last + 1];
        }
        let (low, high) = (first.unwrap_or(last).min(last), first.unwrap_or(last).max(last));
        if is_current {
            self.release(handle, low..high);
        }
        [low..high.min(low + 1), high..high + 1]
    }

    #[inline]
    fn apply_ack(
        &mut self,
        handle: ConsumerHandle,
        positions: Range<usize>,
        ack: &Acknowledgement,
        context: &mut Context,
    ) -> Result<(), Refusal> {
        let consumer = &mut self.consumers[handle];
        let entries = &mut consumer.unacked.entries;
        let numbers = entries[positions.start].id.number..=entries[positions.end - 1].id.number;
        match (&ack.kind, &ack.transaction) {
            (AckKind::Consumed, None) => self.settle(handle, positions, Outcome::Consumed, context),
            (AckKind::Consumed, Some(transaction)) => {
                self.extend_window(handle, positions);
                self.ack_in_transaction(transaction, handle, numbers)?;
            }
            (AckKind::Poisoned(cause), None) => {
                self.settle(handle, positions, Outcome::Poisoned(cause.clone()), context)
            }
            (AckKind::Poisoned(_), Some(_)) => {
                return Err(RefusalKind::Illegal.because("A poison ack cannot be transacted"));
            }
            (AckKind::Expired, _) => self.settle(handle, positions, Outcome::Expired, context),
            (&AckKind::GivenBack { was_seen }, _) => {
                self.settle(handle, positions, Outcome::GivenBack { was_seen }, context)
            }
            (AckKind::Replayed, _) => {
                entries.range_mut(positions).for_each(|entry| entry.replays = entry.replays.saturating_add(1))
            }
            (AckKind::TakenOrExpired, _)
                if ack.count == Some(1)
                    && (1..=context.now.wall_ms).contains(&entries[positions.end - 1].expiration_ms) =>
            {
                self.settle(handle, positions.end - 1..positions.end, Outcome::Expired, context);
            }
            (AckKind::Taken | AckKind::TakenOrExpired, _) => {
                let newly_taken = consumer.unacked.positions(&(consumer.taken_through + 1..=*numbers.end()));
                consumer.taken_through = consumer.taken_through.max(*numbers.end());
                self.extend_window(handle, newly_taken.start.min(newly_taken.end)..newly_taken.end);
            }
        }
        Ok(())
    }

    fn extend_window(&mut self, handle: ConsumerHandle, positions: Range<usize>) {
        if self.consumers[handle].extends_window {
            self.release(handle, positions);
        }
    }

    /// Frees the places that these deliveries take up in the window.
    #[inline]
    fn release(&mut self, handle: ConsumerHandle, positions: Range<usize>) {
        let consumer = &mut self.consumers[handle];
        for entry in consumer.unacked.entries.range_mut(positions).filter(|entry| entry.is_in_window) {
            entry.is_in_window = false;
            consumer.credit.note_freed(entry.shard);
        }
        self.unbalance(handle);
    }

    #[inline]
    pub(super) fn forget(&mut self, handle: ConsumerHandle, positions: Range<usize>) {
        self.release(handle, positions.clone());
        self.consumers[handle].unacked.entries.drain(positions);
    }

    #[inline]
    fn settle(&mut self, handle: ConsumerHandle, positions: Range<usize>, outcome: Outcome, context: &mut Context) {
        let consumer = ConsumerKey { connection: self.key, handle };
        for (shard, tags) in self.consumers[handle].unacked.runs(positions.clone()) {
            self.post_ack(shard, Ack { consumer, tags }, outcome.clone(), context);
        }
        self.forget(handle, positions);
    }

    /// Acks that come one by one in one read reach the shard as one.
    #[inline]
    pub(super) fn post_ack(&mut self, shard: usize, ack: Ack, outcome: Outcome, context: &mut Context) {
        match context.errands.last_mut() {
            Some(Errand::Shard(other, Request::Settle(last, same)))
                if (*other, last.consumer, last.tags.end) == (shard, ack.consumer, ack.tags.start)
                    && *same == outcome =>
            {
                last.tags.end = ack.tags.end;
            }
            _ => self.replies.tell(shard, Request::Settle(ack, outcome), context),
        }
    }
}
