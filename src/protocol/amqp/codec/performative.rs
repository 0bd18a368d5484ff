//! The frames that a client sends, with the fields that the broker acts on.

use super::{Item, Items, Malformed, Result, Target, Terminus, code};
use crate::message::wire::Reader;

pub enum Performative<'a> {
    SaslInit { mechanism: &'a str, response: Option<&'a [u8]> },
    SaslResponse(&'a [u8]),
    Open { container_id: &'a str, frame_bytes_max: u32, idle_timeout_ms: u32 },
    Begin { next_outgoing_id: u32, incoming_window: u32 },
    Attach(Box<Attach>),
    Flow(Flow),
    Transfer(Transfer<'a>),
    Disposition(Disposition),
    Detach { handle: u32, is_closing: bool },
    End,
    Close,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SettleMode {
    Unsettled = 0,
    Settled = 1,
    Mixed = 2,
}

pub struct Attach {
    pub name: String,
    pub handle: u32,
    /// Whether the client is the one that receives.
    pub is_receiver: bool,
    pub sender_mode: SettleMode,
    /// Whether the receiver settles only after the sender has.
    pub settles_second: bool,
    pub source: Option<Terminus>,
    pub target: Target,
    /// The client's own end of the link, which the reply repeats.
    pub encoded_own_terminus: Vec<u8>,
    pub delivery_count: u32,
}

pub struct Flow {
    pub next_incoming_id: Option<u32>,
    pub incoming_window: u32,
    pub handle: Option<u32>,
    pub delivery_count: Option<u32>,
    pub credit: Option<u32>,
    pub drains: bool,
    pub wants_echo: bool,
}

pub struct Transfer<'a> {
    pub handle: u32,
    pub delivery_id: Option<u32>,
    pub format: u32,
    pub is_settled: bool,
    pub has_more: bool,
    pub state: State,
    pub is_aborted: bool,
    pub payload: &'a [u8],
}

pub struct Disposition {
    pub is_receiver: bool,
    pub first: u32,
    pub last: u32,
    pub is_settled: bool,
    pub state: State,
}

#[derive(Clone, Default)]
pub struct State {
    pub transaction: Option<i64>,
    pub outcome: Option<Outcome>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Outcome {
    Accepted,
    /// With the error's condition and description.
    Rejected(String),
    Released,
    Modified {
        has_failed: bool,
        is_undeliverable_here: bool,
    },
}

impl<'a> Performative<'a> {
    #[inline]
    pub fn read(body: &'a [u8]) -> Result<Self> {
        let mut reader = Reader::new(body);
        let (descriptor, mut fields) =
            Item::read(&mut reader)?.composite()?.ok_or(Malformed::Expected("a performative"))?;
        Ok(match descriptor {
            code::TRANSFER => Self::Transfer(Transfer {
                handle: fields.required_uint("a handle")?,
                delivery_id: fields.uint()?,
                format: fields.skip(1)?.uint()?.unwrap_or(0),
                is_settled: fields.flag()?,
                has_more: fields.flag()?,
                state: State::read(fields.skip(1)?.item()?)?,
                is_aborted: fields.skip(1)?.flag()?,
                payload: reader.rest(),
            }),
            code::DISPOSITION => {
                let (is_receiver, first) = (fields.flag()?, fields.required_uint("a delivery id")?);
                let (last, is_settled) = (fields.uint()?.unwrap_or(first), fields.flag()?);
                Self::Disposition(Disposition {
                    is_receiver,
                    first,
                    last,
                    is_settled,
                    state: State::read(fields.item()?)?,
                })
            }
            code::FLOW => Self::Flow(Flow {
                next_incoming_id: fields.uint()?,
                incoming_window: fields.required_uint("an incoming window")?,
                handle: fields.skip(2)?.uint()?,
                delivery_count: fields.uint()?,
                credit: fields.uint()?,
                drains: fields.skip(1)?.flag()?,
                wants_echo: fields.flag()?,
            }),
            code::OPEN => Self::Open {
                container_id: fields.text()?.unwrap_or_default(),
                frame_bytes_max: fields.skip(1)?.uint()?.unwrap_or(u32::MAX),
                idle_timeout_ms: fields.skip(1)?.uint()?.unwrap_or(0),
            },
            code::BEGIN => Self::Begin {
                next_outgoing_id: fields.skip(1)?.required_uint("a transfer id")?,
                incoming_window: fields.required_uint("an incoming window")?,
            },
            code::ATTACH => Self::Attach(Box::new(Attach::read(fields)?)),
            code::DETACH => Self::Detach { handle: fields.required_uint("a handle")?, is_closing: fields.flag()? },
            code::END => Self::End,
            code::CLOSE => Self::Close,
            code::SASL_INIT => {
                Self::SaslInit { mechanism: fields.text()?.unwrap_or_default(), response: fields.binary()? }
            }
            code::SASL_RESPONSE => Self::SaslResponse(fields.binary()?.unwrap_or_default()),
            other => return Err(Malformed::Descriptor(other)),
        })
    }
}

impl Attach {
    fn read(mut fields: Items<'_>) -> Result<Self> {
        let name = fields.text()?.ok_or(Malformed::Expected("a link's name"))?.into();
        let (handle, is_receiver) = (fields.required_uint("a handle")?, fields.flag()?);
        let sender_mode = match fields.uint()? {
            Some(0) => SettleMode::Unsettled,
            Some(1) => SettleMode::Settled,
            _ => SettleMode::Mixed,
        };
        let settles_second = fields.uint()? == Some(1);
        let (source, target) = (fields.encoded_item()?, fields.encoded_item()?);
        Ok(Self {
            name,
            handle,
            is_receiver,
            sender_mode,
            settles_second,
            source: Terminus::read_source(Item::of(source)?)?,
            target: Target::read(Item::of(target)?)?,
            encoded_own_terminus: if is_receiver { target } else { source }.into(),
            delivery_count: fields.skip(2)?.uint()?.unwrap_or(0),
        })
    }
}

impl State {
    #[inline]
    fn read(item: Item<'_>) -> Result<Self> {
        Ok(match item.composite()? {
            Some((code::TRANSACTIONAL_STATE, mut fields)) => Self {
                transaction: Some(Self::read_transaction(&mut fields)?),
                outcome: Outcome::read(fields.item()?.composite()?)?,
            },
            other => Self { transaction: None, outcome: Outcome::read(other)? },
        })
    }

    /// The broker's transaction ids are numbers from 1 up. An id of another shape reads as 0, which is none of them.
    pub fn read_transaction(fields: &mut Items<'_>) -> Result<i64> {
        let id = fields.binary()?.ok_or(Malformed::Expected("a transaction id"))?;
        Ok(id.try_into().map_or(0, i64::from_be_bytes))
    }
}

impl Outcome {
    #[inline]
    pub(super) fn read(composite: Option<(u64, Items<'_>)>) -> Result<Option<Self>> {
        let Some((descriptor, mut fields)) = composite else { return Ok(None) };
        Ok(Some(match descriptor {
            code::RECEIVED => return Ok(None),
            code::ACCEPTED => Self::Accepted,
            code::RELEASED => Self::Released,
            code::MODIFIED => Self::Modified { has_failed: fields.flag()?, is_undeliverable_here: fields.flag()? },
            code::REJECTED => {
                let mut error = fields.item()?.composite()?.unwrap_or_default().1;
                Self::Rejected([error.text()?, error.text()?].into_iter().flatten().collect::<Vec<_>>().join(": "))
            }
            other => return Err(Malformed::Descriptor(other)),
        }))
    }

    pub fn write(&self, encoder: &mut super::Encoder<'_>) {
        match *self {
            Self::Accepted => encoder.composite(code::ACCEPTED, |_| {}),
            Self::Rejected(_) => encoder.composite(code::REJECTED, |_| {}),
            Self::Released => encoder.composite(code::RELEASED, |_| {}),
            Self::Modified { has_failed, is_undeliverable_here } => {
                encoder.composite(code::MODIFIED, |fields| _ = fields.bool(has_failed).bool(is_undeliverable_here))
            }
        };
    }
}
