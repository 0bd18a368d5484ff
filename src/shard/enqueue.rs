//! Puts a message into its queue, its topic's subscriptions or the scheduler.

use smallvec::SmallVec;

use super::advisory::About;
use super::destination::DestinationKey;
use super::discard::Reason;
use super::stored::put_for;
use super::{Answer, Resend, Send, SendKind, Shard, Ticket};
use crate::message::{Message, has_expired};
use crate::store::{ListId, Origin, Put, Seq};

#[inline]
fn origin_of(send: &Send) -> Origin {
    let id = send.message.id();
    Origin {
        producer: id.producer.stable_hash(send.target.stable_hash() ^ send.message.sender_mark()),
        sequence: id.sequence as u64,
    }
}

/// What a send's confirmation waits for.
pub(super) enum Receipt {
    Nothing,
    /// The sync, or a consumer that settles this entry first.
    SyncOrSettlement(Seq),
    Sync,
}

impl Shard {
    #[inline]
    pub(super) fn handle_send(&mut self, send: Send, ticket: Option<Ticket>) {
        // A consumer that saw the message before a crash would get the client's resend as well.
        let receipt = self.enqueue(&send, send.resend != Resend::Never);
        match (ticket, receipt) {
            (None, _) => {}
            (Some(ticket), Receipt::Nothing) => self.answer_applied(ticket),
            (Some(ticket), Receipt::SyncOrSettlement(seq)) => {
                self.waiters.await_send(self.store.request_sync(), seq, ticket)
            }
            (Some(ticket), Receipt::Sync) => self.waiters.await_sync(self.store.request_sync(), ticket),
        }
    }

    /// A connection has only so many bytes unconfirmed, so waiting for a disk that lags slows its producers down.
    pub(super) fn answer_applied(&mut self, ticket: Ticket) {
        if self.store.is_congested() {
            self.waiters.await_sync(self.store.request_sync(), ticket);
        } else {
            self.review_room();
            self.out.answer(ticket, Answer::Done);
        }
    }

    /// Whether this is a failover client's second copy of a message.
    #[inline]
    pub(super) fn is_resent(&self, send: &Send) -> bool {
        send.resend == Resend::Maybe && self.store.has_seen(origin_of(send))
    }

    #[inline]
    pub(super) fn enqueue(&mut self, send: &Send, hidden_until_synced: bool) -> Receipt {
        let Send { target, message, .. } = send;
        if self.is_resent(send) {
            // The original may still be on its way to the disk.
            return Receipt::Sync;
        }
        let origin = (send.resend != Resend::Never).then(|| origin_of(send));
        if let SendKind::Job { due_ms, repeats } = send.kind {
            self.add_job(message, due_ms, repeats, origin);
            return Receipt::Sync;
        }
        let Some(key) = self.open(target) else { return Receipt::Nothing };
        let persistent = message.is_persistent() && self.is_stored(target);
        let put =
            Put { persistent, hidden_until_synced: hidden_until_synced && persistent, origin, ..put_for(message) };

        let state = &mut self.destinations[key];
        let wanted = state.wanted.as_ref().filter(|wanted| send.kind == SendKind::IfWanted && !wanted.is_empty());
        if wanted
            .is_some_and(|wanted| !wanted.iter().any(|selector| selector.as_ref().is_none_or(|it| it.matches(message))))
        {
            return Receipt::Nothing;
        }
        state.counters.count_arrival(message);
        state.active_ms = self.now.mono_ms;
        let list = state.list;
        self.advise_arrival(key, message);

        let receipt = if !target.kind().is_topic() {
            let seq = self.put(&[list], message, put);
            if persistent { Receipt::SyncOrSettlement(seq) } else { Receipt::Nothing }
        } else if let SendKind::Retry(subscription) = send.kind {
            self.put_retry(key, subscription, message, put)
        } else {
            self.fan_out(key, send, put)
        };
        self.check_full(key, message);
        receipt
    }

    /// If the subscription has been deleted since, the message goes with it.
    #[cold]
    fn put_retry(&mut self, topic: DestinationKey, subscription: u64, message: &Message, put: Put) -> Receipt {
        let is_it = |&list: &ListId| self.durable_name(list).is_some_and(|name| name.stable_hash() == subscription);
        if let Some(list) = self.destinations[topic].subscriptions.iter().copied().find(is_it) {
            self.subscriptions[list].enqueued += 1;
            self.put(&[list], message, put);
        }
        Receipt::Sync
    }

    /// The message is stored once, for all the durable subscriptions that want it.
    #[inline]
    fn fan_out(&mut self, topic: DestinationKey, send: &Send, put: Put) -> Receipt {
        let message = &send.message;
        // No space was set aside for a passing message, nor for the resend filter's note of it.
        let is_logged = put.persistent && !send.is_passing;
        if message.is_expired(self.now.wall_ms) {
            self.destinations[topic].counters.expired += 1;
            self.advise_message(About::Expired, topic, message);
            // The wall clock may be set back before a resend comes.
            put.origin.into_iter().for_each(|origin| self.store.note_seen(origin, is_logged));
            return Receipt::Nothing;
        }
        let retains = self.record_history(topic, message);
        let mut stored: SmallVec<[ListId; 8]> = SmallVec::new();
        let mut unstored: SmallVec<[ListId; 8]> = SmallVec::new();
        for index in 0..self.destinations[topic].subscriptions.len() {
            let list = self.destinations[topic].subscriptions[index];
            let subscription = &mut self.subscriptions[list];
            if !subscription.filter.accepts(message, message.redeliveries()) {
                continue;
            }
            subscription.enqueued += 1;
            match (subscription.durable.is_some(), subscription.consumer) {
                // A passing message may meet a subscription that is too new to have been confirmed.
                (true, _) if is_logged => stored.push(list),
                (false, Some(consumer)) if self.may_skip_queue(list, consumer) => {
                    self.deliver_directly(consumer, topic, message)
                }
                _ => unstored.push(list),
            }
        }
        if !unstored.is_empty() {
            self.put(&unstored, message, put_for(message));
        }
        if stored.is_empty() {
            // Or a resend would reach the subscribers again, and one that has come since out of order.
            put.origin.into_iter().for_each(|origin| self.store.note_seen(origin, is_logged));
            return if retains && put.persistent { Receipt::Sync } else { Receipt::Nothing };
        }
        self.put(&stored, message, put);
        Receipt::Sync
    }

    #[inline]
    pub(super) fn put(&mut self, lists: &[ListId], message: &Message, put: Put) -> Seq {
        let seq = self.store.put(lists, message, put);
        match &mut self.parts.held {
            Some(held) => held.extend(lists.iter().map(|&list| (list, seq))),
            None => lists.iter().for_each(|&list| self.note_waiting(list, seq, put.due_ms)),
        }
        seq
    }

    /// An entry has become available.
    #[inline]
    pub(super) fn note_waiting(&mut self, list: ListId, seq: Seq, due_ms: u64) {
        if self.scheduler.list == Some(list) {
            return self.note_job(seq, due_ms);
        }
        if has_expired(due_ms, self.now.wall_ms) {
            self.discard(list, seq, Reason::Expired);
        } else if due_ms > 0 {
            self.arm_sweep(list);
        }
        self.make_runnable(list);
    }
}
