//! The changes that an operator makes to a whole destination, subscription or schedule.

use std::sync::Arc;

use super::catalog::{Definition, Descriptor};
use super::survey::Stage;
use super::{ConnectionKey, DurableName, JobCommand, Report, Shard};
use crate::message::Destination;

/// Goes to every shard. Each carries out the part that is its own.
#[derive(Clone, Debug)]
pub enum Order {
    Create(Destination),
    /// With its messages.
    Delete(Destination),
    /// Until the broker restarts, a paused queue takes messages and delivers none.
    Pause(Destination),
    Resume(Destination),
    Subscribe(DurableName, Definition),
    Unsubscribe(DurableName),
    RemoveJobs(Arc<JobCommand>),
    /// The shard's core carries this one out.
    Disconnect(ConnectionKey),
}

impl Shard {
    pub(super) fn obey(&mut self, order: Order, report: &mut Report) -> Stage {
        let outcome = match order {
            Order::Create(name) => Ok(name.home_shard(self.shard_count) == self.index && self.open(&name).is_some()),
            Order::Delete(name) => self.delete_unless_read(&name),
            Order::Pause(name) => Ok(self.set_paused(&name, true)),
            Order::Resume(name) => Ok(self.set_paused(&name, false)),
            Order::Subscribe(name, definition) => Ok(self.create_durable(name, definition)),
            Order::Unsubscribe(name) => self.delete_durable_unless_read(&name),
            Order::RemoveJobs(command) => {
                self.manage_jobs(command, None);
                report.has_found = true;
                return Stage::AwaitingScheduler;
            }
            Order::Disconnect(_) => Ok(false),
        };
        (report.has_found, report.refusal) = (outcome != Ok(false), outcome.err());
        if outcome == Ok(true) { Stage::Changed } else { Stage::Done }
    }

    fn delete_unless_read(&mut self, name: &Destination) -> Result<bool, &'static str> {
        let Some(key) = self.destinations.find(name) else { return Ok(false) };
        if self.consumer_count(key) > 0 {
            return Err("It still has consumers or subscriptions. Close or delete them first.");
        }
        self.delete(key);
        Ok(true)
    }

    fn set_paused(&mut self, name: &Destination, is_paused: bool) -> bool {
        let Some(key) = self.destinations.find(name).filter(|_| !name.kind().is_topic()) else { return false };
        self.destinations[key].is_paused = is_paused;
        self.make_runnable(self.destinations[key].list);
        true
    }

    fn create_durable(&mut self, name: DurableName, definition: Definition) -> bool {
        let is_here = definition.name.is_pattern() || definition.name.home_shard(self.shard_count) == self.index;
        if is_here && !self.durables.contains_key(&name) {
            let stored = self.config.persistent.then(|| Descriptor::Durable(name.clone(), definition.clone()).encode());
            let list = self.store.create_list(stored);
            self.restore_durable(list, name, definition);
        }
        is_here
    }

    fn delete_durable_unless_read(&mut self, name: &DurableName) -> Result<bool, &'static str> {
        let Some(&list) = self.durables.get(name) else { return Ok(false) };
        if self.subscriptions[list].consumer.is_some() {
            return Err("Its subscriber is connected. Close that connection first.");
        }
        self.delete_subscription(list);
        Ok(true)
    }
}
