//! `ringmq bench`, against a relay that can mishandle a message on purpose, and against the broker.

mod common;

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command as Process;
use std::sync::{Arc, Mutex};
use std::thread;

use common::{Home, PROGRAM};
use ringmq::message::schema::code;
use ringmq::message::wire::{Reader, Writer};
use ringmq::message::{BodyKind, Message};
use ringmq::protocol::openwire::command::{self, Command};
use ringmq::protocol::sized_frames::{Splitter, write_frame};
use serde_json::Value;

/// Keeps every message, and dispatches them in the order of `script` as soon as it has the next.
struct Relay {
    script: Vec<usize>,
    messages: Vec<Message>,
    /// The consumer's socket, and the start of a dispatch to it.
    consumer: Option<(TcpStream, Vec<u8>)>,
}

impl Relay {
    fn handle(&mut self, frame: &[u8], mut socket: &TcpStream) {
        let (code, header) = command::read_header(&mut Reader::new(frame)).unwrap();
        if code == BodyKind::Bytes as u8 {
            self.messages.push(Message::decode(frame.to_vec().into()).unwrap());
        } else if let Ok((_, Command::Consumer(consumer))) = command::decode(frame) {
            let mut start = Vec::new();
            consumer.id.write(Writer(&mut start).u8(code::MESSAGE_DISPATCH).i32(0).bool(false));
            Writer(&mut start).destination(&consumer.destination.to_destination()).bool(true);
            self.consumer = Some((socket.try_clone().unwrap(), start));
        }
        if header.wants_reply && code != code::WIRE_FORMAT_INFO {
            let mut reply = Vec::new();
            write_frame(&mut reply, |writer| _ = writer.u8(code::RESPONSE).i32(0).bool(false).i32(header.id));
            socket.write_all(&reply).unwrap();
        }
        while let Some((consumer, start)) = &mut self.consumer
            && let Some(message) = self.script.first().and_then(|index| self.messages.get(*index))
        {
            let mut dispatch = Vec::new();
            write_frame(&mut dispatch, |writer| _ = writer.raw(start).raw(message.bytes()).i32(0));
            consumer.write_all(&dispatch).unwrap();
            self.script.remove(0);
        }
    }
}

/// Sends four messages. Returns whether the run passed, its report, and the messages.
fn bench(script: &[usize], options: &str) -> (bool, Value, Vec<Message>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("tcp://{}", listener.local_addr().unwrap());
    let relay = Arc::new(Mutex::new(Relay { script: script.into(), messages: Vec::new(), consumer: None }));
    let shared = relay.clone();
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let (relay, mut splitter, mut buffer) = (shared.clone(), Splitter::default(), [0; 4096]);
            thread::spawn(move || {
                while let Ok(count @ 1..) = socket.read(&mut buffer) {
                    let mut input = &buffer[..count];
                    while let Some(frame) = splitter.next(&mut input, usize::MAX).unwrap() {
                        relay.lock().unwrap().handle(&frame, &socket);
                    }
                }
            });
        }
    });

    let (passed, report) = run(&format!("--messages 4 --url {url} {options}"));
    (passed, report, relay.lock().unwrap().messages.clone())
}

/// Returns whether the run passed, and its report.
fn run(options: &str) -> (bool, Value) {
    let output = Process::new(PROGRAM).args(["bench", "--json"]).args(options.split_whitespace()).output().unwrap();
    let report = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{options}: no report: {output:?}"));
    (output.status.success(), report)
}

#[test]
fn a_run_passes_only_if_each_message_arrives_once_and_in_order() {
    let (passed, report, _) = bench(&[0, 1, 2, 3], "");
    assert!(passed && report["delivered"] == 4, "{report}");

    let faults = [(&[0, 1, 3][..], "lost"), (&[0, 1, 1, 2, 3], "duplicated"), (&[0, 2, 1, 3], "reordered")];
    for (script, fault) in faults {
        let (passed, report, _) = bench(script, "--patience 2");
        assert!(!passed && report[fault] == 1, "{fault}: {report}");
    }
}

#[test]
fn options_reach_the_messages() {
    let options = "--size 5000 --persistent true --groups 3 --property colour=red --delay 60 --delay-spread 4 \
                   --transaction 3 --window 1";
    let (passed, report, messages) = bench(&[0, 1, 2, 3], options);
    assert!(passed && report["early"] == 4, "{report}");

    let varying = |message: &Message| {
        let delay_ms = message.property("AMQ_SCHEDULED_DELAY").unwrap().to_integer().unwrap();
        (message.id().sequence, message.group().unwrap().to_str().parse::<u32>().unwrap(), delay_ms)
    };
    let found: Vec<_> = messages.iter().map(varying).collect();
    assert_eq!(found, [(1, 0, 60_000), (2, 1, 61_000), (3, 2, 62_000), (4, 0, 63_000)]);
    for message in messages {
        assert!(message.is_persistent() && message.body().len() == 5000);
        assert_eq!(message.property("colour").unwrap().as_text().unwrap().to_str(), "red");
    }
}

#[test]
fn a_load_runs_in_every_protocol() {
    let listener =
        |protocol| format!("[[listeners]]\nname = '{protocol}'\nprotocol = '{protocol}'\naddress = '127.0.0.1:0'\n");
    let home = Home::with_config(&["auto", "websocket"].map(listener).concat());
    let mut broker = home.start(1);
    let (port, line) = (broker.address, broker.process.wait_for_line("websocket"));
    let web_port = format!("{} --websocket", line.rsplit_once("address=").unwrap().1);
    let passes = |options: String, counted: &str| {
        // More for each link than its credit, its prefetch and its window.
        let (passed, report) = run(&format!("{options} --url tcp://{port} --messages 3500 --size 100"));
        assert!(passed && report["messages"] == 3500 && report["counted"] == counted, "{options}: {report}");
    };

    let plain = ["stomp", "mqtt", "amqp"].map(|protocol| format!("--{protocol} {port}"));
    for load in plain.into_iter().chain([format!("--mqtt {web_port}"), format!("--amqp {web_port}")]) {
        passes(format!("transient {load}"), "delivered");
        passes(format!("durable-pipelined {load}"), "delivered");
    }
    for protocol in ["stomp", "amqp"] {
        passes(format!("selectors --{protocol} {port} --ack each"), "delivered");
        passes(
            format!("--{protocol} {port} --name kept --keep --consumers 0 --persistent true --window 200"),
            "confirmed",
        );
        let drain = "--name kept --keep --producers 0 --selector JMSDeliveryMode='PERSISTENT'";
        passes(format!("--{protocol} {port} {drain}"), "delivered");
    }
}
