//! Requests that cannot be met are refused, and harm nothing else.

use std::io::Read;

use ringmq::{
    message::Destination,
    protocol::openwire::peer::{AckKind, Request, Step},
};

use crate::{
    client::{Client, draft},
    common::Home,
};

#[test]
fn a_send_without_room_fails_after_its_timeout_and_works_once_there_is_room() {
    let home = Home::with_config(
        "[[listeners]]\naddress = '127.0.0.1:0'\n\
         [default_policy]\nmemory_limit = '8 KiB'\nkeep_in_memory = true\nwhen_full = { fail_after = '100ms' }\n",
    );
    let (broker, queue) = (home.start(2), Destination::queue("q"));
    let mut client = Client::connect(broker.address);
    client.send(draft(&queue, "fills it", 10_000)).unwrap();
    let refusal = client.send(draft(&queue, "refused", 10)).unwrap_err().to_string();
    assert!(refusal.contains("There is no room for a send to queue://q"), "{refusal}");

    assert_eq!(client.drain_labels("q"), ["fills it"]);
    client.send(draft(&queue, "fits", 10)).unwrap();
    assert_eq!(client.drain_labels("q"), ["fits"]);
}

#[test]
fn an_ack_that_crosses_its_connections_close_is_no_error_and_settles_nothing() {
    let home = Home::new();
    let (broker, queue) = (home.start(1), Destination::queue("q"));
    let mut client = Client::connect(broker.address);
    client.send(draft(&queue, "kept", 10)).unwrap();
    client.subscribe(&queue, None, 1);
    let delivery = client.receive();
    client.call(Request::CloseConnection { last_delivered: 0 }).unwrap();
    client.ack(&delivery, AckKind::Individual, None);
    client.call(Request::OpenSession(2)).unwrap();
    assert_eq!(Client::connect(broker.address).drain_labels("q"), ["kept"]);
}

#[test]
fn a_socket_that_never_shakes_hands_is_closed() {
    let home = Home::with_config("[[listeners]]\naddress = '127.0.0.1:0'\nhandshake_timeout = '100ms'\n");
    let mut broker = home.start(1);
    broker.connect().read_to_end(&mut Vec::new()).unwrap();
    broker.process.wait_for_line("handshake did not come in time");
}

#[test]
fn a_transaction_that_acknowledges_a_message_it_has_lost_does_not_commit() {
    let home = Home::new();
    let (broker, input) = (home.start(2), Destination::queue("in"));
    let mut client = Client::connect(broker.address);
    client.send(draft(&input, "order", 10)).unwrap();
    let consumer = client.subscribe(&input, None, 1);
    let delivery = client.receive();
    client.close(consumer);

    let transaction = client.begin();
    client.ack(&delivery, AckKind::Individual, Some(&transaction));
    client.post(draft(&Destination::queue("out"), "invoice", 10), Some(&transaction));
    let refusal = client.step(Step::CommitOnePhase, &transaction).unwrap_err().to_string();
    assert!(refusal.contains("rolled back"), "{refusal}");
    assert_eq!((client.drain_labels("in"), client.drain_labels("out")), (vec!["order".into()], vec![]));
}

#[test]
fn one_backlog_may_take_nearly_all_of_the_store_limit_and_then_holds_back_only_itself() {
    const MESSAGE_BYTES: usize = 50_000;
    const LIMIT_BYTES: usize = 200 * MESSAGE_BYTES;
    let home = Home::with_config(&format!(
        "[[listeners]]\naddress = '127.0.0.1:0'\n[limits]\nstore = {LIMIT_BYTES}\nwhen_full = 'fail'\n"
    ));
    let fill = |client: &mut Client, queue: &str| client.send_until_refused(&Destination::queue(queue), MESSAGE_BYTES);
    let mut broker = home.start(4);
    let mut client = Client::connect(broker.address);
    let hoarded = fill(&mut client, "hoard");
    assert!((175..=182).contains(&hoarded), "{hoarded} of 200 fit");
    assert!(broker.process.wait_for_line("the store is nearly at its limit").contains("queue://hoard"));
    client.send(draft(&Destination::queue("hoard"), "not stored", 10).persistent(false)).unwrap();
    let others: Vec<_> = (0..12).map(|number| format!("q{number}")).collect();
    for queue in &others {
        client.send(draft(&Destination::queue(queue), "flows", MESSAGE_BYTES)).unwrap();
        assert_eq!(client.drain_labels(queue), ["flows"]);
    }

    // The limit is on the sum over all shards, also right after a start.
    broker.stop(libc::SIGTERM);
    let broker = home.start(4);
    let mut client = Client::connect(broker.address);
    let total = hoarded + others.iter().map(|queue| fill(&mut client, queue)).sum::<usize>();
    assert!((195..=210).contains(&total), "{total} of 200 fit");
}
