//! Scatters messages that nobody consumes among the rest, so that no file of a broker's log ever empties by itself.

use super::link::{Conversation, ENDPOINT, Tally};
use super::template;
use super::workload::Workload;
use crate::message::{Destination, Draft, Message};
use crate::protocol::openwire::peer::{Endpoint, Peer, Request};

/// Enough that a broker with a log for each of a few cores has some in every log.
const QUEUE_COUNT: usize = 16;
const PRODUCER: Endpoint = Endpoint { value: ENDPOINT.value + 1, ..ENDPOINT };

pub fn queues(workload: &Workload) -> Vec<Destination> {
    let count = if workload.strand_every > 0 { QUEUE_COUNT } else { 0 };
    (0..count).map(|index| Destination::queue(&format!("{}.stranded.{index}", workload.stem()))).collect()
}

pub struct Strander {
    every: u64,
    message: Message,
    queues: Vec<Destination>,
    sent: u64,
}

impl Strander {
    pub fn new(workload: &Workload, producer: u16) -> Option<Self> {
        (workload.strand_every > 0).then(|| Self {
            every: workload.strand_every,
            message: template::draft(workload, producer, 0).build(),
            queues: queues(workload),
            sent: 0,
        })
    }

    pub fn open(&self, conversation: &mut Conversation, tally: &mut Tally) {
        conversation.ask(Request::OpenProducer { producer: PRODUCER, destination: None, window_bytes: 0 }, tally);
    }

    /// Sends what is due after this many ordinary messages.
    pub fn catch_up(&mut self, ordinary: u64, peer: &mut Peer) {
        while self.sent < ordinary / self.every {
            self.sent += 1;
            let draft = Draft::copy_of(&self.message).destination(&self.queues[self.sent as usize % QUEUE_COUNT]);
            let message = draft.id(peer.message_id(PRODUCER, self.sent as i64)).build();
            peer.tell(Request::Send { message: &message, transaction: None });
        }
    }
}
