//! Any bytes, in any version of OpenWire, are refused or decode to something that is safe to use in every way.

#![no_main]

use std::hint::black_box;
use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use ringmq::message::schema::{self, VERSION_NEWEST};
use ringmq::message::wire::Writer;
use ringmq::message::{Destination, Draft, Field, MapEntries, Message, Selector, Value, WireError};
use ringmq::protocol::openwire::command;
use ringmq::protocol::openwire::handshake::Offer;
use ringmq::protocol::openwire::peer::Incoming;
use ringmq::protocol::sized_frames::{Oversized, Splitter};

const FRAME_BYTES_MAX: usize = 1 << 30;

/// Reads the headers that only selectors look into. No term is true, so each is evaluated.
static SELECTOR: LazyLock<Selector> = LazyLock::new(|| {
    let names = "JMSActiveMQBrokerOutTime JMSActiveMQBrokerPath JMSXProducerTXID JMSXUserID JMSXDeliveryCount a";
    let terms: Vec<String> = names.split(' ').map(|name| format!("({name} = 1 AND FALSE)")).collect();
    Selector::parse(&terms.join(" OR ")).unwrap()
});

// The bytes are tried in three roles, so that the fuzzer need not get the outer lengths right to reach the inner code.
fuzz_target!(|input: &[u8]| {
    let [choice, bytes @ ..] = input else { return };
    match choice >> 6 {
        0 => check_stream(bytes, usize::from(*choice) + 1),
        1 => check_properties(bytes),
        _ => check_frame(bytes, choice % VERSION_NEWEST + 1),
    }
});

/// The frames of a stream do not depend on where the network cut it.
fn check_stream(stream: &[u8], piece_bytes: usize) {
    assert_eq!(frames(stream, piece_bytes), frames(stream, usize::MAX));
}

fn frames(stream: &[u8], piece_bytes: usize) -> Result<Vec<Vec<u8>>, Oversized> {
    let (mut splitter, mut frames) = (Splitter::default(), Vec::new());
    for mut piece in stream.chunks(piece_bytes) {
        while let Some(frame) = splitter.next(&mut piece, FRAME_BYTES_MAX)? {
            frames.push(frame.into_owned());
        }
    }
    Ok(frames)
}

fn check_properties(encoded: &[u8]) {
    let mut field = Vec::new();
    Writer(&mut field).bytes(encoded);
    use_properties(&Draft::new(&Destination::queue("q")).encoded(Field::Properties, field).build());
}

fn check_frame(frame: &[u8], version: u8) {
    print(Offer::decode(frame));
    decode(frame);
    if let Ok(newest) = convert(frame, version, VERSION_NEWEST) {
        decode(&newest);
    }
}

fn decode(frame: &[u8]) {
    print(command::decode(frame));
    if let Ok(Incoming::Dispatch(dispatch)) = Incoming::decode(frame) {
        print(dispatch.message());
    }
    if let Ok(message) = Message::arrive(frame.to_vec(), 1) {
        use_headers(&message);
        use_properties(&message);
        check_older_versions(&message);
    }
}

fn use_headers(message: &Message) {
    print((message, message.body_kind(), message.text(), message.destination().parts()));
    print((message.original_destination(), message.reply_to(), message.group(), message.group_sequence()));
    print((message.correlation_id(), message.jms_type(), message.user_id(), message.is_persistent()));
    print((message.priority(), message.is_expired(2), message.timestamp_ms(), message.broker_in_time_ms()));
    assert_eq!(Draft::copy_of(message).encode(), message.bytes()[..]);
    assert_eq!(Draft::forward(message, &Destination::topic("t")).build().fingerprint(), message.fingerprint());
}

fn use_properties(message: &Message) {
    use_entries(message.properties());
    assert!(!SELECTOR.matches(message));
    let stamped = Draft::copy_of(message).property("a", Value::Int(1)).build();
    assert_eq!(stamped.property("a"), Some(Value::Int(1)));
}

fn use_entries(entries: MapEntries) {
    for (name, value) in entries {
        print((name, value.as_text(), value.to_integer(), value.is_true()));
        if let Value::Map(inner) = value {
            use_entries(MapEntries::new(inner));
        }
    }
}

/// Whatever the broker has accepted, it can hand to a consumer of any version, with its content unchanged.
fn check_older_versions(message: &Message) {
    for version in 1..VERSION_NEWEST {
        let old = convert(message.bytes(), VERSION_NEWEST, version).expect("an accepted message converts");
        let back = convert(&old, version, VERSION_NEWEST).expect("a converted message converts back");
        let back = Message::decode(back.into()).expect("a converted message decodes");
        assert_eq!((back.body(), back.encoded_properties()), (message.body(), message.encoded_properties()));
        assert_eq!(back.fingerprint(), message.fingerprint());
    }
}

fn convert(structure: &[u8], from: u8, to: u8) -> Result<Vec<u8>, WireError> {
    let mut converted = Vec::new();
    schema::convert(structure, from, to, &mut converted).map(|()| converted)
}

fn print(value: impl std::fmt::Debug) {
    black_box(format!("{value:?}"));
}
