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

use nix::{
    sys::statvfs::statvfs,
    unistd::{AccessFlags, access},
};
use serde::Deserialize;

use super::{
    disk::RealDisk,
    rewrite::{self, INCOMING},
};
use crate::{
    config::SHARD_COUNT_MAX,
    store::{FORMAT_VERSION, StoreOptions, disk::FileName},
};

pub(super) const MANIFEST: &str = "manifest.toml";
const MANIFEST_DRAFT: &str = "manifest.toml.new";
const LOCK: &str = "lock";
/// Each shard keeps a few segments in reserve, which must be a small part of its share of the volume.
const SEGMENTS_PER_SHARD_MIN: u64 = 24;
const FITTED_SEGMENT_BYTES_MIN: u64 = 256 << 10;

#[derive(Debug, thiserror::Error)]
pub enum DataDirectoryError {
    #[error(
        "cannot use the data directory {path:?}: {cause}; \
         make it a directory that this user can write to, or choose another with --data"
    )]
    Unusable { path: PathBuf, cause: io::Error },
    #[error("the data directory {0:?} is in use by a running ringmq; stop that first")]
    Locked(PathBuf),
    #[error("{0:?} is not a ringmq data directory: it has no {MANIFEST}")]
    NoManifest(PathBuf),
    #[error(
        "the data in {path:?} has format version {version} and this ringmq reads version {FORMAT_VERSION}; \
         run the newer ringmq that wrote it"
    )]
    NewerFormat { path: PathBuf, version: u32 },
    #[error("{path:?} {fault}; restore it from a backup, or choose another directory with --data")]
    Damaged { path: PathBuf, fault: &'static str },
    #[error("cannot run {0} shards; choose from 1 to {SHARD_COUNT_MAX}")]
    ShardCountOutOfRange(usize),
}

/// A data directory that is ready for use, and locked for as long as this value lives.
#[derive(Debug)]
pub struct DataDirectory {
    pub(super) path: PathBuf,
    pub(super) shard_count: usize,
    /// A copy that is only read may lack the file.
    _lock: Option<File>,
}

#[derive(Deserialize)]
struct Manifest {
    format: u32,
    /// Optional, so that a later format without it is still refused for its version.
    shards: Option<usize>,
}

impl DataDirectory {
    /// Opens or creates the directory. One with data keeps its number of shards. A new one gets
    /// `requested`, or else a shard for each CPU.
    pub fn open(path: &Path, requested: Option<usize>) -> Result<Self, DataDirectoryError> {
        if let Some(count) = requested.filter(|&count| !is_shard_count(count)) {
            return Err(DataDirectoryError::ShardCountOutOfRange(count));
        }
        create_folder(path).map_err(unusable(path))?;
        let lock = lock(path, private_file().open(path.join(LOCK)))?;
        rewrite::settle(path)?;
        let stored = read_shard_count(path)?;
        let shard_count = requested.or(stored).unwrap_or_else(|| cpu_count().min(SHARD_COUNT_MAX));
        let mut directory = Self { path: path.to_owned(), shard_count, _lock: Some(lock) };

        if holds_data(path).map_err(unusable(path))? {
            let missing = || damaged(path.join(MANIFEST), "is missing, though there is data beside it");
            directory.shard_count = stored.ok_or_else(missing)?;
        } else if stored != Some(shard_count) {
            create_shard_folders(path, shard_count)
                .and_then(|()| write_manifest(path, shard_count))
                .map_err(unusable(path))?;
        }
        directory.check_folders(AccessFlags::W_OK)?;
        directory.await_stray_writes()?;
        Ok(directory)
    }

    /// Locks an existing directory to read it, and changes nothing.
    pub fn inspect(path: &Path) -> Result<Self, DataDirectoryError> {
        let directory = Self::existing(path)?;
        directory.check_folders(AccessFlags::R_OK)?;
        directory.await_stray_writes()?;
        Ok(directory)
    }

