//! Keeps what waits for a slow non-durable subscriber within its pending limit.

use foldhash::HashSet;

use super::Shard;
use super::discard::Reason;
use crate::config::Eviction;
use crate::store::{DueSearch, Entry, ListId, Seq};

impl Shard {
    #[inline]
    pub(super) fn evict_surplus(&mut self, list: ListId, budget: &mut usize) {
        let Some(subscription) = self.subscriptions.get(list) else { return };
        let Some((limit, consumer)) = subscription.pending_limit.zip(subscription.consumer) else { return };
        // A message that the consumer has credit for waits only for its socket, and does not count.
        let allowed = limit as usize + self.consumers[consumer].credit as usize;
        let mut surplus = self.store.len(list).saturating_sub(self.queues[list].discards.leaving() + allowed);
        if surplus == 0 {
            return;
        }
        *budget = budget.saturating_sub(surplus);

        let mut from = 0;
        while surplus > 0
            && let DueSearch::Found(entry) = self.store.next_due(list, from, self.now.wall_ms - 1, &mut { usize::MAX })
        {
            from = entry.seq() + 1;
            if entry.is_undelivered() {
                self.discard(list, entry.seq(), Reason::Expired);
                surplus -= 1;
            }
        }
        for seq in self.choose_victims(list, surplus) {
            let subscription = &mut self.subscriptions[list];
            if subscription.evicted == 0 {
                let (topic, client_id) =
                    (&subscription.definition.name, &self.consumers[consumer].spec.client.client_id);
                tracing::warn!(
                    ?topic,
                    ?client_id,
                    limit,
                    "a slow subscriber is over its pending limit and is losing messages"
                );
            }
            subscription.evicted += 1;
            self.discard(list, seq, Reason::Evicted);
        }
    }

    fn choose_victims(&self, list: ListId, count: usize) -> Vec<Seq> {
        let waiting = self.store.entries_from(list, 0).filter(Entry::is_undelivered);
        let mut victims: Vec<Entry> = match &self.queues[list].policy.eviction {
            Eviction::Oldest => waiting.take(count).collect(),
            Eviction::OldestWithLowestPriority => {
                let mut entries: Vec<_> = waiting.collect();
                entries.sort_by_key(|entry| entry.priority());
                entries.into_iter().take(count).collect()
            }
            Eviction::UniqueProperty(name) => {
                let mut values = HashSet::default();
                let value = |entry: &Entry| Some(format!("{:?}", self.store.message(entry.seq())?.property(name)?));
                let entries: Vec<_> = waiting.collect();
                let (mut superseded, current): (Vec<_>, Vec<_>) = entries
                    .into_iter()
                    .rev()
                    .partition(|entry| value(entry).is_some_and(|value| !values.insert(value)));
                superseded.extend(current.into_iter().rev().take(count.saturating_sub(superseded.len())));
                superseded
            }
        };
        victims.sort_by_key(|entry| entry.seq());
        victims.iter().map(|entry| entry.seq()).collect()
    }
}
