//! The real [`Disk`]: one shard's folder.
//!
//! Submitted reads, writes and syncs of segments go through io_uring. Everything else that is
//! submitted runs on the executor's blocking thread, so it never delays the log.

mod blocking;
mod segment;
#[cfg(test)]
mod tests;

use std::{
    cell::RefCell,
    io,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use self::segment::SegmentFile;
use crate::store::disk::{Completion, Disk, FileName, Operation, Outcome, Token};

/// Segments stay open after use, up to this many. One with an operation under way is never closed.
const OPEN_SEGMENTS_MAX: usize = 8;

/// The descriptors that a shard needs: two for each open segment, and a few for passing use.
pub const DESCRIPTORS_PER_SHARD: usize = 2 * OPEN_SEGMENTS_MAX + 8;

/// [`Disk::perform`] works on any thread; [`Disk::submit`] needs a running executor.
pub struct RealDisk {
    folder: Rc<Folder>,
    has_submitted: bool,
}

struct Folder {
    path: Arc<Path>,
    /// The least recently used comes first.
    open_segments: RefCell<Vec<(FileName, Rc<SegmentFile>)>>,
    on_completion: Box<dyn Fn(Completion)>,
}

impl RealDisk {
    pub fn new(path: PathBuf, on_completion: impl Fn(Completion) + 'static) -> Self {
        let folder =
            Folder { path: path.into(), open_segments: RefCell::default(), on_completion: Box::new(on_completion) };
        Self { folder: Rc::new(folder), has_submitted: false }
    }

    /// For a caller that submits nothing.
    pub fn blocking(path: PathBuf) -> Self {
        Self::new(path, drop)
    }

    /// Whether anything was submitted since the last call. It starts when the executor next polls.
    pub fn take_has_submitted(&mut self) -> bool {
        std::mem::take(&mut self.has_submitted)
    }
}

impl Disk for RealDisk {
    fn perform(&mut self, operation: Operation) -> io::Result<Outcome> {
        let changed = changed_files(&operation);
        let result = blocking::perform(&self.folder.path, operation);
        self.folder.close(changed);
        result
    }

    fn submit(&mut self, token: Token, operation: Operation) {
        self.has_submitted = true;
        let folder = Rc::clone(&self.folder);
        glommio::spawn_local(async move {
            let result = folder.run(operation).await;
            (folder.on_completion)(Completion { token, result });
        })
        .detach();
    }
}

impl Folder {
    async fn run(&self, operation: Operation) -> io::Result<Outcome> {
        match operation {
            Operation::Read { file, offset, length } => {
                self.segment(file).await?.read(offset, length).await.map(Outcome::Read)
            }
            Operation::Write { file, offset, data, sync } => {
                let segment = self.segment(file).await?;
                if sync {
                    segment.write_and_sync(offset, &data).await?;
                } else {
                    segment.write(offset, &data).await?;
                    self.note_unsynced(file);
                }
                Ok(Outcome::Done)
            }
            Operation::Sync(file @ FileName::Segment(_)) => {
                self.segment(file).await?.sync().await.map(|()| Outcome::Done)
            }
            operation => {
                let changed = changed_files(&operation);
                let path = Arc::clone(&self.path);
                let result = glommio::executor().spawn_blocking(move || blocking::perform(&path, operation)).await;
                self.close(changed);
                result
            }
        }
    }

    async fn segment(&self, file: FileName) -> io::Result<Rc<SegmentFile>> {
        let segment = match self.take_open(file) {
            Some(segment) => segment,
            None => {
                let opened = SegmentFile::open(&self.path.join(file.to_string())).await?;
                // Another operation may have opened it in the meantime.
                self.take_open(file).unwrap_or_else(|| Rc::new(opened))
            }
        };
        let mut open = self.open_segments.borrow_mut();
        while open.len() >= OPEN_SEGMENTS_MAX
            && let Some(idle) = open.iter().position(|(_, segment)| Rc::strong_count(segment) == 1)
        {
            open.remove(idle);
        }
        open.push((file, Rc::clone(&segment)));
        Ok(segment)
    }

    fn take_open(&self, file: FileName) -> Option<Rc<SegmentFile>> {
        let mut open = self.open_segments.borrow_mut();
        let position = open.iter().rposition(|(name, _)| *name == file)?;
        Some(open.remove(position).1)
    }

    /// Goes by name, because the file may have been opened anew since the write began.
    fn note_unsynced(&self, file: FileName) {
        if let Some((_, segment)) = self.open_segments.borrow().iter().find(|(name, _)| *name == file) {
            segment.note_unsynced();
        }
    }

    fn close(&self, files: [Option<FileName>; 2]) {
        self.open_segments.borrow_mut().retain(|(name, _)| !files.contains(&Some(*name)));
    }
}

/// The files that must be opened anew once `operation` has changed them behind their descriptors.
fn changed_files(operation: &Operation) -> [Option<FileName>; 2] {
    match *operation {
        Operation::Rename { from, to } => [Some(from), Some(to)],
        Operation::Write { file, .. }
        | Operation::Allocate { file, .. }
        | Operation::Save { file, .. }
        | Operation::Remove(file) => [Some(file), None],
        Operation::List
        | Operation::Map(_)
        | Operation::Read { .. }
        | Operation::Sync(_)
        | Operation::SyncDirectory => [None, None],
    }
}
