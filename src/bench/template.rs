//! One encoded message, which each send copies before it patches the few bytes that differ.

use super::link::ENDPOINT;
use super::workload::Workload;
use crate::message::{BodyKind, Draft, Field, Message, Value};
use crate::protocol::openwire::peer::{Peer, Request, Transaction, Xid};

const SIZE_PREFIX_BYTES: usize = 4;
pub const GROUP_DIGITS: usize = 10;
/// What follows an XID's global id: the presence flag, the length and the one byte of its branch.
const BRANCH_BYTES: usize = 6;

/// A producer's transaction with this number.
pub fn transaction(workload: &Workload, number: i64, peer: &Peer) -> Transaction {
    if workload.is_xa {
        let global = [peer.connection_id().0, &number.to_be_bytes()].concat();
        Transaction::Xa(Xid { format: 1, global, branch: vec![1] })
    } else {
        Transaction::Local(number)
    }
}

/// It is random, so that nothing can compress it.
pub fn body(workload: &Workload, producer: u16) -> Vec<u8> {
    let mut body = vec![0; workload.size as usize];
    fastrand::Rng::with_seed(producer.into()).fill(&mut body);
    body
}

/// What all of a lane's messages have in common.
pub fn draft(workload: &Workload, producer: u16, lane: u16) -> Draft<'static> {
    let draft = Draft::new(&workload.target_of(producer, lane)).body(BodyKind::Bytes, &body(workload, producer));
    let draft = draft.persistent(workload.persistent).expiration_ms(workload.expiration_ms);
    workload.properties.iter().fold(draft, |draft, (name, value)| draft.text_property(name, value))
}

/// A frame, and the message in it, which knows where its fields lie.
pub struct Template {
    frame: Vec<u8>,
    message: Message,
}

impl Template {
    pub fn new(workload: &Workload, producer: u16, lane: u16, peer: &Peer) -> Self {
        let mut draft = draft(workload, producer, lane).id(peer.message_id(ENDPOINT, 0));
        if workload.groups > 0 {
            draft = draft.group(&"0".repeat(GROUP_DIGITS), 0);
        }
        if workload.delay.is_some() {
            draft = draft.property("AMQ_SCHEDULED_DELAY", Value::Long(0));
        }
        let transaction = (workload.transaction > 0).then(|| transaction(workload, 0, peer));
        let mut scratch = Peer::new(&peer.connection_id().to_str());
        scratch.output.clear();
        scratch.tell(Request::Send { message: &draft.build(), transaction: transaction.as_ref() });
        let message = Message::decode(scratch.output[SIZE_PREFIX_BYTES..].to_vec().into());
        Self { message: message.expect("a peer encodes sound messages"), frame: scratch.output }
    }

    #[inline]
    pub fn append_to<'a>(&'a self, output: &'a mut Vec<u8>) -> Patch<'a> {
        let start = output.len() + SIZE_PREFIX_BYTES;
        output.extend_from_slice(&self.frame);
        Patch { bytes: &mut output[start..], layout: &self.message }
    }
}

pub struct Patch<'a> {
    bytes: &'a mut [u8],
    layout: &'a Message,
}

impl Patch<'_> {
    #[inline]
    pub fn transaction(&mut self, workload: &Workload, number: i64) {
        if workload.is_xa {
            self.end(Field::Transaction, BRANCH_BYTES, number.to_be_bytes());
        } else {
            // After the presence flag and the type.
            self.start(Field::Transaction, 2, number.to_be_bytes());
        }
    }

    /// Overwrites a field from `skipped` bytes after its start.
    #[inline]
    pub fn start<const N: usize>(&mut self, field: Field, skipped: usize, value: [u8; N]) {
        self.bytes[self.layout.range(field).start + skipped..][..N].copy_from_slice(&value);
    }

    /// Overwrites a field up to `spared` bytes before its end.
    #[inline]
    pub fn end<const N: usize>(&mut self, field: Field, spared: usize, value: [u8; N]) {
        self.bytes[self.layout.range(field).end - spared - N..][..N].copy_from_slice(&value);
    }
}
