//! One socket's OpenWire conversation: the handshake, and framing both ways.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::encode::{self, Stamp};
use super::handshake::{HandshakeError, Offer};
use super::oversized::Skip;
use crate::client::{Answer, Connection, Context, EndpointId, Now, Output, Receipt, RefusalKind};
use crate::config::{ExceptionNames, Listener};
use crate::message::schema::{self, VERSION_NEWEST, VERSION_NEWEST_LAYOUT};
use crate::message::wire::Writer;
use crate::message::{JavaStr, WireError};
use crate::protocol::sized_frames::{Oversized, Splitter, write_frame};
use crate::protocol::{Dialect, Ending, Wire};

/// Clients check the frames that they get, too. A dispatch, a dead letter or an advisory is larger than the send
/// behind it, so the limit that they are told is higher than the one that sends must keep.
const HEADROOM_BYTES: usize = 128 << 10;
/// How long a refused client has to read why.
const REFUSED_LINGER_MS: u64 = 2000;
/// Marks the receipt of an XA prepare, whose reply is a vote.
pub(super) const VOTE: u64 = 1 << 32;

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error(transparent)]
    Handshake(#[from] HandshakeError),
    #[error(transparent)]
    Oversized(#[from] Oversized),
    #[error("it does not speak OpenWire; STOMP, MQTT, AMQP, HTTP and TLS each need a port that is set up for them")]
    Foreign,
    #[error("a malformed frame: {0}")]
    Malformed(#[from] WireError),
}

#[derive(Default)]
pub struct OpenWire {
    /// The agreed version; 0 until the client's offer has come.
    pub(super) version: u8,
    is_jakarta: bool,
    checks_frame_size: bool,
    splitter: Splitter,
    skip: Option<Box<Skip>>,
    pub(super) connection_id: Vec<u8>,
    /// The producers that have a window.
    pub(super) windowed: BTreeSet<EndpointId>,
}

fn offer(listener: &Listener) -> Offer {
    Offer {
        version: VERSION_NEWEST,
        inactivity_ms: listener.max_inactivity.map_or(0, |period| period.as_millis() as u64),
        inactivity_delay_ms: listener.max_inactivity_initial_delay.as_millis() as u64,
        frame_bytes_max: listener.max_frame_size_bytes + HEADROOM_BYTES as u64,
        checks_frame_size: true,
        is_jakarta: false,
    }
}

impl OpenWire {
    pub fn new(wire: &mut Wire, context: &Context) -> Self {
        offer(wire.listener(context)).encode(&mut wire.own_frames);
        Self::default()
    }

    #[inline]
    fn take_frame(
        &mut self,
        input: &mut &[u8],
        wire: &mut Wire,
        connection: &mut Connection,
        context: &mut Context,
    ) -> Result<(), Fault> {
        if self.skip.is_some() {
            if let Some(skip) = self.skip.take_if(|skip| skip.take(input)) {
                self.refuse_oversized(&skip, connection, context).map_err(|_| skip.cause)?;
            }
            return Ok(());
        }
        let is_known = connection.is_logged_in();
        match self.splitter.next(input, wire.frame_bytes_max(connection, context)) {
            Ok(None) => {}
            Ok(Some(frame)) => self.handle_frame(frame, wire, connection, context)?,
            Err(cause) if is_known && self.checks_frame_size => self.skip = Some(Box::new(Skip::new(cause))),
            // Read as a size, the first bytes of each other protocol are far too many for a handshake.
            Err(_) if self.version == 0 => return Err(Fault::Foreign),
            Err(cause) => return Err(cause.into()),
        }
        Ok(())
    }

    #[inline]
    fn handle_frame(
        &mut self,
        frame: Cow<'_, [u8]>,
        wire: &mut Wire,
        connection: &mut Connection,
        context: &mut Context,
    ) -> Result<(), Fault> {
        match self.version {
            0 => self.shake_hands(&Offer::decode(&frame)?, wire, context),
            VERSION_NEWEST_LAYOUT.. => self.translate(frame, wire, connection, context)?,
            old => {
                let mut converted = Vec::with_capacity(frame.len() + 64);
                schema::convert(&frame, old, VERSION_NEWEST, &mut converted)?;
                self.translate(converted.into(), wire, connection, context)?;
            }
        }
        Ok(())
    }

    fn shake_hands(&mut self, theirs: &Offer, wire: &mut Wire, context: &Context) {
        let listener = wire.listener(context);
        let ours = offer(listener);
        (self.version, self.checks_frame_size, wire.ultimatum) = (theirs.version, theirs.checks_frame_size, None);
        self.is_jakarta = match listener.exception_names {
            ExceptionNames::Auto => theirs.is_jakarta,
            names => names == ExceptionNames::Jakarta,
        };
        let (period_ms, delay_ms) =
            (ours.inactivity_ms.min(theirs.inactivity_ms), ours.inactivity_delay_ms.min(theirs.inactivity_delay_ms));
        wire.watch_idleness(period_ms, (period_ms * 2).div_ceil(3), context.now.mono_ms + delay_ms);
        let (config, url) = (&context.config, listener.url());
        self.say(wire, |writer| encode::broker_info(writer, crate::client::broker_id(), &url, &config.broker_name));
    }

    pub(super) fn say(&self, wire: &mut Wire, write: impl FnOnce(&mut Writer<'_>)) {
        write_for(self.version, &mut wire.own_frames, write);
    }
}

impl Dialect for OpenWire {
    fn partial_bytes(&self) -> usize {
        self.splitter.partial_bytes()
    }

    #[inline]
    fn read_frame(&mut self, input: &mut &[u8], wire: &mut Wire, connection: &mut Connection, context: &mut Context) {
        if let Err(fault) = self.take_frame(input, wire, connection, context) {
            let refusal = RefusalKind::Illegal.because(&fault);
            if self.version > 0 {
                self.say(wire, |writer| encode::connection_error(writer, &refusal, self.is_jakarta));
            }
            wire.end(Ending::Fault(refusal.text));
        }
    }

    fn write_keep_alive(&self, out: &mut Vec<u8>) {
        write_for(self.version, out, encode::keep_alive);
    }

    fn write_output(
        &mut self,
        out: &mut Vec<u8>,
        enough: usize,
        wire: &mut Wire,
        connection: &mut Connection,
        now: Now,
    ) {
        let (version, id, is_jakarta) = (self.version, JavaStr(&self.connection_id), self.is_jakarta);
        while out.len() < enough
            && let Some(output) = connection.poll_output()
        {
            match output {
                Output::Delivery { consumer, number, delivery } => {
                    let stamp = Stamp {
                        number,
                        now_ms: now.wall_ms,
                        redeliveries: delivery.redeliveries,
                        is_first_of_group: delivery.is_first_of_group,
                    };
                    write_for(version, out, |writer| encode::dispatch(writer, id, consumer, &delivery.message, &stamp));
                }
                Output::Reply(Some(Receipt::Command(receipt)), answer) => {
                    write_for(version, out, |writer| match answer {
                        Answer::Refused(refusal) => {
                            // A failover client ignores the refusal of a replayed login, and only a close makes it try again.
                            if matches!(refusal.kind, RefusalKind::ClientId | RefusalKind::Login) {
                                wire.ultimatum = Some((now.mono_ms + REFUSED_LINGER_MS, "its login was refused"));
                            }
                            encode::exception_response(writer, receipt as i32, &refusal, is_jakarta);
                        }
                        Answer::Prepared(xids) => encode::xids_response(writer, receipt as i32, &xids),
                        Answer::ReadOnly => encode::integer_response(writer, receipt as i32, XA_READ_ONLY),
                        _ if receipt & VOTE != 0 => encode::integer_response(writer, receipt as i32, XA_OK),
                        _ => encode::response(writer, receipt as i32),
                    })
                }
                Output::Reply(receipt, answer) => {
                    if let Some(Receipt::Window { producer, bytes }) = receipt {
                        write_for(version, out, |writer| encode::producer_ack(writer, id, producer, bytes));
                    }
                    if let Answer::Refused(refusal) = answer {
                        write_for(version, out, |writer| encode::connection_error(writer, &refusal, is_jakarta));
                    }
                }
                Output::Drained(consumer) => {
                    write_for(version, out, |writer| encode::empty_dispatch(writer, id, consumer))
                }
                Output::Prefetch(consumer, prefetch) => {
                    write_for(version, out, |writer| encode::consumer_control(writer, id, consumer, Some(prefetch)))
                }
                Output::ConsumerClosed(consumer) => {
                    write_for(version, out, |writer| encode::consumer_control(writer, id, consumer, None))
                }
            }
        }
    }
}

const XA_OK: i32 = 0;
const XA_READ_ONLY: i32 = 3;

/// Appends a frame in the layout of `version`, given what it is in the newest.
#[inline]
fn write_for(version: u8, out: &mut Vec<u8>, write: impl FnOnce(&mut Writer<'_>)) {
    if version >= VERSION_NEWEST_LAYOUT {
        return write_frame(out, write);
    }
    let mut newest = Vec::new();
    write(&mut Writer(&mut newest));
    write_frame(out, |writer| {
        schema::convert(&newest, VERSION_NEWEST, version, writer.0).expect("the broker's own frames are well formed")
    });
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::client::ConnectionKey;
    use crate::config::Config;
    use crate::message::Destination;
    use crate::protocol::openwire::peer::{Endpoint, Peer, Request, Subscription};

    #[test]
    fn a_client_that_has_not_logged_in_gets_no_window_kept_and_no_selector_compiled() {
        let context = &mut Context::new(Arc::new(Config::default()), 1, 1 << 20, Now::default());
        let wire = &mut Wire::new(0, ([127, 0, 0, 1], 1).into(), context);
        let connection = &mut Connection::new(ConnectionKey::new(0, 1), context.now);
        let (mut openwire, mut peer) = (OpenWire::new(wire, context), Peer::new("ID:peer"));
        let (queue, endpoint) = (Destination::queue("a"), Endpoint { session: 1, value: 1 });
        peer.ask(Request::OpenConsumer(Subscription { selector: Some("("), ..Subscription::new(endpoint, &queue) }));
        peer.ask(Request::OpenProducer { producer: endpoint, destination: None, window_bytes: 1 });

        openwire.read_frames(&mut &peer.output[..], wire, connection, context);

        let Some(Output::Reply(_, Answer::Refused(refusal))) = connection.poll_output() else { panic!("no refusal") };
        assert_eq!(refusal.kind, RefusalKind::Illegal);
        assert!(openwire.windowed.is_empty());
    }
}
