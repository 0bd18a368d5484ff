//! A machine, its clients and the model, moved on together; and the checks that end every simulation.

use std::sync::LazyLock;

use fastrand::Rng;
use ringmq::config::{self, Config, Overrides, WhenFull};
use ringmq::offline::CopyError;
use ringmq::store::disk::FileName;
use ringmq::store::{StoreError, StoreOptions};

use crate::audit;
use crate::client::{Client, Settlement, Wish};
use crate::machine::Machine;
use crate::model::Model;
use crate::routes;

/// Longer than any delay, time to live or wait for room.
const IDLE_MS: u64 = 6000;

pub static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/simulator/broker.toml");
    config::load(Some(path.as_ref()), &Overrides::default()).unwrap().config
});

pub struct World {
    pub machine: Machine,
    pub model: Model,
    pub clients: Vec<Client>,
    pub rng: Rng,
    /// The shard, file and offset of a flipped bit.
    pub damage: Option<(usize, FileName, u64)>,
    /// How far the wall clock has been set back in all.
    set_back_ms: u64,
}

impl World {
    /// Every other client fails over. All are connected, and the queues of the virtual topic exist.
    pub fn new(mut rng: Rng, config: Config, options: StoreOptions, shard_count: usize, client_count: usize) -> Self {
        let mut model = Model::default();
        model.may_refuse = config.limits.when_full != WhenFull::Wait;
        let machine = Machine::new(config, options, shard_count, rng.fork());
        let clients = (0..client_count).map(|index| Client::new(index, index % 2 == 1)).collect();
        let mut world = Self { machine, model, clients, rng, damage: None, set_back_ms: 0 };
        world.machine.start().unwrap();
        world.reconnect();
        world.clients[0].create(&routes::named(routes::VIRTUAL_QUEUES));
        world.settle();
        world
    }

    pub fn exchange(&mut self) -> bool {
        let mut is_active = false;
        for client in &mut self.clients {
            is_active |= client.exchange(&mut self.machine, &mut self.model);
        }
        is_active
    }

    /// Returns whether anything happened.
    pub fn step(&mut self) -> bool {
        let is_active = self.exchange();
        let result = self.machine.step();
        self.exchange();
        result.map_or_else(|error| self.survive(&error), |has_stepped| has_stepped || is_active)
    }

    /// Runs until only time or an application can make more happen.
    pub fn settle(&mut self) {
        assert!((0..200_000).any(|_| !self.step()), "the broker spins");
    }

    pub fn pass(&mut self, time_ms: u64) {
        self.machine.pass(time_ms);
        self.model.elapsed_ms += time_ms;
    }

    pub fn step_wall_clock(&mut self, step_ms: i64) {
        trace!("the wall clock steps by {step_ms}");
        self.machine.now.wall_ms = self.machine.now.wall_ms.strict_add_signed(step_ms);
        self.model.elapsed_ms += step_ms.unsigned_abs();
        self.set_back_ms += step_ms.min(0).unsigned_abs();
    }

    /// The broker has stopped with an error, which must be the doing of a fault.
    fn survive(&mut self, error: &StoreError) -> bool {
        assert!(!error.to_string().contains("no storage space"), "a full disk stops the broker: {error}");
        self.excuse(error);
        let cuts_power = self.rng.bool();
        self.halt(cuts_power);
        self.start();
        true
    }

    fn excuse(&mut self, error: &StoreError) {
        trace!("the broker fails: {error}");
        match (error, self.damage) {
            (StoreError::Disk { cause, .. }, _) if cause.starts_with("simulated") => {}
            // A few starts use up the reserve of a full disk with such small segments.
            (StoreError::Disk { cause, .. }, _) if cause == "no storage space" => {
                self.machine.disks.iter_mut().for_each(|disk| disk.set_capacity(u64::MAX));
            }
            // The operator restores the file from a backup.
            (
                StoreError::Damaged { file, .. } | StoreError::UnknownFormat { file, .. },
                Some((shard, name, offset)),
            ) if *file == name => {
                self.machine.disks[shard].flip_bit(name, offset);
                self.damage = None;
            }
            _ => panic!("the broker fails: {error}"),
        }
    }

    pub fn halt(&mut self, cuts_power: bool) {
        trace!("the broker halts; power cut: {cuts_power}");
        self.machine.halt(cuts_power);
        self.exchange();
        self.model.note_restart();
    }

    /// Returns whether the stop was clean.
    pub fn stop(&mut self) -> bool {
        trace!("the broker is told to stop");
        self.exchange();
        self.clients.iter_mut().for_each(|client| client.disconnect(&mut self.machine, &mut self.model));
        let result = self.keeping_time(Machine::stop);
        result.as_ref().err().into_iter().for_each(|error| self.excuse(error));
        self.halt(false);
        result.is_ok()
    }

