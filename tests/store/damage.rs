//! Torn writes, damage, lost files and failing disks.

use ringmq::store::disk::{Disk, FileName, Operation};
use ringmq::store::{Seq, StoreError};

use crate::rig::{PERSISTENT, Rig, message, options};

const SIZE: usize = 1000;

/// A list whose messages fill several segments.
fn backlog() -> (Rig, Vec<Seq>) {
    let (mut rig, list) = Rig::with_list(options());
    let mut seqs = Vec::new();
    for _ in 0..20 {
        seqs.extend(rig.fill(&[list], 10, SIZE, PERSISTENT));
        rig.sync();
    }
    rig.settle();
    (rig, seqs)
}

fn remove(rig: &mut Rig, file: FileName) {
    rig.disk.perform(Operation::Remove(file)).unwrap();
    rig.disk.perform(Operation::SyncDirectory).unwrap();
}

#[test]
fn a_torn_last_batch_is_set_aside_and_the_store_goes_on() {
    let (mut rig, list) = Rig::with_list(options());
    let kept = rig.fill(&[list], 3, SIZE, PERSISTENT);
    rig.sync();
    let torn = rig.fill(&[list], 3, SIZE, PERSISTENT);
    rig.sync();
    let (file, offset) = rig.find(&message(torn[1], SIZE));
    rig.disk.flip_bit(file, offset + 500);

    rig.restart().unwrap();
    assert_eq!(rig.seqs(rig.list("q")), kept);
    assert!(rig.disk.files().any(|(name, content)| name == FileName::Torn(2) && content.len() == 4096));
    rig.fill(&[rig.list("q")], 1, SIZE, PERSISTENT);
    rig.sync();
    rig.restart().unwrap();
    assert_eq!(rig.store.len(rig.list("q")), 4);
    rig.assert_bodies(rig.list("q"), SIZE);
}

#[test]
fn damage_to_the_last_message_of_an_idle_or_closed_store_is_no_torn_write() {
    for closes in [false, true] {
        let (mut rig, list) = Rig::with_list(options());
        let seqs = rig.fill(&[list], 1, SIZE, PERSISTENT);
        if closes {
            rig.store.close();
            rig.run_until(|rig| rig.store.is_closed());
            assert_eq!((rig.now_ms, rig.disk.in_flight()), (0, 0));
        } else {
            rig.settle();
        }
        let (file, offset) = rig.find(&message(seqs[0], SIZE));
        rig.disk.flip_bit(file, offset);
        let error = rig.restart().unwrap_err();
        assert_eq!(error, StoreError::Damaged { file, offset: 4096 });
        assert!(error.to_string().starts_with("0000000001.log is damaged at offset 4096; restore it"));
    }
}

#[test]
fn a_damaged_body_is_never_delivered() {
    let (mut rig, seqs) = backlog();
    let (file, offset) = rig.find(&message(seqs[5], SIZE));
    rig.disk.flip_bit(file, offset + 500);
    rig.restart().unwrap();
    rig.store.load(rig.list("q"), &seqs[..10]);
    rig.settle();
    assert_eq!(rig.failure(), Some(&StoreError::Damaged { file, offset }));
    assert!(rig.store.message(seqs[5]).is_none());
}

#[test]
fn compaction_does_not_copy_a_damaged_body() {
    let (mut rig, seqs) = backlog();
    let (file, offset) = rig.find(&message(seqs[0], SIZE));
    rig.disk.flip_bit(file, offset + 500);
    let list = rig.list("q");
    let consumed: Vec<_> = seqs[1..].iter().copied().filter(|seq| seq % 10 != 0 || *seq < 50).collect();
    rig.store.remove(list, &consumed);
    rig.settle();
    assert_eq!(rig.failure(), Some(&StoreError::Damaged { file, offset }));
}

