//! The data directory: its lock, its manifest and a folder for each shard.
//!
//! The manifest is written last and atomically, so a directory that has one has all its folders.
//! What the broker creates here, only its own user can read.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io::{self, Write},
    num::NonZero,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    thread,
};

use nix::unistd::{AccessFlags, access};
use serde::Deserialize;

use crate::{config::SHARD_COUNT_MAX, store::FORMAT_VERSION};

const MANIFEST: &str = "manifest.toml";
const MANIFEST_DRAFT: &str = "manifest.toml.new";
const LOCK: &str = "lock";

#[derive(Debug, thiserror::Error)]
pub enum DataDirectoryError {
    #[error(
        "cannot use the data directory {path:?}: {cause}; \
         make it a directory that this user can write to, or choose another with --data"
    )]
    Unusable { path: PathBuf, cause: io::Error },
    #[error("the data directory {0:?} is locked by another broker; stop that one, or choose another with --data")]
    Locked(PathBuf),
    #[error(
        "the data in {path:?} has format version {version} and this ringmq reads version {FORMAT_VERSION}; \
         run the newer ringmq that wrote it"
    )]
    NewerFormat { path: PathBuf, version: u32 },
    #[error("{path:?} {fault}; restore it from a backup, or choose another directory with --data")]
    Damaged { path: PathBuf, fault: &'static str },
    #[error(
        "the data in {path:?} is laid out for {stored} shards and cannot be moved to {requested}; \
         leave the number of shards unset, or choose another directory with --data"
    )]
    OtherShardCount { path: PathBuf, stored: usize, requested: usize },
    #[error("cannot run {0} shards; choose from 1 to {SHARD_COUNT_MAX}")]
    ShardCountOutOfRange(usize),
}

/// A data directory that is ready for use, and locked for as long as this value lives.
#[derive(Debug)]
pub struct DataDirectory {
    path: PathBuf,
    shard_count: usize,
    _lock: File,
}

#[derive(Deserialize)]
struct Manifest {
    format: u32,
    /// Optional, so that a later format without it is still refused for its version.
    shards: Option<usize>,
}

impl DataDirectory {
    /// Opens or creates the directory. Without `requested` shards it keeps the number it has, and a
    /// new one gets a shard for each CPU.
    pub fn open(path: &Path, requested: Option<usize>) -> Result<Self, DataDirectoryError> {
        if let Some(count) = requested.filter(|&count| !is_shard_count(count)) {
            return Err(DataDirectoryError::ShardCountOutOfRange(count));
        }
        create_folder(path).map_err(unusable(path))?;
        let lock = lock(path)?;
        let stored = read_shard_count(path)?;
        let shard_count = requested.or(stored).unwrap_or_else(|| cpu_count().min(SHARD_COUNT_MAX));
        let directory = Self { path: path.to_owned(), shard_count, _lock: lock };

        if stored != Some(shard_count) {
            if directory.holds_data().map_err(unusable(path))? {
                return Err(match stored {
                    Some(stored) => {
                        DataDirectoryError::OtherShardCount { path: directory.path, stored, requested: shard_count }
                    }
                    None => damaged(path.join(MANIFEST), "is missing, though there is data beside it"),
                });
            }
            directory.lay_out().map_err(unusable(path))?;
        }
        directory.check_folders()?;
        Ok(directory)
    }

    pub fn shard_count(&self) -> usize {
        self.shard_count
    }

    pub fn shard_path(&self, shard: usize) -> PathBuf {
        self.path.join(format!("shard-{shard}"))
    }

    fn holds_data(&self) -> io::Result<bool> {
        for folder in (0..SHARD_COUNT_MAX).map(|shard| self.shard_path(shard)).filter(|folder| folder.exists()) {
            if fs::read_dir(folder)?.next().is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn lay_out(&self) -> io::Result<()> {
        for shard in 0..self.shard_count {
            private_folder().recursive(true).create(self.shard_path(shard))?;
        }
        sync_folder(&self.path)?;

        let draft_path = self.path.join(MANIFEST_DRAFT);
        let mut draft = private_file().truncate(true).open(&draft_path)?;
        write!(draft, "format = {FORMAT_VERSION}\nshards = {}\n", self.shard_count)?;
        draft.sync_all()?;
        fs::rename(draft_path, self.path.join(MANIFEST))?;
        sync_folder(&self.path)
    }

    fn check_folders(&self) -> Result<(), DataDirectoryError> {
        for folder in (0..self.shard_count).map(|shard| self.shard_path(shard)) {
            if !folder.is_dir() {
                return Err(damaged(folder, "is missing"));
            }
            access(&folder, AccessFlags::W_OK).map_err(io::Error::from).map_err(unusable(&folder))?;
        }
        Ok(())
    }
}

/// The CPUs that this process may use.
pub(super) fn cpu_count() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// Options that open a file for writing, and create it, if it is missing, for its owner alone.
pub(super) fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.write(true).create(true).mode(0o600);
    options
}

pub(super) fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

fn private_folder() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(0o700);
    builder
}

