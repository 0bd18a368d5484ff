//! Counts the sends and deliveries that stay on their core, and those that cross to another.

use crate::shard::{Event, Request};

#[derive(Default)]
pub(super) struct Traffic {
    local: u64,
    mailed: u64,
}

impl Traffic {
    #[inline]
    pub fn count_request(&mut self, request: &Request, is_local: bool) {
        match request {
            Request::Send(..) => self.add(1, is_local),
            Request::LogPart { part, .. } | Request::Stage(_, part) => self.add(part.sends.len(), is_local),
            _ => {}
        }
    }

    #[inline]
    pub fn count_event(&mut self, event: &Event, is_local: bool) {
        self.add(matches!(event, Event::Deliver(..)).into(), is_local);
    }

    #[inline]
    fn add(&mut self, count: usize, is_local: bool) {
        *if is_local { &mut self.local } else { &mut self.mailed } += count as u64;
    }

    /// `benches/run` reads this line.
    pub fn log(&self, core: usize) {
        if self.local + self.mailed > 0 {
            tracing::info!(core, local = self.local, mailed = self.mailed, "sends and deliveries since the start");
        }
    }
}
