//! Receives, and acknowledges in each of the ways that a client can.

use super::Error;
use super::link::{Conversation, ENDPOINT, Role, Tally};
use super::stamp::{Glance, Stamp};
use super::workload::{AckMode, Workload};
use crate::message::wire::Reader;
use crate::message::{Destination, MessageId, WireError};
use crate::protocol::openwire::peer::{Ack, AckKind, Endpoint, Peer, Request, Step, Subscription, Transaction};

const DURABLE_NAME: &str = "bench";
/// Not 0 for no timeout, which Artemis answers at once if the queue is empty.
const PULL_TIMEOUT_MS: i64 = 1000;

/// A subscription, and the messages that it has yet to acknowledge.
pub struct Inbox {
    consumer: Endpoint,
    pub destination: Destination,
    mode: AckMode,
    ack_batch: u16,
    unacked: u16,
    id_first: Vec<u8>,
    id_last: Vec<u8>,
}

impl Inbox {
    pub fn new(consumer: Endpoint, destination: Destination, mode: AckMode, ack_batch: u16) -> Self {
        let ack_batch = if matches!(mode, AckMode::Range | AckMode::Transacted) { ack_batch } else { 1 };
        Self { consumer, destination, mode, ack_batch, unacked: 0, id_first: Vec::new(), id_last: Vec::new() }
    }

    pub fn subscription(&self) -> Subscription<'_> {
        Subscription::new(self.consumer, &self.destination)
    }

    #[inline]
    pub fn take(&mut self, message: &Glance<'_>, conversation: &mut Conversation, tally: &mut Tally) {
        if self.unacked == 0 {
            message.encoded_id.clone_into(&mut self.id_first);
        }
        message.encoded_id.clone_into(&mut self.id_last);
        self.unacked += 1;
        if self.unacked == self.ack_batch {
            self.acknowledge(conversation, tally);
            self.pull(&mut conversation.peer);
        }
    }

    fn pull(&self, peer: &mut Peer) {
        if self.mode == AckMode::Pull {
            peer.tell(Request::Pull {
                consumer: self.consumer,
                destination: &self.destination,
                timeout_ms: PULL_TIMEOUT_MS,
            });
        }
    }

    fn acknowledge(&mut self, conversation: &mut Conversation, tally: &mut Tally) {
        let id = |bytes| MessageId::read(&mut Reader::new(bytes)).ok().flatten().expect("a glance has read this id");
        let kind = if self.mode == AckMode::Individual { AckKind::Individual } else { AckKind::Standard };
        let ack = Ack::of(self.consumer, &self.destination, kind, id(&self.id_last));
        let ack = Ack { first: Some(id(&self.id_first)), count: self.unacked.into(), ..ack };
        if self.mode == AckMode::Transacted {
            // Command numbers are unique in the connection, which several inboxes may share.
            let transaction = Transaction::Local(conversation.peer.next_command().into());
            conversation.peer.tell(Request::Transaction(Step::Begin, &transaction));
            conversation.peer.tell(Request::Ack(Ack { transaction: Some(&transaction), ..ack }));
            conversation.ask(Request::Transaction(Step::CommitOnePhase, &transaction), tally);
        } else {
            conversation.peer.tell(Request::Ack(ack));
        }
        self.unacked = 0;
    }

    pub fn close(&mut self, conversation: &mut Conversation, tally: &mut Tally) {
        if self.unacked > 0 {
            self.acknowledge(conversation, tally);
        }
        conversation.peer.tell(Request::CloseConsumer { consumer: self.consumer, last_delivered: -1 });
    }
}

pub struct Consumer {
    index: u16,
    prefetch: u16,
    selector: Option<String>,
    client_id: Option<String>,
    /// One for each lane, which is also the value of its endpoint.
    inboxes: Vec<Inbox>,
}

impl Consumer {
    pub fn new(workload: &Workload, index: u16) -> Self {
        let inbox = |lane: u16| {
            let consumer = Endpoint { value: lane.into(), ..ENDPOINT };
            Inbox::new(consumer, workload.source_of(index, lane), workload.ack, workload.ack_batch)
        };
        Self {
            index,
            prefetch: if workload.ack == AckMode::Pull { 0 } else { workload.prefetch },
            selector: workload.selector.clone(),
            client_id: workload.client_id_of(index),
            inboxes: (0..workload.span).map(inbox).collect(),
        }
    }

    #[inline]
    pub fn inbox_of(&mut self, consumer: Endpoint) -> Result<&mut Inbox, WireError> {
        self.inboxes.get_mut(consumer.value as usize).ok_or(WireError::Missing("consumer of a dispatch"))
    }

    fn unsubscribe(&self, conversation: &mut Conversation, tally: &mut Tally) {
        if let Some(client_id) = &self.client_id {
            conversation.attempt(Request::Unsubscribe { client_id, name: DURABLE_NAME }, tally);
        }
    }
}

impl Role for Consumer {
    fn open(&mut self, conversation: &mut Conversation, tally: &mut Tally) {
        self.unsubscribe(conversation, tally);
        for inbox in &self.inboxes {
            let subscription = Subscription {
                prefetch: self.prefetch.into(),
                selector: self.selector.as_deref(),
                durable_name: self.client_id.as_ref().map(|_| DURABLE_NAME),
                client_id: self.client_id.as_deref(),
                ..inbox.subscription()
            };
            conversation.ask(Request::OpenConsumer(subscription), tally);
            inbox.pull(&mut conversation.peer);
        }
    }

    fn handle_message(
        &mut self,
        consumer: Endpoint,
        message: Glance<'_>,
        conversation: &mut Conversation,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        self.inbox_of(consumer)?.take(&message, conversation, tally);
        tally.note_delivery(self.index, Stamp::decode(message.body)?);
        Ok(())
    }

    fn handle_pull_timeout(&mut self, consumer: Endpoint, peer: &mut Peer) -> Result<(), Error> {
        self.inbox_of(consumer)?.pull(peer);
        Ok(())
    }

    fn close(&mut self, conversation: &mut Conversation, tally: &mut Tally) {
        self.inboxes.iter_mut().for_each(|inbox| inbox.close(conversation, tally));
        self.unsubscribe(conversation, tally);
    }
}
