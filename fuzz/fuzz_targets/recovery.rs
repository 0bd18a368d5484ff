//! Segment and index recovery: a log is built from the input, and then damaged by it.

#![no_main]

use bytes::Bytes;
use libfuzzer_sys::fuzz_target;
use ringmq::message::{BodyKind, Destination, Draft, Message};
use ringmq::store::disk::{BLOCK_BYTES, Disk, FileName, Operation};
use ringmq::store::simulated_disk::SimulatedDisk;
use ringmq::store::{Put, Recovery, Snapshot, Store, StoreError, StoreOptions};

const OPTIONS: StoreOptions =
    StoreOptions { segment_bytes: 16 << 10, cache_bytes: 4 << 10, store_bytes_max: u64::MAX, temp_bytes_max: u64::MAX };
const HEADER_BYTES: usize = 96;

type Fault = (u8, u8, u16, u8);

fuzz_target!(|input: (Vec<u8>, Vec<Fault>)| {
    let (history, faults) = input;
    let mut disk = SimulatedDisk::new(0);
    let expected = build(&mut disk, &history[..history.len().min(64)]);
    let mut harm = Harm::None;
    for &fault in faults.iter().take(8) {
        harm = harm.max(damage(&mut disk, fault));
    }

    let salvaged = Snapshot::salvage(&mut [&mut disk], drop).map(|mut snapshots| snapshots.remove(0));
    if harm < Harm::Forged {
        let snapshot = salvaged.expect("any damage can be read past");
        let mut bodies = snapshot.bodies(&mut disk);
        for entry in snapshot.store.lists().flat_map(|(list, _)| snapshot.store.entries_from(list, 0)) {
            let is_true = |found: Message| found.bytes() == message(entry.seq()).bytes();
            match bodies.read(entry) {
                Ok(found) => assert!(is_true(found), "a damaged message passes for sound"),
                Err(_) => assert!(!snapshot.findings.damage.is_empty(), "a check misses a damaged message"),
            }
        }
    }
    let recovered = recover(&mut disk).map(|store| content(&store));
    match harm {
        Harm::None | Harm::Index => assert_eq!(recovered, Ok(expected)),
        Harm::Segment | Harm::Forged => {}
    }
});

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    None,
    Index,
    Segment,
    /// Changed, with its checksums made to fit.
    Forged,
}

fn message(seq: u64) -> Message {
    Draft::new(&Destination::queue("q")).body(BodyKind::Bytes, &seq.to_le_bytes().repeat(seq as usize % 200)).build()
}

fn recover(disk: &mut SimulatedDisk) -> Result<Store, StoreError> {
    let recovery = Recovery::scan(disk, OPTIONS)?;
    let reports = [recovery.report()];
    recovery.finish(disk, &reports)
}

fn content(store: &Store) -> Vec<Vec<u64>> {
    store.lists().map(|(list, _)| store.entries_from(list, 0).map(|entry| entry.seq()).collect()).collect()
}

fn settle(store: &mut Store, disk: &mut SimulatedDisk, now_ms: &mut u64) {
    loop {
        match (store.turn(*now_ms, disk), disk.complete_one()) {
            (_, Some(completion)) => store.handle_completion(completion),
            (Some(wake_at_ms), None) => *now_ms = wake_at_ms,
            (None, None) => return,
        }
    }
}

fn build(disk: &mut SimulatedDisk, history: &[u8]) -> Vec<Vec<u64>> {
    let (mut store, mut now_ms) = (recover(disk).unwrap(), 0);
    let lists = [0, 1].map(|number| store.create_list(Some(Bytes::from(vec![number]))));
    for &step in history {
        let (list, put) = (lists[usize::from(step >> 2 & 1)], Put { persistent: true, ..Put::default() });
        let picked = store.entries_from(list, 0).nth(usize::from(step >> 5)).map(|entry| entry.seq());
        match step & 3 {
            0 => _ = store.put(&[list], &message(store.next_seq()), put),
            1 => _ = store.put(&lists, &message(store.next_seq()), put),
            2 => _ = store.remove(list, picked.as_slice()),
            _ => settle(&mut store, disk, &mut now_ms),
        }
    }
    settle(&mut store, disk, &mut now_ms);
    content(&store)
}

fn damage(disk: &mut SimulatedDisk, (kind, file, position, value): Fault) -> Harm {
    let count = disk.files().count();
    let Some((file, content)) = disk.files().nth(usize::from(file) % count.max(1)) else { return Harm::None };
    let (mut content, position) = (content.to_vec(), usize::from(position) % content.len().max(1));
    let mut harm = if matches!(file, FileName::Index(_)) { Harm::Index } else { Harm::Segment };
    match kind % 4 {
        0 => return disk.perform(Operation::Remove(file)).map(|_| harm).unwrap(),
        1 => content.truncate(position),
        _ => content.get_mut(position).into_iter().for_each(|byte| *byte ^= value),
    }
    if kind % 4 == 3 {
        let is_index = harm == Harm::Index;
        forge(&mut content[if is_index { 0 } else { position - position % BLOCK_BYTES }..], is_index);
        harm = Harm::Forged;
    }
    disk.perform(Operation::Save { file, content: content.into() }).unwrap();
    harm
}

/// Makes a batch's checksums fit, so that its changed bytes reach the decoders.
fn forge(batch: &mut [u8], is_index: bool) -> Option<()> {
    let field = |at: usize| Some(u64::from_le_bytes(*batch.get(at..)?.first_chunk()?) as usize);
    let start = HEADER_BYTES.checked_add(if is_index { 0 } else { field(72)? })?;
    let heads_checksum = crc32fast::hash(batch.get(start..)?.get(..field(80)?)?);
    batch[88..92].copy_from_slice(&heads_checksum.to_le_bytes());
    let checksum = crc32fast::hash(&batch[8..HEADER_BYTES]);
    batch[4..8].copy_from_slice(&checksum.to_le_bytes());
    Some(())
}
