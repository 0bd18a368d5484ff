//! One core's thread: it recovers its shard, and then drives its node for as long as the process lives.
//!
//! A round hands the node every input that has come, gives it one turn, and carries out the
//! effects. The busier the core, the more a round holds, and the less each message costs.

use std::{
    convert::Infallible,
    io,
    sync::{Arc, Barrier, OnceLock, mpsc::Sender},
    thread,
};

use super::{
    ServeError,
    clock::{Alarm, Clock},
    data_directory::DataDirectory,
    disk::RealDisk,
    executor::{self, IoPoll},
    freed_memory::FreedMemory,
    letter::{Event, Inbox, Letter, Stage},
    passwords::PasswordChecker,
    sockets::Sockets,
    tls::Tls,
};
use crate::{
    config::Config,
    node::{self, Node, Now, SocketEffect},
    security::Security,
    store::{Recovery, Store, StoreError, UnitReport},
};

/// With this many sockets to write to, it pays to start the disk first, at the price of a poll.
const WRITES_WORTH_OVERLAPPING: usize = 3;

/// What all the cores have in common.
pub struct Cores {
    pub inboxes: Vec<Arc<Inbox>>,
    pub config: Arc<Config>,
    passwords: PasswordChecker,
    /// Held here so that the lock lasts as long as any core can write.
    data_directory: DataDirectory,
    clock: Clock,
    supervisor: Sender<Event>,
    reports: Vec<OnceLock<UnitReport>>,
    recovered: Barrier,
}

impl Cores {
    /// Starts a core for each shard.
    pub fn spawn(
        config: Arc<Config>,
        security: &Arc<Security>,
        data_directory: DataDirectory,
        supervisor: Sender<Event>,
    ) -> io::Result<Arc<Self>> {
        let count = data_directory.shard_count();
        let cores = Arc::new(Self {
            inboxes: (0..count).map(|_| Arc::default()).collect(),
            config,
            passwords: PasswordChecker::spawn()?,
            data_directory,
            clock: Clock::start(),
            supervisor,
            reports: (0..count).map(|_| OnceLock::new()).collect(),
            recovered: Barrier::new(count),
        });
        for index in 0..count {
            let (cores, security) = (Arc::clone(&cores), Arc::clone(security));
            thread::Builder::new().name(format!("core-{index}")).spawn(move || {
                let Err(error) = cores.run(index, security);
                cores.tell_supervisor(Event::Failed(error));
            })?;
        }
        Ok(cores)
    }

    fn run(&self, index: usize, security: Arc<Security>) -> Result<Infallible, ServeError> {
        let count = self.inboxes.len();
        let executor = executor::build(count)?;
        let inbox = &self.inboxes[index];
        let completions = Arc::clone(inbox);
        let mut disk =
            RealDisk::new(self.data_directory.shard_path(index), move |done| completions.post(Letter::Disk(done)));
        let store = self.recover(index, &mut disk).map_err(|cause| self.store_failed(index, cause))?;
        let mut node = Node::new(Arc::clone(&self.config), index, count, store, self.clock.now());
        node.set_access(Arc::clone(&security.access));
        let (sockets, alarm) = (Sockets::new(Arc::clone(inbox)), Alarm::new(self.clock, inbox));
        let mut core =
            Core { cores: self, index, inbox, node, disk, sockets, security, alarm, goal: None, is_stopping: false };
        let Err(error) = executor.run(core.run());
        // Writes may be under way, so the executor and their buffers must last until the process ends.
        std::mem::forget((core, executor));
        Err(error)
    }

    /// If one core fails, the others wait here until the supervisor ends the process.
    fn recover(&self, index: usize, disk: &mut RealDisk) -> Result<Store, StoreError> {
        let count = self.inboxes.len();
        let recovery = Recovery::scan(disk, self.data_directory.fit(node::store_options(&self.config, count), count))?;
        self.reports[index].get_or_init(|| recovery.report());
        let reports: Vec<UnitReport> = self.reports.iter().map(|report| report.wait().clone()).collect();
        let store = recovery.finish(disk, &reports)?;
        self.recovered.wait();
        Ok(store)
    }

    fn store_failed(&self, index: usize, cause: StoreError) -> ServeError {
        ServeError::Store { path: self.data_directory.shard_path(index), cause }
    }

    fn tell_supervisor(&self, event: Event) {
        // Once the supervisor has returned, the process is about to end.
        _ = self.supervisor.send(event);
    }
}

struct Core<'cores> {
    cores: &'cores Cores,
    index: usize,
    inbox: &'cores Arc<Inbox>,
    node: Node,
    disk: RealDisk,
    sockets: Sockets,
    security: Arc<Security>,
    alarm: Alarm,
    /// The stage that the supervisor is waiting to hear of.
    goal: Option<Stage>,
    is_stopping: bool,
}

