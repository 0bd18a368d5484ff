//! Between AMQP's sections and the broker's messages, with the property names that ActiveMQ uses.
//!
//! A *native* message is a bytes message whose body is the encoded sections. It leaves by AMQP as it came.

mod ids;
mod inbound;
mod outbound;
mod sections;
mod sender;
mod values;

pub use inbound::{Arrival, to_message};
pub use outbound::write_message;
pub use sections::Sections;

use crate::message::{Destination, DestinationKind, NameError};

/// Properties with this prefix hold what JMS has no field for.
const PREFIX: &str = "JMS_AMQP_";
const NATIVE: &str = "JMS_AMQP_NATIVE";
const ORIGINAL_ENCODING: &str = "JMS_AMQP_ORIGINAL_ENCODING";
const CONTENT_TYPE: &str = "JMS_AMQP_ContentType";
const CONTENT_ENCODING: &str = "JMS_AMQP_ContentEncoding";
const REPLY_TO_GROUP: &str = "JMS_AMQP_ReplyToGroupID";
const ANNOTATION_PREFIX: &str = "JMS_AMQP_MA_";
const FOOTER_PREFIX: &str = "JMS_AMQP_FT_";
const JAVA_OBJECT: &str = "application/x-java-serialized-object";

/// The section that a body came in, as ActiveMQ numbers them.
mod encoding {
    pub const ABSENT: i16 = 1;
    pub const DATA: i16 = 2;
    pub const SEQUENCE: i16 = 3;
    pub const NULL: i16 = 4;
    pub const STRING: i16 = 5;
    pub const BINARY: i16 = 6;
    pub const MAP: i16 = 7;
    pub const LIST: i16 = 8;
}

/// The destination that an address names, and the options after its `?`. A name without a prefix is a queue's.
pub fn parse_address(address: &str) -> Result<(Destination, &str), NameError> {
    let (name, options) = address.split_once('?').unwrap_or((address, ""));
    Ok((Destination::parse(DestinationKind::Queue, name)?, options))
}
