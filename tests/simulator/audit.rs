//! Checks that a broker which has been drained, and left by its clients, holds on to nothing.

use ringmq::message::{Destination, Draft, MapEntries};
use ringmq::protocol::openwire::peer::{Endpoint, Incoming, Login, Peer, Request, Subscription};
use ringmq::protocol::sized_frames::Splitter;
use ringmq::store::StoreError;

use crate::machine::Machine;

/// The one consumer is the auditor's own.
const COUNTERS: [(&str, i64); 7] = [
    ("size", 0),
    ("inflightCount", 0),
    ("storeUsage", 0),
    ("tempUsage", 0),
    ("memoryUsage", 0),
    ("producerCount", 0),
    ("consumerCount", 1),
];

pub fn check_is_empty(machine: &mut Machine) -> Result<(), StoreError> {
    machine.run_down()?;
    let (mut peer, link) = (Peer::new("ID:auditor"), machine.connect());
    let (endpoint, replies) = (Endpoint { session: 1, value: 1 }, Destination::topic("audit"));
    let question = Draft::new(&Destination::queue("ActiveMQ.Statistics.Broker")).reply_to(&replies);
    let question = question.id(peer.message_id(endpoint, 1)).build();
    for request in [
        Request::Connect(Login::default()),
        Request::OpenConsumer(Subscription::new(endpoint, &replies)),
        Request::Recover,
        Request::Send { message: &question, transaction: None },
    ] {
        peer.ask(request);
        machine.links[link].to_broker.append(&mut peer.output);
        machine.settle()?;
    }

    let (mut splitter, mut input, mut answer) = (Splitter::default(), &machine.links[link].to_client[..], None);
    while let Some(frame) = splitter.next(&mut input, usize::MAX).unwrap() {
        match Incoming::decode(&frame).unwrap() {
            Incoming::Recovered { branches, .. } => assert_eq!(branches, [], "branches are left prepared"),
            Incoming::Dispatch(dispatch) => answer = dispatch.message().unwrap(),
            _ => {}
        }
    }
    let answer = answer.expect("the broker answers a request for statistics");
    let counter = |name| MapEntries::new(answer.body()).get(name).and_then(|value| value.to_integer()).unwrap();
    assert_eq!(COUNTERS.map(|(name, _)| (name, counter(name))), COUNTERS, "a drained broker is not empty");
    machine.links[link].is_ended = true;
    machine.run_down()
}
