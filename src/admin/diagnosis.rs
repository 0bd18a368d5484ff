//! Says in plain words why a queue's messages are not moving.

use super::words::counted;
use crate::shard::{ConsumerReport, DestinationReport, Report};

const NAMED_MAX: usize = 3;

/// Empty if nothing holds the queue up. `parties` has its consumers and its shard's room.
pub fn diagnose(figures: &DestinationReport, parties: &Report) -> Vec<String> {
    let mut reasons = Vec::new();
    let waiting = figures.size.saturating_sub(figures.counters.in_flight);
    let consumers: Vec<_> = parties.consumers.iter().filter(|it| !it.spec.options.is_browser).collect();
    if figures.is_paused {
        reasons.push("The queue is paused. It takes messages, and delivers none until it is resumed.".into());
    }
    if waiting > 0 && consumers.is_empty() {
        reasons
            .push(format!("No consumer is connected, so nothing takes the {}.", counted(waiting, "waiting message")));
    } else if waiting > 0 && figures.awaits_consumers {
        reasons.push("The queue's policy waits for more consumers before it starts to deliver.".into());
    } else if !figures.is_paused {
        reasons.extend(blame_consumers(figures, &consumers, waiting));
    }
    if figures.is_full {
        reasons.push("Producers are held back: the queue is at its limit until messages are consumed.".into());
    }
    if !parties.room.persistent {
        reasons.push(
            "Producers of persistent messages are held back: the store is at its limit, or the disk is full.".into(),
        );
    }
    reasons
}

fn blame_consumers(figures: &DestinationReport, consumers: &[&ConsumerReport], waiting: u64) -> Vec<String> {
    let (full, free): (Vec<&ConsumerReport>, Vec<_>) = consumers.iter().partition(|consumer| consumer.is_slow);
    let sits = |it: &&ConsumerReport| {
        let (id, held) = (&it.spec.client.client_id, counted(it.in_flight, "message"));
        format!(
            "The consumer of {id} sits on a full prefetch. It has not acknowledged {held}, and gets no more until it does."
        )
    };
    let mut reasons: Vec<_> = full.iter().take(NAMED_MAX).map(sits).collect();
    if full.len() > NAMED_MAX {
        reasons.push(format!("The same goes for {}.", counted((full.len() - NAMED_MAX) as u64, "other consumer")));
    }
    if waiting == 0 || free.is_empty() || figures.is_dispatching {
        return reasons;
    }
    let selectors: Vec<_> =
        free.iter().filter_map(|it| it.spec.options.selector.as_ref()).map(|it| it.text()).collect();
    if free.iter().all(|it| it.spec.options.prefetch == 0) {
        reasons.push("Consumers with a prefetch of 0 get a message only while they are calling receive.".into());
    } else if consumers.len() > 1 && consumers.iter().any(|it| it.spec.options.is_exclusive) {
        reasons.push("One consumer is exclusive, so the others get nothing.".into());
    } else if selectors.len() == free.len() {
        let (whose, tried) =
            (if full.is_empty() { "" } else { "other " }, selectors[..selectors.len().min(NAMED_MAX)].join("; "));
        reasons.push(format!(
            "No {whose}consumer's selector matches the {}: {tried}",
            counted(waiting, "waiting message")
        ));
    } else if !full.is_empty() {
        reasons.push("Other consumers have room, so what waits is kept for the owners of its message groups.".into());
    }
    reasons
}
