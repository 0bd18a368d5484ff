//! How a core's glommio executor is set up, and how its one long task lets it poll for I/O.

use std::io;

use glommio::{LocalExecutor, LocalExecutorBuilder, Placement, io::PollableFd};
use nix::sys::eventfd::{EfdFlags, EventFd};
use rlimit::Resource;

use super::ServeError;

/// The least that glommio takes. It is locked once for each of three rings, and a buffer that does
/// not fit comes from the heap.
const IO_MEMORY_BYTES: usize = 64 << 10;

/// The least limit that glommio starts under, and enough for one executor's rings and buffers.
const LOCKED_KIB_PER_CORE: u64 = 512;

/// Call this before the process has a second thread; later it costs tens of milliseconds.
pub fn prepare_process() {
    glommio::early_init();
}

pub fn raise_locked_memory_limit() -> io::Result<()> {
    let hard = Resource::MEMLOCK.get_hard()?;
    Resource::MEMLOCK.set(hard, hard)
}

/// The executor is neither pinned nor spins before it parks: with clients on the same CPUs, neither
/// speeds up a durable send, and spinning takes their time. The preemption timer keeps its long
/// default, which is cheaper to arm, because [`IoPoll`] does not depend on it.
pub fn build(core_count: usize) -> Result<LocalExecutor, ServeError> {
    let builder = LocalExecutorBuilder::new(Placement::Unbound).io_memory(IO_MEMORY_BYTES);
    builder.make().map_err(|error| explain(error.into(), core_count))
}

fn explain(cause: io::Error, core_count: usize) -> ServeError {
    let limit_kib = Resource::MEMLOCK.get_soft().unwrap_or(rlimit::INFINITY) >> 10;
    let needed_kib = LOCKED_KIB_PER_CORE * core_count as u64;
    match cause.kind() {
        io::ErrorKind::Unsupported => ServeError::NoIoUring,
        _ if limit_kib < LOCKED_KIB_PER_CORE => ServeError::LockedMemory { limit_kib, needed_kib },
        // Some kernels count the rings too, over all of a user's processes.
        io::ErrorKind::OutOfMemory if limit_kib < rlimit::INFINITY >> 10 => {
            ServeError::LockedMemory { limit_kib, needed_kib: limit_kib + needed_kib }
        }
        _ => cause.into(),
    }
}

/// Lets a task that has more to do pause until the executor has submitted and collected I/O.
///
/// After a plain yield glommio runs the task again without polling until its preemption timer
/// fires. Waiting for a descriptor that is always ready takes exactly one poll.
pub struct IoPoll(PollableFd<EventFd>);

impl IoPoll {
    pub fn new() -> io::Result<Self> {
        Ok(Self(PollableFd::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC)?)?))
    }

    pub async fn wait(&self) -> io::Result<()> {
        Ok(self.0.writable().await?)
    }
}
