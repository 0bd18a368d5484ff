//! Disk and memory use.

use std::io;

use ringmq::store::disk::{Completion, Disk, FileName, Operation, Outcome, Token};
use ringmq::store::{Claim, Origin, Purpose, Put, StoreEvent, StoreOptions};

use crate::rig::{PERSISTENT, Rig, SEGMENT_BYTES, TRANSIENT, options};

fn assert_compact(rig: &Rig) {
    let usage = rig.store.usage();
    assert!(rig.disk.used_bytes() <= 2 * usage.live_bytes + 9 * SEGMENT_BYTES, "{usage:?}");
}

#[test]
fn stuck_messages_do_not_pin_the_disk() {
    for stuck_every in [3, 50, 2000] {
        let (mut rig, list) = Rig::with_list(options());
        let mut stuck = Vec::new();
        for _ in 0..200 {
            let seqs = rig.fill(&[list], 30, 1000, PERSISTENT);
            let (kept, consumed): (Vec<_>, Vec<_>) = seqs.iter().partition(|&&seq| seq % stuck_every == 0);
            rig.sync();
            rig.store.remove(list, &consumed);
            stuck.extend(kept);
            rig.catch_up();
        }
        let live_bytes = rig.store.usage().live_bytes;
        assert!(rig.disk.used_bytes() <= live_bytes * 9 / 4 + 9 * SEGMENT_BYTES, "under load, 1 in {stuck_every}");
        rig.settle();
        assert_eq!(rig.store.usage().disk_bytes, rig.disk.used_bytes());
        assert!(rig.disk.used_bytes() <= live_bytes * 9 / 4 + 9 * SEGMENT_BYTES, "idle, 1 in {stuck_every}");
        rig.restart().unwrap();
        assert_eq!(rig.seqs(rig.list("q")), stuck);
        rig.assert_bodies(rig.list("q"), 1000);
    }
}

#[test]
fn lists_that_come_and_go_leave_nothing_behind() {
    let (mut rig, list) = Rig::with_list(options());
    rig.fill(&[list], 50, 1000, PERSISTENT);
    for round in 0..400 {
        let lists: Vec<_> = (0..200).map(|index| rig.create(&format!("branch {round} {index}"))).collect();
        rig.sync();
        lists.into_iter().for_each(|list| rig.store.delete_list(list));
        rig.catch_up();
    }
    assert_compact(&rig);
    rig.restart().unwrap();
    assert_eq!(rig.store.lists().count(), 1);
}

#[test]
fn segments_full_of_descriptors_come_to_rest_and_go_with_their_lists() {
    let mut rig = Rig::new(1, options());
    let lists: Vec<_> = (0..10_000).map(|index| rig.create(&format!("{index:0100}"))).collect();
    rig.settle();
    rig.restart().unwrap();
    rig.settle();
    assert_eq!(rig.store.lists().count(), lists.len());
    let lists: Vec<_> = rig.store.lists().map(|(list, _)| list).collect();
    lists.into_iter().for_each(|list| rig.store.delete_list(list));
    rig.settle();
    assert_compact(&rig);
}

#[test]
fn a_full_disk_holds_producers_back_until_consumers_drain_it() {
    let (mut rig, list) = Rig::with_list(options());
    rig.disk.set_capacity(12 * SEGMENT_BYTES);
    for _ in 0..3 {
        while rig.store.room().persistent {
            rig.fill(&[list], 20, 100, PERSISTENT);
            rig.catch_up();
        }
        assert!(rig.store.usage().live_bytes > 3 * SEGMENT_BYTES);
        assert!(rig.events.contains(&StoreEvent::RoomChanged));
        // One sync per ack takes far more log than the disk has left.
        for seq in rig.seqs(list).into_iter().filter(|seq| seq % 40 != 0) {
            rig.store.remove(list, &[seq]);
            rig.now_ms += 10;
            rig.sync();
        }
        rig.run_until(|rig| rig.store.room().persistent);
        assert_eq!(rig.failure(), None);
    }
}

#[test]
fn moved_messages_that_are_consumed_always_make_room_for_the_next_on_a_full_disk() {
    for size in (4000..24_000).step_by(1000) {
        let (mut rig, backlog) = Rig::with_list(options());
        let dead_letters = rig.create("dead letters");
        rig.disk.set_capacity(8 * SEGMENT_BYTES);
        rig.settle();
        assert_eq!(rig.store.claim(rig.store.lendable_bytes(), Purpose::Send), Claim::Granted);
        while rig.store.room().persistent {
            rig.fill(&[backlog], 5, 1000, PERSISTENT);
            rig.catch_up();
        }
        for round in 0..40 {
            let is_granted = (0..100).any(|_| {
                rig.now_ms += 50;
                rig.catch_up();
                rig.store.claim(size, Purpose::Move) == Claim::Granted
            });
            assert!(is_granted, "move {round} of {size} bytes waits for ever");
            let moved = rig.fill(&[dead_letters], 1, size as usize, PERSISTENT);
            rig.store.unclaim(size);
            rig.sync();
            rig.store.remove(dead_letters, &moved);
        }
    }
}

#[test]
fn a_store_starts_again_and_again_on_a_full_disk() {
    let (mut rig, list) = Rig::with_list(options());
    rig.disk.set_capacity(8 * SEGMENT_BYTES);
    while rig.store.room().persistent {
        rig.fill(&[list], 5, 1000, PERSISTENT);
        rig.catch_up();
    }
    let seqs = rig.seqs(list);
    for _ in 0..50 {
        rig.restart().unwrap();
        rig.catch_up();
    }
    assert_eq!(rig.seqs(rig.list("q")), seqs);
}

