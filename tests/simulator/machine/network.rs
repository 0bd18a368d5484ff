//! The links between clients and the broker.
//!
//! What the broker writes reaches its client at once or never, so the model sees deliveries and replies in the order
//! in which the broker let them out. A slow reader is a link that takes little, or nothing for a while.

pub type LinkId = usize;

#[derive(Default)]
pub struct Link {
    pub to_broker: Vec<u8>,
    pub to_client: Vec<u8>,
    /// Whether the client has stopped reading.
    pub is_stalled: bool,
    /// The client has given the link up. Until [`Self::is_ended`] the broker cannot tell.
    pub is_abandoned: bool,
    /// The broker finds the end of the stream behind what is left to read.
    pub is_ended: bool,
    pub is_closed_by_broker: bool,
}

impl Link {
    pub fn is_readable(&self) -> bool {
        self.is_ended || !self.to_broker.is_empty()
    }

    pub fn is_writable(&self) -> bool {
        self.is_ended || !self.is_stalled
    }
}
