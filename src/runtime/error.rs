//! Why the broker did not start or had to stop, each as one sentence with its remedy.

use std::{io, path::PathBuf};

use super::data_directory::DataDirectoryError;
use crate::{config::Address, offline::CopyError, store::StoreError};

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("cannot listen on {address}: {cause}; {}", listen_remedy(cause))]
    Listen { address: Address, cause: io::Error },
    #[error("cannot keep the console's password in {path:?}: {cause}; set RINGMQ_ADMIN_PASSWORD instead")]
    ConsolePassword { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Security(#[from] crate::security::LoadError),
    #[error(transparent)]
    DataDirectory(#[from] DataDirectoryError),
    #[error(
        "io_uring is not available to this process; use Linux 5.8 or newer with the sysctl kernel.io_uring_disabled \
         at 0, and in a container a seccomp profile that allows io_uring_setup, io_uring_enter and io_uring_register"
    )]
    NoIoUring,
    #[error(
        "there is too little locked memory for io_uring under the limit of {limit_kib} KiB; raise it to at least \
         {needed_kib} KiB with `ulimit -l`, systemd's LimitMEMLOCK or Docker's --ulimit memlock"
    )]
    LockedMemory { limit_kib: u64, needed_kib: u64 },
    #[error("cannot start: {0}; raise this process's limits on open files, threads or memory, or use fewer shards")]
    Resources(#[from] io::Error),
    #[error("in {path:?}: {cause}")]
    Store { path: PathBuf, cause: StoreError },
    #[error("cannot change the number of shards of {path:?}: {cause}")]
    Reshard { path: PathBuf, cause: CopyError },
    #[error("a second signal cut the stop short; the next start recovers as it does after a crash")]
    StopCutShort,
}

fn listen_remedy(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::AddrInUse => "stop the program that has the port, or configure another port",
        io::ErrorKind::PermissionDenied => "configure a port above 1023, or grant CAP_NET_BIND_SERVICE",
        _ => "configure an address that belongs to this machine",
    }
}