/// Creates a folder and its missing parents so that they survive a power cut.
fn create_folder(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing = path.ancestors().take_while(|folder| !folder.exists()).count();
    private_folder().recursive(true).create(&path)?;
    path.ancestors().skip(1).take(missing).try_for_each(sync_folder)
}

fn lock(path: &Path) -> Result<File, DataDirectoryError> {
    let file = private_file().open(path.join(LOCK)).map_err(unusable(path))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(DataDirectoryError::Locked(path.to_owned())),
        Err(TryLockError::Error(cause)) => Err(unusable(path)(cause)),
    }
}

fn read_shard_count(path: &Path) -> Result<Option<usize>, DataDirectoryError> {
    let file = path.join(MANIFEST);
    let content = match fs::read(&file) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        content => content.map_err(unusable(path))?,
    };
    match toml::from_slice(&content) {
        Ok(Manifest { format: FORMAT_VERSION, shards: Some(count) }) if is_shard_count(count) => Ok(Some(count)),
        Ok(Manifest { format, .. }) if format > FORMAT_VERSION => {
            Err(DataDirectoryError::NewerFormat { path: path.to_owned(), version: format })
        }
        _ => Err(damaged(file, "does not give a valid format and number of shards")),
    }
}

fn is_shard_count(count: usize) -> bool {
    (1..=SHARD_COUNT_MAX).contains(&count)
}

fn unusable(path: &Path) -> impl Fn(io::Error) -> DataDirectoryError {
    move |cause| DataDirectoryError::Unusable { path: path.to_owned(), cause }
}

fn damaged(path: PathBuf, fault: &'static str) -> DataDirectoryError {
    DataDirectoryError::Damaged { path, fault }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn with_data(shards: usize) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        let directory = DataDirectory::open(folder.path(), Some(shards)).unwrap();
        fs::write(directory.shard_path(shards - 1).join("0000000001.log"), "data").unwrap();
        folder
    }

    fn refusal(folder: &tempfile::TempDir, shards: Option<usize>) -> String {
        DataDirectory::open(folder.path(), shards).unwrap_err().to_string()
    }

    #[test]
    fn a_new_directory_is_private_and_records_its_format_and_shards() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("var/data");
        let directory = DataDirectory::open(&path, Some(3)).unwrap();
        assert_eq!(fs::read_to_string(path.join(MANIFEST)).unwrap(), "format = 1\nshards = 3\n");
        for created in [path.join(MANIFEST), directory.shard_path(2), path] {
            assert_eq!(fs::metadata(created).unwrap().permissions().mode() & 0o077, 0);
        }
    }

    #[test]
    fn data_keeps_its_number_of_shards() {
        let folder = with_data(5);
        assert!(refusal(&folder, Some(2)).contains("laid out for 5 shards and cannot be moved to 2"));
        assert_eq!(DataDirectory::open(folder.path(), None).unwrap().shard_count(), 5);
    }

    #[test]
    fn a_directory_without_data_takes_another_number_of_shards() {
        let folder = tempfile::tempdir().unwrap();
        for (requested, expected) in [(Some(2), 2), (Some(7), 7), (None, 7)] {
            assert_eq!(DataDirectory::open(folder.path(), requested).unwrap().shard_count(), expected);
        }
        for shards in [0, SHARD_COUNT_MAX + 1] {
            assert!(refusal(&folder, Some(shards)).contains("choose from 1 to 128"));
        }
    }

    #[test]
    fn a_newer_format_is_refused_by_name() {
        let folder = with_data(1);
        fs::write(folder.path().join(MANIFEST), "format = 2\nlayout = 'ring'\n").unwrap();
        assert!(refusal(&folder, None).contains("has format version 2"));
    }

    #[test]
    fn a_lost_shard_or_manifest_is_never_taken_for_an_empty_one() {
        let folder = with_data(2);
        fs::remove_dir(folder.path().join("shard-0")).unwrap();
        assert!(refusal(&folder, None).contains("shard-0\" is missing"));
        fs::write(folder.path().join(MANIFEST), "format = 1\nshards = 0\n").unwrap();
        assert!(refusal(&folder, None).contains("does not give a valid"));
        fs::remove_file(folder.path().join(MANIFEST)).unwrap();
        assert!(refusal(&folder, Some(2)).contains("manifest.toml\" is missing"));
    }
}
