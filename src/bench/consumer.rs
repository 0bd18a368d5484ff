//! Receives, and acknowledges in ranges.

use super::Error;
use super::link::{Conversation, ENDPOINT, Role, Tally};
use super::stamp::Glance;
use super::workload::{Pattern, Workload};
use crate::message::wire::Reader;
use crate::message::{Destination, MessageId};
use crate::protocol::openwire::peer::{Ack, AckKind, Endpoint, Peer, Request, Subscription};

const DURABLE_NAME: &str = "bench";

/// A subscription, and the messages that it has yet to acknowledge.
pub struct Inbox {
    consumer: Endpoint,
    pub destination: Destination,
    ack_batch: u16,
    unacked: u16,
    id_first: Vec<u8>,
    id_last: Vec<u8>,
}

impl Inbox {
    pub fn new(consumer: Endpoint, destination: Destination, ack_batch: u16) -> Self {
        Self { consumer, destination, ack_batch, unacked: 0, id_first: Vec::new(), id_last: Vec::new() }
    }

    pub fn subscription(&self) -> Subscription<'_> {
        Subscription::new(self.consumer, &self.destination)
    }

    #[inline]
    pub fn take(&mut self, message: &Glance<'_>, peer: &mut Peer) {
        if self.unacked == 0 {
            message.encoded_id.clone_into(&mut self.id_first);
        }
        message.encoded_id.clone_into(&mut self.id_last);
        self.unacked += 1;
        if self.unacked == self.ack_batch {
            self.acknowledge(peer);
        }
    }

    fn acknowledge(&mut self, peer: &mut Peer) {
        let id = |bytes| MessageId::read(&mut Reader::new(bytes)).ok().flatten().expect("a glance has read this id");
        let ack = Ack::of(self.consumer, &self.destination, AckKind::Standard, id(&self.id_last));
        peer.tell(Request::Ack(Ack { first: Some(id(&self.id_first)), count: self.unacked.into(), ..ack }));
        self.unacked = 0;
    }

    pub fn close(&mut self, peer: &mut Peer) {
        if self.unacked > 0 {
            self.acknowledge(peer);
        }
        peer.tell(Request::CloseConsumer { consumer: self.consumer, last_delivered: -1 });
    }
}

pub struct Consumer {
    index: u16,
    prefetch: u16,
    selector: Option<String>,
    /// A durable subscriber's. It is the same in each run, so that a run can remove what an aborted one left.
    pub client_id: Option<String>,
    pub inbox: Inbox,
}

impl Consumer {
    pub fn new(workload: &Workload, index: u16) -> Self {
        Self {
            index,
            prefetch: workload.prefetch,
            selector: workload.selector.clone(),
            client_id: (workload.pattern == Pattern::DurableTopic).then(|| format!("{}.{index}", workload.stem())),
            inbox: Inbox::new(ENDPOINT, workload.source_of(index), workload.ack_batch),
        }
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
        let subscription = Subscription {
            prefetch: self.prefetch.into(),
            selector: self.selector.as_deref(),
            durable_name: self.client_id.as_ref().map(|_| DURABLE_NAME),
            client_id: self.client_id.as_deref(),
            ..self.inbox.subscription()
        };
        conversation.ask(Request::OpenConsumer(subscription), tally);
    }

    fn handle_message(
        &mut self,
        message: Glance<'_>,
        conversation: &mut Conversation,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        self.inbox.take(&message, &mut conversation.peer);
        tally.note_delivery(self.index, &message)
    }

    fn close(&mut self, conversation: &mut Conversation, tally: &mut Tally) {
        self.inbox.close(&mut conversation.peer);
        self.unsubscribe(conversation, tally);
    }
}
