//! Imports the input as ActiveMQ's files: a journal, then after each `|||` an index and a scheduler's journal.

#![no_main]

use std::fs;

use libfuzzer_sys::fuzz_target;
use ringmq::import::{ImportError, Source};
use ringmq::offline::Builder;
use ringmq::store::simulated_disk::SimulatedDisk;
use ringmq::store::{Snapshot, StoreOptions};

fuzz_target!(|input: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let scheduler = folder.path().join("scheduler");
    fs::create_dir(&scheduler).unwrap();
    let mut rest = input;
    for name in ["db-1.log", "db.data", "scheduler/db-1.log"] {
        let end = rest.windows(3).position(|window| window == b"|||").unwrap_or(rest.len());
        fs::write(folder.path().join(name), &rest[..end]).unwrap();
        rest = rest.get(end + 3..).unwrap_or_default();
    }

    let source = Source::open(folder.path(), Some(&scheduler)).unwrap();
    let Ok(survey) = source.survey(&|| {}) else { return };
    let mut disks = [SimulatedDisk::new(0), SimulatedDisk::new(1)];
    let options = StoreOptions { segment_bytes: 1 << 16, ..StoreOptions::default() };
    match source.copy(&survey, Builder::new(&mut disks, options, 0).unwrap(), &|| {}) {
        Ok(_) => _ = Snapshot::open(&mut disks).expect("what an import wrote is sound"),
        Err(error) => assert!(!matches!(error, ImportError::Write(_)), "{error}"),
    }
});
