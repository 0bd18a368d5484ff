//! Request and reply over temporary queues. A reply echoes its request's body, and is the delivery that counts.

use super::Error;
use super::consumer::{Consumer, Inbox};
use super::link::{Conversation, ENDPOINT, Role, Tally, Wait};
use super::producer::Pace;
use super::stamp::{Glance, STAMP_BYTES, Stamp};
use super::template;
use super::workload::{AckMode, Pattern, Workload};
use crate::message::{BodyKind, Destination, DestinationKind, Draft, Message, WireError};
use crate::protocol::openwire::peer::{Endpoint, Peer, Request};

/// Like the Java client's producers without a destination, each of these names one in every send.
fn open_producer(conversation: &mut Conversation, tally: &mut Tally) {
    conversation.ask(Request::OpenProducer { producer: ENDPOINT, destination: None, window_bytes: 0 }, tally);
}

fn send(draft: Draft<'_>, sequence: u64, peer: &mut Peer) {
    let message = draft.id(peer.message_id(ENDPOINT, sequence as i64)).build();
    peer.tell(Request::Send { message: &message, transaction: None });
}

pub struct Requester {
    index: u16,
    request: Message,
    pace: Pace,
    renews_queue: bool,
    replies: Option<Inbox>,
}

impl Requester {
    pub fn new(workload: &Workload, index: u16) -> Self {
        let (request, pace) = (template::draft(workload, index, 0).build(), Pace::new(workload, index));
        Self { index, request, pace, renews_queue: workload.pattern == Pattern::RequestReplyTemporary, replies: None }
    }

    fn open_replies(&mut self, conversation: &mut Conversation, tally: &mut Tally) {
        let value = self.pace.sequence as i64 + 1;
        let name = format!("{}:{value}", conversation.peer.connection_id());
        let inbox = Inbox::new(
            Endpoint { value, ..ENDPOINT },
            Destination::new(DestinationKind::TempQueue, &name),
            AckMode::Each,
            1,
        );
        conversation.ask(Request::AddDestination(&inbox.destination), tally);
        conversation.ask(Request::OpenConsumer(inbox.subscription()), tally);
        self.replies = Some(inbox);
    }
}

impl Role for Requester {
    fn open(&mut self, conversation: &mut Conversation, tally: &mut Tally) {
        open_producer(conversation, tally);
        self.open_replies(conversation, tally);
    }

    fn produce(&mut self, conversation: &mut Conversation, tally: &mut Tally) -> Wait {
        if conversation.unanswered > 0 || tally.ledger.in_flight(self.index) > 0 {
            return Wait::Socket;
        }
        tally.now_ns = tally.clock.now_ns();
        match (self.pace.peek(tally), &self.replies) {
            (Err(wait), _) => return wait,
            (Ok(_), None) => self.open_replies(conversation, tally),
            (Ok(stamp), Some(replies)) => {
                let body = [&stamp.encode(), &self.request.body()[STAMP_BYTES..]].concat();
                let draft = Draft::copy_of(&self.request).body(BodyKind::Bytes, &body).reply_to(&replies.destination);
                self.pace.sequence += 1;
                send(draft, self.pace.sequence, &mut conversation.peer);
                tally.ledger.note_sent(self.index, 1);
            }
        }
        Wait::Socket
    }

    fn handle_message(
        &mut self,
        _: Endpoint,
        reply: Glance<'_>,
        conversation: &mut Conversation,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        if let Some(replies) = &mut self.replies {
            replies.take(&reply, conversation, tally);
        }
        if let Some(mut replies) = self.replies.take_if(|_| self.renews_queue) {
            replies.close(conversation, tally);
            conversation.ask(Request::RemoveDestination { destination: &replies.destination, timeout_ms: 0 }, tally);
        }
        tally.note_delivery(self.index, Stamp::decode(reply.body)?);
        Ok(())
    }
}

pub struct Responder {
    requests: Consumer,
    sequence: u64,
}

impl Responder {
    pub fn new(requests: Consumer) -> Self {
        Self { requests, sequence: 0 }
    }
}

impl Role for Responder {
    fn open(&mut self, conversation: &mut Conversation, tally: &mut Tally) {
        open_producer(conversation, tally);
        self.requests.open(conversation, tally);
    }

    fn handle_message(
        &mut self,
        consumer: Endpoint,
        request: Glance<'_>,
        conversation: &mut Conversation,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        let reply_to = request.reply_to.ok_or(WireError::Missing("reply address of a request"))?;
        let draft = Draft::new(&reply_to.to_destination()).body(BodyKind::Bytes, request.body);
        self.sequence += 1;
        send(draft, self.sequence, &mut conversation.peer);
        self.requests.inbox_of(consumer)?.take(&request, conversation, tally);
        Ok(())
    }

    fn close(&mut self, conversation: &mut Conversation, tally: &mut Tally) {
        self.requests.close(conversation, tally);
    }
}
