//! STOMP 1.2, with `client` acks.

use super::{Dialect, Event, Part, Side};
use crate::bench::Error;
use crate::bench::link::FRAME_BYTES_MAX;
use crate::bench::stamp::Stamp;
use crate::bench::workload::{Pattern, Workload};
use crate::protocol::stomp::frame::{FrameWriter, Splitter, Version};

const SUBSCRIPTION_ID: &str = "bench";
/// What [`FrameWriter`] puts after a body.
const FRAME_END: &[u8] = b"\0\n";

pub fn check(load: &Workload) -> Result<(), &'static str> {
    let is_known = matches!(load.pattern, Pattern::Queue | Pattern::Topic | Pattern::VirtualTopic);
    if is_known { Ok(()) } else { Err("--stomp needs --pattern queue, topic or virtual-topic") }
}

#[derive(Default)]
pub struct Stomp {
    splitter: Splitter,
    /// A SEND frame up to its body. Empty before the first.
    send_start: Vec<u8>,
    unacked: u16,
    ack_id: String,
}

fn frame<'a>(out: &'a mut Vec<u8>, command: &str) -> FrameWriter<'a> {
    FrameWriter::new(out, command, Version::V12)
}

fn address(Part { destination, .. }: &Part) -> String {
    format!("/{}/{}", if destination.kind().is_topic() { "topic" } else { "queue" }, destination.name())
}

impl Stomp {
    fn acknowledge(&mut self, out: &mut Vec<u8>) {
        if std::mem::take(&mut self.unacked) > 0 {
            frame(out, "ACK").header("id", &self.ack_id).text("");
        }
    }
}

impl Dialect for Stomp {
    fn open(&mut self, part: &Part, _: &str, out: &mut Vec<u8>) {
        FrameWriter::new(out, "CONNECT", Version::V10)
            .header("accept-version", "1.2")
            .header("host", "bench")
            .optional("login", part.user.as_ref())
            .optional("passcode", part.password.as_ref())
            .text("");
    }

    #[inline]
    fn read(&mut self, part: &Part, input: &mut &[u8], out: &mut Vec<u8>) -> Result<Option<Event>, Error> {
        let Some(raw) = self.splitter.next(input, FRAME_BYTES_MAX)? else { return Ok(None) };
        let got = raw.parse(Version::V12)?;
        Ok(Some(match got.command {
            b"MESSAGE" => {
                self.unacked += 1;
                got.get("ack").unwrap_or_default().clone_into(&mut self.ack_id);
                if self.unacked == part.ack_batch() {
                    self.acknowledge(out);
                }
                Event::Delivery(Stamp::decode(got.body)?)
            }
            b"CONNECTED" if part.side == Side::Consumer => {
                frame(out, "SUBSCRIBE")
                    .header("destination", &address(part))
                    .header("id", SUBSCRIPTION_ID)
                    .header("ack", "client")
                    .number("activemq.prefetchSize", part.workload.prefetch)
                    .optional("selector", part.workload.selector.as_ref())
                    .header("receipt", "subscribe")
                    .text("");
                Event::Nothing
            }
            b"CONNECTED" | b"RECEIPT" => Event::Replies(1),
            _ => return Err(Error::Refused(got.get("message").unwrap_or("an unexpected frame").into())),
        }))
    }

    #[inline]
    fn send(&mut self, part: &Part, body: &[u8], out: &mut Vec<u8>) {
        if self.send_start.is_empty() {
            let mut send = frame(&mut self.send_start, "SEND");
            send.header("destination", &address(part))
                .optional("persistent", part.workload.persistent.then_some("true"))
                .optional("receipt", part.wants_receipts().then_some("send"));
            part.workload.properties.iter().for_each(|(name, value)| _ = send.header(name, value));
            send.bytes(body);
            self.send_start.truncate(self.send_start.len() - body.len() - FRAME_END.len());
        }
        [&self.send_start, body, FRAME_END].into_iter().for_each(|piece| out.extend_from_slice(piece));
    }

    fn unsubscribe(&mut self, out: &mut Vec<u8>) {
        self.acknowledge(out);
        frame(out, "UNSUBSCRIBE").header("id", SUBSCRIPTION_ID).header("receipt", "unsubscribe").text("");
    }

    fn say_goodbye(&self, out: &mut Vec<u8>) {
        frame(out, "DISCONNECT").text("");
    }
}
