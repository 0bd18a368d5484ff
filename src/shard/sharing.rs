//! Shared subscriptions: durable ones that belong to no client id, and give each message to one of their consumers.
//!
//! One ends when it has no consumer and no client id has a claim on it. Claims are not stored: after a restart
//! it waits for its first consumer, and learns them as they come back.

use super::{ConsumerSpec, DurableName, Shard};
use crate::store::ListId;

/// Stands for the client id in their names. No connection may have it.
pub const SHARED_CLIENT_ID: &str = "$share";

/// How a consumer takes part in a shared subscription.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    WhileOpen,
    /// Its client id claims the subscription until it unsubscribes.
    Lasting,
}

impl Shard {
    /// The names and lists of a client id's durable subscriptions on this shard.
    pub(super) fn durables_of(&self, client_id: &str) -> impl Iterator<Item = (&str, ListId)> {
        let from_first = self.durables.range(DurableName { client_id: client_id.into(), name: String::new() }..);
        let own = from_first.take_while(move |(name, _)| name.client_id == client_id);
        own.map(|(name, &list)| (name.name.as_str(), list))
    }

    pub(super) fn claim_share(&mut self, list: ListId, spec: &ConsumerSpec) {
        if spec.options.sharing == Some(Sharing::Lasting) {
            self.subscriptions[list].claims.insert(spec.client.client_id.clone());
        }
    }

    /// A consumer has left a subscription of any kind.
    pub(super) fn handle_left(&mut self, list: ListId, spec: &ConsumerSpec) {
        let subscription = &mut self.subscriptions[list];
        subscription.consumer = self.queues[list].consumers().next();
        if subscription.consumer.is_some() {
            return;
        }
        let is_unclaimed = spec.options.sharing.is_some() && subscription.claims.is_empty();
        if is_unclaimed { self.delete_subscription(list) } else { self.go_offline(list) }
    }

    /// Gives up a claim on the shared subscription of this name. Returns whether there was one.
    pub(super) fn release_share(&mut self, name: &DurableName) -> bool {
        let shared = DurableName { client_id: SHARED_CLIENT_ID.into(), name: name.name.clone() };
        self.durables.get(&shared).copied().is_some_and(|list| self.release_claim(list, &name.client_id))
    }

    fn release_claim(&mut self, list: ListId, client_id: &str) -> bool {
        let subscription = &mut self.subscriptions[list];
        let had_claim = subscription.claims.remove(client_id);
        if had_claim && subscription.claims.is_empty() && subscription.consumer.is_none() {
            self.delete_subscription(list);
        }
        had_claim
    }

    /// Ends a client id's idle durable subscriptions, and its claims.
    pub(super) fn forget_client(&mut self, client_id: &str) {
        let lists_of = |shard: &Self, id: &str| shard.durables_of(id).map(|(_, list)| list).collect::<Vec<_>>();
        for list in lists_of(self, client_id) {
            if self.subscriptions[list].consumer.is_none() {
                self.delete_subscription(list);
            }
        }
        lists_of(self, SHARED_CLIENT_ID).into_iter().for_each(|list| _ = self.release_claim(list, client_id));
    }
}
