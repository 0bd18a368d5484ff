//! Drives one node as the runtime does. It gets a round only when the runtime would give it one, so a wake-up that
//! the node forgets to ask for leaves it stuck here too.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;
use ringmq::node::{Mail, Node, Now, SocketEffect, SocketId, Traveller};
use ringmq::store::{Completion, Disk, StoreError};

use super::network::{Link, LinkId};

pub enum Letter {
    Mail(Vec<Mail>),
    Accepted(LinkId),
    Moved(LinkId, Traveller),
    Disk(Completion),
    /// Steps of a clean stop.
    Quiet,
    Close,
}

struct Socket {
    link: LinkId,
    is_reading: bool,
    is_writing: bool,
}

pub struct Core {
    pub node: Node,
    pub inbox: VecDeque<Letter>,
    pub next_turn_ms: Option<u64>,
    /// Whether it has yet to report the stage of a stop that it was last asked for.
    pub owes_report: bool,
    pub arrival_count: usize,
    is_closing: bool,
    is_stopping: bool,
    sockets: BTreeMap<SocketId, Socket>,
}

/// All of `available`, or sometimes a part.
fn portion(available: usize, rng: &mut Rng) -> usize {
    if available > 1 && rng.u8(..4) == 0 { rng.usize(1..available) } else { available }
}

impl Core {
    pub fn new(node: Node) -> Self {
        let (inbox, sockets, owes_report, arrival_count, is_closing, is_stopping) = Default::default();
        Self { node, inbox, next_turn_ms: Some(0), owes_report, arrival_count, is_closing, is_stopping, sockets }
    }

    pub fn has_work(&self, links: &[Link], now: Now) -> bool {
        let is_ready = |socket: &Socket| {
            let link = &links[socket.link];
            (socket.is_reading && link.is_readable()) || (socket.is_writing && link.is_writable())
        };
        !self.inbox.is_empty()
            || self.next_turn_ms.is_some_and(|due_ms| due_ms <= now.mono_ms)
            || self.sockets.values().any(is_ready)
    }

    /// Returns the letters for other cores, in the order of posting.
    pub fn round(
        &mut self,
        links: &mut [Link],
        disk: &mut dyn Disk,
        now: Now,
        rng: &mut Rng,
    ) -> Result<Vec<(usize, Letter)>, StoreError> {
        for _ in 0..portion(self.inbox.len(), rng) {
            let letter = self.inbox.pop_front().unwrap();
            self.open(letter, now);
        }
        for id in self.sockets.keys().copied().collect::<Vec<_>>() {
            if rng.u8(..4) > 0 {
                self.read(id, links, now, rng);
            }
        }

        self.next_turn_ms = self.node.turn(now, disk)?;
        let mail = std::iter::from_fn(|| self.node.poll_mail());
        let mut posted: Vec<_> = mail.map(|(core, batch)| (core, Letter::Mail(batch))).collect();
        if !self.inbox.iter().any(|letter| matches!(letter, Letter::Quiet | Letter::Close)) {
            self.owes_report &= !if self.is_closing { self.node.is_closed() } else { self.node.is_quiet() };
        }

        let socket_count = self.sockets.len();
        self.apply_effects(links, &mut posted, now, rng);
        for id in self.sockets.keys().copied().collect::<Vec<_>>() {
            self.write(id, links, now, rng);
        }
        if self.sockets.len() < socket_count || self.node.wants_turn() {
            self.next_turn_ms = Some(now.mono_ms);
        }
        Ok(posted)
    }

    fn open(&mut self, letter: Letter, now: Now) {
        let (id, link) = match letter {
            Letter::Accepted(link) => (self.node.handle_accepted(0, ([127, 0, 0, 1], 1).into(), now), link),
            Letter::Moved(link, traveller) => {
                self.arrival_count += 1;
                (self.node.handle_arrived(traveller, now), link)
            }
            Letter::Mail(batch) => return self.node.handle_mail(batch, now),
            Letter::Disk(completion) => return self.node.handle_disk(completion),
            Letter::Quiet if std::mem::replace(&mut self.is_stopping, true) => return,
            Letter::Quiet => return self.node.begin_stop(now),
            Letter::Close => {
                self.is_closing = true;
                return self.node.close_store();
            }
        };
        let replaced = self.sockets.insert(id, Socket { link, is_reading: true, is_writing: true });
        assert!(replaced.is_none(), "{id:?} was given out twice");
    }

    fn apply_effects(&mut self, links: &mut [Link], posted: &mut Vec<(usize, Letter)>, now: Now, rng: &mut Rng) {
        while let Some((id, effect)) = self.node.poll_socket() {
            let socket = self.sockets.get_mut(&id).expect("an effect names an open socket");
            match effect {
                SocketEffect::Write => socket.is_writing = true,
                SocketEffect::Resume => socket.is_reading = true,
                SocketEffect::Close => {
                    socket.is_writing = true;
                    self.write(id, links, now, rng);
                    self.close(id, links, now);
                }
                SocketEffect::Move { core } => {
                    posted.push((core, Letter::Moved(socket.link, self.node.depart(id))));
                    self.sockets.remove(&id);
                }
            }
        }
    }

    fn read(&mut self, id: SocketId, links: &mut [Link], now: Now, rng: &mut Rng) {
        let socket = self.sockets.get_mut(&id).unwrap();
        let link = &mut links[socket.link];
        if !socket.is_reading || !link.is_readable() {
            return;
        }
        if self.node.wants_bytes(id) {
            if link.to_broker.is_empty() {
                return self.close(id, links, now);
            }
            let count = portion(link.to_broker.len(), rng);
            self.node.handle_bytes(id, link.to_broker.drain(..count).as_slice(), now);
        }
        socket.is_reading = self.node.wants_bytes(id);
    }

    fn write(&mut self, id: SocketId, links: &mut [Link], now: Now, rng: &mut Rng) {
        let socket = self.sockets.get_mut(&id).unwrap();
        let link = &mut links[socket.link];
        while socket.is_writing && link.is_writable() {
            let output = self.node.output(id);
            let (available, count) = (output.len(), portion(output.len(), rng));
            if available == 0 {
                socket.is_writing = false;
            } else if link.is_ended && rng.bool() {
                return self.close(id, links, now);
            } else {
                link.to_client.extend_from_slice(if link.is_abandoned { &[] } else { &output[..count] });
                self.node.handle_written(id, count);
                if count < available {
                    return;
                }
            }
        }
    }

    fn close(&mut self, id: SocketId, links: &mut [Link], now: Now) {
        if let Some(socket) = self.sockets.remove(&id) {
            links[socket.link].is_closed_by_broker = true;
            self.node.handle_closed(id, now);
            self.next_turn_ms = Some(now.mono_ms);
        }
    }
}