    /// Locks an existing directory to repair it. Also returns the shards whose folders it had to make anew.
    pub fn open_damaged(path: &Path) -> Result<(Self, Vec<usize>), DataDirectoryError> {
        let directory = Self::existing(path)?;
        rewrite::settle(path)?;
        let lost = (0..directory.shard_count).filter(|&shard| !directory.shard_path(shard).exists()).collect();
        create_shard_folders(path, directory.shard_count).map_err(unusable(path))?;
        directory.await_stray_writes()?;
        Ok((directory, lost))
    }

    fn existing(path: &Path) -> Result<Self, DataDirectoryError> {
        let lock = path.join(LOCK).exists().then(|| lock(path, open_to_lock(&path.join(LOCK)))).transpose()?;
        let shard_count = read_shard_count(&path.join(INCOMING))?.or(read_shard_count(path)?);
        let shard_count = shard_count.ok_or_else(|| DataDirectoryError::NoManifest(path.to_owned()))?;
        Ok(Self { path: path.to_owned(), shard_count, _lock: lock })
    }

    pub fn is_locked(path: &Path) -> bool {
        matches!(lock(path, open_to_lock(&path.join(LOCK))), Err(DataDirectoryError::Locked(_)))
    }

    /// Whether a broker or an import has stored anything there. A directory that cannot be read may hold anything.
    pub fn has_data(path: &Path) -> bool {
        path.join(INCOMING).join(MANIFEST).exists() || holds_data(path).unwrap_or(true)
    }

    pub fn shard_count(&self) -> usize {
        self.shard_count
    }

    /// After a rewrite that was committed and then cut short, this may still be among the incoming ones.
    pub fn shard_path(&self, shard: usize) -> PathBuf {
        let incoming = self.path.join(INCOMING);
        let is_incoming = incoming.join(MANIFEST).exists() && shard_folder(&incoming, shard).exists();
        shard_folder(if is_incoming { &incoming } else { &self.path }, shard)
    }

    /// Each shard's folder, for blocking calls.
    pub fn disks(&self) -> Vec<RealDisk> {
        (0..self.shard_count).map(|shard| RealDisk::blocking(self.shard_path(shard))).collect()
    }

    /// Shrinks the segments, if need be, so that `shard_count` shards can make good use of a small volume.
    pub fn fit(&self, options: StoreOptions, shard_count: usize) -> StoreOptions {
        let volume_bytes = statvfs(&self.path).map_or(0, |volume| volume.blocks() * volume.fragment_size());
        // A file system that does not tell its size sets no bound.
        let Some(power) = (volume_bytes / shard_count as u64 / SEGMENTS_PER_SHARD_MIN).checked_ilog2() else {
            return options;
        };
        StoreOptions { segment_bytes: options.segment_bytes.min(FITTED_SEGMENT_BYTES_MIN.max(1 << power)), ..options }
    }

    /// The size of all the shards' files.
    pub fn disk_bytes(&self) -> Result<u64, DataDirectoryError> {
        let sizes = self.files()?.into_iter().map(|file| Ok(fs::metadata(&file).map_err(unusable(&file))?.len()));
        sizes.sum()
    }

    /// Copies those of the shards' files that exist into a new folder, and returns that.
    pub fn set_aside(&self, files: impl IntoIterator<Item = (usize, FileName)>) -> Result<PathBuf, DataDirectoryError> {
        let mut folders = (1..).map(|number: u64| self.path.join(format!("damaged-{number}")));
        let folder = folders.find(|folder| !folder.exists()).expect("some number is free");
        let copy = || {
            create_folder(&folder)?;
            for (shard, file) in files {
                let (from, to) =
                    (self.shard_path(shard).join(file.to_string()), folder.join(format!("shard-{shard}-{file}")));
                if from.try_exists()? {
                    fs::copy(from, &to)?;
                    File::open(to)?.sync_all()?;
                }
            }
            sync_folder(&folder)
        };
        copy().map_err(unusable(&folder))?;
        Ok(folder)
    }

