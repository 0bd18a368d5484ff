//! Sends, and the temporary queue that a client wants its replies on.

use ringmq::message::{Destination, DestinationKind, Message};
use ringmq::node::Now;
use ringmq::protocol::openwire::peer::{Endpoint, Exception, Request};

use super::{Awaited, Client, Wish, check_is_for_lack_of_room};
use crate::model::{Model, Order, Outcome, UnitId};

pub(super) const PRODUCER: Endpoint = Endpoint { session: 1, value: 1 };

impl Client {
    pub fn send(&mut self, order: Order, wants_reply: bool, now: Now, model: &mut Model) {
        // After a restart, the resend filter knows only persistent messages.
        let is_stored = order.is_persistent && !order.address.kind().is_temporary();
        let wants_reply = wants_reply && (is_stored || !self.fails_over);
        let unit = model.begin_lone(self.streams[0], &order, self.fails_over);
        let message = self.write_message(PRODUCER, order, unit, now, model);
        let request = Request::Send { message: &message, transaction: None };
        if wants_reply {
            self.ask(request, Awaited::Send { unit, message: message.clone(), is_resent: false });
        } else {
            self.tell(request);
        }
    }

    pub(super) fn write_message(
        &mut self,
        producer: Endpoint,
        order: Order,
        unit: UnitId,
        now: Now,
        model: &mut Model,
    ) -> Message {
        trace!("message {} in unit {unit}: {order:?}", model.message_count());
        let sequence = self.next_serial();
        model.send(order, unit, self.peer.message_id(producer, sequence), now)
    }

    /// A named producer keeps its destination from being collected, until the connection ends.
    pub fn open_producer(&mut self, destination: &Destination) {
        let producer = Endpoint { session: 2, value: self.next_serial() };
        self.ask(Request::OpenProducer { producer, destination: Some(destination), window_bytes: 0 }, Awaited::Nothing);
    }

    pub fn create(&mut self, destination: &Destination) {
        self.ask(Request::AddDestination(destination), Awaited::Nothing);
    }

    /// Its temporary queue, once the broker has confirmed it. The first call asks for it.
    pub fn reply_queue(&mut self, model: &Model) -> Option<Destination> {
        if let Some(queue) = &self.connection().temporary {
            return model.temporaries.contains(queue).then(|| queue.clone());
        }
        let serial = self.next_serial();
        let queue = Destination::new(DestinationKind::TempQueue, &format!("{}:{serial}", self.peer.connection_id()));
        self.connection().temporary = Some(queue.clone());
        self.ask(Request::AddDestination(&queue), Awaited::Temporary(queue.clone()));
        None
    }

    pub(super) fn finish_temporary(&mut self, queue: Destination, model: &mut Model) {
        if self.connection().is_open {
            model.temporaries.insert(queue.clone());
            self.open_consumer(Wish { name: queue, ..Wish::of("") }, model);
        }
    }
}

pub(super) fn finish(unit: UnitId, message: &Message, is_resent: bool, refusal: Option<Exception>, model: &mut Model) {
    let Some(refusal) = refusal else { return model.confirm(unit) };
    let target = message.destination().to_destination();
    if !target.kind().is_temporary() || model.temporaries.contains(&target) {
        check_is_for_lack_of_room(&refusal, model);
    }
    if !is_resent {
        model.advance(unit, Outcome::Aborted);
    }
}
