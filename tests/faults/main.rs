//! The real binary under faults and overload: kills, damage, a full disk and data that outgrows memory.

mod client;
#[path = "../common/mod.rs"]
mod common;
mod full_disk;
mod kills;
mod limits;
mod logging;
mod offline;
mod sample;
mod space;
mod standby;
