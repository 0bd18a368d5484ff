//! AMQP 1.0: a codec, a mapping of messages, and a translation of sessions and links to `client`.
//!
//! A frame that opens or closes something holds up the client's next frames until it has been answered. So the state
//! here is always the one that the client has been told, however far ahead the client writes.

mod answers;
mod attach;
mod channel;
pub mod codec;
mod coordinator;
mod deliver;
mod detach;
mod fault;
mod frames;
mod handshake;
mod link;
mod mapping;
mod receive;
mod settle;

use std::collections::{BTreeMap, VecDeque};

use slab::Slab;
use slotmap::SlotMap;

use self::answers::{Accepted, Awaited, Step};
use self::channel::Channel;
use self::coordinator::Transaction;
use self::handshake::Phase;
use self::link::{Link, LinkKey};
pub(crate) use self::mapping::Sections;
use super::sized_frames::Splitter;
use super::{Dialect, Wire};
use crate::client::{Connection, Context, Login, Now};

/// The largest frame, both ways. A larger message goes in several.
const FRAME_BYTES_MAX: u32 = 128 << 10;
/// With one more frame, this is still too little for the session to stop reading the socket.
const UNWRITTEN_BYTES_MAX: usize = 96 << 10;

#[derive(Default)]
pub struct Amqp {
    phase: Phase,
    /// What has come of a protocol header.
    header: Vec<u8>,
    splitter: Splitter,
    /// Filled in by SASL, and used up by the open frame.
    login: Option<Box<Login>>,
    /// Starts the ids of its messages and the names of its dynamic nodes.
    connection_id: String,
    /// The smaller of the client's limit and the broker's.
    frame_bytes_max: usize,
    /// The frame whose answer the client's next frames wait for.
    step: Option<Step>,
    needs_flush: bool,

    /// AMQP's sessions. The broker uses the client's channel numbers and handles as its own.
    channels: BTreeMap<u16, Channel>,
    links: SlotMap<LinkKey, Link>,
    /// Also counts the links that the broker has detached and the client has not.
    handle_count: usize,
    /// Links with deliveries that they may now be able to send.
    ready: VecDeque<LinkKey>,
    /// The client's transfers that wait for an outcome, by their receipts.
    awaited: Slab<Awaited>,
    accepted: Option<Accepted>,
    /// The size of all messages of which only the first frames have come.
    partial_bytes: usize,
    transactions: BTreeMap<i64, Transaction>,
    /// The latest number given to a transaction or a dynamic node.
    serial: i64,
}

/// All that lies outside the protocol, for the length of one call.
struct Turn<'a> {
    wire: &'a mut Wire,
    connection: &'a mut Connection,
    context: &'a mut Context,
}

impl Turn<'_> {
    /// Whether another transfer frame may be written before the socket has taken the earlier ones.
    #[inline]
    fn has_room(&self) -> bool {
        self.wire.own_frames.len() < UNWRITTEN_BYTES_MAX
    }
}

impl Dialect for Amqp {
    fn partial_bytes(&self) -> usize {
        self.partial_bytes + self.splitter.partial_bytes()
    }

    #[inline]
    fn read_frame(&mut self, input: &mut &[u8], wire: &mut Wire, connection: &mut Connection, context: &mut Context) {
        let turn = &mut Turn { wire, connection, context };
        if let Err(fault) = self.take_frame(input, turn) {
            self.fail(fault, turn);
        } else if self.step.is_some() {
            self.take_outputs(turn);
        }
    }

    /// Nearly every output leads to a command, so they are all turned into frames in [`Self::flush`].
    fn write_output(&mut self, _: &mut Vec<u8>, _: usize, _: &mut Wire, connection: &mut Connection, _: Now) {
        self.needs_flush = self.has_output(connection);
    }

    fn needs_flush(&self) -> bool {
        self.needs_flush
    }

    #[inline]
    fn flush(&mut self, wire: &mut Wire, connection: &mut Connection, context: &mut Context) {
        self.needs_flush = false;
        self.take_outputs(&mut Turn { wire, connection, context });
    }

    fn write_keep_alive(&self, out: &mut Vec<u8>) {
        if self.phase == Phase::Open {
            codec::Frame::write(out, codec::Layer::Amqp, 0, |_| {});
        }
    }

    fn has_output(&self, connection: &Connection) -> bool {
        self.phase != Phase::Closed && (connection.has_output() || !self.ready.is_empty())
    }

    #[inline]
    fn is_stalled(&self, connection: &Connection) -> bool {
        self.step.is_some() || connection.is_stalled()
    }
}
