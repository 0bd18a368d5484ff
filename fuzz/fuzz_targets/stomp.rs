//! Plays a client against a whole node: STOMP on its own port, on an `auto` port, and inside a WebSocket.

#![no_main]

mod rig;

use libfuzzer_sys::fuzz_target;
use rig::Rig;
use ringmq::config::{Listener, Protocol};
use ringmq::protocol::stomp::frame::{FrameError, Splitter, Version};

const UPGRADE: &[u8] =
    b"GET / HTTP/1.1\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: a\r\n\r\n";
const CONNECTS: [&[u8]; 4] =
    [b"", b"CONNECT\n\n\0", b"CONNECT\naccept-version:1.1\n\n\0", b"CONNECT\naccept-version:1.2\n\n\0"];
const SUBSCRIBE: &[u8] = b"SUBSCRIBE\ndestination:a\nid:a\nack:client\ntransformation:jms-json\n\n\0";

fuzz_target!(|input: &[u8]| {
    let [choice, stream @ ..] = input else { return };
    let piece_bytes = usize::from(choice >> 5).pow(3) + 1;
    assert_eq!(frames(stream, piece_bytes, 2000), frames(stream, usize::MAX, 2000));

    let protocol = [Protocol::Stomp, Protocol::Stomp, Protocol::Auto, Protocol::WebSocket][usize::from(choice & 3)];
    let mut rig = Rig::new(Listener { protocol, ..Listener::default() });
    let connect = CONNECTS[usize::from(choice >> 2 & 3)];
    let start = if connect.is_empty() || choice & 16 == 0 { connect.into() } else { [connect, SUBSCRIBE].concat() };
    match protocol {
        Protocol::WebSocket if start.is_empty() => {}
        Protocol::WebSocket => rig.send(&[UPGRADE, &[0x82, 0x80 | start.len() as u8, 0, 0, 0, 0], &start].concat()),
        _ => rig.send(&start),
    }
    stream.chunks(piece_bytes).for_each(|piece| rig.send(piece));
    rig.hang_up();
    rig.send(&[]);
    if protocol == Protocol::Stomp {
        // An ERROR may quote a header that was already at the limit.
        assert!(matches!(frames(&rig.heard, usize::MAX, usize::MAX).1, None | Some(FrameError::LongLine)));
    }
});

fn frames(stream: &[u8], piece_bytes: usize, limit: usize) -> (Vec<String>, Option<FrameError>) {
    let (mut splitter, mut frames) = (Splitter::default(), Vec::new());
    let mut read = |mut piece| {
        while let Some(raw) = splitter.next(&mut piece, limit)? {
            frames.push(format!("{:?}", raw.parse(Version::V12)?));
        }
        Ok(())
    };
    let error = stream.chunks(piece_bytes).try_for_each(&mut read).err();
    (frames, error)
}
