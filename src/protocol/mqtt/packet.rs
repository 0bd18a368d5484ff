//! The packets that a client sends. They borrow from the bytes that came.

use super::properties::Properties;
use super::wire::{Fault, Result, read_binary, read_number, read_text, read_u16, reason, write_packet};
use crate::message::wire::Reader;

// Each packet's first byte.
pub const CONNECT: u8 = 0x10;
pub const CONNACK: u8 = 0x20;
pub const PUBLISH: u8 = 0x30;
pub const PUBACK: u8 = 0x40;
pub const PUBREC: u8 = 0x50;
pub const PUBREL: u8 = 0x62;
pub const PUBCOMP: u8 = 0x70;
pub const SUBSCRIBE: u8 = 0x82;
pub const SUBACK: u8 = 0x90;
pub const UNSUBSCRIBE: u8 = 0xA2;
pub const UNSUBACK: u8 = 0xB0;
const PINGREQ: u8 = 0xC0;
pub const PINGRESP: u8 = 0xD0;
pub const DISCONNECT: u8 = 0xE0;
pub const DUP: u8 = 0x08;

/// The most filters in one packet, and in one session.
pub const FILTERS_MAX: usize = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Version {
    V3_1,
    #[default]
    V3_1_1,
    V5,
}

#[derive(Debug)]
pub enum Packet<'a> {
    Connect(Box<Connect<'a>>),
    Publish(Publish<'a>),
    /// A PUBACK, PUBREC, PUBREL or PUBCOMP.
    Step {
        kind: u8,
        id: u16,
        has_failed: bool,
    },
    Subscribe {
        id: u16,
        subscription_id: Option<u32>,
        filters: Vec<(&'a str, Options)>,
    },
    Unsubscribe {
        id: u16,
        filters: Vec<&'a str>,
    },
    Ping,
    Disconnect {
        keeps_will: bool,
        session_expiry_s: Option<u32>,
    },
}

#[derive(Debug)]
pub struct Connect<'a> {
    pub is_clean: bool,
    pub keep_alive_s: u16,
    pub properties: Properties<'a>,
    pub client_id: &'a str,
    pub will: Option<Publish<'a>>,
    pub user: Option<&'a str>,
    pub password: Option<&'a [u8]>,
}

#[derive(Debug)]
pub struct Publish<'a> {
    pub topic: &'a str,
    pub qos: u8,
    pub retains: bool,
    /// 0 at QoS 0.
    pub id: u16,
    pub properties: Option<Box<Properties<'a>>>,
    pub payload: &'a [u8],
}

/// A subscription's options, as MQTT 5 encodes them. Older versions have only the QoS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options(pub u8);

impl Options {
    #[inline]
    pub fn qos(self) -> u8 {
        self.0 & 0b11
    }

    pub fn no_local(self) -> bool {
        self.0 & 0b100 != 0
    }

    pub fn keeps_retain_flag(self) -> bool {
        self.0 & 0b1000 != 0
    }

    pub fn wants_retained(self, is_new: bool) -> bool {
        self.0 >> 4 == 0 || (self.0 >> 4 == 1 && is_new)
    }

    fn read(reader: &mut Reader<'_>, version: Version) -> Result<Self> {
        let options = Self(reader.u8()?);
        let is_sound = options.qos() < 3 && options.0 < if version == Version::V5 { 0b11_0000 } else { 3 };
        if is_sound { Ok(options) } else { Err(Fault::malformed("a subscription has unknown options")) }
    }
}

impl<'a> Packet<'a> {
    /// Takes one whole packet. A CONNECT sets `version`, even if the rest of it is refused.
    #[inline]
    pub fn decode(bytes: &'a [u8], version: &mut Version) -> Result<Self> {
        let reader = &mut Reader::new(bytes);
        let first = reader.u8()?;
        read_number(reader)?;
        if first & 0xF0 == PUBLISH {
            return Publish::read(first, reader, *version).map(Self::Publish);
        }
        // 3.1 marks any packet that it repeats.
        let packet = match if *version == Version::V3_1 { first & !DUP } else { first } {
            CONNECT => Self::Connect(Box::new(Connect::read(reader, version)?)),
            kind @ (PUBACK | PUBREC | PUBREL | PUBCOMP) => {
                let id = read_id(reader)?;
                Self::Step { kind, id, has_failed: read_outcome(reader, *version)?.0 >= reason::UNSPECIFIED }
            }
            SUBSCRIBE => Self::Subscribe {
                id: read_id(reader)?,
                subscription_id: read_properties(reader, *version)?.and_then(|it| it.subscription_id),
                filters: read_filters(reader, |reader| Ok((read_text(reader)?, Options::read(reader, *version)?)))?,
            },
            UNSUBSCRIBE => {
                let id = read_id(reader)?;
                read_properties(reader, *version)?;
                Self::Unsubscribe { id, filters: read_filters(reader, read_text)? }
            }
            PINGREQ => Self::Ping,
            DISCONNECT => {
                let (code, properties) = read_outcome(reader, *version)?;
                let keeps_will = code == reason::DISCONNECT_WITH_WILL || code >= reason::UNSPECIFIED;
                Self::Disconnect { keeps_will, session_expiry_s: properties.and_then(|it| it.session_expiry_s) }
            }
            _ => return Err(Fault::malformed(format_args!("no client's packet starts with {first:#04x}"))),
        };
        reader.finish()?;
        Ok(packet)
    }
}

