//! Units with parts on two shards.

use ringmq::store::{EntryState, PartId, Recovery, ShardSet, StoreEvent, UnitId};

use crate::rig::{PERSISTENT, Rig, TRANSIENT, options, restart_all};

const UNIT: UnitId = UnitId { epoch: 1, core: 0, number: 1 };

/// Two shards, each with an unsynced part that replaces its list's one message with two.
fn shards_with_parts(seed: u64) -> ([Rig; 2], [PartId; 2]) {
    let mut rigs = [0, 1].map(|_| Rig::new(seed, options()));
    let parts = rigs.each_mut().map(|rig| {
        let list = rig.create("q");
        let old = rig.fill(&[list], 1, 10, PERSISTENT);
        rig.settle();
        let part = rig.store.begin_part(UNIT, ShardSet::all(2), 100);
        rig.store.remove(list, &old);
        rig.fill(&[list], 2, 10, PERSISTENT);
        rig.fill(&[list], 1, 10, TRANSIENT);
        rig.store.end_part();
        part
    });
    (rigs, parts)
}

fn lengths_after_crash(rigs: &mut [Rig; 2]) -> [usize; 2] {
    rigs.iter_mut().for_each(|rig| rig.disk.cut_power());
    restart_all(rigs).unwrap();
    assert_eq!(rigs[0].store.epoch(), rigs[1].store.epoch());
    rigs.each_ref().map(|rig| rig.store.len(rig.list("q")))
}

/// Sends enough through the shard to reclaim every segment that may be.
fn churn(rig: &mut Rig) {
    let list = rig.create("churn");
    for _ in 0..10 {
        let seqs = rig.fill(&[list], 60, 1000, PERSISTENT);
        rig.store.remove(list, &seqs[1..]);
        rig.settle();
    }
}

#[test]
fn entries_are_held_until_the_commit_and_a_note_follows() {
    let ([mut rig, _], [part, _]) = shards_with_parts(1);
    let states = |rig: &Rig| rig.store.entries_from(rig.list("q"), 0).map(|entry| entry.state()).collect::<Vec<_>>();
    rig.settle();
    assert_eq!(states(&rig), [EntryState::Held; 4]);
    assert!(!rig.events.contains(&StoreEvent::Noted(UNIT)));
    rig.store.commit_part(part);
    assert_eq!(states(&rig), [EntryState::Waiting; 3]);
    rig.run_until(|rig| rig.events.contains(&StoreEvent::Noted(UNIT)));
}

#[test]
fn a_unit_that_lacks_a_part_stays_aborted() {
    let (mut rigs, _) = shards_with_parts(1);
    rigs[0].sync();
    for _ in 0..3 {
        assert_eq!(lengths_after_crash(&mut rigs), [1, 1]);
        churn(&mut rigs[0]);
    }
}

#[test]
fn a_unit_stays_committed_when_one_shard_runs_on_and_the_other_dies_in_recovery() {
    for seed in 0..10 {
        let (mut rigs, _) = shards_with_parts(seed);
        rigs[0].sync();
        // The second part is written but not synced when the process is killed.
        rigs[1].disk.fail_sync_after(0);
        rigs[1].settle();
        let scans = rigs.each_mut().map(|rig| {
            rig.disk.kill();
            Recovery::scan(&mut rig.disk, rig.options).unwrap()
        });
        let reports = scans.each_ref().map(Recovery::report);
        let [first, _] = scans;
        rigs[0].store = first.finish(&mut rigs[0].disk, &reports).unwrap();
        churn(&mut rigs[0]);
        assert_eq!(lengths_after_crash(&mut rigs), [2, 2], "seed {seed}");
    }
}

#[test]
fn a_part_outlives_compaction_until_it_is_released() {
    let (mut rigs, parts) = shards_with_parts(1);
    rigs.iter_mut().for_each(Rig::sync);
    rigs[0].store.commit_part(parts[0]);
    churn(&mut rigs[0]);
    assert_eq!(lengths_after_crash(&mut rigs), [2, 2]);
}

#[test]
fn a_shard_set_reaches_the_last_shard() {
    let mut shards = ShardSet::all(128).difference(ShardSet::all(126)).union(ShardSet::single(3));
    shards.remove(126);
    assert_eq!((shards.iter().collect::<Vec<_>>(), shards.len()), (vec![3, 127], 2));
}
