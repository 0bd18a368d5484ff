//! Judges each delivery, and follows what the application does with it.

use std::collections::{BTreeMap, BTreeSet};

use ringmq::message::{Destination, Message};

use super::{CopyId, Model, Outcome, UnitId, Verdict};
use crate::machine::LinkId;
use crate::routes;

/// The model's side of a consumer or a browser.
pub struct Reader {
    id: usize,
    link: LinkId,
    sources: Vec<Destination>,
    wants_red: Option<bool>,
    /// For a topic's consumer.
    pub subscription: Option<Destination>,
    /// The latest message from each destination, stream and priority.
    latest: BTreeMap<(Destination, usize, u8), usize>,
    /// What a browser has yet to show.
    unshown: BTreeSet<CopyId>,
}

pub(super) fn number_of(message: &Message) -> usize {
    message.property("number").and_then(|value| value.to_integer()).expect("a message has a number") as usize
}

/// False for a subscriber that is not durable.
pub(super) fn is_lasting(sink: &Destination) -> bool {
    !sink.name().starts_with("subscriber")
}

impl Model {
    pub fn open_reader(
        &mut self,
        link: LinkId,
        name: &Destination,
        wants_red: Option<bool>,
        durable: Option<Destination>,
    ) -> Reader {
        self.reader_count += 1;
        let id = self.reader_count;
        let subscription =
            durable.or_else(|| name.kind().is_topic().then(|| Destination::topic(&format!("subscriber-{id}"))));
        let (latest, unshown) = Default::default();
        Reader { id, link, sources: name.parts().unwrap(), wants_red, subscription, latest, unshown }
    }

    pub fn close_reader(&mut self, reader: &Reader) {
        self.owners.retain(|_, owner| *owner != reader.id);
        reader.subscription.iter().filter(|sink| !is_lasting(sink)).for_each(|sink| self.give_up(sink));
    }

    /// The confirmed copies that wait in the broker for this reader, and that time alone will not take away.
    fn waiting_for<'a>(&'a self, reader: &'a Reader) -> impl Iterator<Item = CopyId> + 'a {
        (0..self.copies.len()).filter(|&id| {
            let (copy, sent) = (&self.copies[id], &self.messages[self.copies[id].number]);
            let is_read = match &reader.subscription {
                Some(sink) => *sink == copy.sink,
                None => reader.sources.iter().any(|source| source.matches(&copy.sink)),
            };
            (is_read && copy.is_owed && !copy.was_acked && self.units[sent.unit].is_confirmed)
                && reader.wants_red.is_none_or(|red| red == sent.order.is_red)
                && sent.order.time_to_live_ms.is_none()
        })
    }

    /// Comes when the reader has room and the broker has long been idle.
    pub fn check_not_starved(&self, reader: &Reader) {
        if let Some(id) = self.waiting_for(reader).find(|&id| !self.is_held(id)) {
            panic!("a consumer of {:?} is not given a message{}", reader.sources, self.describe(id));
        }
    }

    fn is_held(&self, copy: CopyId) -> bool {
        self.copies[copy].holder.is_some_and(|link| self.live_links.contains(&link))
    }

    pub fn begin_browse(&self, reader: &mut Reader) {
        let is_unscheduled = |&id: &CopyId| self.messages[self.copies[id].number].order.schedule.is_none();
        reader.unshown = self.waiting_for(reader).filter(is_unscheduled).collect();
    }

    pub fn show(&mut self, reader: &mut Reader, message: &Message) {
        let copy = self.identify(reader, message);
        reader.unshown.remove(&copy);
        self.show_count += 1;
    }

    pub fn end_browse(&self, reader: &Reader) {
        if let Some(&id) = reader.unshown.iter().find(|&&id| !self.copies[id].was_acked) {
            panic!("a browser is not shown a message{}", self.describe(id));
        }
    }

    /// Finds the copy that a message is, and checks that it may exist.
    fn identify(&mut self, reader: &Reader, message: &Message) -> CopyId {
        let (number, destination) = (number_of(message), message.destination().to_destination());
        let sent = &mut self.messages[number];
        assert!(message.body() == sent.order.body(number), "message {number} has a damaged body");
        assert!(reader.sources.iter().any(|source| source.matches(&destination)), "{destination} was not asked for");
        assert!(reader.wants_red.is_none_or(|red| red == sent.order.is_red), "a selector let message {number} by");

        let mut firing = 0;
        if let Some((wait_ms, repeat)) = sent.order.schedule {
            if !sent.firings.contains(&message.fingerprint()) {
                sent.firings.push(message.fingerprint());
            }
            firing = sent.firings.iter().position(|&id| id == message.fingerprint()).unwrap();
            assert!(firing <= repeat, "a job fired too often: {sent:?}");
            assert!(self.elapsed_ms - sent.time_ms >= wait_ms * (firing as u64 + 1), "a job fired early: {sent:?}");
        }

        let unit = sent.unit;
        let copy = match routes::source_of_dead_letters(&destination) {
            // Each subscriber that is not durable may leave one, and they cannot be told apart.
            Some(source) if source.name().starts_with("news") => self.add_copy(number, &destination, firing, false),
            Some(source) => {
                let original = self.find_copy(number, &source, firing);
                self.find_dead_letter(original, &destination)
            }
            None => {
                let is_routed = routes::targets_of(&sent.order.address, sent.order.is_red).contains(&destination);
                assert!(is_routed, "a message strayed to {destination}: {sent:?}");
                self.find_copy(number, reader.subscription.as_ref().unwrap_or(&destination), firing)
            }
        };
        let may_show = matches!(self.outcome(unit), Outcome::Committing | Outcome::InDoubt | Outcome::Committed);
        assert!(may_show, "a message is visible though its unit is not committed{}", self.describe(copy));
        copy
    }

