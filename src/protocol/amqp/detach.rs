//! Ends links, at the client's wish or the broker's.

use super::answers::Step;
use super::channel;
use super::codec::{code, say};
use super::fault::Fault;
use super::link::{LinkKey, Role};
use super::{Amqp, Turn};

impl Amqp {
    /// Closing the link of a durable subscription deletes the subscription. A mere detach keeps it.
    pub(super) fn detach(
        &mut self,
        number: u16,
        handle: u32,
        is_closing: bool,
        turn: &mut Turn<'_>,
    ) -> Result<(), Fault> {
        let channel = channel::find(&mut self.channels, number)?;
        let key = channel.link(handle)?;
        channel.handles.remove(&handle);
        self.handle_count -= 1;
        let Some(key) = key else { return Ok(()) };
        let durable = self.remove_link(key, turn);
        let receipt = self.await_step(Step::Detach { channel: number, handle, is_closing });
        match durable.filter(|_| is_closing) {
            Some(name) => turn.connection.unsubscribe(name, receipt, turn.context),
            None => turn.connection.confirm_synced(receipt, turn.context),
        }
        Ok(())
    }

    /// The handle stays taken until the client has detached too, and what comes for it meanwhile is ignored.
    pub(super) fn force_detach(&mut self, key: LinkKey, fault: &Fault, turn: &mut Turn<'_>) {
        let Some(&super::Link { channel: number, handle, .. }) = self.links.get(key) else { return };
        self.remove_link(key, turn);
        channel::of_link(&mut self.channels, number).handles.insert(handle, None);
        write_detach(number, handle, true, Some(fault), turn);
    }

    /// Returns the name of the link's durable subscription.
    pub(super) fn remove_link(&mut self, key: LinkKey, turn: &mut Turn<'_>) -> Option<String> {
        let link = self.links.remove(key)?;
        let durable = match link.role {
            Role::Inlet(inlet) => {
                self.partial_bytes -= inlet.partial_bytes();
                if inlet.is_coordinator {
                    self.abandon_transactions(key, turn);
                }
                turn.connection.remove_producer(key.into(), None, turn.context);
                None
            }
            Role::Outlet(outlet) => {
                let channel = channel::of_link(&mut self.channels, link.channel);
                channel.unsettled.retain(|entry| entry.link != key);
                channel.blocked.retain(|&other| other != key);
                // Qpid JMS first marks what its application has seen, and leaves its prefetch unsettled.
                turn.connection.close_consumer(key.into(), 0, None, turn.context);
                outlet.durable
            }
        };
        if let Some(node) = link.node {
            turn.connection.delete_destination(&node, None, turn.context);
        }
        durable
    }
}

pub(super) fn write_detach(channel: u16, handle: u32, is_closing: bool, fault: Option<&Fault>, turn: &mut Turn<'_>) {
    say(&mut turn.wire.own_frames, channel, code::DETACH, |fields| {
        fields.uint(handle).bool(is_closing);
        fault.into_iter().for_each(|fault| fault.write(fields));
    });
}
