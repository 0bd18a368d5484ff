//! A core's side of a question: its shard answers, and the node adds what only it knows, the connections.

use super::mail::Letter;
use super::{Mail, Node};
use crate::client::Connection;
use crate::shard::{Asker, ConnectionReport, Order, Question, Report};

impl Mail {
    pub fn ask(asker: Asker, question: Question) -> Self {
        Self(Letter::Ask(asker, Box::new(question)))
    }
}

fn report_on(connection: &Connection, listener: Option<usize>) -> Option<ConnectionReport> {
    let (client, is_held_back) = (connection.identity()?.clone(), connection.is_held_back());
    Some(ConnectionReport { client, listener, is_held_back })
}

impl Node {
    pub(super) fn answer(&mut self, asker: Asker, question: Question) {
        let mut report = Box::<Report>::default();
        match question {
            Question::Connections => {
                let peers = self.peers.iter().map(|(_, peer)| (&peer.connection, Some(peer.session.listener_index())));
                let guests = self.guests.present.values().map(|guest| (&guest.connection, None));
                report.connections =
                    peers.chain(guests).filter_map(|(connection, listener)| report_on(connection, listener)).collect();
            }
            Question::Order(Order::Disconnect(key)) => {
                if let Some(&slot) = self.slots.get(&key) {
                    self.peers[slot].connection.expel();
                    self.mark_unflushed(slot);
                } else if let Some(guest) = self.guests.present.get_mut(&key) {
                    guest.connection.expel();
                    self.guests.wake(key);
                }
                report.has_found = self.slots.contains_key(&key) || self.guests.present.contains_key(&key);
            }
            _ => {
                self.is_shard_due = true;
                return self.shard.ask(asker, question);
            }
        }
        self.hand_back(asker, report);
    }

    pub(super) fn hand_back(&mut self, asker: Asker, mut report: Box<Report>) {
        report.connection_count = (self.peers.len() + self.guests.present.len()) as u64;
        report.accepted_count = self.accepted_count;
        match asker {
            Asker::Core { core, inquiry } => self.post(core, Letter::Report(inquiry, report)),
            Asker::Thread(reply) => reply(*report),
        }
    }
}
