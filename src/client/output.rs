//! What a connection has to tell its client, in order.

use std::collections::VecDeque;

use super::{Answer, Connection, EndpointId};
use crate::shard::{ConsumerHandle, Delivery};

/// The socket is not read while this many replies are unwritten. Credit bounds the deliveries.
const NOTICES_MAX: usize = 16 * 1024;
/// A client that leaves this many unread has stopped reading for good.
const NOTICES_FATAL: usize = 16 * NOTICES_MAX;

/// How the client wants to hear that a command is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receipt {
    /// The protocol's own number for the command.
    Command(u64),
    /// Gives a producer back the share of its window that a send took.
    Window { producer: EndpointId, bytes: u32 },
}

#[derive(Debug)]
pub enum Output {
    /// There is no receipt only if the answer is a refusal.
    Reply(Option<Receipt>, Answer),
    /// The client names it in its ack by this number.
    Delivery {
        consumer: EndpointId,
        number: u64,
        delivery: Delivery,
    },
    /// A pull found nothing, or a browser has seen everything.
    Drained(EndpointId),
    /// A policy gives the consumer another window than it asked for.
    Prefetch(EndpointId, u32),
    ConsumerClosed(EndpointId),
}

#[derive(Default)]
pub(super) struct Outputs {
    /// A delivery that took credit comes with its consumer.
    queue: VecDeque<(Option<ConsumerHandle>, Output)>,
    notice_count: usize,
    pub delivery_bytes: usize,
}

/// A broadcast is one message in memory, however many connections have it in line.
#[inline]
fn own_bytes(delivery: &Delivery) -> usize {
    if delivery.is_broadcast { 0 } else { delivery.message.bytes().len() }
}

impl Outputs {
    #[inline]
    pub fn push(&mut self, output: Output) {
        self.notice_count += 1;
        self.queue.push_back((None, output));
    }

    #[inline]
    pub fn push_delivery(&mut self, consumer: ConsumerHandle, output: Output) {
        if let Output::Delivery { delivery, .. } = &output {
            self.delivery_bytes += own_bytes(delivery);
        }
        self.queue.push_back((Some(consumer), output));
    }

    pub fn has_room(&self) -> bool {
        self.notice_count < NOTICES_MAX
    }
}

impl Connection {
    /// Whether a command still waits for a shard's answer. Sends that wait for room do not count.
    pub fn has_work_under_way(&self) -> bool {
        !self.replies.is_empty()
    }

    pub fn has_output(&self) -> bool {
        !self.outputs.queue.is_empty()
    }

    /// Why the socket must be closed at once, without waiting for it to take what comes first.
    pub fn poll_disconnect(&mut self) -> Option<&'static str> {
        if self.outputs.notice_count > NOTICES_FATAL {
            return Some("it does not read what it is sent");
        }
        self.disconnect.take()
    }

    /// The caller takes an output only when it is about to write it. From then on the application may have seen it.
    #[inline]
    pub fn poll_output(&mut self) -> Option<Output> {
        loop {
            match self.outputs.queue.pop_front()? {
                (Some(handle), Output::Delivery { consumer, number, mut delivery }) => {
                    self.outputs.delivery_bytes -= own_bytes(&delivery);
                    if self.note_written(handle, number, &delivery) {
                        self.permit.iter().for_each(|permit| permit.screen(&mut delivery.message, &self.temporaries));
                        return Some(Output::Delivery { consumer, number, delivery });
                    }
                }
                (_, output) => {
                    self.outputs.notice_count -= 1;
                    return Some(output);
                }
            }
        }
    }
}
