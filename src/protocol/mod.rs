//! Wire protocols. Each is a codec and a translation to `client`; no broker rule lives here.

pub mod openwire;

/// Why a protocol wants its socket closed.
#[derive(Debug)]
pub enum Ending {
    /// The client said goodbye.
    Goodbye,
    Fault(String),
}
