//! The web console and the management API, on one side thread that reaches the cores only by mail.
//!
//! | Layer | Files | Job |
//! |---|---|---|
//! | HTTP | `server`, `access`, `accounts` | Connections, limits, logins, and the check against other sites |
//! | Faces | `pages`, `jolokia`, `feeds`, `metrics`, `rest`, `queues` | Parse a request, call an operation, print |
//! | Operations | `broker`, `link`, `jobs`, `content`, `diagnosis` | Each written once |
//!
//! Nothing here runs unless a request asks for it.

mod access;
pub mod accounts;
mod broker;
pub mod content;
mod diagnosis;
mod failure;
mod feeds;
mod jobs;
mod jolokia;
mod link;
mod metrics;
mod pages;
pub mod queues;
pub mod rest;
mod server;
pub mod words;

pub use server::start;
