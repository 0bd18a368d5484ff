//! `ringmq serve` as an operator meets it.

#[path = "../common/mod.rs"]
mod common;
mod operators;
mod refusals;
mod restrictions;
mod running;
mod security;
mod service_manager;
