//! The broker's contact with the machine: threads, sockets, files, clocks and signals.

pub mod data_directory;
pub mod disk;
pub mod mailbox;
