//! The broker's contact with the machine: threads, sockets, files, clocks and signals.
//!
//! | Thread | Job |
//! |---|---|
//! | The caller of [`serve`] | Leads the cores through start and stop (`supervisor`) |
//! | `core-N`, one for each shard | A glommio executor that drives one [`Node`](crate::node::Node) (`core`) |
//! | One beside each core | The disk operations that io_uring does not do (`disk`) |
//! | `accept`, one for each port | Deals new connections out to the cores (`port`) |
//! | `console` | Serves HTTP, and reaches the cores through a [`Handle`] |
//! | `passwords` | Checks passwords against argon2 hashes (`passwords`) |
//! | `signals` | Passes SIGTERM, SIGINT and SIGHUP to the supervisor |

mod clock;
mod core;
pub mod data_directory;
pub mod disk;
mod error;
mod executor;
mod freed_memory;
mod handle;
mod letter;
mod mailbox;
mod passwords;
mod port;
mod reload;
mod rewrite;
mod service_manager;
mod sockets;
mod standby;
mod supervisor;
mod tls;

pub use error::ServeError;
pub use executor::prepare_process;
pub use handle::Handle;
pub use port::resolve;
pub use reload::Current;
pub use supervisor::serve;
