//! Finds a small number by a message's number.
//!
//! Messages come and go in runs, so neighbours share a page of the table, and a run costs one cache miss.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::Seq;

const PAGE_LENGTH: usize = 14;
const VACANT: u32 = u32::MAX;

/// With its key, a page fills one cache line.
#[derive(Default)]
pub(super) struct Directory(HashMap<u64, [u32; PAGE_LENGTH]>);

#[inline]
fn locate(seq: Seq) -> (u64, usize) {
    (seq / PAGE_LENGTH as u64, (seq % PAGE_LENGTH as u64) as usize)
}

impl Directory {
    #[inline]
    pub fn get(&self, seq: Seq) -> Option<u32> {
        let (page, index) = locate(seq);
        Some(self.0.get(&page)?[index]).filter(|&value| value != VACANT)
    }

    #[inline]
    pub fn insert(&mut self, seq: Seq, value: u32) {
        let (page, index) = locate(seq);
        let old = std::mem::replace(&mut self.0.entry(page).or_insert([VACANT; PAGE_LENGTH])[index], value);
        assert_eq!(old, VACANT, "message {seq} is listed twice");
    }

    #[inline]
    pub fn remove(&mut self, seq: Seq) -> Option<u32> {
        let (page, index) = locate(seq);
        let Entry::Occupied(mut page) = self.0.entry(page) else { return None };
        let value = std::mem::replace(&mut page.get_mut()[index], VACANT);
        if *page.get() == [VACANT; PAGE_LENGTH] {
            page.remove();
        }
        Some(value).filter(|&value| value != VACANT)
    }
}
