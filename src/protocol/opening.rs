//! Chooses the protocol on a port that has several: by a WebSocket's upgrade, or by a client's first bytes.

use super::websocket::{self, WebSocket};
use super::{Dialect, Ending, Wire, dialect};
use crate::client::{Connection, Context, Now};
use crate::config::Protocol;

/// Every protocol's first frame is at least this long.
const TELLING_BYTES: usize = 8;

pub(super) struct Opened {
    pub dialect: Box<dyn Dialect>,
    pub websocket: Option<Box<WebSocket>>,
    /// The bytes that are still to be read.
    pub rest: Vec<u8>,
}

/// Holds the protocol's place until it is chosen, and says nothing.
pub(super) struct Unchosen;

impl Dialect for Unchosen {
    fn read_frame(&mut self, _: &mut &[u8], _: &mut Wire, _: &mut Connection, _: &mut Context) {
        unreachable!("the first bytes go to the opening");
    }

    fn write_output(&mut self, _: &mut Vec<u8>, _: usize, _: &mut Wire, _: &mut Connection, _: Now) {}
}

/// Adds `bytes` to `start`. `None` means that more must come, or that the wire has ended.
pub(super) fn open(start: &mut Vec<u8>, bytes: &[u8], wire: &mut Wire, context: &Context) -> Option<Opened> {
    if wire.ending().is_some() {
        return None;
    }
    start.extend_from_slice(bytes);
    let listener = wire.listener(context);
    let (protocol, websocket, used) = if listener.protocol == Protocol::Auto {
        (detect(start.first_chunk()?).filter(|found| listener.auto_protocols.contains(found)), None, 0)
    } else {
        match websocket::upgrade(start, bytes, listener, &context.config) {
            Ok(upgrade) => {
                upgrade.map(|it| (Some(it.protocol), Some(WebSocket::new(it.response)), it.request_length))?
            }
            Err(rejection) => {
                wire.own_frames.extend(rejection.response().bytes());
                wire.end(Ending::Fault(rejection.cause));
                return None;
            }
        }
    };
    let Some(dialect) = protocol.and_then(|protocol| dialect::start(protocol, wire, context)) else {
        wire.end(Ending::Fault("it speaks none of this listener's protocols".into()));
        return None;
    };
    Some(Opened { dialect, websocket: websocket.map(Box::new), rest: start.split_off(used) })
}

fn detect(start: &[u8; TELLING_BYTES]) -> Option<Protocol> {
    match start {
        [b'A', b'M', b'Q', b'P', ..] => Some(Protocol::Amqp),
        [_, _, _, _, 1, b'A', b'c', b't'] => Some(Protocol::OpenWire),
        [0x10, rest @ ..] => {
            let length_bytes = 1 + rest.iter().take_while(|&&byte| byte >= 0x80).count();
            matches!(rest.get(length_bytes..)?, [0, 4 | 6, b'M', ..]).then_some(Protocol::Mqtt)
        }
        _ => {
            let command = start.trim_ascii_start();
            (command.starts_with(b"CONNECT") || command.starts_with(b"STOMP")).then_some(Protocol::Stomp)
        }
    }
}