impl<'a> Connect<'a> {
    fn read(reader: &mut Reader<'a>, version: &mut Version) -> Result<Self> {
        *version = match (read_binary(reader)?, reader.u8()?) {
            (b"MQIsdp", 3) => Version::V3_1,
            (b"MQTT", 4) => Version::V3_1_1,
            (b"MQTT", 5) => Version::V5,
            (_, level) => return Err(Fault::new(reason::UNSUPPORTED_VERSION, format!("unknown MQTT level {level}"))),
        };
        let (flags, keep_alive_s) = (reader.u8()?, read_u16(reader)?);
        let has = |bit: u8| flags & 1 << bit != 0;
        if has(0) || (has(3) && has(4)) {
            return Err(Fault::malformed("a CONNECT has unknown flags"));
        }
        let properties = read_properties(reader, *version)?.map(|it| *it).unwrap_or_default();
        let client_id = read_text(reader)?;
        let mut read_will = || -> Result<_> {
            let (properties, topic) = (read_properties(reader, *version)?, read_text(reader)?);
            Ok(Publish {
                topic,
                qos: flags >> 3 & 3,
                retains: has(5),
                id: 0,
                properties,
                payload: read_binary(reader)?,
            })
        };
        let will = has(2).then(&mut read_will).transpose()?;
        let user = has(7).then(|| read_text(reader)).transpose()?;
        let password = has(6).then(|| read_binary(reader)).transpose()?;
        Ok(Self { is_clean: has(1), keep_alive_s, properties, client_id, will, user, password })
    }
}

impl<'a> Publish<'a> {
    #[inline]
    fn read(first: u8, reader: &mut Reader<'a>, version: Version) -> Result<Self> {
        let (qos, topic) = (first >> 1 & 3, read_text(reader)?);
        let id = match qos {
            0 => 0,
            3 => return Err(Fault::malformed("there is no QoS 3")),
            _ => read_id(reader)?,
        };
        let properties = read_properties(reader, version)?;
        Ok(Self { topic, qos, retains: first & 1 != 0, id, properties, payload: reader.rest() })
    }
}

#[inline]
fn read_id(reader: &mut Reader<'_>) -> Result<u16> {
    Some(read_u16(reader)?).filter(|&id| id != 0).ok_or_else(|| Fault::malformed("a packet id is 0"))
}

#[inline]
fn read_properties<'a>(reader: &mut Reader<'a>, version: Version) -> Result<Option<Box<Properties<'a>>>> {
    if version == Version::V5 { Properties::read(reader) } else { Ok(None) }
}

/// A reason code and properties, each of which may be left out.
#[inline]
fn read_outcome<'a>(reader: &mut Reader<'a>, version: Version) -> Result<(u8, Option<Box<Properties<'a>>>)> {
    if version != Version::V5 || reader.rest().is_empty() {
        return Ok((reason::SUCCESS, None));
    }
    Ok((reader.u8()?, if reader.rest().is_empty() { None } else { Properties::read(reader)? }))
}

fn read_filters<'a, T>(reader: &mut Reader<'a>, read: impl Fn(&mut Reader<'a>) -> Result<T>) -> Result<Vec<T>> {
    let mut filters = vec![read(reader)?];
    while !reader.rest().is_empty() {
        if filters.len() == FILTERS_MAX {
            return Err(Fault::new(reason::QUOTA_EXCEEDED, format!("a packet has over {FILTERS_MAX} filters")));
        }
        filters.push(read(reader)?);
    }
    Ok(filters)
}

/// Appends a PUBACK, PUBREC, PUBREL or PUBCOMP that reports success.
#[inline]
pub fn write_step(out: &mut Vec<u8>, kind: u8, id: u16) {
    write_packet(out, kind, &[&id.to_be_bytes()]);
}
