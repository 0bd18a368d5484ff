//! Deadlines that can be moved or cancelled.
//!
//! A timer on the wheel stays until it fires. For a deadline that is days away, and that each reconnect of a client
//! moves, that would be a leak.

use std::collections::{BTreeMap, BTreeSet};

/// At most one for each key, on the monotonic clock.
pub(super) struct Deadlines<Key> {
    by_key: BTreeMap<Key, u64>,
    by_time: BTreeSet<(u64, Key)>,
}

impl<Key: Clone + Ord> Deadlines<Key> {
    pub fn new() -> Self {
        Self { by_key: BTreeMap::new(), by_time: BTreeSet::new() }
    }

    /// `None` cancels it.
    pub fn set(&mut self, key: Key, deadline_ms: Option<u64>) {
        if let Some((key, old_ms)) = self.by_key.remove_entry(&key) {
            self.by_time.remove(&(old_ms, key));
        }
        if let Some(deadline_ms) = deadline_ms {
            self.by_key.insert(key.clone(), deadline_ms);
            self.by_time.insert((deadline_ms, key));
        }
    }

    #[inline]
    pub fn first_ms(&self) -> Option<u64> {
        self.by_time.first().map(|&(deadline_ms, _)| deadline_ms)
    }

    /// The next one that is due, at the cost of one of `budget`.
    #[inline]
    pub fn pop(&mut self, now_ms: u64, budget: &mut usize) -> Option<Key> {
        self.first_ms().filter(|&deadline_ms| deadline_ms <= now_ms)?;
        *budget = budget.checked_sub(1)?;
        let (_, key) = self.by_time.pop_first()?;
        self.by_key.remove(&key);
        Some(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deadline_that_was_moved_or_cancelled_leaves_nothing_behind() {
        let mut deadlines = Deadlines::new();
        for (key, deadline_ms) in [('a', Some(1)), ('b', Some(2)), ('c', Some(3)), ('a', Some(4)), ('b', None)] {
            deadlines.set(key, deadline_ms);
        }
        assert_eq!((deadlines.pop(2, &mut 1), deadlines.pop(3, &mut 0)), (None, None));
        assert_eq!([(); 3].map(|()| deadlines.pop(9, &mut 1)), [Some('c'), Some('a'), None]);
        assert!(deadlines.by_key.is_empty() && deadlines.first_ms().is_none());
    }
}
