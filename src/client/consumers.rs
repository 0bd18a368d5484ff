//! A connection's consumers: opening and closing them, pulls, and the deliveries that come for them.

use std::sync::Arc;

use super::credit::{Credit, Pull};
use super::replies::Sequel;
use super::unacked::{DeliveryId, Unacked, Unsettled};
use super::{Answer, Connection, ConsumerOptions, Context, EndpointId, Now, Output, Receipt, Refusal, RefusalKind};
use crate::config::Policy;
use crate::message::Destination;
use crate::shard::{
    Ack, ConsumerEvent, ConsumerHandle, ConsumerKey, ConsumerSpec, Delivery, DurableName, Outcome, Request, is_advisory,
};
use crate::store::ShardSet;

pub(super) struct Consumer {
    pub spec: Arc<ConsumerSpec>,
    pub credit: Credit,
    pub unacked: Unacked,
    /// Whether a message that the application has taken, but not settled, makes room for another.
    pub extends_window: bool,
    /// Whether a delivery is gone from the broker whatever the client does with it.
    pub is_fire_and_forget: bool,
    /// The client has said that it has taken every delivery up to this number.
    pub taken_through: u64,
    written_through: u64,
    shards: ShardSet,
    /// For a browser, the shards that have more to show.
    browsing: ShardSet,
    pull_deadline_ms: Option<u64>,
    is_unbalanced: bool,
}

fn prefetch_under(policy: &Policy, name: &Destination, options: &ConsumerOptions) -> u32 {
    match options {
        ConsumerOptions { is_browser: true, .. } => policy.prefetch.for_browser(options.prefetch),
        ConsumerOptions { durable: Some(_), .. } => policy.prefetch.for_durable(options.prefetch),
        _ if name.kind().is_topic() => policy.prefetch.for_topic(options.prefetch),
        _ => policy.prefetch.for_queue(options.prefetch),
    }
}

impl Connection {
    /// `name` may be a comma list, and may have wildcards. A repeat does nothing.
    pub fn add_consumer(
        &mut self,
        id: EndpointId,
        name: Destination,
        options: ConsumerOptions,
        receipt: Option<Receipt>,
        context: &mut Context,
    ) {
        self.command(receipt, context, |this, context| {
            let sources = name.parts().map_err(|error| RefusalKind::Destination.because(error))?;
            this.authorize_reading(&sources, &options, context)?;
            if this.consumer_ids.contains_key(&id) || this.try_watch_temporaries(id, &name, context) {
                this.confirm(receipt, context);
                return Ok(());
            }
            this.check_consumer(&sources, &options)?;
            let policy = context.config.policy_for(&name);
            let prefetch = prefetch_under(policy, &name, &options);
            if prefetch == 0 && options.prefetch != 0 {
                this.outputs.push(Output::Prefetch(id, prefetch));
            }
            let extends_window = policy.use_prefetch_extension;
            let options = ConsumerOptions { prefetch, ..options };
            let spec = ConsumerSpec { client: this.client().clone(), id, name, sources, options };
            this.attach(Arc::new(spec), extends_window, receipt, context);
            Ok(())
        });
    }

    fn check_consumer(&self, sources: &[Destination], options: &ConsumerOptions) -> Result<(), Refusal> {
        sources.iter().try_for_each(|source| self.check_may_read(source))?;
        let Some(name) = &options.durable else { return Ok(()) };
        let is_unfit =
            |source: &&Destination| !source.kind().is_topic() || source.kind().is_temporary() || is_advisory(source);
        if let Some(source) = sources.iter().find(is_unfit) {
            return Err(RefusalKind::Destination.because(format!("Cannot make a durable subscription to {source}")));
        }
        self.check_durable_is_idle(name)
    }

