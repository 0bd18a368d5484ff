//! AMQP 1.0, with one session and one link. A send that wants no receipt is pre-settled, and a delivery never is.
//!
//! Each message is one frame, so one count serves as the transfer id, the delivery id and the link's delivery count.

use super::{Dialect, Event, Part, Side};
use crate::bench::Error;
use crate::bench::stamp::Stamp;
use crate::bench::workload::{Pattern, Workload};
use crate::protocol::amqp::Sections;
use crate::protocol::amqp::codec::{
    AMQP_HEADER, Disposition, Encoder, Flow, Frame, Item, Layer, Malformed, Outcome, Performative, SASL_HEADER,
    SIZE_BYTES, SettleMode, Target, Terminus, Transfer, code, say,
};
use crate::protocol::sized_frames::Splitter;

const CHANNEL: u16 = 0;
const HANDLE: u32 = 0;
/// What ActiveMQ, Artemis and ringmq accept by default.
const FRAME_BYTES_MAX: u32 = 128 << 10;
const BODY_BYTES_MAX: u32 = 120 << 10;
/// Only the link's credit is to hold the broker back.
const WINDOW_FRAMES: u32 = i32::MAX as u32;

pub fn check(load: &Workload) -> Result<(), &'static str> {
    if !matches!(load.pattern, Pattern::Queue | Pattern::Topic | Pattern::VirtualTopic) {
        Err("--amqp needs --pattern queue, topic or virtual-topic")
    } else if load.size > BODY_BYTES_MAX {
        Err("--amqp sends a message in one frame, and needs a --size of at most 120 KiB")
    } else {
        Ok(())
    }
}

#[derive(Default)]
pub struct Amqp {
    splitter: Splitter,
    /// What is still to come of the broker's protocol header.
    header_bytes: usize,
    container_id: String,
    /// The sections before a body.
    message_start: Vec<u8>,
    sent: u32,
    /// How many more sends the link allows, and the session.
    credit: u32,
    window: u32,
    /// Where the broker's transfer ids and its delivery count began.
    transfer_id_first: u32,
    delivery_count_first: u32,
    received: u32,
    /// What `received` was when credit was last given.
    credited_at: u32,
    /// The first and the last delivery id.
    unsettled: Option<(u32, u32)>,
    is_attached: bool,
    is_detaching: bool,
}

impl Amqp {
    fn write_header(&mut self, header: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(header);
        self.header_bytes = header.len();
    }

    fn handle_sasl(&mut self, part: &Part, body: &[u8], out: &mut Vec<u8>) -> Result<(), Error> {
        match Item::of(body)?.composite()?.unwrap_or_default() {
            (code::SASL_MECHANISMS, _) => say(out, CHANNEL, code::SASL_INIT, |fields| {
                let password = part.password.as_deref().unwrap_or_default();
                match &part.user {
                    Some(user) => fields.symbol("PLAIN").binary(format!("\0{user}\0{password}").as_bytes()),
                    None => fields.symbol("ANONYMOUS"),
                };
            }),
            (code::SASL_OUTCOME, mut fields) => match fields.required_uint("an outcome")? {
                0 => self.attach(part, out),
                outcome => return Err(Error::Refused(format!("SASL ended with code {outcome}"))),
            },
            (other, _) => return Err(Malformed::Descriptor(other).into()),
        }
        Ok(())
    }

