//! Wire protocols. Each is a codec and a translation to `client`; no broker rule lives here.

pub mod openwire;
