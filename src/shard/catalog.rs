//! What each stored list is. The store keeps these descriptors as opaque bytes; `storage-format.md` defines them.

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use super::{DurableName, Memo, Xid};
use crate::message::wire::{Reader, WireError, Writer};
use crate::message::{Destination, DestinationKind, Selector};
use crate::store::Seq;

#[derive(Clone, Debug, PartialEq)]
pub enum Descriptor {
    /// A queue's messages, or a topic's retained one. See `DestinationState::wanted`.
    Destination {
        name: Destination,
        wanted: Vec<Option<Selector>>,
    },
    Durable(DurableName, Definition),
    Jobs,
    /// The list is empty. The memo's volatile part is left out.
    Memo {
        client_id: String,
        memo: Memo,
        owner: Option<String>,
    },
    /// A transaction's staged sends. A prepared XA branch also lists what it acknowledged: for each message, the
    /// [`Descriptor::identity`] of its list and its seq.
    Branch {
        xid: Option<Xid>,
        acks: Vec<(u64, Seq)>,
    },
}

/// What a durable subscription asks for. A subscriber that asks for anything else starts afresh.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// As the client spelled it, so perhaps a comma list.
    pub name: Destination,
    pub selector: Option<Selector>,
    pub no_local: bool,
    /// The user that made it, if the broker had logins then.
    pub owner: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum DescriptorError {
    #[error(transparent)]
    Wire(#[from] WireError),
    #[error(transparent)]
    Text(#[from] std::str::Utf8Error),
    #[error(transparent)]
    Selector(#[from] crate::message::SelectorError),
}

type Result<T> = std::result::Result<T, DescriptorError>;

const DESTINATION: u8 = 1;
const DURABLE: u8 = 2;
const JOBS: u8 = 3;
const BRANCH: u8 = 4;
const MEMO: u8 = 5;

impl Descriptor {
    pub fn encode(&self) -> Bytes {
        let mut bytes = Vec::new();
        let writer = &mut Writer(&mut bytes);
        match self {
            Self::Destination { name, wanted } => {
                write_name(writer.u8(DESTINATION), name);
                wanted.iter().for_each(|selector| write_selector(writer, selector.as_ref()));
            }
            Self::Durable(DurableName { client_id, name }, definition) => {
                writer.u8(DURABLE).long_run(client_id.as_bytes()).long_run(name.as_bytes()).bool(definition.no_local);
                write_name(writer, &definition.name);
                write_selector(writer, definition.selector.as_ref());
                definition.owner.iter().for_each(|owner| _ = writer.long_run(owner.as_bytes()));
            }
            Self::Jobs => _ = writer.u8(JOBS),
            Self::Memo { client_id, memo, owner } => {
                writer.u8(MEMO).long_run(client_id.as_bytes());
                writer.i64(memo.lifetime_s.map_or(-1, i64::from)).long_run(&memo.stored);
                owner.iter().for_each(|owner| _ = writer.long_run(owner.as_bytes()));
            }
            Self::Branch { xid, acks } => {
                writer.u8(BRANCH).long_run(xid.as_ref().map_or(&[], |xid| &xid.0));
                acks.iter().for_each(|&(list, seq)| _ = writer.i64(list as i64).i64(seq as i64));
            }
        }
        bytes.into()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let reader = &mut Reader::new(bytes);
        Ok(match reader.u8()? {
            DESTINATION => Self::Destination { name: read_name(reader)?, wanted: read_rest(reader, read_selector)? },
            DURABLE => {
                let durable = DurableName { client_id: read_text(reader)?.into(), name: read_text(reader)?.into() };
                let no_local = reader.bool()?;
                let (name, selector) = (read_name(reader)?, read_selector(reader)?);
                let owner = read_owner(reader)?;
                Self::Durable(durable, Definition { name, selector, no_local, owner })
            }
            JOBS => Self::Jobs,
            MEMO => {
                let (client_id, lifetime_s) = (read_text(reader)?.into(), reader.i64()?.try_into().ok());
                let memo =
                    Memo { lifetime_s, stored: Bytes::copy_from_slice(reader.long_run()?), volatile: Bytes::new() };
                Self::Memo { client_id, memo, owner: read_owner(reader)? }
            }
            BRANCH => Self::Branch {
                xid: Some(reader.long_run()?).filter(|xid| !xid.is_empty()).map(|xid| Xid(Bytes::copy_from_slice(xid))),
                acks: read_rest(reader, |reader| Ok((reader.i64()? as u64, reader.i64()? as u64)))?,
            },
            other => return Err(WireError::UnexpectedType(other).into()),
        })
    }

    /// Tells a list from the shard's others, across restarts.
    pub fn identity(&self) -> u64 {
        match self {
            Self::Destination { name, .. } => name.stable_hash(),
            other => xxh3_64(&other.encode()),
        }
    }
}

fn write_name(writer: &mut Writer<'_>, name: &Destination) {
    writer.u8(name.kind() as u8).long_run(name.name().as_bytes());
}

fn write_selector(writer: &mut Writer<'_>, selector: Option<&Selector>) {
    writer.long_run(selector.map_or("", Selector::text).as_bytes());
}

fn read_text<'a>(reader: &mut Reader<'a>) -> Result<&'a str> {
    Ok(str::from_utf8(reader.long_run()?)?)
}

fn read_owner(reader: &mut Reader<'_>) -> Result<Option<String>> {
    Ok(read_rest(reader, |reader| read_text(reader).map(String::from))?.pop())
}

fn read_name(reader: &mut Reader<'_>) -> Result<Destination> {
    let code = reader.u8()?;
    Ok(Destination::new(DestinationKind::from_code(code).ok_or(WireError::UnexpectedType(code))?, read_text(reader)?))
}

fn read_selector(reader: &mut Reader<'_>) -> Result<Option<Selector>> {
    let text = read_text(reader)?;
    Ok((!text.is_empty()).then(|| Selector::parse(text)).transpose()?)
}

fn read_rest<T>(reader: &mut Reader<'_>, read: impl Fn(&mut Reader<'_>) -> Result<T>) -> Result<Vec<T>> {
    std::iter::from_fn(|| (!reader.rest().is_empty()).then(|| read(reader))).collect()
}
