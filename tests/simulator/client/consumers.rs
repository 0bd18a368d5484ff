//! Consumers and browsers. A delivery is prefetched, then taken by the application, then acknowledged.

use std::collections::VecDeque;

use ringmq::message::{Destination, Message};
use ringmq::protocol::openwire::peer::{Ack, AckKind, Dispatch, Endpoint, Request, Subscription, Transaction};

use super::{Awaited, Client};
use crate::machine::Machine;
use crate::model::{CopyId, Model, Reader, Verdict};
use crate::routes;

/// The consumer that an application asks for.
#[derive(Clone, Debug)]
pub struct Wish {
    pub name: Destination,
    pub prefetch: i32,
    pub wants_red: Option<bool>,
    pub priority: i8,
    pub is_durable: bool,
    pub is_browser: bool,
}

impl Wish {
    pub fn of(name: &str) -> Self {
        let name = routes::named(name);
        Self { name, prefetch: 100, wants_red: None, priority: 0, is_durable: false, is_browser: false }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Settlement {
    /// One ack for all that was taken.
    Range,
    /// As `Range`, and waits for the sync.
    SyncedRange,
    /// An individual ack for the latest.
    Latest,
    Poison,
    InTransaction,
}

type Deliveries = VecDeque<(CopyId, Message)>;

pub(super) struct Consumer {
    wish: Wish,
    reader: Reader,
    prefetched: Deliveries,
    taken: Deliveries,
    /// Acknowledged in the client's transaction.
    claimed: Deliveries,
    is_pulling: bool,
    last_seen: i64,
}

impl Consumer {
    pub fn lasting_wish(&self) -> Option<Wish> {
        (!self.wish.is_browser && !self.wish.name.kind().is_temporary()).then(|| self.wish.clone())
    }

    /// After a rollback the library replays the messages by itself.
    pub fn end_transaction(&mut self, is_committed: bool) {
        let claimed = std::mem::take(&mut self.claimed);
        claimed.into_iter().rev().filter(|_| !is_committed).for_each(|delivery| self.taken.push_front(delivery));
    }
}

fn endpoint(id: i64) -> Endpoint {
    Endpoint { session: 1, value: id }
}

impl Client {
    pub fn consumer_ids(&self) -> Vec<i64> {
        self.connection.iter().flat_map(|connection| connection.consumers.keys().copied()).collect()
    }

    pub fn has_consumer(&self, is_it: impl Fn(&Wish) -> bool) -> bool {
        self.connection.iter().flat_map(|connection| connection.consumers.values()).any(|it| is_it(&it.wish))
    }

    fn consumer(&mut self, id: i64) -> &mut Consumer {
        self.connection().consumers.get_mut(&id).expect("the consumer is open")
    }

    pub fn open_consumer(&mut self, wish: Wish, model: &mut Model) -> i64 {
        let (id, link) = (self.next_serial(), self.connection().link);
        let durable = wish.is_durable.then(|| routes::durable_sink(&self.id));
        let mut reader = model.open_reader(link, &wish.name, wish.wants_red, durable);
        if wish.is_browser {
            model.begin_browse(&mut reader);
        }
        let subscription = Subscription {
            prefetch: wish.prefetch,
            selector: wish.wants_red.map(|red| if red { "red" } else { "NOT red" }),
            durable_name: wish.is_durable.then_some("durable"),
            is_browser: wish.is_browser,
            is_exclusive: wish.name.name() == routes::EXCLUSIVE,
            priority: wish.priority,
            ..Subscription::new(endpoint(id), &wish.name)
        };
        self.ask(Request::OpenConsumer(subscription), Awaited::Consumer(id));
        let (prefetched, taken, claimed) = Default::default();
        let consumer = Consumer { wish, reader, prefetched, taken, claimed, is_pulling: false, last_seen: -1 };
        self.connection().consumers.insert(id, consumer);
        id
    }

    /// It comes back without a window, and then gets its own.
    pub(super) fn restore_consumer(&mut self, wish: Wish, model: &mut Model) {
        let id = self.open_consumer(Wish { prefetch: 0, ..wish.clone() }, model);
        self.tell(Request::SetPrefetch { consumer: endpoint(id), destination: &wish.name, prefetch: wish.prefetch });
        self.consumer(id).wish = wish;
    }

    pub(super) fn finish_opening(&mut self, id: i64, machine: &Machine, model: &mut Model) {
        let Some(Consumer { wish, reader, .. }) = self.connection.as_ref().unwrap().consumers.get(&id) else { return };
        let Some(sink) = &reader.subscription else { return };
        let offline_since_ms = self.offline_since_ms.take_if(|_| wish.is_durable);
        let timeout = machine.config.cleanup.offline_durable_timeout;
        if offline_since_ms.zip(timeout).is_some_and(|(ms, max)| u128::from(model.elapsed_ms - ms) >= max.as_millis()) {
            model.give_up(sink);
        }
        model.subscribe(sink, &wish.name, wish.wants_red);
    }

    pub fn close_consumer(&mut self, id: i64, wants_reply: bool, model: &mut Model) {
        let consumer = self.connection().consumers.remove(&id).unwrap();
        let last_delivered = self.forget_consumer(consumer, model);
        let request = Request::CloseConsumer { consumer: endpoint(id), last_delivered };
        if wants_reply { self.ask(request, Awaited::Nothing) } else { self.tell(request) }
    }

    /// Returns the number of the last delivery that its application saw.
    pub(super) fn forget_consumer(&mut self, consumer: Consumer, model: &mut Model) -> i64 {
        let Consumer { wish, reader, prefetched, taken, claimed, last_seen, .. } = consumer;
        [prefetched, taken, claimed].into_iter().flatten().for_each(|(copy, _)| model.release(copy));
        model.close_reader(&reader);
        if wish.name.kind().is_temporary() {
            model.give_up(&wish.name);
        }
        if wish.is_durable {
            self.offline_since_ms.get_or_insert(model.elapsed_ms);
        }
        last_seen
    }

    pub fn unsubscribe(&mut self, model: &mut Model) {
        model.give_up(&routes::durable_sink(&self.id));
        self.ask(Request::Unsubscribe { client_id: &self.id.clone(), name: "durable" }, Awaited::Unsubscription);
    }

    pub(super) fn receive(&mut self, dispatch: Dispatch<'_>, model: &mut Model) {
        let (id, connection) = (dispatch.consumer.value, self.connection.as_mut().unwrap());
        let Some(consumer) = connection.consumers.get_mut(&id) else { return };
        let was_pulling = std::mem::take(&mut consumer.is_pulling);
        let Some(message) = dispatch.message().unwrap() else {
            assert!(was_pulling || consumer.wish.is_browser, "an empty dispatch answers nothing");
            if consumer.wish.is_browser {
                model.end_browse(&consumer.reader);
                self.close_consumer(id, false, model);
            }
            return;
        };
        trace!("{} consumer {id} gets {} ({})", self.id, crate::trace::label(&message), dispatch.redeliveries);
        if let Some(queue) = message.reply_to().map(|queue| queue.to_destination()) {
            let is_unknown = model.temporaries.contains(&queue) && !connection.advised.contains(&queue);
            assert!(!is_unknown, "a request names {queue} before its advisory");
        }
        if consumer.wish.is_browser {
            model.show(&mut consumer.reader, &message);
            let name = consumer.wish.name.clone();
            return self.tell(Request::Ack(Ack::of(endpoint(id), &name, AckKind::Standard, message.id())));
        }
        let has_room = was_pulling || consumer.prefetched.len() < consumer.wish.prefetch as usize;
        assert!(has_room, "a consumer gets more than its prefetch: {:?}", consumer.wish);
        let copy = model.deliver(&mut consumer.reader, &message, dispatch.redeliveries);
        consumer.prefetched.push_back((copy, message));
    }

    /// The application takes up to `count` messages, or pulls one. Returns where they want replies.
    pub fn take(&mut self, id: i64, count: usize, pull_timeout_ms: i64, model: &mut Model) -> Vec<Destination> {
        let consumer = self.consumer(id);
        let name = consumer.wish.name.clone();
        let batch: Deliveries = consumer.prefetched.drain(..count.min(consumer.prefetched.len())).collect();
        let Some((_, last)) = batch.back() else {
            if consumer.wish.prefetch == 0 && !std::mem::replace(&mut consumer.is_pulling, true) {
                self.tell(Request::Pull { consumer: endpoint(id), destination: &name, timeout_ms: pull_timeout_ms });
            }
            return Vec::new();
        };
        consumer.last_seen = last.id().dispatch_number;
        consumer.taken.extend(batch.iter().cloned());
        batch.iter().for_each(|&(copy, _)| model.see(copy));
        self.tell(Request::Ack(range_ack(id, &name, AckKind::Delivered, &batch, None)));
        batch.iter().filter_map(|(_, message)| Some(message.reply_to()?.to_destination())).collect()
    }

    /// Acknowledges what the application has taken.
    pub fn settle(&mut self, id: i64, how: Settlement, model: &mut Model) {
        let consumer = self.consumer(id);
        let name = consumer.wish.name.clone();
        let Some(latest) = consumer.taken.len().checked_sub(1) else { return };
        let batch = consumer.taken.split_off(if how == Settlement::Latest { latest } else { 0 });
        if how == Settlement::InTransaction {
            consumer.claimed.extend(batch.iter().cloned());
            let transaction = self.claim(batch.iter().map(|&(copy, _)| copy), model);
            return self.tell(Request::Ack(range_ack(id, &name, AckKind::Standard, &batch, Some(&transaction))));
        }
        let (kind, verdict) = match how {
            Settlement::Poison if name.name() != routes::DEAD_LETTERS => (AckKind::Poison, Verdict::Poisoned),
            Settlement::Latest => (AckKind::Individual, Verdict::Consumed),
            _ => (AckKind::Standard, Verdict::Consumed),
        };
        let ended = batch.iter().map(|&(copy, _)| copy).filter(|&copy| model.acknowledge(copy, verdict));
        self.connection().acknowledged.extend(ended);
        let request = Request::Ack(range_ack(id, &name, kind, &batch, None));
        if how == Settlement::SyncedRange { self.ask(request, Awaited::Nothing) } else { self.tell(request) }
    }

    /// Comes when the client has acknowledged all that it got, and the broker has long been idle.
    pub fn check_not_starved(&self, model: &Model) {
        for consumer in self.connection.iter().flat_map(|connection| connection.consumers.values()) {
            assert!(!consumer.wish.is_browser, "a browse does not end: {:?}", consumer.wish);
            model.check_not_starved(&consumer.reader);
        }
    }
}

fn range_ack<'a>(
    id: i64,
    name: &'a Destination,
    kind: AckKind,
    batch: &'a Deliveries,
    transaction: Option<&'a Transaction>,
) -> Ack<'a> {
    let (first, last) = (batch[0].1.id(), batch[batch.len() - 1].1.id());
    Ack { first: Some(first), count: batch.len() as i32, transaction, ..Ack::of(endpoint(id), name, kind, last) }
}
