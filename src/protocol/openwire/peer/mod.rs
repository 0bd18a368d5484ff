//! The client's side of OpenWire, for the load generator and the simulator.
//!
//! A [`Peer`] turns [`Request`]s into bytes, and [`Incoming::decode`] reads the frames that a
//! [`Splitter`](crate::protocol::sized_frames::Splitter) cuts from the broker's. Neither has a socket or a clock, and neither keeps
//! track of what is open or unacknowledged, so a caller can also misbehave on purpose.

mod incoming;
mod request;

pub use incoming::{Dispatch, Exception, Incoming, IncomingError};
pub use request::{Ack, AckKind, Endpoint, Login, Request, Step, Subscription, Transaction, Xid};

use super::command::Header;
use super::handshake::Offer;
use crate::message::schema::VERSION_NEWEST;
use crate::message::{JavaStr, MessageId};
use crate::protocol::sized_frames::write_frame;

/// One connection's identity, and the bytes that it has yet to send.
#[derive(Debug)]
pub struct Peer {
    connection_id: Vec<u8>,
    command_last: i32,
    /// The caller sends these, and takes them out.
    pub output: Vec<u8>,
}

impl Peer {
    /// Starts with a handshake that turns inactivity checks off.
    pub fn new(connection_id: &str) -> Self {
        Self::with_inactivity(connection_id, 0)
    }

    pub fn with_inactivity(connection_id: &str, inactivity_ms: u64) -> Self {
        let mut output = Vec::new();
        let (version, frame_bytes_max) = (VERSION_NEWEST, u64::MAX);
        Offer {
            version,
            inactivity_ms,
            inactivity_delay_ms: 0,
            frame_bytes_max,
            checks_frame_size: false,
            is_jakarta: false,
        }
        .encode(&mut output);
        Self { connection_id: JavaStr::encode(connection_id).into_owned(), command_last: 0, output }
    }

    pub fn connection_id(&self) -> JavaStr<'_> {
        JavaStr(&self.connection_id)
    }

    pub fn message_id(&self, producer: Endpoint, sequence: i64) -> MessageId<'_> {
        MessageId { producer: producer.as_producer(self.connection_id()), sequence, ..MessageId::default() }
    }

    /// Sends one way. The broker answers only a failure, with [`Incoming::Error`].
    pub fn tell(&mut self, request: Request<'_>) {
        self.write(request, false);
    }

    /// Returns the command id that the reply will carry.
    pub fn ask(&mut self, request: Request<'_>) -> i32 {
        self.write(request, true)
    }

    /// Numbers a command that the caller puts in [`Self::output`] itself.
    #[inline]
    pub fn next_command(&mut self) -> i32 {
        self.command_last = self.command_last.wrapping_add(1);
        self.command_last
    }

    fn write(&mut self, request: Request<'_>, wants_reply: bool) -> i32 {
        let header = Header { id: self.next_command(), wants_reply };
        write_frame(&mut self.output, |writer| request.write(header, JavaStr(&self.connection_id), writer));
        header.id
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::schema;
    use crate::message::{Destination, Draft};
    use crate::protocol::sized_frames::Splitter;

    #[test]
    fn every_request_has_exactly_the_fields_of_its_type() {
        let mut peer = Peer::new("ID:peer");
        let (queue, endpoint) = (Destination::queue("a"), Endpoint { session: 1, value: 2 });
        let message = Draft::text(&queue, "body").id(peer.message_id(endpoint, 1)).build();
        let local = Transaction::Local(1);
        let xa = Transaction::Xa(Xid { format: 1, global: vec![2], branch: vec![3] });
        let ack = Ack::of(endpoint, &queue, AckKind::Standard, message.id());
        let requests = [
            Request::Connect(Login { client_id: Some("client"), ..Login::default() }),
            Request::OpenSession(1),
            Request::OpenProducer { producer: endpoint, destination: Some(&queue), window_bytes: 0 },
            Request::OpenConsumer(Subscription { selector: Some("a = 1"), ..Subscription::new(endpoint, &queue) }),
            Request::Send { message: &message, transaction: Some(&xa) },
            Request::Ack(Ack { transaction: Some(&local), cause: Some("bad"), ..ack }),
            Request::Pull { consumer: endpoint, destination: &queue, timeout_ms: -1 },
            Request::SetPrefetch { consumer: endpoint, destination: &queue, prefetch: 1 },
            Request::Transaction(Step::Prepare, &xa),
            Request::Recover,
            Request::AddDestination(&queue),
            Request::RemoveDestination { destination: &queue, timeout_ms: 0 },
            Request::Unsubscribe { client_id: "client", name: "name" },
            Request::CloseConsumer { consumer: endpoint, last_delivered: 1 },
            Request::CloseSession { session: 1, last_delivered: 1 },
            Request::CloseConnection { last_delivered: 1 },
            Request::KeepAlive,
            Request::Shutdown,
        ];
        requests.into_iter().for_each(|request| peer.tell(request));

        let (mut splitter, mut stream) = (Splitter::default(), &peer.output[..]);
        let mut next = || splitter.next(&mut stream, usize::MAX).unwrap().unwrap();
        assert_eq!(Offer::decode(&next()).unwrap().version, VERSION_NEWEST);
        for request in requests {
            let checked = schema::convert(&next(), VERSION_NEWEST, VERSION_NEWEST, &mut Vec::new());
            assert_eq!(checked, Ok(()), "{request:?}");
        }
    }
}
