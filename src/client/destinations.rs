//! Creating and deleting destinations, and the rules for temporary ones.

use super::{Connection, Context, EndpointId, Output, Receipt, Refusal, RefusalKind};
use crate::message::{Destination, Message};
use crate::shard::{Delivery, Request};

/// The consumer that each JMS client library makes for itself, to learn which temporary destinations exist.
const WATCHER_SESSION: i64 = -1;
const WATCHER_TOPICS: &str = "ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic";

impl Connection {
    /// `name` may be a comma list. A temporary destination belongs to this connection and ends with it.
    pub fn create_destination(&mut self, name: &Destination, receipt: Option<Receipt>, context: &mut Context) {
        self.change_destinations(name, true, receipt, context);
    }

    pub fn delete_destination(&mut self, name: &Destination, receipt: Option<Receipt>, context: &mut Context) {
        self.change_destinations(name, false, receipt, context);
    }

    fn change_destinations(
        &mut self,
        name: &Destination,
        creates: bool,
        receipt: Option<Receipt>,
        context: &mut Context,
    ) {
        self.command(receipt, context, |this, context| {
            let parts = name.parts().map_err(|error| RefusalKind::Destination.because(error))?;
            parts.iter().try_for_each(|part| this.authorize_change(part, creates, context))?;
            let is_foreign =
                |part: &&Destination| context.views.temporary(part).flatten().is_some_and(|owner| owner != this.key);
            if let Some(part) = parts.iter().find(is_foreign) {
                return Err(RefusalKind::Destination.because(format!("{part} belongs to another connection")));
            }
            let call = this.replies.begin(receipt);
            for part in parts {
                if part.kind().is_temporary() {
                    _ = if creates { this.temporaries.insert(part.clone()) } else { this.temporaries.remove(&part) };
                }
                let request = if creates { Request::CreateDestination } else { Request::DeleteDestination };
                this.replies.ask(call, part.home_shard(context.shard_count), context, |ticket| request(part, ticket));
            }
            this.seal(call, context);
            Ok(())
        });
    }

    /// Any other destination is created by its first use.
    #[inline]
    pub(super) fn check_exists(&self, target: &Destination, context: &Context) -> Result<(), Refusal> {
        if !target.kind().is_temporary()
            || context.views.temporary(target).is_some()
            || self.temporaries.contains(target)
            || context.config.allow_temp_auto_creation_on_send
        {
            return Ok(());
        }
        Err(RefusalKind::DestinationGone.because(target))
    }

    pub(super) fn check_may_read(&self, source: &Destination) -> Result<(), Refusal> {
        if source.kind().is_temporary() && (source.is_pattern() || !self.temporaries.contains(source)) {
            let text = format!("Cannot consume from {source}, which this connection did not create or has deleted");
            return Err(RefusalKind::Destination.because(text));
        }
        Ok(())
    }

    /// Takes over the library's own consumer, if this is it. The core feeds it straight from its view, so a client
    /// knows a destination before any message can name it.
    pub(super) fn try_watch_temporaries(&mut self, id: EndpointId, name: &Destination, context: &Context) -> bool {
        let is_watcher = id.session == WATCHER_SESSION && name.kind().is_topic() && name.name() == WATCHER_TOPICS;
        if !is_watcher || self.temporary_watcher.is_some_and(|other| other != id) {
            return false;
        }
        if self.temporary_watcher.replace(id).is_none() {
            self.replay_temporaries(context);
        }
        true
    }

    /// Tells the client of every temporary destination in this core's view. Hearing of one twice does no harm.
    pub fn replay_temporaries(&mut self, context: &Context) {
        context.views.temporary_advisories().for_each(|advisory| _ = self.advise_temporary(advisory));
    }

    /// Returns whether the connection has a consumer for it.
    pub fn advise_temporary(&mut self, advisory: &Message) -> bool {
        let Some(consumer) = self.temporary_watcher else { return false };
        let delivery = Delivery {
            message: advisory.clone(),
            shard: 0,
            tag: 0,
            redeliveries: 0,
            is_first_of_group: false,
            is_broadcast: true,
        };
        self.outputs.push(Output::Delivery { consumer, number: 0, delivery });
        true
    }
}