    /// No other connection can have this client id, so this one knows.
    fn check_durable_is_idle(&self, name: &str) -> Result<(), Refusal> {
        if self.consumers.values().any(|consumer| consumer.spec.options.durable.as_deref() == Some(name)) {
            let client_id = &self.client().client_id;
            return Err(RefusalKind::Illegal
                .because(format!("Durable consumer is in use for client: {client_id} and subscriptionName: {name}")));
        }
        Ok(())
    }

    fn attach(
        &mut self,
        spec: Arc<ConsumerSpec>,
        extends_window: bool,
        receipt: Option<Receipt>,
        context: &mut Context,
    ) {
        let (shards, options) = (spec.shards(context.shard_count), &spec.options);
        let handle = self.consumers.insert(Consumer {
            spec: spec.clone(),
            credit: Credit::new(options.prefetch, shards),
            unacked: Unacked::default(),
            extends_window,
            is_fire_and_forget: options.is_browser
                || (options.durable.is_none() && spec.sources.iter().all(|it| it.kind().is_topic())),
            taken_through: 0,
            written_through: 0,
            shards,
            browsing: shards,
            pull_deadline_ms: None,
            is_unbalanced: false,
        });
        self.consumer_ids.insert(spec.id, handle);

        let told = if options.durable.is_some() { ShardSet::all(context.shard_count) } else { shards };
        let key = ConsumerKey { connection: self.key, handle };
        let call = self.replies.begin(receipt);
        self.replies.ask_each(call, told, context, |ticket| Request::Attach(key, spec.clone(), ticket));
        // At once, so that it has its turn with any message sent after the reply.
        self.consumers[handle].credit.balance(key, context);
        self.seal(call, context);
    }

    /// The application may have seen the deliveries numbered up to `last_seen`. They go back as redelivered.
    pub fn close_consumer(&mut self, id: EndpointId, last_seen: u64, receipt: Option<Receipt>, context: &mut Context) {
        self.temporary_watcher.take_if(|watcher| *watcher == id);
        if let Some(&handle) = self.consumer_ids.get(&id) {
            self.detach(handle, last_seen, context);
        }
        self.confirm_synced(receipt, context);
    }

    pub(super) fn detach(&mut self, handle: ConsumerHandle, last_seen: u64, context: &mut Context) {
        self.stage_acks_of(handle, context);
        let consumer = self.consumers.remove(handle).expect("a consumer is detached once");
        self.consumer_ids.remove(&consumer.spec.id);
        consumer
            .pull_deadline_ms
            .into_iter()
            .for_each(|deadline_ms| _ = self.pull_deadlines.remove(&(deadline_ms, handle)));

        let key = ConsumerKey { connection: self.key, handle };
        let seen_through = last_seen.max(consumer.taken_through).min(consumer.written_through);
        let times_seen = |entry: &Unsettled| entry.replays.max((entry.id.number <= seen_through).into());
        for entry in
            consumer.unacked.entries.iter().filter(|entry| !consumer.is_fire_and_forget && times_seen(entry) > 0)
        {
            let ack = Ack { consumer: key, tags: entry.tag..entry.tag + 1 };
            self.post_ack(entry.shard.into(), ack, Outcome::Seen(times_seen(entry)), context);
        }
        consumer.shards.iter().for_each(|shard| self.replies.tell(shard, Request::Detach(key), context));
    }

    pub fn unsubscribe(&mut self, name: String, receipt: Option<Receipt>, context: &mut Context) {
        self.command(receipt, context, |this, context| {
            this.check_durable_is_idle(&name)?;
            let durable = DurableName { client_id: this.client().client_id.clone(), name };
            let call = this.replies.begin(receipt);
            this.replies.set_answer(call, Answer::Absent);
            let absence = format!(
                "No durable subscription exists for clientID: {} and subscriptionName: {}",
                durable.client_id, durable.name
            );
            this.replies.set_sequel(call, Sequel::RequireSubscription(absence));
            let shards = ShardSet::all(context.shard_count);
            this.replies
                .ask_each(call, shards, context, |ticket| Request::Unsubscribe(Box::new(durable.clone()), ticket));
            this.seal(call, context);
            Ok(())
        });
    }

