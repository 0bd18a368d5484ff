//! An open segment, read and written through io_uring.
//!
//! A write to an `O_DSYNC` descriptor is durable after one trip to the kernel, where a write and a
//! sync take two. It covers only its own bytes, so it stands in for a sync only while the rest of
//! the file is known to be durable.

use std::{cell::Cell, io, os::fd::AsRawFd, path::Path};

use bytes::Bytes;
use glommio::io::{BufferedFile, DmaFile, OpenOptions};
use nix::errno::Errno;

use crate::store::disk::{BLOCK_BYTES, Pieces};

pub struct SegmentFile {
    plain: Descriptor,
    synchronous: Descriptor,
    /// Counts the changes that need a sync. Whatever happened before the file was opened is one.
    changes: Cell<u64>,
    changes_synced: Cell<u64>,
}

impl SegmentFile {
    pub async fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            plain: Descriptor::open(path, 0).await?,
            synchronous: Descriptor::open(path, libc::O_DSYNC).await?,
            changes: Cell::new(1),
            changes_synced: Cell::new(0),
        })
    }

    pub async fn read(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let mut content = Vec::with_capacity(length);
        while content.len() < length {
            let (position, wanted) = (offset + content.len() as u64, length - content.len());
            let part = match &self.plain {
                Descriptor::Direct(file) => file.read_at_aligned(position, wanted).await?,
                Descriptor::Buffered(file) => file.read_at(position, wanted).await?,
            };
            content.extend_from_slice(&part);
            let is_at_end = part.is_empty() || !part.len().is_multiple_of(BLOCK_BYTES);
            if is_at_end {
                break;
            }
        }
        Ok(content.into())
    }

    /// The caller follows this with [`note_unsynced`](Self::note_unsynced).
    pub async fn write(&self, offset: u64, data: &Pieces) -> io::Result<()> {
        self.plain.write_all(offset, data).await
    }

    pub fn note_unsynced(&self) {
        self.changes.update(|changes| changes + 1);
    }

    pub async fn write_and_sync(&self, offset: u64, data: &Pieces) -> io::Result<()> {
        self.synchronous.write_all(offset, data).await?;
        if self.changes_synced.get() < self.changes.get() {
            self.sync().await?;
        }
        Ok(())
    }

    pub async fn sync(&self) -> io::Result<()> {
        let changes = self.changes.get();
        match &self.plain {
            Descriptor::Direct(file) => file.fdatasync().await?,
            Descriptor::Buffered(file) => file.fdatasync().await?,
        }
        self.changes_synced.update(|synced| synced.max(changes));
        Ok(())
    }
}

enum Descriptor {
    Direct(DmaFile),
    /// For file systems that refuse direct I/O.
    Buffered(BufferedFile),
}

impl Descriptor {
    async fn open(path: &Path, flags: i32) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).custom_flags(flags);
        let descriptor = match options.dma_open(path).await.map_err(io::Error::from) {
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                Self::Buffered(options.buffered_open(path).await?)
            }
            file => Self::Direct(file?),
        };
        let raw = match &descriptor {
            Self::Direct(file) => file.as_raw_fd(),
            Self::Buffered(file) => file.as_raw_fd(),
        };
        // This lasts until the file's last write is over, even past a kill, and the next broker waits for it.
        // SAFETY: the call takes no pointer, and the descriptor is open.
        Errno::result(unsafe { libc::flock(raw, libc::LOCK_SH) })?;
        Ok(descriptor)
    }

    async fn write_all(&self, offset: u64, data: &Pieces) -> io::Result<()> {
        let mut written = 0;
        while written < data.len() {
            // After a short write, the next goes on from a block boundary or learns the cause.
            let blocks = self.write_from(written, offset, data).await? / BLOCK_BYTES;
            if blocks == 0 {
                return Err(io::Error::new(io::ErrorKind::StorageFull, "there is room for only part of a block"));
            }
            written += blocks * BLOCK_BYTES;
        }
        Ok(())
    }

    /// Makes one attempt to write `data` from `start` on, and returns how many bytes went.
    async fn write_from(&self, start: usize, offset: u64, data: &Pieces) -> io::Result<usize> {
        let fill = |buffer: &mut [u8]| {
            data.copy_to(buffer);
            if start > 0 {
                buffer.copy_within(start.., 0);
            }
        };
        let (position, length) = (offset + start as u64, data.len() - start);
        Ok(match self {
            Self::Direct(file) => {
                let mut buffer = file.alloc_dma_buffer(data.len());
                fill(buffer.as_bytes_mut());
                buffer.trim_to_size(length);
                file.write_at(buffer, position).await?
            }
            Self::Buffered(file) => {
                let mut buffer = vec![0; data.len()];
                fill(&mut buffer);
                buffer.truncate(length);
                file.write_at(buffer, position).await?
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rest_of_a_short_write_lands_in_its_place_with_and_without_direct_io() {
        let data = Pieces::new(vec![vec![1; BLOCK_BYTES].into(), vec![2; BLOCK_BYTES].into()], 2 * BLOCK_BYTES);
        for is_direct in [true, false] {
            let file = tempfile::NamedTempFile::new().unwrap();
            glommio::LocalExecutor::default().run(async {
                let descriptor = match is_direct {
                    true => Descriptor::open(file.path(), 0).await.unwrap(),
                    false => Descriptor::Buffered(BufferedFile::create(file.path()).await.unwrap()),
                };
                assert_eq!(descriptor.write_from(BLOCK_BYTES, 0, &data).await.unwrap(), BLOCK_BYTES);
            });
            assert_eq!(std::fs::read(file.path()).unwrap(), [[0; BLOCK_BYTES], [2; BLOCK_BYTES]].concat());
        }
    }
}
