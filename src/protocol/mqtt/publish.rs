//! Takes the client's messages, and answers for each as its QoS asks.

use super::arrivals::{Arrival, GivenId};
use super::packet::{PUBACK, PUBCOMP, PUBREC, Publish, Version, write_step};
use super::session::{Awaited, Mqtt, PRODUCER};
use super::wire::{Fault, Result, reason, write_packet};
use crate::client::{Answer, Attempt, Connection, Context};
use crate::message::Message;

impl Mqtt {
    #[inline]
    pub(super) fn publish(
        &mut self,
        publish: &Publish<'_>,
        connection: &mut Connection,
        context: &mut Context,
    ) -> Result<()> {
        let receipt = match publish.qos {
            0 => None,
            1 => Awaited::Packet(PUBACK, publish.id).receipt(),
            _ => Awaited::Packet(PUBREC, publish.id).receipt(),
        };
        match self.composer.compose(publish, context.now.wall_ms)? {
            Some(message) if publish.qos == 2 => self.publish_once(publish.id, message, connection, context),
            Some(message) => connection.send(PRODUCER, message, None, receipt, context),
            None => connection.confirm(receipt, context),
        }
        Ok(())
    }

    fn publish_once(&mut self, id: u16, message: Message, connection: &mut Connection, context: &mut Context) {
        let receipt = Awaited::Packet(PUBREC, id).receipt();
        let (message, attempt) = match self.arrivals.0.get(&id) {
            Some(Arrival::UnderWay(_)) => return,
            Some(Arrival::Taken) => return connection.confirm(receipt, context),
            Some(Arrival::InDoubt(given)) => (given.stamp(&message), Attempt::Repeat),
            None => (message, Attempt::First),
        };
        self.arrivals.0.insert(id, Arrival::UnderWay(GivenId::of(&message)));
        self.note_change();
        if self.subscriptions.is_lasting {
            connection.send_once(PRODUCER, message, attempt, receipt, context)
        } else {
            connection.send(PRODUCER, message, None, receipt, context)
        }
    }

    /// Takes a PUBREL. After the PUBCOMP, the client may give its packet id to another message.
    pub(super) fn release(&mut self, id: u16, out: &mut Vec<u8>, connection: &mut Connection, context: &mut Context) {
        if self.arrivals.0.remove(&id).is_some() {
            self.note_change();
        }
        self.step_once_saved(PUBCOMP, id, out, connection, context);
    }

    /// Writes the PUBACK or the PUBREC.
    #[inline]
    pub(super) fn answer_publish(&mut self, out: &mut Vec<u8>, kind: u8, id: u16, answer: Answer) -> Result<()> {
        let Answer::Refused(refusal) = answer else {
            if kind == PUBREC {
                self.arrivals.0.entry(id).and_modify(|arrival| *arrival = Arrival::Taken);
            }
            write_step(out, kind, id);
            return Ok(());
        };
        let code = reason::of(refusal.kind);
        // An older client sends it again, and it stays in doubt: an earlier attempt may have been taken.
        if self.version != Version::V5 {
            return Err(Fault::new(code, format!("a PUBLISH was refused: {:?}", refusal.text)));
        }
        if kind == PUBREC {
            self.arrivals.0.remove(&id);
            self.note_change();
        }
        write_packet(self.saves.in_line(out), kind, &[&id.to_be_bytes(), &[code]]);
        Ok(())
    }
}