#[test]
fn no_flipped_bit_changes_or_loses_a_message_in_silence() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let (mut rig, seqs) = backlog();
        let files: Vec<_> = rig.disk.files().map(|(name, content)| (name, content.len() as u64)).collect();
        let (file, length) = rng.choice(files).unwrap();
        // Half the flips aim at where headers lie.
        let offset = if rng.bool() { rng.u64(..length) } else { rng.u64(..length) / 4096 * 4096 + rng.u64(..96) };
        rig.disk.flip_bit(file, offset.min(length - 1));
        if let Err(error) = rig.restart() {
            assert!(matches!(error, StoreError::Damaged { .. }), "{error}");
            continue;
        }
        let list = rig.list("q");
        assert_eq!(rig.seqs(list), seqs, "{file} at {offset}");
        for &seq in &seqs {
            rig.store.load(list, &[seq]);
            rig.run_until(|rig| rig.store.message(seq).is_some() || rig.failure().is_some());
            assert!(rig.store.message(seq).is_none_or(|found| found.bytes() == message(seq, SIZE).bytes()));
        }
    }
}

#[test]
fn missing_and_damaged_index_files_are_rebuilt() {
    let (mut rig, seqs) = backlog();
    let indexes = |rig: &Rig| -> Vec<Vec<u8>> {
        rig.disk
            .files()
            .filter(|(name, _)| matches!(name, FileName::Index(1..=3)))
            .map(|file| file.1.to_vec())
            .collect()
    };
    let before = indexes(&rig);
    remove(&mut rig, FileName::Index(1));
    rig.disk.flip_bit(FileName::Index(2), 300);
    rig.restart().unwrap();
    assert_eq!(rig.seqs(rig.list("q")), seqs);
    assert_eq!((indexes(&rig), before.len()), (before, 3));
}

#[test]
fn a_segment_is_compacted_without_its_index_file() {
    let (mut rig, seqs) = backlog();
    remove(&mut rig, FileName::Index(1));
    rig.disk.flip_bit(FileName::Index(2), 500);
    let (stuck, consumed): (Vec<_>, Vec<_>) = seqs.iter().partition(|&&seq| seq % if seq < 110 { 30 } else { 5 } == 0);
    rig.store.remove(rig.list("q"), &consumed);
    rig.settle();
    assert!(rig.disk.files().all(|(name, _)| name != FileName::Segment(1) && name != FileName::Segment(2)));
    rig.restart().unwrap();
    assert_eq!(rig.seqs(rig.list("q")), stuck);
    rig.assert_bodies(rig.list("q"), SIZE);
}

#[test]
fn a_lost_segment_is_reported_wherever_it_was() {
    let (rig, seqs) = backlog();
    let (FileName::Segment(last), _) = rig.find(&message(seqs[199], SIZE)) else { panic!("bodies lie in segments") };
    for file in (1..=last).map(FileName::Segment) {
        let (mut rig, _) = backlog();
        remove(&mut rig, file);
        assert_eq!(rig.restart(), Err(StoreError::Missing { file }));
    }
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let (mut rig, _) = Rig::with_list(options());
    let file = FileName::Segment(1);
    let mut content = rig.disk.files().next().unwrap().1.to_vec();
    content[8] = 2;
    let checksum = crc32fast::hash(&content[8..96]);
    content[4..8].copy_from_slice(&checksum.to_le_bytes());
    rig.disk.perform(Operation::Save { file, content: content.into() }).unwrap();
    rig.disk.perform(Operation::Sync(file)).unwrap();
    assert_eq!(rig.restart(), Err(StoreError::UnknownFormat { file, version: 2 }));
}

#[test]
fn nothing_is_synced_after_a_failed_sync() {
    let (mut rig, list) = Rig::with_list(options());
    rig.settle();
    let synced = rig.store.synced();
    rig.disk.fail_sync_after(0);
    for _ in 0..3 {
        rig.fill(&[list], 1, SIZE, PERSISTENT);
        assert!(rig.store.request_sync() > synced);
        rig.settle();
    }
    assert_eq!(rig.store.synced(), synced);
    assert_eq!(rig.failure().unwrap().to_string(), "cannot write 0000000001.log: simulated sync failure");
}