impl Core<'_> {
    async fn run(&mut self) -> Result<Infallible, ServeError> {
        let (io_poll, mut freed_memory) = (IoPoll::new()?, FreedMemory::default());
        loop {
            let now = self.cores.clock.now();
            for letter in self.inbox.take() {
                self.handle_letter(letter, now)?;
            }
            let read_bytes = self.sockets.read_round(&mut self.node, now);
            if self.node.is_short_of_memory() {
                freed_memory.return_after(read_bytes);
            }

            let next_turn_ms =
                self.node.turn(now, &mut self.disk).map_err(|cause| self.cores.store_failed(self.index, cause))?;
            while let Some((core, batch)) = self.node.poll_mail() {
                self.cores.inboxes[core].post(Letter::Mail(batch));
            }
            while let Some((check, ticket)) = self.node.poll_password_check() {
                self.cores.passwords.submit(check, ticket, self.inbox);
            }
            self.report_goal();
            let mut needs_turn = self.apply_socket_effects(now);
            if self.disk.take_has_submitted() && self.sockets.queued_write_count() >= WRITES_WORTH_OVERLAPPING {
                io_poll.wait().await?;
            }
            needs_turn |= self.sockets.write_round(&mut self.node, now) || self.node.wants_turn();

            match next_turn_ms {
                Some(due_ms) if due_ms <= now.mono_ms => needs_turn = true,
                Some(due_ms) => self.alarm.ring_by(due_ms),
                None => {}
            }
            // Either way I/O is polled, so a stream of mail cannot starve the sockets or the disk.
            if needs_turn || self.sockets.has_readable() || !self.inbox.is_empty() {
                io_poll.wait().await?;
            } else {
                self.inbox.wait().await;
            }
        }
    }

    fn handle_letter(&mut self, letter: Letter, now: Now) -> io::Result<()> {
        match letter {
            Letter::Mail(batch) => self.node.handle_mail(batch, now),
            Letter::Accepted { mut connection, listener, peer } => {
                if let Some(config) = &self.security.listeners[listener] {
                    connection.tls = Some(Box::new(Tls::new(Arc::clone(config), peer).map_err(io::Error::other)?));
                }
                self.sockets.insert(self.node.handle_accepted(listener, peer, now), connection)?;
            }
            Letter::Moved { connection, traveller } => {
                self.sockets.insert(self.node.handle_arrived(*traveller, now), connection)?;
            }
            Letter::Readable(socket) => self.sockets.handle_readable(socket),
            Letter::Writable(socket) => self.sockets.handle_writable(socket, &mut self.node, now),
            Letter::Disk(completion) => self.node.handle_disk(completion),
            Letter::Alarm => self.alarm.handle_rung(),
            Letter::Security(security) => {
                self.node.set_access(Arc::clone(&security.access));
                self.security = security;
            }
            Letter::PasswordChecked(ticket, is_match) => self.node.handle_password_checked(ticket, is_match, now),
            Letter::Reach(stage) => self.make_for(stage, now),
        }
        Ok(())
    }

    /// Returns whether a socket has left the node, which then needs another turn.
    fn apply_socket_effects(&mut self, now: Now) -> bool {
        let mut has_left = false;
        while let Some((socket, effect)) = self.node.poll_socket() {
            match effect {
                SocketEffect::Write => self.sockets.queue_write(socket),
                SocketEffect::Resume => self.sockets.resume_reading(socket),
                SocketEffect::Close => {
                    self.sockets.close(socket, &mut self.node, now);
                    has_left = true;
                }
                SocketEffect::Move { core } => {
                    if let Some(connection) = self.sockets.remove(socket) {
                        let traveller = Box::new(self.node.depart(socket));
                        self.cores.inboxes[core].post(Letter::Moved { connection, traveller });
                    }
                    has_left = true;
                }
            }
        }
        has_left
    }

    fn make_for(&mut self, stage: Stage, now: Now) {
        self.goal = Some(stage);
        match stage {
            Stage::Quiet if !self.is_stopping => {
                self.is_stopping = true;
                self.node.begin_stop(now);
            }
            Stage::Ready | Stage::Quiet => {}
            Stage::Closed => self.node.close_store(),
        }
    }

    fn report_goal(&mut self) {
        let reached = self.goal.take_if(|stage| match stage {
            Stage::Ready => self.node.is_ready(),
            Stage::Quiet => self.node.is_quiet(),
            Stage::Closed => self.node.is_closed(),
        });
        if reached.is_some() {
            self.cores.tell_supervisor(Event::Reached);
        }
    }
}