    /// A subscription may get a message that was on its way before the subscription was confirmed.
    fn find_copy(&mut self, number: usize, sink: &Destination, firing: usize) -> CopyId {
        let is_it = |&id: &CopyId| self.copies[id].sink == *sink && self.copies[id].firing == firing;
        let found = self.messages[number].copies.iter().copied().find(is_it);
        found.unwrap_or_else(|| self.add_copy(number, sink, firing, false))
    }

    fn find_dead_letter(&mut self, original: CopyId, queue: &Destination) -> CopyId {
        let (copy, sent) = (&self.copies[original], &self.messages[self.copies[original].number]);
        if let Some(dead_letter) = copy.dead_letter {
            return dead_letter;
        }
        if copy.verdict != Some(Verdict::Poisoned) {
            let has_expired = sent.order.time_to_live_ms.is_some_and(|ttl_ms| self.elapsed_ms - sent.time_ms >= ttl_ms);
            assert!(has_expired, "a message is a dead letter for no reason{}", self.describe(original));
            self.check_is_free(original);
        }
        let dead_letter = self.add_copy(self.copies[original].number, queue, self.copies[original].firing, true);
        self.copies[original].dead_letter = Some(dead_letter);
        dead_letter
    }

    /// The broker has shown that it still has this copy, and thinks that no consumer does.
    fn check_is_free(&mut self, id: CopyId) {
        let copy = &self.copies[id];
        assert!(!self.is_held(id), "a message is duplicated{}", self.describe(id));
        assert!(!copy.is_verdict_synced, "a message whose ack was synced is back{}", self.describe(id));
        assert!(copy.dead_letter.is_none(), "a dead letter is also in its queue{}", self.describe(id));
        if let Some(unit) = copy.claimed_by {
            let may_abort = matches!(self.outcome(unit), Outcome::Preparing | Outcome::InDoubt | Outcome::Aborted);
            assert!(may_abort, "a message that a transaction consumed is back{}", self.describe(id));
            self.advance(unit, Outcome::Aborted);
        }
        (self.copies[id].verdict, self.copies[id].claimed_by) = (None, None);
    }

    pub fn deliver(&mut self, reader: &mut Reader, message: &Message, redeliveries: i32) -> CopyId {
        self.delivery_count += 1;
        let id = self.identify(reader, message);
        let unit = self.messages[self.copies[id].number].unit;
        if self.units[unit].is_hidden_until_durable && is_lasting(&self.copies[id].sink) {
            self.advance(unit, Outcome::Committed);
        }
        let copy = &self.copies[id];
        assert!(!copy.was_seen || redeliveries > 0, "a message is not flagged as redelivered{}", self.describe(id));
        self.check_is_free(id);
        self.copies[id].holder = Some(reader.link);
        self.check_order(reader, id, message.destination().to_destination());
        self.check_owner(reader, id);
        id
    }

    fn check_order(&self, reader: &mut Reader, id: CopyId, destination: Destination) {
        let (copy, sent) = (&self.copies[id], &self.messages[self.copies[id].number]);
        let has_one_reader = reader.subscription.is_some() || routes::OWN.contains(&destination.name());
        // A transaction may give a message back at any time, and a resend may be of one that was refused.
        let may_be_late = copy.was_acked || (sent.is_resent && self.may_refuse) || sent.order.schedule.is_some();
        if has_one_reader && !may_be_late {
            let priority = if routes::is_prioritized(&destination) { sent.order.priority } else { 0 };
            let latest = reader.latest.insert((destination, self.units[sent.unit].stream, priority), copy.number);
            assert!(latest < Some(copy.number), "a message comes after message {latest:?}{}", self.describe(id));
        }
    }

    fn check_owner(&mut self, reader: &Reader, id: CopyId) {
        let copy = &self.copies[id];
        let group = match (copy.sink.name(), self.messages[copy.number].order.group) {
            (routes::EXCLUSIVE, _) => None,
            (routes::GROUPED, Some(group)) => Some(group),
            _ => return,
        };
        let owner = *self.owners.entry(group).or_insert(reader.id);
        assert!(owner == reader.id, "a message passes its owner by{}", self.describe(id));
    }

    pub fn see(&mut self, copy: CopyId) {
        self.copies[copy].was_seen = true;
    }

    /// Its consumer has closed.
    pub fn release(&mut self, copy: CopyId) {
        self.copies[copy].holder = None;
    }

    /// Returns whether this is the end of the copy. The redelivery plugin brings a poisoned one back.
    pub fn acknowledge(&mut self, id: CopyId, verdict: Verdict) -> bool {
        let copy = &mut self.copies[id];
        (copy.verdict, copy.was_acked, copy.claimed_by) = (Some(verdict), true, None);
        let is_retried = verdict == Verdict::Poisoned && copy.sink.name() == routes::RETRIED;
        copy.holder.take_if(|_| is_retried);
        !is_retried
    }

    pub fn claim(&mut self, copy: CopyId, unit: UnitId) {
        (self.copies[copy].claimed_by, self.copies[copy].was_acked) = (Some(unit), true);
    }

    pub fn note_synced(&mut self, acknowledged: &[CopyId]) {
        for &id in acknowledged {
            let copy = &mut self.copies[id];
            copy.is_verdict_synced = !self.may_defer_moves || copy.verdict != Some(Verdict::Poisoned);
        }
    }
}
