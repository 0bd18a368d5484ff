//! OpenWire: frames coming in, going out, and changing version.

use divan::{Bencher, black_box};
use ringmq::message::schema::{self, VERSION_NEWEST};
use ringmq::message::{Destination, Message};
use ringmq::protocol::openwire::command;
use ringmq::protocol::openwire::peer::{Ack, AckKind, Endpoint, Peer, Request};
use ringmq::protocol::sized_frames::Splitter;

use crate::{BODY_BYTES, order};

const ENDPOINT: Endpoint = Endpoint { session: 1, value: 1 };
/// What the 5.7 client speaks.
const VERSION_OLD: u8 = 9;

fn peer() -> Peer {
    Peer::new("ID:client-40123-1798888105000-1:1")
}

fn message(body_bytes: usize) -> Message {
    order(body_bytes).id(peer().message_id(ENDPOINT, 1)).build()
}

fn stream_of(request: Request<'_>) -> Vec<u8> {
    let mut peer = peer();
    peer.output.clear();
    peer.tell(request);
    peer.output
}

/// Cuts the frame from the stream, copies it, and checks every field.
#[divan::bench(args = BODY_BYTES)]
fn decode_send(bencher: Bencher, body_bytes: usize) {
    let stream = stream_of(Request::Send { message: &message(body_bytes), transaction: None });
    let mut splitter = Splitter::default();
    bencher.bench_local(|| {
        let frame = splitter.next(&mut black_box(&stream[..]), usize::MAX).unwrap().unwrap();
        Message::arrive(frame.into_owned(), 0).unwrap()
    });
}

#[divan::bench]
fn decode_ack(bencher: Bencher) {
    let (queue, message) = (Destination::queue("orders.incoming"), message(0));
    let stream = stream_of(Request::Ack(Ack::of(ENDPOINT, &queue, AckKind::Standard, message.id())));
    let frame = Splitter::default().next(&mut &stream[..], usize::MAX).unwrap().unwrap();
    bencher.bench_local(|| command::decode(black_box(&frame)).unwrap());
}

#[divan::bench(args = BODY_BYTES)]
fn encode_send(bencher: Bencher, body_bytes: usize) {
    let (mut peer, message) = (peer(), message(body_bytes));
    bencher.bench_local(|| {
        peer.output.clear();
        peer.tell(Request::Send { message: black_box(&message), transaction: None });
        black_box(&peer.output);
    });
}

#[divan::bench(args = BODY_BYTES)]
fn convert_for_an_old_client(bencher: Bencher, body_bytes: usize) {
    let (message, mut converted) = (message(body_bytes), Vec::new());
    bencher.bench_local(|| {
        converted.clear();
        schema::convert(black_box(message.bytes()), VERSION_NEWEST, VERSION_OLD, &mut converted).unwrap();
        black_box(&converted);
    });
}
