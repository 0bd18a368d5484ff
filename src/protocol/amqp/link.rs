//! A link, in either direction.

use slotmap::{Key, KeyData};

use super::channel::Channel;
use super::deliver::Outlet;
use super::receive::Inlet;
use crate::client::EndpointId;
use crate::message::Destination;

pub(super) const HANDLE_MAX: u32 = u16::MAX as u32;
/// On one connection.
pub(super) const LINKS_MAX: usize = 1 << 16;

slotmap::new_key_type! {
    pub(super) struct LinkKey;
}

/// A link is the connection's producer or consumer with this id.
impl From<LinkKey> for EndpointId {
    #[inline]
    fn from(key: LinkKey) -> Self {
        let bits = key.data().as_ffi();
        Self { session: (bits >> 32) as i64, value: i64::from(bits as u32) }
    }
}

impl From<EndpointId> for LinkKey {
    #[inline]
    fn from(id: EndpointId) -> Self {
        KeyData::from_ffi((id.session as u64) << 32 | id.value as u64).into()
    }
}

pub(super) struct Link {
    pub channel: u16,
    pub handle: u32,
    pub delivery_count: u32,
    pub credit: u32,
    /// The dynamic node that ends with it.
    pub node: Option<Destination>,
    pub role: Role,
}

pub(super) enum Role {
    /// The client sends.
    Inlet(Inlet),
    /// The client receives.
    Outlet(Outlet),
}

impl Link {
    pub fn write_flow(&self, channel: &Channel, out: &mut Vec<u8>) {
        let drains = matches!(&self.role, Role::Outlet(outlet) if outlet.is_draining);
        channel.write_flow(out, |fields| {
            fields.uint(self.handle).uint(self.delivery_count).uint(self.credit).null().bool(drains);
        });
    }
}