    pub fn start(&mut self) {
        while let Err(error) = self.keeping_time(Machine::start) {
            self.excuse(&error);
            self.halt(true);
        }
    }

    /// Whether or not the power lasts, it fails right after.
    pub fn reshard(&mut self, shard_count: usize, operations: u64) {
        trace!("the data moves to {shard_count} shards");
        match self.machine.reshard(shard_count, operations) {
            Ok(()) => self.damage = None,
            Err(CopyError::Read(error) | CopyError::Write(error)) => self.excuse(&error.cause),
        }
        self.halt(true);
    }

    pub fn cut_power(&mut self) {
        self.halt(true);
        self.start();
    }

    fn keeping_time<T>(&mut self, run: impl FnOnce(&mut Machine) -> T) -> T {
        let before_ms = self.machine.now.mono_ms;
        let result = run(&mut self.machine);
        self.model.elapsed_ms += self.machine.now.mono_ms - before_ms;
        result
    }

    /// Gets every client logged in, with no other link left open.
    pub fn reconnect(&mut self) {
        self.machine.links.iter_mut().for_each(|link| (link.is_stalled, link.is_ended) = (false, link.is_abandoned));
        for _ in 0..100 {
            self.settle();
            if self.clients.iter().all(|client| client.link().is_some()) {
                return;
            }
            for client in self.clients.iter_mut().filter(|client| client.link().is_none()) {
                client.connect(&mut self.machine, &mut self.model);
            }
            self.pass(100);
        }
        panic!("a client cannot log in");
    }

    /// The applications complete their transactions and consume all that comes, until nothing has for a long time.
    pub fn drain(&mut self) {
        let mut idle_ms = 0;
        for _ in 0..10_000 {
            self.reconnect();
            let delivery_count = self.model.delivery_count;
            for client in self.clients.iter_mut().filter(|client| client.is_open()) {
                client.complete(true, true, &mut self.model);
                for id in client.consumer_ids() {
                    client.take(id, usize::MAX, 0, &mut self.model);
                    client.settle(id, Settlement::Range, &mut self.model);
                }
            }
            if self.exchange() || self.model.delivery_count > delivery_count {
                idle_ms = 0;
            } else if idle_ms > IDLE_MS + self.set_back_ms {
                return;
            } else {
                self.pass(1500);
                idle_ms += 1500;
            }
        }
        panic!("the clients never run out of work");
    }

    /// Opens a consumer for every sink that has none, and returns whether all had one. `durables` is by client.
    fn read_everything(&mut self, durables: &[Wish]) -> bool {
        let queues = ["work.>", routes::RETRIED, "tight", routes::GROUPED, routes::EXCLUSIVE, routes::DEAD_LETTERS];
        let shared = queues.into_iter().chain([routes::VIRTUAL_QUEUES]).map(|name| (0, Wish::of(name)));
        let own = routes::OWN.into_iter().map(Wish::of).enumerate();
        let mut is_complete = true;
        for (index, wish) in shared.chain(own).chain(durables.iter().cloned().enumerate()) {
            let index = index % self.clients.len();
            let client = &mut self.clients[index];
            let is_same = |other: &Wish| {
                (&other.name, other.wants_red, other.is_durable) == (&wish.name, wish.wants_red, wish.is_durable)
            };
            if client.awaits_own_acks() {
                is_complete = false;
                client.disconnect(&mut self.machine, &mut self.model);
            } else if !client.has_consumer(is_same) {
                is_complete = false;
                // One that is still closing waits for room, which the others will make.
                if client.is_open() {
                    client.open_consumer(wish, &mut self.model);
                } else {
                    client.disconnect(&mut self.machine, &mut self.model);
                }
            }
        }
        is_complete
    }

    /// With no more faults, everything must drain, and nothing may be left behind.
    pub fn finish(&mut self, durables: &[Wish]) {
        trace!("the faults end");
        self.machine.lags.fill(0);
        self.machine.disks.iter_mut().for_each(|disk| disk.mend());
        self.drain();
        self.clients.iter().for_each(|client| client.check_not_starved(&self.model));
        for round in 0.. {
            if self.read_everything(durables) {
                break;
            }
            assert!(round < 10, "a client cannot open its consumers");
            self.drain();
        }
        self.model.check_nothing_is_lost();

        for client in &mut self.clients {
            client.check_all_is_answered();
            client.consumer_ids().into_iter().for_each(|id| client.close_consumer(id, false, &mut self.model));
            client.unsubscribe(&mut self.model);
            client.close(&mut self.model);
        }
        self.settle();
        self.clients.iter().for_each(Client::check_all_is_answered);
        self.audit();
        self.cut_power();
        self.audit();
    }

    fn audit(&mut self) {
        while let Err(error) = audit::check_is_empty(&mut self.machine) {
            self.survive(&error);
        }
    }
}
