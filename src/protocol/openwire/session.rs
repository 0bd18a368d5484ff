//! One socket's OpenWire conversation: the handshake, framing both ways, and keep-alives.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::net::SocketAddr;

use super::encode::{self, Stamp};
use super::frame::{Oversized, Splitter, write_frame};
use super::handshake::{HandshakeError, Offer};
use super::keep_alive::{KeepAlive, Verdict};
use super::oversized::Skip;
use crate::client::{Answer, Connection, Context, EndpointId, Now, Output, Receipt, RefusalKind};
use crate::config::{ExceptionNames, Listener};
use crate::message::schema::{self, VERSION_NEWEST, VERSION_NEWEST_LAYOUT};
use crate::message::wire::Writer;
use crate::message::{JavaStr, WireError};
use crate::protocol::Ending;

/// The limit on a frame until the client has logged in.
const ANONYMOUS_FRAME_BYTES_MAX: usize = 64 << 10;
/// Clients check the frames that they get, too. A dispatch, a dead letter or an advisory is larger than the send
/// behind it, so the limit that they are told is higher than the one that sends must keep.
const HEADROOM_BYTES: usize = 128 << 10;
/// The socket is not read while this much waits for a stalled connection.
const STALLED_BYTES_MAX: usize = 256 << 10;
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
    #[error("a malformed frame: {0}")]
    Malformed(#[from] WireError),
}

pub struct Session {
    pub(super) peer: SocketAddr,
    listener: usize,
    /// The agreed version; 0 until the client's offer has come.
    pub(super) version: u8,
    is_jakarta: bool,
    checks_frame_size: bool,
    splitter: Splitter,
    skip: Option<Box<Skip>>,
    /// What came while the connection was stalled.
    stalled: Vec<u8>,
    /// Frames that the session itself has to send, ahead of the connection's outputs.
    own_frames: Vec<u8>,
    pub(super) connection_id: Vec<u8>,
    /// The producers that have a window.
    pub(super) windowed: BTreeSet<EndpointId>,
    keep_alive: Option<KeepAlive>,
    /// When, on the monotonic clock, the socket is closed unless things go better, and why.
    ultimatum: Option<(u64, &'static str)>,
    pub(super) ending: Option<Ending>,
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

impl Session {
    pub fn new(listener: usize, peer: SocketAddr, context: &Context) -> Self {
        let settings = &context.config.listeners[listener];
        let mut own_frames = Vec::new();
        offer(settings).encode(&mut own_frames);
        Self {
            peer,
            listener,
            version: 0,
            is_jakarta: false,
            checks_frame_size: false,
            splitter: Splitter::default(),
            skip: None,
            stalled: Vec::new(),
            own_frames,
            connection_id: Vec::new(),
            windowed: BTreeSet::new(),
            keep_alive: None,
            ultimatum: Some((context.now.after(settings.handshake_timeout), "its handshake did not come in time")),
            ending: None,
        }
    }

    pub fn peer(&self) -> SocketAddr {
        self.peer
    }

    pub(super) fn listener<'a>(&self, context: &'a Context) -> &'a Listener {
        &context.config.listeners[self.listener]
    }

    pub fn wants_bytes(&self, connection: &Connection) -> bool {
        connection.has_room()
            && self.stalled.len() < STALLED_BYTES_MAX
            && self.own_frames.len() < STALLED_BYTES_MAX
            && self.ending.is_none()
    }

    pub fn handle_bytes(&mut self, bytes: &[u8], connection: &mut Connection, context: &mut Context) {
        self.keep_alive.iter_mut().for_each(|keep_alive| keep_alive.has_read = true);
        if self.stalled.is_empty() {
            self.read_frames(bytes, connection, context)
        } else {
            self.stalled.extend_from_slice(bytes)
        }
    }

    /// Goes on with what a stall held up, and acts on the clock.
    #[inline]
    pub fn flush(&mut self, connection: &mut Connection, context: &mut Context) {
        if !self.stalled.is_empty() && !connection.is_stalled() {
            let bytes = std::mem::take(&mut self.stalled);
            self.read_frames(&bytes, connection, context);
        }
        let (now_ms, is_reading) = (context.now.mono_ms, self.wants_bytes(connection));
        match self.keep_alive.as_mut().map(|keep_alive| keep_alive.check(now_ms, is_reading)) {
            Some(Verdict::Dead) => self.ending = Some(Ending::Fault("it has been silent for too long".into())),
            Some(Verdict::SendKeepAlive) => self.say(encode::keep_alive),
            _ => {}
        }
        if let Some((_, cause)) =
            self.ultimatum.take_if(|(deadline_ms, _)| *deadline_ms <= now_ms).filter(|_| !connection.is_logged_in())
        {
            self.ending = Some(Ending::Fault(cause.into()));
        }
    }