#[test]
fn room_follows_the_limits() {
    let limits = StoreOptions { store_bytes_max: 50_000, temp_bytes_max: 20_000, ..options() };
    let (mut rig, list) = Rig::with_list(limits);
    let persistent = rig.fill(&[list], 50, 1000, PERSISTENT);
    let transient = rig.fill(&[list], 100, 1000, TRANSIENT);
    rig.settle();
    assert!(!rig.store.room().persistent && !rig.store.room().spill);
    assert!(rig.store.usage().spilled_bytes < 22_000);
    rig.events.clear();
    rig.store.remove(list, &persistent[..10]);
    rig.store.remove(list, &transient);
    rig.settle();
    assert!(rig.store.room().persistent && rig.store.room().spill);
    assert!(rig.events.contains(&StoreEvent::RoomChanged));
}

#[test]
fn transient_messages_reach_the_disk_only_when_memory_is_short() {
    let (mut rig, durable) = Rig::with_list(options());
    let volatile = rig.store.create_list(None);
    rig.settle();
    let synced = rig.store.synced();
    rig.fill(&[durable, volatile], 10, 1000, TRANSIENT);
    rig.settle();
    assert_eq!(rig.store.synced(), synced);

    rig.fill(&[durable, volatile], 300, 1000, TRANSIENT);
    rig.settle();
    let usage = rig.store.usage();
    assert!(usage.resident_bytes <= rig.options.cache_bytes && usage.spilled_bytes > 250_000, "{usage:?}");
    assert_eq!(rig.store.transient_bytes(volatile), rig.store.bytes(volatile));
    rig.assert_bodies(volatile, 1000);
    rig.restart().unwrap();
    assert_eq!((rig.store.lists().count(), rig.store.len(rig.list("q"))), (1, 0));
}

#[test]
fn a_large_deleted_list_frees_its_space_while_another_keeps_the_bodies_they_share() {
    let (mut rig, kept) = Rig::with_list(options());
    let deleted = rig.create("deleted");
    let seqs = rig.fill(&[kept, deleted], 20_000, 8, PERSISTENT);
    assert_eq!(rig.store.usage().live_bytes, rig.store.bytes(kept));
    rig.settle();
    let (stuck, consumed): (Vec<_>, Vec<_>) = seqs.iter().partition(|&&seq| seq % 100 == 0);
    rig.store.remove(kept, &consumed);
    rig.store.delete_list(deleted);
    rig.settle();
    assert_eq!((rig.seqs(kept), rig.store.usage().live_bytes), (stuck, rig.store.bytes(kept)));
    assert_compact(&rig);
    rig.assert_bodies(kept, 8);
}

#[test]
fn a_resend_is_known_after_its_message_and_its_segment_are_gone() {
    let (mut rig, list) = Rig::with_list(options());
    let origin = |sequence| Origin { producer: 7, sequence };
    for sequence in [1, 2, 3, 5, u64::MAX] {
        rig.fill(&[list], 1, 100, Put { origin: Some(origin(sequence)), ..PERSISTENT });
    }
    for _ in 0..10 {
        rig.fill(&[list], 100, 1000, PERSISTENT);
        rig.store.remove(list, &rig.seqs(list));
        rig.settle();
    }
    assert_compact(&rig);
    rig.restart().unwrap();
    let seen: Vec<_> = (0..8).chain([u64::MAX]).filter(|&sequence| rig.store.has_seen(origin(sequence))).collect();
    assert_eq!(seen, [1, 2, 3, 5, u64::MAX]);
}

#[test]
fn notes_of_messages_that_nobody_keeps_do_not_pile_up() {
    let mut rig = Rig::new(1, options());
    for sequence in 0..200_000 {
        rig.store.note_seen(Origin { producer: 7, sequence }, true);
        if sequence % 1000 == 0 {
            rig.catch_up();
        }
    }
    rig.settle();
    assert_compact(&rig);
    rig.restart().unwrap();
    assert!(rig.store.has_seen(Origin { producer: 7, sequence: 190_000 }));
}

#[test]
fn a_backlog_of_writes_is_congestion_until_it_is_synced() {
    let (mut rig, list) = Rig::with_list(StoreOptions { segment_bytes: 1 << 20, ..options() });
    rig.fill(&[list], 3, 2 << 20, PERSISTENT);
    assert!(rig.store.is_congested());
    rig.sync();
    assert!(!rig.store.is_congested());
    rig.restart().unwrap();
    rig.assert_bodies(rig.list("q"), 2 << 20);
}

/// A disk that sits on what it is given.
struct Stalled(Vec<(Token, Operation)>);

impl Disk for Stalled {
    fn perform(&mut self, operation: Operation) -> io::Result<Outcome> {
        panic!("a running store blocks on {operation:?}")
    }

    fn submit(&mut self, token: Token, operation: Operation) {
        self.0.push((token, operation));
    }
}

#[test]
fn a_segment_outlasts_a_slow_read_of_it() {
    let (mut rig, list) = Rig::with_list(options());
    let seqs = rig.fill(&[list], 400, 1000, PERSISTENT);
    rig.settle();
    rig.store.load(list, &seqs[..1]);
    let mut stalled = Stalled(Vec::new());
    rig.store.turn(rig.now_ms, &mut stalled);
    rig.store.remove(list, &seqs[1..].iter().copied().filter(|&seq| seq < 55 || seq % 10 != 0).collect::<Vec<_>>());
    rig.settle();

    let (token, read) = stalled.0.pop().unwrap();
    rig.store.handle_completion(Completion { token, result: rig.disk.perform(read) });
    assert!(rig.store.message(seqs[0]).is_some());
    rig.settle();
    assert!(rig.disk.files().all(|(name, _)| name != FileName::Segment(1)));
}
