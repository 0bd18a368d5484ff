//! What a KahaDB store holds, and how each record of its journal changes that.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::Fault;
use super::index::Checkpoint;
use super::journal::Place;
use super::records::{Name, Record, Transaction, Xa};
use super::stock::{Held, Id, Stock};
use super::structures;

const TOPIC: u32 = 1;

#[derive(Default)]
pub struct Contents {
    pub destinations: BTreeMap<Name, Stock>,
    pub prepared: Vec<(Xa, Vec<Change>)>,
}

/// What a transaction can do.
pub struct Change {
    pub destination: Name,
    pub id: Id,
    pub action: Action,
}

pub enum Action {
    Send(Place),
    /// With the subscription, if the destination is a topic.
    Acknowledge(Option<String>),
}

impl Contents {
    fn change(&mut self, Change { destination, id, action }: Change) {
        let is_topic = destination.kind == TOPIC;
        let stock = self.destinations.entry(destination).or_default();
        match action {
            Action::Send(_) if is_topic && stock.subscriptions.is_empty() => {}
            Action::Send(place) => stock.push(Held { id, place }),
            Action::Acknowledge(key) => stock.acknowledge(id, key.as_deref()),
        }
    }

    /// Forgets the messages that lie beyond the end of the journal, and counts them.
    pub fn drop_unwritten(&mut self, end: Place) -> usize {
        let is_unwritten = |place: Place| place.file == end.file && place >= end;
        self.destinations.values_mut().map(|stock| stock.remove_where(is_unwritten)).sum()
    }
}

/// Brings what the index holds up to the end of the journal. Applying a record twice does no harm.
pub struct Replay {
    contents: Contents,
    checkpoint: Checkpoint,
    open: BTreeMap<Transaction, Work>,
}

#[derive(Default)]
struct Work {
    changes: Vec<Change>,
    is_prepared: bool,
}

impl Replay {
    pub fn new(contents: Contents, checkpoint: Checkpoint) -> Self {
        Self { contents, checkpoint, open: BTreeMap::new() }
    }

    pub fn apply(&mut self, place: Place, record: Bytes) -> Result<(), Fault> {
        let is_news = Some(place) > self.checkpoint.last_update;
        if !is_news && self.checkpoint.first_in_transaction.is_none_or(|first| place < first) {
            return Ok(());
        }
        match Record::decode(record)? {
            Record::Add(add) => {
                let change = Change { destination: add.destination, id: Id::of(&add.id), action: Action::Send(place) };
                self.stage(add.transaction, change, is_news);
            }
            Record::Remove(remove) => {
                let (id, action) = (Id::of(&remove.id), Action::Acknowledge(remove.subscription));
                self.stage(remove.transaction, Change { destination: remove.destination, id, action }, is_news);
            }
            Record::Prepare(transaction) => _ = self.open.entry(transaction).and_modify(|work| work.is_prepared = true),
            Record::Rollback(transaction) => _ = self.open.remove(&transaction),
            Record::Commit(transaction) => {
                let work = self.open.remove(&transaction).filter(|_| is_news).unwrap_or_default();
                work.changes.into_iter().for_each(|change| self.contents.change(change));
            }
            _ if !is_news => {}
            Record::Update(add) => {
                let held = Held { id: Id::of(&add.id), place };
                self.contents.destinations.entry(add.destination).or_default().update(held);
            }
            Record::RemoveDestination(name) => _ = self.contents.destinations.remove(&name),
            Record::Subscription(record) => {
                let stock = self.contents.destinations.entry(record.destination).or_default();
                match record.info {
                    Some(info) => stock.subscribe(record.key, structures::subscription(&info)?, record.is_retroactive),
                    None => _ = stock.subscriptions.remove(&record.key),
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn stage(&mut self, transaction: Option<Transaction>, change: Change, is_news: bool) {
        match transaction {
            Some(transaction) => self.open.entry(transaction).or_default().changes.push(change),
            None if is_news => self.contents.change(change),
            None => {}
        }
    }

    /// Transactions that were never prepared are rolled back.
    pub fn finish(self) -> Contents {
        let prepared = self.open.into_iter().filter(|(_, work)| work.is_prepared);
        let prepared = prepared.filter_map(|(transaction, work)| Some((transaction.xa?, work.changes)));
        Contents { prepared: prepared.collect(), ..self.contents }
    }
}