    pub fn set_prefetch(&mut self, id: EndpointId, prefetch: u32, context: &Context) {
        if let Some(&handle) = self.consumer_ids.get(&id) {
            let Consumer { spec, credit, .. } = &mut self.consumers[handle];
            let options = ConsumerOptions { prefetch, ..spec.options.clone() };
            credit.prefetch = prefetch_under(context.config.policy_for(&spec.name), &spec.name, &options);
            // Under a policy of no window, a pull that a failover client has replayed still stands.
            if credit.prefetch > 0 { self.set_pull(handle, Pull::None, None) } else { self.unbalance(handle) }
        }
    }

    /// Asks for one message for a consumer without a window. A timeout of 0 takes only what is there now.
    pub fn pull(&mut self, id: EndpointId, timeout_ms: Option<u64>, now: Now) {
        if let Some(&handle) = self.consumer_ids.get(&id).filter(|&&handle| self.consumers[handle].credit.prefetch == 0)
        {
            self.consumers[handle].credit.wanted = 1;
            match timeout_ms {
                Some(0) => self.set_pull(handle, Pull::Probing(0), None),
                _ => self.set_pull(
                    handle,
                    Pull::Waiting,
                    timeout_ms.map(|timeout_ms| now.mono_ms.saturating_add(timeout_ms) + 1),
                ),
            }
        }
    }

    /// Says how many messages a consumer without a window takes beyond those that [`Self::poll_output`] has yielded.
    /// After a cut, those under way still come. With `drains` it takes only what is there now, and
    /// [`Output::Drained`] follows if that is fewer.
    #[inline]
    pub fn grant(&mut self, id: EndpointId, count: u32, drains: bool) {
        let Some(&handle) = self.consumer_ids.get(&id) else { return };
        let Consumer { credit, unacked, written_through, .. } = &mut self.consumers[handle];
        let unwritten_count = unacked.positions(&(*written_through + 1..=u64::MAX)).len();
        credit.wanted = count.saturating_sub(unwritten_count as u32);
        let pull = match credit.wanted {
            0 => Pull::None,
            _ if drains => Pull::Probing(0),
            _ => Pull::Waiting,
        };
        self.set_pull(handle, pull, None);
    }

    /// Whether all that the consumer gets stays in the broker until it is settled, and so can be given back.
    pub fn can_give_back(&self, id: EndpointId) -> bool {
        self.consumer_ids.get(&id).map(|&handle| &self.consumers[handle]).is_some_and(|consumer| {
            let has_topic = consumer.spec.sources.iter().any(|source| source.kind().is_topic());
            !consumer.is_fire_and_forget && (consumer.spec.options.durable.is_some() || !has_topic)
        })
    }

    /// Answers with [`Answer::Subscription`], or with [`Answer::Absent`].
    pub fn find_subscription(&mut self, name: String, receipt: Option<Receipt>, context: &mut Context) {
        self.command(receipt, context, |this, context| {
            let durable = DurableName { client_id: this.client().client_id.clone(), name };
            let call = this.replies.begin(receipt);
            this.replies.set_answer(call, Answer::Absent);
            let request = |ticket| Request::FindSubscription(Box::new(durable.clone()), ticket);
            this.replies.ask_each(call, ShardSet::all(context.shard_count), context, request);
            this.seal(call, context);
            Ok(())
        });
    }

    fn set_pull(&mut self, handle: ConsumerHandle, pull: Pull, deadline_ms: Option<u64>) {
        let consumer = &mut self.consumers[handle];
        consumer.credit.pull = pull;
        if let Some(old_ms) = std::mem::replace(&mut consumer.pull_deadline_ms, deadline_ms) {
            self.pull_deadlines.remove(&(old_ms, handle));
        }
        self.pull_deadlines.extend(deadline_ms.map(|deadline_ms| (deadline_ms, handle)));
        self.unbalance(handle);
    }

