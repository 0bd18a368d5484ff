//! Long lists, against an ordered map.

use std::collections::BTreeMap;

use ringmq::store::{DueSearch, ListId, Put, Seq, StoreOptions};

use crate::rig::{PERSISTENT, Rig, message, options};

fn due_by(rig: &mut Rig, list: ListId, now_ms: u64) -> Vec<Seq> {
    let (mut due, mut from) = (Vec::new(), 0);
    loop {
        from = match rig.store.next_due(list, from, now_ms, &mut 1) {
            DueSearch::Found(entry) => {
                due.push(entry.seq());
                entry.seq() + 1
            }
            DueSearch::Paused(seq) => seq,
            DueSearch::End => return due,
        };
    }
}

#[test]
fn a_long_list_keeps_its_order_and_due_times_through_removals_compaction_and_restarts() {
    for seed in 0..4 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut rig, mut list) = Rig::with_list(options());
        let mut model = BTreeMap::new();
        let body = message(0, 8);
        for _ in 0..5 {
            for _ in 0..4000 {
                let due_ms = if rng.u8(..50) == 0 { rng.u64(1..1000) } else { 0 };
                model.insert(rig.store.put(&[list], &body, Put { due_ms, ..PERSISTENT }), due_ms);
            }
            let (from, share) = (rng.u64(..rig.store.next_seq()), rng.u8(50..=100));
            let mut removed: Vec<_> =
                model.range(from..).map(|(&seq, _)| seq).filter(|_| rng.u8(..100) < share).collect();
            if rng.bool() {
                rng.shuffle(&mut removed);
            }
            assert_eq!(rig.store.remove(list, &removed), removed.len());
            assert_eq!(rig.store.remove(list, &removed), 0);
            removed.iter().for_each(|seq| _ = model.remove(seq));
            for _ in 0..2 {
                let (from, now_ms) = (rng.u64(..rig.store.next_seq()), rng.u64(..1000));
                let found = rig.store.entries_from(list, from).map(|entry| entry.seq());
                assert!(found.eq(model.range(from..).map(|(&seq, _)| seq)), "seed {seed}");
                let due = model.iter().filter(|(_, due_ms)| (1..=now_ms).contains(due_ms)).map(|(&seq, _)| seq);
                assert_eq!(due_by(&mut rig, list, now_ms), due.collect::<Vec<_>>(), "seed {seed}");
                assert_eq!(rig.store.bytes(list), (model.len() * body.bytes().len()) as u64);
                rig.settle();
                rig.restart().unwrap();
                list = rig.list("q");
            }
        }
    }
}

#[test]
fn a_search_skips_stretches_where_nothing_is_due() {
    let (mut rig, list) = Rig::with_list(StoreOptions { cache_bytes: u64::MAX, ..options() });
    rig.fill(&[list], 10_000, 8, Put { due_ms: 2000, ..PERSISTENT });
    assert_eq!(rig.store.next_due(list, 0, 1999, &mut 50), DueSearch::End);
}

#[test]
fn an_entry_keeps_its_facts_across_a_restart_and_saturates_the_oversized() {
    let (mut rig, list) = Rig::with_list(options());
    rig.fill(&[list], 1, 8, Put { due_ms: 1_800_000_000_000, priority: 9, redeliveries: u16::MAX, ..PERSISTENT });
    rig.fill(&[list], 1, 8, Put { due_ms: u64::MAX, priority: u8::MAX, ..PERSISTENT });
    rig.sync();
    rig.restart().unwrap();
    let entries = rig.store.entries_from(rig.list("q"), 0);
    let facts: Vec<_> = entries.map(|entry| (entry.due_ms(), entry.priority(), entry.redeliveries())).collect();
    assert_eq!(facts, [(1_800_000_000_000, 9, u16::MAX), ((1 << 44) - 1, 15, 0)]);
}
