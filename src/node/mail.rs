//! What cores send each other. Mail to the own core is opened at once, by the same code.

use super::{Node, Visit};
use crate::client::{Ask, Note};
use crate::shard::{Asker, Chore, ConnectionKey, Event, PartProgress, Question, Report, Request, ViewChange};
use crate::store::UnitId;

#[derive(Debug)]
pub struct Mail(pub(super) Letter);

/// Where a letter carries a core, it is the one to answer.
#[derive(Debug)]
pub(super) enum Letter {
    Request(Request),
    Event(ConnectionKey, Event),
    Part(UnitId, PartProgress),

    View(Box<ViewChange>, Option<(usize, Chore)>),
    ViewTaken(Chore),

    Space(usize, Note),
    /// From this shard: whether it grants what was asked.
    SpaceAnswer(usize, Ask, bool),

    /// A connection is about to move: keep its events until it has.
    Hold(ConnectionKey, usize),
    Holding(ConnectionKey),
    Moved(ConnectionKey, usize),
    /// A connection that had moved has ended.
    Gone(ConnectionKey),

    Ask(Asker, Box<Question>),
    Report(u64, Box<Report>),
    Visit(u64, Visit),
}

impl Node {
    #[inline]
    pub(super) fn post(&mut self, core: usize, letter: Letter) {
        if core == self.core {
            return self.open(letter);
        }
        if self.outgoing[core].is_empty() {
            self.addressed.push(core);
        }
        self.outgoing[core].push(Mail(letter));
    }

    pub(super) fn post_to_all(&mut self, letter: impl Fn() -> Letter) {
        (0..self.core_count()).for_each(|core| self.post(core, letter()));
    }

    pub(super) fn open(&mut self, letter: Letter) {
        match letter {
            Letter::Request(request) => self.handle_request(request),
            Letter::Event(connection, event) => self.deliver(connection, event),
            Letter::Part(unit, progress) => self.advance_unit(unit, progress),
            Letter::View(change, author) => self.change_view(*change, author),
            Letter::ViewTaken(chore) => self.count_view_taken(chore),
            Letter::Space(core, note) => self.handle_note(core, note),
            Letter::SpaceAnswer(shard, ask, is_granted) => self.handle_space_answer(shard, ask, is_granted),
            Letter::Hold(connection, core) => self.hold(connection, core),
            Letter::Holding(connection) => self.count_holding(connection),
            Letter::Moved(connection, core) => self.follow(connection, core),
            Letter::Gone(connection) => _ = self.whereabouts.remove(&connection),
            Letter::Ask(asker, question) => self.answer(asker, *question),
            Letter::Visit(guest, visit) => self.handle_visit(guest, visit),
            Letter::Report(inquiry, report) => self.gather(inquiry, *report),
        }
    }
}
