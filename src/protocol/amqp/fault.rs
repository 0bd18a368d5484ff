//! The errors that a client is told.

use super::codec::{Encoder, Malformed, code};
use crate::client::{Refusal, RefusalKind};
use crate::message::NameError;

/// With a description of this length, an error still fits the smallest frame that a client may ask for.
const DESCRIPTION_BYTES_MAX: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(&'static str);

impl Condition {
    pub const DECODE: Self = Self("amqp:decode-error");
    pub const FORCED: Self = Self("amqp:link:detach-forced");
    pub const FRAMING: Self = Self("amqp:connection:framing-error");
    pub const HANDLE_IN_USE: Self = Self("amqp:session:handle-in-use");
    pub const ILLEGAL_STATE: Self = Self("amqp:illegal-state");
    pub const INVALID_FIELD: Self = Self("amqp:invalid-field");
    pub const MESSAGE_SIZE: Self = Self("amqp:link:message-size-exceeded");
    pub const NOT_ALLOWED: Self = Self("amqp:not-allowed");
    pub const NOT_FOUND: Self = Self("amqp:not-found");
    pub const NOT_IMPLEMENTED: Self = Self("amqp:not-implemented");
    pub const RESOURCE_LIMIT: Self = Self("amqp:resource-limit-exceeded");
    pub const ROLLBACK: Self = Self("amqp:transaction:rollback");
    pub const TRANSFER_LIMIT: Self = Self("amqp:link:transfer-limit-exceeded");
    pub const UNATTACHED_HANDLE: Self = Self("amqp:session:unattached-handle");
    pub const UNAUTHORIZED: Self = Self("amqp:unauthorized-access");
    pub const UNKNOWN_TRANSACTION: Self = Self("amqp:transaction:unknown-id");

    pub fn because(self, description: impl ToString) -> Fault {
        Fault { condition: self, description: description.to_string(), field: None }
    }
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub condition: Condition,
    pub description: String,
    /// The field that is invalid, where clients look for it.
    field: Option<&'static str>,
}

impl Fault {
    pub fn write(&self, encoder: &mut Encoder<'_>) {
        encoder.composite(code::ERROR, |fields| {
            let description = &self.description[..self.description.floor_char_boundary(DESCRIPTION_BYTES_MAX)];
            fields.symbol(self.condition.0).string(description);
            if let Some(field) = self.field {
                fields.map(|info| _ = info.symbol("invalid-field").symbol(field));
            }
        });
    }
}

impl From<Malformed> for Fault {
    fn from(cause: Malformed) -> Self {
        Condition::DECODE.because(cause)
    }
}

impl From<NameError> for Fault {
    fn from(cause: NameError) -> Self {
        Condition::INVALID_FIELD.because(cause)
    }
}

impl From<Refusal> for Fault {
    fn from(Refusal { kind, text }: Refusal) -> Self {
        let condition = match kind {
            RefusalKind::ClientId | RefusalKind::Selector | RefusalKind::MessageFormat => Condition::INVALID_FIELD,
            RefusalKind::DestinationGone => Condition::NOT_FOUND,
            RefusalKind::Login | RefusalKind::Rights => Condition::UNAUTHORIZED,
            RefusalKind::NoSpace => Condition::RESOURCE_LIMIT,
            RefusalKind::RolledBack => Condition::ROLLBACK,
            _ => Condition::NOT_ALLOWED,
        };
        Self { condition, description: text, field: (kind == RefusalKind::ClientId).then_some("container-id") }
    }
}
