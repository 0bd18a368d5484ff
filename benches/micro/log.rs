//! The log, on the simulated disk: the processor's part of storing a message, with a copy in place of the write.

use bytes::Bytes;
use divan::Bencher;
use divan::counter::ItemsCount;
use ringmq::store::simulated_disk::SimulatedDisk;
use ringmq::store::{Put, Recovery, StoreEvent, StoreOptions};

use crate::{BODY_BYTES, order};

const BATCH: usize = 100;

/// Appends a batch, syncs it and removes it, so that segments roll and are reclaimed as under a steady load.
#[divan::bench(args = BODY_BYTES, min_time = 1)]
fn append_sync_and_remove(bencher: Bencher, body_bytes: usize) {
    let mut disk = SimulatedDisk::new(1);
    let recovery = Recovery::scan(&mut disk, StoreOptions::default()).unwrap();
    let reports = [recovery.report()];
    let mut store = recovery.finish(&mut disk, &reports).unwrap();
    let list = store.create_list(Some(Bytes::from("orders")));
    let (message, put, mut now_ms) = (order(body_bytes).build(), Put { persistent: true, ..Put::default() }, 0);

    bencher.counter(ItemsCount::new(BATCH)).bench_local(|| {
        let seqs: [_; BATCH] = std::array::from_fn(|_| store.put(&[list], &message, put));
        let mark = store.request_sync();
        while store.synced() < mark {
            now_ms += 1;
            store.turn(now_ms, &mut disk);
            while let Some(completion) = disk.complete_one() {
                store.handle_completion(completion);
            }
            while let Some(event) = store.poll_event() {
                assert!(!matches!(event, StoreEvent::Failed(_)), "{event:?}");
            }
        }
        assert_eq!(store.remove(list, &seqs), BATCH);
    });
}