    #[inline]
    pub(super) fn expire_pulls(&mut self, now: Now) {
        while let Some(&(_, handle)) =
            self.pull_deadlines.first().filter(|(deadline_ms, _)| *deadline_ms <= now.mono_ms)
        {
            let is_waiting = self.consumers[handle].credit.pull == Pull::Waiting;
            self.set_pull(handle, if is_waiting { Pull::Ending } else { Pull::None }, None);
        }
    }

    #[inline]
    pub(super) fn unbalance(&mut self, handle: ConsumerHandle) {
        if !std::mem::replace(&mut self.consumers[handle].is_unbalanced, true) {
            self.unbalanced.push(handle);
        }
    }

    #[inline]
    pub(super) fn lend_credit(&mut self, context: &mut Context) {
        for handle in self.unbalanced.drain(..) {
            let Some(consumer) = self.consumers.get_mut(handle) else { continue };
            consumer.is_unbalanced = false;
            if consumer.credit.balance(ConsumerKey { connection: self.key, handle }, context) {
                self.outputs.push(Output::Drained(consumer.spec.id));
            }
        }
    }

    /// If the consumer has closed, its shard takes the message back by itself.
    #[inline]
    pub(super) fn handle_delivery(&mut self, handle: ConsumerHandle, delivery: Delivery) {
        let Some(consumer) = self.consumers.get_mut(handle) else { return };
        self.delivery_number += 1;
        if !delivery.is_broadcast {
            self.affinity.count(delivery.shard.into());
        }
        consumer.unacked.entries.push_back(Unsettled {
            id: DeliveryId { number: self.delivery_number, fingerprint: delivery.message.fingerprint() },
            tag: delivery.tag,
            expiration_ms: delivery.message.expiration_ms(),
            shard: delivery.shard,
            replays: 0,
            is_persistent: delivery.message.is_persistent() && !consumer.is_fire_and_forget,
            is_in_window: consumer.credit.note_delivered(delivery.shard),
        });
        self.outputs.push_delivery(
            handle,
            Output::Delivery { consumer: consumer.spec.id, number: self.delivery_number, delivery },
        );
    }

    /// Returns whether the consumer is still open.
    #[inline]
    pub(super) fn note_written(&mut self, handle: ConsumerHandle, number: u64, delivery: &Delivery) -> bool {
        let Some(consumer) = self.consumers.get_mut(handle) else { return false };
        consumer.written_through = number;
        if consumer.credit.note_written(delivery.shard, delivery.message.bytes().len()) {
            self.unbalance(handle);
        }
        true
    }

    pub(super) fn handle_consumer_event(
        &mut self,
        handle: ConsumerHandle,
        shard: u16,
        event: ConsumerEvent,
        context: &mut Context,
    ) {
        let Some(consumer) = self.consumers.get_mut(handle) else { return };
        match event {
            ConsumerEvent::Hungry => consumer.credit.note_hungry(shard),
            ConsumerEvent::Returned(count) => consumer.credit.note_returned(shard, count),
            ConsumerEvent::BrowseEnded => {
                consumer.browsing.remove(shard.into());
                if consumer.browsing.is_empty() {
                    self.outputs.push(Output::Drained(consumer.spec.id));
                }
            }
            ConsumerEvent::Committed(tag) => {
                let position =
                    consumer.unacked.entries.iter().position(|entry| (entry.shard, entry.tag) == (shard, tag));
                position.into_iter().for_each(|position| self.forget(handle, position..position + 1));
            }
            ConsumerEvent::Aborted { with_connection: true } => {
                self.disconnect = Some("one of its consumers is too slow")
            }
            ConsumerEvent::Aborted { with_connection: false } => {
                self.outputs.push(Output::ConsumerClosed(consumer.spec.id));
                return self.detach(handle, u64::MAX, context);
            }
        }
        self.unbalance(handle);
    }
}
