//! Finds ActiveMQ's stores on disk.

use std::fs;
use std::path::{Path, PathBuf};

use super::journal::Journal;

pub(super) const SCHEDULER_INDEX: &str = "scheduleDB";

pub fn is_kahadb(directory: &Path) -> bool {
    Journal::open(directory).is_ok()
}

/// The scheduler stores where ActiveMQ puts them by default: `scheduler` beside a KahaDB store, or in a folder there
/// that is named after the broker.
pub fn schedulers_beside(kahadb: &Path) -> Vec<PathBuf> {
    let Some(parent) = kahadb.canonicalize().ok().and_then(|path| Some(path.parent()?.to_owned())) else {
        return Vec::new();
    };
    let folders = fs::read_dir(&parent).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut found: Vec<_> = folders.chain([parent]).map(|folder| folder.join("scheduler")).collect();
    found.retain(|folder| folder.join(SCHEDULER_INDEX).with_extension("data").exists());
    found.sort();
    found
}
