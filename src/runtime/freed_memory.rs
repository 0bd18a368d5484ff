//! Hands freed memory back to the system while a core is short of it.
//!
//! The allocator keeps freed blocks for about a second, which is right for speed. Under a burst of large messages they
//! would come on top of the memory limit.

const READ_BYTES_MAX: usize = 1 << 20;

#[derive(Default)]
pub struct FreedMemory {
    read_bytes: usize,
}

impl FreedMemory {
    /// Only what is read can make the process grow, so that sets the pace.
    pub fn return_after(&mut self, read_bytes: usize) {
        self.read_bytes += read_bytes;
        if self.read_bytes >= READ_BYTES_MAX {
            self.read_bytes = 0;
            mimalloc::collect(true);
        }
    }
}
