//! The broker's log: a line on standard error for each event.

use std::io::{self, IsTerminal};

use tracing::Level;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// A core never waits for the log's reader. If that falls this far behind, lines are dropped.
const WAITING_LINES_MAX: usize = 8192;

#[derive(Clone, Copy, argh::FromArgValue)]
pub enum Format {
    Text,
    Json,
}

/// Starts the thread that writes the log. Dropping the guard writes out what is waiting.
pub fn start(format: Format) -> WorkerGuard {
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(WAITING_LINES_MAX).thread_name("log").finish(io::stderr());
    let lines = fmt::layer().with_writer(writer).with_target(false);
    let lines = match format {
        Format::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
        Format::Json => lines.json().flatten_event(true).boxed(),
    };
    let wanted = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO).with_default(Level::ERROR);
    tracing_subscriber::registry().with(lines).with(wanted).init();
    guard
}