    fn attach(&mut self, part: &Part, out: &mut Vec<u8>) {
        self.write_header(&AMQP_HEADER, out);
        say(out, CHANNEL, code::OPEN, |fields| _ = fields.string(&self.container_id).null().uint(FRAME_BYTES_MAX));
        say(out, CHANNEL, code::BEGIN, |fields| _ = fields.null().uint(0).uint(WINDOW_FRAMES).uint(WINDOW_FRAMES));

        let prefix = if part.destination.kind().is_topic() { "topic" } else { "queue" };
        let node = Terminus { address: Some(format!("{prefix}://{}", part.destination.name())), ..Terminus::default() };
        let selector = part.workload.selector.clone().map(|text| ("jms-selector".into(), text));
        let (source, target, mode) = match part.side {
            Side::Consumer => (Terminus { selector, ..node }, Terminus::default(), SettleMode::Unsettled),
            Side::Producer if part.wants_receipts() => (Terminus::default(), node, SettleMode::Unsettled),
            Side::Producer => (Terminus::default(), node, SettleMode::Settled),
        };
        say(out, CHANNEL, code::ATTACH, |fields| {
            fields.string("bench").uint(HANDLE).bool(part.side == Side::Consumer).ubyte(mode as u8).null();
            source.write_source(fields);
            Target::Node(target).write(fields);
            fields.null().null().uint(0);
        });
    }

    fn handle_flow(&mut self, flow: &Flow) {
        let left = |allowed: u32, seen: Option<u32>| allowed.saturating_sub(self.sent.wrapping_sub(seen.unwrap_or(0)));
        self.window = left(flow.incoming_window, flow.next_incoming_id);
        self.credit = flow.credit.map_or(self.credit, |credit| left(credit, flow.delivery_count));
    }

    #[inline]
    fn handle_transfer(&mut self, part: &Part, transfer: &Transfer<'_>, out: &mut Vec<u8>) -> Result<Stamp, Malformed> {
        let id = transfer.delivery_id.filter(|_| !transfer.has_more).ok_or(Malformed::Expected("a whole message"))?;
        let first = self.unsettled.map_or(id, |(first, _)| first);
        (self.unsettled, self.received) = (Some((first, id)), self.received.wrapping_add(1));
        if id.wrapping_sub(first) >= u32::from(part.ack_batch() - 1) {
            self.accept(out);
        }
        // As client libraries do, it waits until much of the credit is used.
        if self.received.wrapping_sub(self.credited_at) >= u32::from(part.workload.prefetch / 2) {
            self.give_credit(part, out);
        }
        match Sections::read(transfer.payload)?.body().next().transpose()? {
            Some(Item::Binary(body)) => Ok(Stamp::decode(body)?),
            _ => Err(Malformed::Expected("a binary body")),
        }
    }

    fn accept(&mut self, out: &mut Vec<u8>) {
        if let Some((first, last)) = self.unsettled.take() {
            say(out, CHANNEL, code::DISPOSITION, |fields| {
                Outcome::Accepted.write(fields.bool(true).uint(first).uint(last).bool(true));
            });
        }
    }

    fn give_credit(&mut self, part: &Part, out: &mut Vec<u8>) {
        self.credited_at = self.received;
        say(out, CHANNEL, code::FLOW, |fields| {
            fields.uint(self.transfer_id_first.wrapping_add(self.received)).uint(WINDOW_FRAMES);
            fields.uint(self.sent).uint(WINDOW_FRAMES).uint(HANDLE);
            fields.uint(self.delivery_count_first.wrapping_add(self.received)).uint(part.workload.prefetch.into());
        });
    }
}

/// The error that a detach, an end or a close gives.
fn cause_in(body: &[u8]) -> Result<String, Malformed> {
    let mut fields = Item::of(body)?.composite()?.unwrap_or_default().1;
    while !fields.is_empty() {
        if let Ok(Some((code::ERROR, mut error))) = fields.item()?.composite() {
            return Ok([error.text()?, error.text()?].map(Option::unwrap_or_default).join(": "));
        }
    }
    Ok("the link was ended without an error".into())
}

