//! Replaces a data directory's shards with new ones, safely against a crash at any step.
//!
//! The new shards are written under `incoming/`, and the manifest that then appears beside them is the commit.
//!
//! | A start finds               | It                                                         |
//! |-----------------------------|------------------------------------------------------------|
//! | `incoming/` alone           | deletes that; the old shards are unchanged                 |
//! | `incoming/manifest.toml`    | moves the remaining shards into place, then that manifest  |

use std::{fs, io, path::Path};

use super::{
    data_directory::{
        DataDirectory, DataDirectoryError, MANIFEST, create_shard_folders, read_shard_count, shard_folder, sync_folder,
        unusable, write_manifest,
    },
    disk::RealDisk,
};
use crate::config::SHARD_COUNT_MAX;

pub(super) const INCOMING: &str = "incoming";

impl DataDirectory {
    /// Has `write` fill `shard_count` empty shards, given the present ones, and puts the new in place of the old.
    pub fn rewrite<T, E: From<DataDirectoryError>>(
        &mut self,
        shard_count: usize,
        write: impl FnOnce(&mut [RealDisk], &mut [RealDisk]) -> Result<T, E>,
    ) -> Result<T, E> {
        let incoming = self.path.join(INCOMING);
        settle(&self.path)?;
        create_shard_folders(&incoming, shard_count)
            .and_then(|()| sync_folder(&self.path))
            .map_err(unusable(&incoming))?;
        let mut new: Vec<_> =
            (0..shard_count).map(|shard| RealDisk::blocking(shard_folder(&incoming, shard))).collect();
        let written = write(&mut self.disks(), &mut new).and_then(|outcome| {
            write_manifest(&incoming, shard_count).map_err(unusable(&incoming))?;
            Ok(outcome)
        });
        settle(&self.path)?;
        written.inspect(|_| self.shard_count = shard_count)
    }
}

/// Completes or undoes a rewrite, if one was begun.
pub(super) fn settle(path: &Path) -> Result<(), DataDirectoryError> {
    let incoming = path.join(INCOMING);
    if let Some(shard_count) = read_shard_count(&incoming)? {
        move_in(&incoming, path, shard_count).map_err(unusable(path))?;
    }
    remove_folder(&incoming).map_err(unusable(path))
}

fn move_in(incoming: &Path, path: &Path, shard_count: usize) -> io::Result<()> {
    // After a kill the commit may be visible without being durable.
    sync_folder(incoming)?;
    for shard in 0..SHARD_COUNT_MAX {
        let (new, place) = (shard_folder(incoming, shard), shard_folder(path, shard));
        if shard >= shard_count {
            remove_folder(&place)?;
        } else if new.try_exists()? {
            remove_folder(&place)?;
            fs::rename(new, place)?;
        }
    }
    sync_folder(path)?;
    fs::rename(incoming.join(MANIFEST), path.join(MANIFEST))?;
    sync_folder(path)?;
    sync_folder(incoming)
}

fn remove_folder(path: &Path) -> io::Result<()> {
    if path.try_exists()? { fs::remove_dir_all(path) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "0000000001.log";

    fn fill(path: &Path, shard_count: usize, content: &str) {
        create_shard_folders(path, shard_count).unwrap();
        (0..shard_count).for_each(|shard| fs::write(shard_folder(path, shard).join(FILE), content).unwrap());
    }

    fn contents(directory: &DataDirectory) -> Vec<String> {
        let read = |shard| fs::read_to_string(directory.shard_path(shard).join(FILE)).unwrap();
        (0..directory.shard_count()).map(read).collect()
    }

    #[test]
    fn a_rewrite_cut_short_at_any_step_leaves_all_the_old_shards_or_all_the_new() {
        for (old_count, new_count) in [(2, 3), (3, 2)] {
            for steps_done in 0..=2 * new_count + 1 {
                let folder = tempfile::tempdir().unwrap();
                let (path, incoming) = (folder.path(), folder.path().join(INCOMING));
                drop(DataDirectory::open(path, Some(old_count)).unwrap());
                fill(path, old_count, "old");
                fill(&incoming, new_count, "new");
                for step in 0..steps_done {
                    match step.checked_sub(1).map(|step| (step / 2, step % 2)) {
                        None => write_manifest(&incoming, new_count),
                        Some((shard, 0)) => remove_folder(&shard_folder(path, shard)),
                        Some((shard, _)) => fs::rename(shard_folder(&incoming, shard), shard_folder(path, shard)),
                    }
                    .unwrap();
                }
                let expected = if steps_done == 0 { vec!["old"; old_count] } else { vec!["new"; new_count] };
                assert_eq!(contents(&DataDirectory::inspect(path).unwrap()), expected);
                assert_eq!(contents(&DataDirectory::open(path, None).unwrap()), expected);
                assert_eq!(fs::read_dir(path).unwrap().count(), expected.len() + 2);
            }
        }
    }
}
