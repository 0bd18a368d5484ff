//! Writes what a survey found into new shards, reading each message once.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::contents::Action;
use super::journal::{Journal, Place, Records};
use super::records::{Name, Record};
use super::stock::{Held, Id, Stock, Subscription};
use super::{Fault, ImportError, Result, Source, Survey, structures};
use crate::message::schedule::Schedule;
use crate::message::{Destination, Draft, Message, Selector};
use crate::offline::{Branch, Builder, Holder, Holding};
use crate::shard::{Definition, DurableName, Send, SendKind};
use crate::store::Disk;

/// What was imported.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// A topic counts each message once, however many subscriptions wait for it.
    pub destinations: BTreeMap<Destination, u64>,
    pub subscriptions: BTreeMap<DurableName, u64>,
    pub prepared_branches: usize,
    pub jobs: usize,
}

/// The prepared branch that has acknowledged a message of a destination, for a subscription if that is a topic.
type Claims<'a> = HashMap<(u32, &'a str, Option<&'a str>, Id), Branch>;

impl Survey {
    /// How many messages [`Source::copy`] reports in all.
    pub fn message_count(&self) -> u64 {
        self.contents.destinations.values().map(Stock::count).sum()
    }
}

impl Source {
    pub fn copy<D: Disk>(&self, survey: &Survey, builder: Builder<D>, message_done: &dyn Fn()) -> Result<Counts> {
        let mut copier = Copier { builder, records: self.messages.records(), counts: Counts::default(), message_done };
        let claims = copier.copy_branches(survey)?;
        for (name, stock) in &survey.contents.destinations {
            copier.copy_destination(name, stock, &claims)?;
        }
        if let Some(journal) = &self.scheduler {
            copier.copy_jobs(survey, journal)?;
        }
        copier.builder.finish()?;
        Ok(copier.counts)
    }
}

struct Copier<'a, D> {
    builder: Builder<D>,
    records: Records<'a>,
    counts: Counts,
    message_done: &'a dyn Fn(),
}

/// `None` for a temporary destination, which ends with its connection.
fn destination(name: &Name) -> Option<Destination> {
    [Destination::queue, Destination::topic].get(name.kind as usize).map(|named| named(&name.text))
}

impl<D: Disk> Copier<'_, D> {
    fn message(&mut self, id: Id, place: Place) -> Result<Message> {
        self.records.read(place, |record| match Record::decode(record)? {
            Record::Add(add) | Record::Update(add) if Id::of(&add.id) == id => structures::message(&add.message),
            _ => Err(Fault::Layout("the message that the index has here is not in the journal")),
        })
    }

    fn copy_branches<'s>(&mut self, survey: &'s Survey) -> Result<Claims<'s>> {
        let mut claims = Claims::default();
        for (xa, changes) in &survey.contents.prepared {
            let branch = self.builder.prepared(structures::xid(xa));
            for change in changes {
                let (name, id) = (&change.destination, change.id);
                match (&change.action, destination(name)) {
                    (Action::Acknowledge(key), _) => {
                        _ = claims.insert((name.kind, &name.text, key.as_deref(), id), branch)
                    }
                    (Action::Send(place), Some(target)) => {
                        let mut message = self.message(id, *place)?;
                        // Older versions leave a virtual topic's name in its queues' copies.
                        if message.destination().to_destination() != target {
                            message = Draft::forward(&message, &target).build();
                        }
                        self.builder.stage(branch, &Send::new(target, message, SendKind::Plain))?;
                    }
                    (Action::Send(_), None) => {}
                }
            }
            self.counts.prepared_branches += 1;
        }
        Ok(claims)
    }

    fn copy_destination(&mut self, name: &Name, stock: &Stock, claims: &Claims<'_>) -> Result<()> {
        let Some(destination) = destination(name) else { return Ok(()) };
        let subscriptions = stock.subscriptions.iter().map(|(key, it)| Ok((key, it, self.subscribe(it)?)));
        let subscriptions = subscriptions.collect::<Result<Vec<_>>>()?;
        // ActiveMQ makes a destination of each consumer's wildcard.
        if destination.is_pattern() && stock.count() == 0 {
            return Ok(());
        }
        let own = self.builder.destination(&destination, Vec::new())?;

        let (mut holdings, mut count, mut backlogs) = (Vec::new(), 0, vec![0; subscriptions.len()]);
        for (position, Held { id, place }) in stock.messages() {
            let message = self.message(id, place)?;
            let holding = |holder, key| {
                let acked_by = claims.get(&(name.kind, &name.text[..], key, id)).copied();
                Holding { holder, redeliveries: message.redeliveries(), acked_by }
            };
            holdings.clear();
            holdings.extend((!destination.kind().is_topic()).then(|| holding(own, None)));
            for ((key, subscription, (holder, selector)), backlog) in subscriptions.iter().zip(&mut backlogs) {
                // KahaDB keeps a message for every subscription until something has looked at its selector.
                if subscription.pending.contains(position) && selector.as_ref().is_none_or(|it| it.matches(&message)) {
                    holdings.push(holding(*holder, Some(key)));
                    *backlog += 1;
                }
            }
            self.builder.message(&message, &holdings)?;
            count += u64::from(!holdings.is_empty());
            (self.message_done)();
        }
        self.counts.destinations.insert(destination, count);
        for ((_, subscription, _), backlog) in subscriptions.iter().zip(backlogs) {
            *self.counts.subscriptions.entry(subscription.info.name.clone()).or_default() += backlog;
        }
        Ok(())
    }

    fn subscribe(&mut self, Subscription { info, .. }: &Subscription) -> Result<(Holder, Option<Selector>)> {
        let selector = Selector::parse_optional(&info.selector).map_err(|cause| ImportError::Refused {
            what: format!("the subscription {:?} of {:?}", info.name.name, info.name.client_id),
            cause: cause.to_string(),
        })?;
        let definition =
            Definition { name: info.topic.clone(), selector: selector.clone(), no_local: info.no_local, owner: None };
        Ok((self.builder.subscription(info.name.clone(), definition)?, selector))
    }

    fn copy_jobs(&mut self, survey: &Survey, journal: &Journal) -> Result<()> {
        let mut records = journal.records();
        for job in survey.jobs.in_order() {
            let (message, repeats) = records.read(job.place, |record| job.decode(record))?;
            if let (true, Err(cause)) = (repeats, Schedule::read(&message)) {
                return Err(ImportError::Refused { what: format!("the job of {message:?}"), cause: cause.to_string() });
            }
            self.builder.job(&message, job.due_ms.max(0) as u64, repeats)?;
            self.counts.jobs += 1;
        }
        Ok(())
    }
}
