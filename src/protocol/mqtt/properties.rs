//! MQTT 5's properties.

use super::wire::{Fault, Result, read_binary, read_number, read_text, read_u16, reason, write_binary};
use crate::message::wire::Reader;

pub const PAYLOAD_FORMAT: u8 = 0x01;
pub const MESSAGE_EXPIRY: u8 = 0x02;
pub const CONTENT_TYPE: u8 = 0x03;
pub const RESPONSE_TOPIC: u8 = 0x08;
pub const CORRELATION_DATA: u8 = 0x09;
pub const SUBSCRIPTION_ID: u8 = 0x0B;
pub const SESSION_EXPIRY: u8 = 0x11;
pub const ASSIGNED_CLIENT_ID: u8 = 0x12;
const AUTHENTICATION_METHOD: u8 = 0x15;
const REQUEST_PROBLEM_INFORMATION: u8 = 0x17;
const WILL_DELAY: u8 = 0x18;
const REQUEST_RESPONSE_INFORMATION: u8 = 0x19;
const SERVER_REFERENCE: u8 = 0x1C;
const REASON_STRING: u8 = 0x1F;
const RECEIVE_MAXIMUM: u8 = 0x21;
const TOPIC_ALIAS_MAXIMUM: u8 = 0x22;
const TOPIC_ALIAS: u8 = 0x23;
pub const USER_PROPERTY: u8 = 0x26;
pub const MAXIMUM_PACKET_SIZE: u8 = 0x27;

const USER_PROPERTIES_MAX: usize = 1000;

/// Those that the broker acts on, from any packet.
#[derive(Debug, Default)]
pub struct Properties<'a> {
    pub is_text: bool,
    pub message_expiry_s: Option<u32>,
    pub content_type: Option<&'a str>,
    pub response_topic: Option<&'a str>,
    pub correlation_data: Option<&'a [u8]>,
    pub user: Vec<(&'a str, &'a str)>,
    pub subscription_id: Option<u32>,
    pub session_expiry_s: Option<u32>,
    pub receive_maximum: Option<u16>,
    pub packet_bytes_max: Option<u32>,
}

impl<'a> Properties<'a> {
    /// `None` if the packet has none.
    #[inline]
    pub fn read(reader: &mut Reader<'a>) -> Result<Option<Box<Self>>> {
        let length = read_number(reader)?;
        if length == 0 { Ok(None) } else { Self::decode(reader.take(length)?).map(|it| Some(Box::new(it))) }
    }

    pub fn decode(bytes: &'a [u8]) -> Result<Self> {
        let (reader, mut this, mut seen) = (&mut Reader::new(bytes), Self::default(), 0u64);
        while !reader.rest().is_empty() {
            let id = reader.u8()?;
            this.read_value(id, reader)?;
            if seen & 1 << id != 0 && id != USER_PROPERTY {
                return Err(Fault::new(reason::PROTOCOL_ERROR, format!("property {id} is given twice")));
            }
            seen |= 1 << id;
        }
        if [this.subscription_id, this.packet_bytes_max, this.receive_maximum.map(u32::from)].contains(&Some(0)) {
            return Err(Fault::new(reason::PROTOCOL_ERROR, "a subscription identifier or a maximum is 0"));
        }
        Ok(this)
    }

    fn read_value(&mut self, id: u8, reader: &mut Reader<'a>) -> Result<()> {
        match id {
            PAYLOAD_FORMAT => self.is_text = reader.u8()? == 1,
            MESSAGE_EXPIRY => self.message_expiry_s = Some(u32::from_be_bytes(reader.array()?)),
            CONTENT_TYPE => self.content_type = Some(read_text(reader)?),
            RESPONSE_TOPIC => self.response_topic = Some(read_text(reader)?),
            CORRELATION_DATA => self.correlation_data = Some(read_binary(reader)?),
            SUBSCRIPTION_ID => self.subscription_id = Some(read_number(reader)? as u32),
            SESSION_EXPIRY => self.session_expiry_s = Some(u32::from_be_bytes(reader.array()?)),
            RECEIVE_MAXIMUM => self.receive_maximum = Some(read_u16(reader)?),
            MAXIMUM_PACKET_SIZE => self.packet_bytes_max = Some(u32::from_be_bytes(reader.array()?)),
            USER_PROPERTY if self.user.len() == USER_PROPERTIES_MAX => {
                return Err(Fault::new(reason::QUOTA_EXCEEDED, format!("over {USER_PROPERTIES_MAX} user properties")));
            }
            USER_PROPERTY => self.user.push((read_text(reader)?, read_text(reader)?)),
            REQUEST_PROBLEM_INFORMATION | REQUEST_RESPONSE_INFORMATION => _ = reader.u8()?,
            TOPIC_ALIAS_MAXIMUM => _ = read_u16(reader)?,
            WILL_DELAY => _ = reader.i32()?,
            REASON_STRING | SERVER_REFERENCE => _ = read_text(reader)?,
            TOPIC_ALIAS => return Err(Fault::new(reason::INVALID_TOPIC_ALIAS, "the broker offered no topic aliases")),
            AUTHENTICATION_METHOD => {
                return Err(Fault::new(reason::BAD_AUTHENTICATION_METHOD, "extended authentication is not offered"));
            }
            _ => return Err(Fault::malformed(format_args!("a client may not send property {id}"))),
        }
        Ok(())
    }
}

pub fn write_u32(out: &mut Vec<u8>, id: u8, value: u32) {
    out.push(id);
    out.extend_from_slice(&value.to_be_bytes());
}

/// Appends a property that is one string, or a pair. It is left out if MQTT's strings cannot hold it.
pub fn write_texts(out: &mut Vec<u8>, id: u8, texts: &[&str]) {
    if texts.iter().all(|text| text.len() <= u16::MAX.into() && !text.contains('\0')) {
        out.push(id);
        texts.iter().for_each(|text| write_binary(out, text.as_bytes()));
    }
}
