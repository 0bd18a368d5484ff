//! Any bytes, in any version of MQTT, are refused or decode to packets whose messages can be passed on unchanged.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ringmq::protocol::mqtt::inbound::Composer;
use ringmq::protocol::mqtt::names;
use ringmq::protocol::mqtt::outbound::{Encoder, Flags, Header};
use ringmq::protocol::mqtt::packet::{Packet, Publish, Version};
use ringmq::protocol::mqtt::wire::{Fault, Splitter};

const PACKET_BYTES_MAX: usize = 1 << 20;
const NOW_MS: u64 = 1_000_000;

fuzz_target!(|input: &[u8]| {
    let [choice, stream @ ..] = input else { return };
    let whole = packets(stream, usize::MAX);
    assert_eq!(whole, packets(stream, usize::from(choice >> 2) + 1));
    let mut version = [Version::V3_1, Version::V3_1_1, Version::V5, Version::V5][usize::from(choice & 3)];
    // The stream is also tried as one packet, so that the fuzzer need not get its length right.
    for bytes in whole.0.iter().map(Vec::as_slice).chain([stream]) {
        match Packet::decode(bytes, &mut version) {
            Ok(Packet::Publish(publish)) => relay(&publish),
            Ok(Packet::Connect(connect)) => connect.will.iter().for_each(relay),
            Ok(Packet::Subscribe { filters, .. }) => {
                for topic in filters.iter().filter_map(|(filter, _)| names::read_filter(filter)) {
                    assert_eq!(topic.parts().unwrap(), [topic]);
                }
            }
            _ => {}
        }
    }
});

fn packets(stream: &[u8], piece_bytes: usize) -> (Vec<Vec<u8>>, Option<Fault>) {
    let (mut splitter, mut packets) = (Splitter::default(), Vec::new());
    for mut piece in stream.chunks(piece_bytes) {
        while let Some(outcome) = splitter.next(&mut piece, PACKET_BYTES_MAX).transpose() {
            match outcome {
                Ok(packet) => packets.push(packet.into_owned()),
                Err(fault) => return (packets, Some(fault)),
            }
        }
    }
    (packets, None)
}

fn relay(sent: &Publish) {
    let Ok(Some(message)) = Composer::new("ID:fuzz").compose(sent, NOW_MS) else { return };
    if sent.topic.starts_with('$') {
        return;
    }
    let (flags, mut bytes) = (Flags::of(&message), Vec::new());
    let header = Header { qos: flags.qos, id: 1, is_retained: flags.retains, ..Header::default() };
    Encoder::default().write(&mut bytes, &message, &header, Version::V5, NOW_MS).unwrap();
    let Ok(Packet::Publish(back)) = Packet::decode(&bytes, &mut Version::V5) else { panic!("not a PUBLISH") };
    assert_eq!((back.topic, back.payload, back.qos, back.retains), (sent.topic, sent.payload, sent.qos, sent.retains));
    let [sent, back] = [sent.properties.as_deref(), back.properties.as_deref()].map(|properties| {
        properties.map(|it| (it.user.clone(), it.content_type, it.correlation_data)).unwrap_or_default()
    });
    assert_eq!(sent, back);
}
