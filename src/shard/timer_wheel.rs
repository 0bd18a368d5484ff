//! A hierarchical timer wheel with a resolution of one millisecond.
//!
//! Timers fire in order of deadline, and those with one deadline in order of insertion. None can be cancelled: its
//! owner checks on firing whether it still matters, which keeps a timer as small as its deadline and its value.

use std::collections::VecDeque;

const SLOT_BITS: u32 = 6;
const SLOT_COUNT: usize = 1 << SLOT_BITS;
/// Enough for any 64-bit deadline.
const LEVEL_COUNT: usize = u64::BITS.div_ceil(SLOT_BITS) as usize;

pub struct TimerWheel<T> {
    /// No timer in a slot is due before this.
    elapsed_ms: u64,
    /// A slot of level `n` spans 64 to the power of `n` milliseconds.
    slots: Vec<Vec<(u64, T)>>,
    /// For each level, a bit for each slot that holds a timer.
    occupied: [u64; LEVEL_COUNT],
    /// The timers of the slot whose time has come, each to be fired or moved to a finer level.
    opened: VecDeque<(u64, T)>,
}

impl<T> Default for TimerWheel<T> {
    fn default() -> Self {
        let slots = std::iter::repeat_with(Vec::new).take(LEVEL_COUNT * SLOT_COUNT).collect();
        Self { elapsed_ms: 0, slots, occupied: [0; LEVEL_COUNT], opened: VecDeque::new() }
    }
}

impl<T> TimerWheel<T> {
    pub fn insert(&mut self, deadline_ms: u64, value: T) {
        let deadline_ms = deadline_ms.max(self.elapsed_ms);
        if self.opened.is_empty() { self.file(deadline_ms, value) } else { self.opened.push_back((deadline_ms, value)) }
    }

    /// The next timer that is due. Each timer looked at costs one of `budget`, so a crowded slot takes several calls.
    pub fn pop(&mut self, now_ms: u64, budget: &mut usize) -> Option<T> {
        while *budget > 0 {
            let Some((deadline_ms, value)) = self.opened.pop_front() else {
                let (level, slot, start_ms) = self.first_slot().filter(|&(.., start_ms)| start_ms <= now_ms)?;
                self.elapsed_ms = self.elapsed_ms.max(start_ms);
                self.occupied[level] &= !(1 << slot);
                self.opened = std::mem::take(&mut self.slots[level * SLOT_COUNT + slot]).into();
                continue;
            };
            *budget -= 1;
            if deadline_ms <= self.elapsed_ms {
                return Some(value);
            }
            self.file(deadline_ms, value);
        }
        None
    }

    /// When [`Self::pop`] next has work, which is no later than the first deadline.
    pub fn next_deadline_ms(&self) -> Option<u64> {
        if self.opened.is_empty() { self.first_slot().map(|(.., start_ms)| start_ms) } else { Some(self.elapsed_ms) }
    }

    fn file(&mut self, deadline_ms: u64, value: T) {
        let level = (((deadline_ms ^ self.elapsed_ms) | 1).ilog2() / SLOT_BITS) as usize;
        let slot = (deadline_ms >> (level as u32 * SLOT_BITS)) as usize % SLOT_COUNT;
        self.occupied[level] |= 1 << slot;
        self.slots[level * SLOT_COUNT + slot].push((deadline_ms, value));
    }

    /// Its level, its index and when it starts. Every timer of one level is due before any of the next.
    fn first_slot(&self) -> Option<(usize, usize, u64)> {
        let level = self.occupied.iter().position(|&bits| bits != 0)?;
        let (slot, shift) = (self.occupied[level].trailing_zeros(), level as u32 * SLOT_BITS);
        let lap = self.elapsed_ms >> shift >> SLOT_BITS;
        Some((level, slot as usize, (lap << SLOT_BITS | u64::from(slot)) << shift))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timers_fire_in_order_and_neither_early_nor_late() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut wheel, mut waiting, mut now_ms) = (TimerWheel::default(), Vec::new(), 0);
            for number in 0..500 {
                let reach = 1 << random.u32(0..34);
                let timer = (now_ms + random.u64(0..reach), number);
                wheel.insert(timer.0, timer);
                waiting.push(timer);
                waiting.sort();
                assert!(wheel.next_deadline_ms().unwrap() <= waiting[0].0, "seed {seed}");

                let stride = 1 << random.u32(0..24);
                now_ms += random.u64(0..stride);
                let mut fired = Vec::new();
                while wheel.next_deadline_ms().is_some_and(|deadline_ms| deadline_ms <= now_ms) {
                    fired.extend(wheel.pop(now_ms, &mut 3));
                }
                let due: Vec<_> = waiting.extract_if(.., |timer| timer.0 <= now_ms).collect();
                assert_eq!(fired, due, "seed {seed}");
            }
        }
    }
}