    fn files(&self) -> Result<Vec<PathBuf>, DataDirectoryError> {
        let mut files = Vec::new();
        for folder in (0..self.shard_count).map(|shard| self.shard_path(shard)) {
            for entry in fs::read_dir(&folder).map_err(unusable(&folder))? {
                files.push(entry.map_err(unusable(&folder))?.path());
            }
        }
        Ok(files)
    }

    /// A write that io_uring has begun outlives a killed broker and its lock on the directory. It keeps its segment
    /// open, though, and with that the shared lock that the broker takes on each segment that it opens.
    fn await_stray_writes(&self) -> Result<(), DataDirectoryError> {
        let mut segments = self.files()?.into_iter().filter(|file| file.extension().is_some_and(|it| it == "log"));
        segments.try_for_each(|file| open_to_lock(&file).and_then(|opened| opened.lock()).map_err(unusable(&file)))
    }

    fn check_folders(&self, needed: AccessFlags) -> Result<(), DataDirectoryError> {
        for folder in (0..self.shard_count).map(|shard| self.shard_path(shard)) {
            if !folder.is_dir() {
                return Err(damaged(folder, "is missing"));
            }
            access(&folder, needed).map_err(io::Error::from).map_err(unusable(&folder))?;
        }
        Ok(())
    }
}

fn holds_data(path: &Path) -> io::Result<bool> {
    for folder in (0..SHARD_COUNT_MAX).map(|shard| shard_folder(path, shard)).filter(|folder| folder.exists()) {
        if fs::read_dir(folder)?.next().is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn shard_folder(path: &Path, shard: usize) -> PathBuf {
    path.join(format!("shard-{shard}"))
}

pub(super) fn create_shard_folders(path: &Path, shard_count: usize) -> io::Result<()> {
    (0..shard_count).try_for_each(|shard| private_folder().recursive(true).create(shard_folder(path, shard)))?;
    sync_folder(path)
}

pub(super) fn write_manifest(path: &Path, shard_count: usize) -> io::Result<()> {
    let draft_path = path.join(MANIFEST_DRAFT);
    let mut draft = private_file().truncate(true).open(&draft_path)?;
    write!(draft, "format = {FORMAT_VERSION}\nshards = {shard_count}\n")?;
    draft.sync_all()?;
    fs::rename(draft_path, path.join(MANIFEST))?;
    sync_folder(path)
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

/// NFS locks only a file that is open for writing, and a backup may be open only to reading.
fn open_to_lock(file: &Path) -> io::Result<File> {
    File::options().read(true).write(access(file, AccessFlags::W_OK).is_ok()).open(file)
}

fn lock(path: &Path, opened: io::Result<File>) -> Result<File, DataDirectoryError> {
    let file = opened.map_err(unusable(path))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(DataDirectoryError::Locked(path.to_owned())),
        Err(TryLockError::Error(cause)) => Err(unusable(path)(cause)),
    }
}

pub(super) fn read_shard_count(path: &Path) -> Result<Option<usize>, DataDirectoryError> {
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

pub(super) fn unusable(path: &Path) -> impl Fn(io::Error) -> DataDirectoryError {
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
        assert_eq!(DataDirectory::open(folder.path(), Some(2)).unwrap().shard_count(), 5);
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
    fn opening_waits_until_a_dead_broker_s_segments_are_closed() {
        let folder = with_data(1);
        let path = folder.path().join("shard-0/0000000001.log");
        let mut segment = File::options().append(true).open(&path).unwrap();
        segment.lock_shared().unwrap();
        let late_write = thread::spawn(move || {
            thread::sleep(std::time::Duration::from_millis(50));
            segment.write_all(b", late").unwrap();
        });
        DataDirectory::open(folder.path(), None).unwrap();
        assert_eq!(fs::read_to_string(path).unwrap(), "data, late");
        late_write.join().unwrap();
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
