//! `ringmq queues`, `browse` and `purge`.

use std::io::{self, IsTerminal, Write};

use indicatif::{HumanBytes, HumanCount};
use serde_json::Value;
use ureq::http::Method;

use super::remote::{Error, Result, printable, remote_command};
use crate::admin::content::plain;
use crate::admin::queues::{MessagePage, Purged, QueueRow};
use crate::admin::words::counted;
use crate::message::Destination;

const MESSAGES_PATH: &str = "/api/queues/messages";
const PREVIEW_CHARS_MAX: usize = 60;

remote_command! {
    /// List a running broker's queues.
    #[argh(subcommand, name = "queues", example = "$ ringmq queues 'orders.>'")]
    pub struct Queues {
        /// a name or a wildcard; by default all
        #[argh(positional)]
        pattern: Option<String>,
    }
}

remote_command! {
    /// Show a queue's messages without taking them.
    #[argh(subcommand, name = "browse", example = "$ ringmq browse orders --selector \"region = 'EU'\" --json")]
    pub struct Browse {
        #[argh(positional)]
        queue: String,
        /// only the messages that this JMS selector matches
        #[argh(option, default = "String::new()")]
        selector: String,
        /// how many at most, or 0 for all; by default 100
        #[argh(option, arg_name = "N", default = "100")]
        limit: u64,
    }
}

remote_command! {
    /// Delete the messages that wait in a queue.
    #[argh(subcommand, name = "purge", example = "$ ringmq purge orders --selector 'JMSPriority < 4' --yes")]
    pub struct Purge {
        #[argh(positional)]
        queue: String,
        /// only the messages that this JMS selector matches
        #[argh(option, default = "String::new()")]
        selector: String,
        /// do not ask first, as it does at a terminal
        #[argh(switch)]
        yes: bool,
    }
}

/// The columns in `numbers` are aligned to the right.
fn print_table<const N: usize>(
    titles: [&str; N],
    rows: Vec<[String; N]>,
    numbers: std::ops::Range<usize>,
) -> Result<()> {
    let rows: Vec<_> =
        [titles.map(String::from)].into_iter().chain(rows).map(|row| row.map(|cell| printable(&cell))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).fold(0, usize::max));
    let mut out = io::stdout().lock();
    for row in rows {
        let pad = |(column, cell): (usize, &String)| match widths[column] {
            width if numbers.contains(&column) => format!("{cell:>width$}"),
            width => format!("{cell:<width$}"),
        };
        writeln!(out, "{}", row.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(value)?)?)
}

impl Queues {
    pub fn run(self) -> Result<()> {
        let mut queues: Vec<QueueRow> = self.remote()?.json(Method::GET, "/api/queues", &[])?;
        let pattern = Destination::queue(self.pattern.as_deref().unwrap_or(">"));
        queues.retain(|queue| pattern.matches(&Destination::queue(&queue.name)));
        if self.json {
            return print_json(&queues);
        }
        let row = |it: QueueRow| {
            let [pending, consumers, enqueued, dequeued] =
                [it.pending, it.consumers, it.enqueued, it.dequeued].map(|count| HumanCount(count).to_string());
            let state = if it.paused { "paused" } else { "" };
            [it.name, pending, consumers, enqueued, dequeued, HumanBytes(it.stored_bytes).to_string(), state.into()]
        };
        let titles = ["NAME", "PENDING", "CONSUMERS", "ENQUEUED", "DEQUEUED", "DISK", ""];
        print_table(titles, queues.into_iter().map(row).collect(), 1..6)
    }
}

impl Browse {
    pub fn run(self) -> Result<()> {
        let (remote, mut rows) = (self.remote()?, Vec::new());
        let (mut next, mut left) = (Some(0), if self.limit == 0 { u64::MAX } else { self.limit });
        while let Some(from) = next.filter(|_| left > 0) {
            let (from, limit) = (from.to_string(), left.to_string());
            let query = [("queue", &*self.queue), ("selector", &self.selector), ("from", &from), ("limit", &limit)];
            let page: MessagePage = remote.json(Method::GET, MESSAGES_PATH, &query)?;
            (next, left) = (page.next, left.saturating_sub(page.messages.len() as u64));
            if self.json {
                page.messages.iter().try_for_each(print_json)?;
            } else {
                rows.extend(page.messages.iter().map(message_row));
            }
        }
        if self.json { Ok(()) } else { print_table(["MESSAGE ID", "TIMESTAMP", "PRIORITY", "BODY"], rows, 2..3) }
    }
}

fn message_row(message: &Value) -> [String; 4] {
    let [id, time, priority] =
        ["JMSMessageID", "JMSTimestamp", "JMSPriority"].map(|name| plain(&message["headers"][name]));
    let body = message.get("text").or(message.get("map")).map_or("(bytes)".into(), plain);
    [id, time, priority, body.chars().take(PREVIEW_CHARS_MAX).collect()]
}

impl Purge {
    pub fn run(self) -> Result<()> {
        let remote = self.remote()?;
        if !self.yes && io::stdin().is_terminal() {
            eprint!(
                "Delete {} messages of {}? [y/N] ",
                if self.selector.is_empty() { "all" } else { "these" },
                self.queue
            );
            if !io::stdin().lines().next().transpose()?.is_some_and(|line| line.starts_with(['y', 'Y'])) {
                return Err(Error::Refused("Nothing was deleted.".into()));
            }
        }
        let query = [("queue", &*self.queue), ("selector", &self.selector)];
        let purged: Purged = remote.json(Method::DELETE, MESSAGES_PATH, &query)?;
        if self.json {
            return print_json(&purged);
        }
        if purged.left_with_consumers > 0 {
            eprintln!("Consumers still hold {}.", counted(purged.left_with_consumers, "message"));
        }
        Ok(writeln!(io::stdout(), "Deleted {}.", counted(purged.deleted, "message"))?)
    }
}
