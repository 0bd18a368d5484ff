//! Keeps what a core's connections hold in memory within its share of the limit.
//!
//! Each connection has bounds of its own, but thousands of them add up. While the sum is over the share, consumers'
//! byte windows shrink, and a socket that has much of its own input in memory is not read. Acks and small sends flow
//! on. One large frame at a time is let through, since unfinished frames would otherwise wait for each other.

use std::collections::BTreeSet;

use super::Node;
use super::peer::Peer;

/// A connection may always hold this much of its own input.
const INPUT_BYTES_FREE: usize = 64 << 10;
const WARNING_PERIOD_MS: u64 = 60_000;

/// What one connection holds, or all of them.
#[derive(Clone, Copy, Default)]
pub(super) struct Holding {
    bytes: usize,
    /// The share of them in sends that are whole, and wait for room or for the disk.
    waiting_bytes: usize,
}

pub(super) struct Buffers {
    limit_bytes: usize,
    sum: Holding,
    /// The peer that may finish its frame.
    favoured: Option<usize>,
    throttled: BTreeSet<usize>,
    next_warning_ms: u64,
}

impl Buffers {
    pub fn new(limit_bytes: u64) -> Self {
        Self {
            limit_bytes: limit_bytes as usize,
            sum: Holding::default(),
            favoured: None,
            throttled: BTreeSet::new(),
            next_warning_ms: 0,
        }
    }

    #[inline]
    fn replace(&mut self, old: &mut Holding, new: Holding) {
        self.sum.bytes = self.sum.bytes + new.bytes - old.bytes;
        self.sum.waiting_bytes = self.sum.waiting_bytes + new.waiting_bytes - old.waiting_bytes;
        *old = new;
    }

    #[inline]
    fn is_short(&self) -> bool {
        self.sum.bytes > self.limit_bytes
    }

    /// Finishing a frame frees nothing while the sends before it still wait.
    #[inline]
    fn can_favour(&self) -> bool {
        self.sum.waiting_bytes <= self.limit_bytes / 4
    }
}

impl Node {
    #[inline]
    pub fn is_short_of_memory(&self) -> bool {
        self.buffers.is_short()
    }

    /// Counts what a peer holds now, and decides whether that stops its socket from being read.
    #[inline]
    pub(super) fn weigh(&mut self, slot: usize) {
        let (buffers, peer) = (&mut self.buffers, &mut *self.peers[slot]);
        let (partial_bytes, usage) = (peer.session.partial_bytes(), peer.connection.memory_usage());
        let waiting_bytes = usage.parked_bytes + usage.unconfirmed_bytes;
        let input_bytes = partial_bytes + waiting_bytes;
        let bytes = input_bytes + usage.delivery_bytes + peer.out.len();
        let could_favour = buffers.can_favour();
        buffers.replace(&mut peer.holding, Holding { bytes, waiting_bytes });

        let is_in_large_frame = partial_bytes > INPUT_BYTES_FREE && usage.parked_bytes == 0;
        let has_yielded = buffers.favoured.take_if(|favoured| *favoured == slot && !is_in_large_frame).is_some();
        if is_in_large_frame && buffers.is_short() && buffers.can_favour() {
            buffers.favoured.get_or_insert(slot);
        }
        peer.is_throttled = buffers.is_short() && input_bytes > INPUT_BYTES_FREE && buffers.favoured != Some(slot);
        if peer.is_throttled {
            buffers.throttled.insert(slot);
        }
        let has_drained = !could_favour && buffers.can_favour();
        self.review_buffers(has_yielded || has_drained);
    }

    /// For a peer that leaves this core.
    pub(super) fn unweigh(&mut self, slot: usize, peer: &mut Peer) {
        self.buffers.replace(&mut peer.holding, Holding::default());
        self.buffers.throttled.remove(&slot);
        self.buffers.favoured.take_if(|favoured| *favoured == slot);
        self.review_buffers(true);
    }

    #[inline]
    fn review_buffers(&mut self, may_favour_another: bool) {
        let is_short = self.buffers.is_short();
        if is_short && self.context.now.mono_ms >= self.buffers.next_warning_ms {
            self.buffers.next_warning_ms = self.context.now.mono_ms + WARNING_PERIOD_MS;
            tracing::warn!(
                core = self.core,
                "holding large senders back: connections' buffers are at the memory limit"
            );
        }
        self.context.is_short_of_memory = is_short;
        if !self.buffers.throttled.is_empty() && (!is_short || may_favour_another) {
            std::mem::take(&mut self.buffers.throttled).into_iter().for_each(|slot| self.mark_unflushed(slot));
        }
    }
}