    /// When [`Self::flush`] must next be called, on the monotonic clock.
    pub fn deadline_ms(&self) -> Option<u64> {
        self.ultimatum
            .map(|(deadline_ms, _)| deadline_ms)
            .into_iter()
            .chain(self.keep_alive.as_ref().map(|it| it.next_check_ms))
            .min()
    }

    /// Why the socket is to be closed.
    pub fn ending(&self) -> Option<&Ending> {
        self.ending.as_ref()
    }

    /// Whether commands that the client has sent are still to be run.
    pub fn has_backlog(&self) -> bool {
        !self.stalled.is_empty()
    }

    fn read_frames(&mut self, mut input: &[u8], connection: &mut Connection, context: &mut Context) {
        while self.ending.is_none() && !input.is_empty() {
            if connection.is_stalled() {
                return self.stalled.extend_from_slice(input);
            }
            let result = self.read_frame(&mut input, connection, context);
            if let Err(fault) = result {
                let (refusal, is_jakarta) = (RefusalKind::Illegal.because(&fault), self.is_jakarta);
                if self.version > 0 {
                    self.say(|writer| encode::connection_error(writer, &refusal, is_jakarta));
                }
                self.ending = Some(Ending::Fault(refusal.text));
            }
        }
    }

    #[inline]
    fn read_frame(
        &mut self,
        input: &mut &[u8],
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
        let limit =
            if is_known { self.listener(context).max_frame_size_bytes as usize } else { ANONYMOUS_FRAME_BYTES_MAX };
        match self.splitter.next(input, limit) {
            Ok(None) => {}
            Ok(Some(frame)) => self.handle_frame(frame, connection, context)?,
            Err(cause) if is_known && self.checks_frame_size => self.skip = Some(Box::new(Skip::new(cause))),
            Err(cause) => return Err(cause.into()),
        }
        Ok(())
    }

    #[inline]
    fn handle_frame(
        &mut self,
        frame: Cow<'_, [u8]>,
        connection: &mut Connection,
        context: &mut Context,
    ) -> Result<(), Fault> {
        match self.version {
            0 => self.shake_hands(&Offer::decode(&frame)?, context),
            VERSION_NEWEST_LAYOUT.. => self.translate(frame, connection, context)?,
            old => {
                let mut converted = Vec::with_capacity(frame.len() + 64);
                schema::convert(&frame, old, VERSION_NEWEST, &mut converted)?;
                self.translate(converted.into(), connection, context)?;
            }
        }
        Ok(())
    }

    fn shake_hands(&mut self, theirs: &Offer, context: &Context) {
        let listener = self.listener(context);
        let ours = offer(listener);
        (self.version, self.checks_frame_size, self.ultimatum) = (theirs.version, theirs.checks_frame_size, None);
        self.is_jakarta = match listener.exception_names {
            ExceptionNames::Auto => theirs.is_jakarta,
            names => names == ExceptionNames::Jakarta,
        };
        let (period_ms, delay_ms) =
            (ours.inactivity_ms.min(theirs.inactivity_ms), ours.inactivity_delay_ms.min(theirs.inactivity_delay_ms));
        self.keep_alive = KeepAlive::new(period_ms, delay_ms, context.now.mono_ms);
        let (config, url) = (&context.config, format!("tcp://{}", listener.address));
        self.say(|writer| encode::broker_info(writer, crate::client::broker_id(), &url, &config.broker_name));
    }

    pub(super) fn say(&mut self, write: impl FnOnce(&mut Writer<'_>)) {
        write_for(self.version, &mut self.own_frames, write);
    }

    pub fn has_output(&self, connection: &Connection) -> bool {
        !self.own_frames.is_empty() || connection.has_output()
    }

    /// Appends frames to `out` until it holds `enough` bytes, or there are no more.
    #[inline]
    pub fn write_output(&mut self, out: &mut Vec<u8>, enough: usize, connection: &mut Connection, now: Now) {
        let start = out.len();
        out.append(&mut std::mem::take(&mut self.own_frames));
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
                            if refusal.kind == RefusalKind::ClientId {
                                self.ultimatum = Some((now.mono_ms + REFUSED_LINGER_MS, "its client id was refused"));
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
        self.keep_alive.iter_mut().for_each(|keep_alive| keep_alive.has_written |= out.len() > start);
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