impl Dialect for Amqp {
    fn open(&mut self, part: &Part, connection_id: &str, out: &mut Vec<u8>) {
        self.container_id = connection_id.into();
        self.write_header(&SASL_HEADER, out);

        let (sections, properties) = (&mut Encoder::new(&mut self.message_start), &part.workload.properties);
        sections.composite(code::HEADER, |fields| _ = fields.bool(part.workload.persistent));
        if !properties.is_empty() {
            sections.described(code::APPLICATION_PROPERTIES).map(|entries| {
                properties.iter().for_each(|(name, value)| _ = entries.string(name).string(value));
            });
        }
    }

    #[inline]
    fn read(&mut self, part: &Part, input: &mut &[u8], out: &mut Vec<u8>) -> Result<Option<Event>, Error> {
        while self.header_bytes > 0 && input.split_off_first().is_some() {
            self.header_bytes -= 1;
        }
        let bytes = self.splitter.next_counting::<SIZE_BYTES>(input, FRAME_BYTES_MAX as usize);
        let Some(bytes) = bytes.or(Err(Malformed::FrameHeader))? else { return Ok(None) };
        let body = match Frame::read(&bytes)? {
            Frame { body: [], .. } => return Ok(Some(Event::Nothing)),
            Frame { layer: Layer::Amqp, body, .. } => body,
            Frame { body, .. } => return self.handle_sasl(part, body, out).map(|()| Some(Event::Nothing)),
        };
        let mut event = Event::Nothing;
        match Performative::read(body)? {
            Performative::Transfer(transfer) => event = Event::Delivery(self.handle_transfer(part, &transfer, out)?),
            Performative::Disposition(Disposition { first, last, state, .. }) if part.wants_receipts() => {
                match state.outcome {
                    Some(Outcome::Accepted) => event = Event::Replies(last.wrapping_sub(first).saturating_add(1)),
                    Some(Outcome::Rejected(cause)) => return Err(Error::Refused(cause)),
                    Some(_) => return Err(Error::Refused("a message was given back".into())),
                    None => {}
                }
            }
            Performative::Flow(flow) => self.handle_flow(&flow),
            Performative::Begin { next_outgoing_id, .. } => self.transfer_id_first = next_outgoing_id,
            // If it is a refusal, a detach follows.
            Performative::Attach(attach) => {
                (self.is_attached, self.delivery_count_first) = (true, attach.delivery_count);
                if part.side == Side::Consumer {
                    self.give_credit(part, out);
                }
                event = Event::Replies(1);
            }
            Performative::Detach { .. } if self.is_detaching => event = Event::Replies(1),
            Performative::Detach { .. } | Performative::End | Performative::Close => {
                return Err(Error::Refused(cause_in(body)?));
            }
            _ => {}
        }
        Ok(Some(event))
    }

    #[inline]
    fn has_credit(&self) -> bool {
        self.credit > 0 && self.window > 0
    }

    #[inline]
    fn send(&mut self, part: &Part, body: &[u8], out: &mut Vec<u8>) {
        Frame::write(out, Layer::Amqp, CHANNEL, |out| {
            let mut encoder = Encoder::new(out);
            encoder.composite(code::TRANSFER, |fields| {
                fields.uint(HANDLE).uint(self.sent).binary(&self.sent.to_be_bytes());
                fields.uint(0).bool(!part.wants_receipts());
            });
            encoder.encoded(&self.message_start).described(code::DATA).binary(body);
        });
        (self.sent, self.credit, self.window) = (self.sent.wrapping_add(1), self.credit - 1, self.window - 1);
    }

    fn unsubscribe(&mut self, out: &mut Vec<u8>) {
        self.accept(out);
        self.is_detaching = true;
        say(out, CHANNEL, code::DETACH, |fields| _ = fields.uint(HANDLE).bool(true));
    }

    fn keep_alive(&self, out: &mut Vec<u8>) {
        // SASL has no empty frame.
        if self.is_attached {
            Frame::write(out, Layer::Amqp, CHANNEL, |_| {});
        }
    }

    fn say_goodbye(&self, out: &mut Vec<u8>) {
        say(out, CHANNEL, code::CLOSE, |_| {});
    }
}
