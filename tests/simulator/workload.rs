//! What one seed does: its settings, what the applications do, and the faults that strike meanwhile.
//!
//! Each seed leaves some features and faults out and favours a few destinations, so that the rest meet more often.

use std::time::Duration;

use fastrand::Rng;
use ringmq::config::WhenFull;
use ringmq::store::StoreOptions;

use crate::client::{Settlement, Wish};
use crate::model::Order;
use crate::routes;
use crate::world::{CONFIG, World};

#[derive(Clone, Copy, Debug)]
enum Action {
    Send,
    Burst,
    OpenConsumer,
    Browse,
    CloseConsumer,
    Consume,
    Poison,
    Transact,
    TransactXa,
    SendHuge,
    Request,
    OpenProducer,
    Unsubscribe,
    Close,
    Wait,
    Fault(Fault),
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    CutLink,
    StallLink,
    Lag,
    StepClock,
    Crash,
    CutPowerSoon,
    FailSync,
    FillDisk,
    Stop,
    Reshard,
}

/// Each with its weight, and the percentage of seeds that have it.
const ACTIONS: &[(Action, usize, u8)] = &[
    (Action::Send, 60, 100),
    (Action::Burst, 2, 40),
    (Action::OpenConsumer, 16, 100),
    (Action::Browse, 3, 40),
    (Action::CloseConsumer, 6, 80),
    (Action::Consume, 60, 95),
    (Action::Poison, 12, 50),
    (Action::Transact, 16, 60),
    (Action::TransactXa, 24, 50),
    (Action::SendHuge, 2, 3),
    (Action::Request, 8, 30),
    (Action::OpenProducer, 1, 30),
    (Action::Unsubscribe, 2, 30),
    (Action::Close, 2, 50),
    (Action::Wait, 12, 90),
    (Action::Fault(Fault::CutLink), 5, 60),
    (Action::Fault(Fault::StallLink), 4, 40),
    (Action::Fault(Fault::Lag), 4, 70),
    (Action::Fault(Fault::StepClock), 2, 30),
    (Action::Fault(Fault::Crash), 3, 70),
    (Action::Fault(Fault::CutPowerSoon), 3, 50),
    (Action::Fault(Fault::FailSync), 1, 30),
    (Action::Fault(Fault::FillDisk), 2, 20),
    (Action::Fault(Fault::Stop), 1, 40),
    (Action::Fault(Fault::Reshard), 1, 30),
];

struct Workload {
    world: World,
    rng: Rng,
    actions: Vec<Action>,
    targets: Vec<&'static str>,
    durables: Vec<Wish>,
    body_bytes_max: usize,
    /// How many more copies of huge messages it may make.
    huge_copy_count: usize,
}

/// Returns the world as it ends.
pub fn simulate(seed: u64) -> World {
    let mut workload = Workload::new(Rng::with_seed(seed));
    let steps_max = workload.pick(&[4, 12, 40]);
    for _ in 0..workload.rng.usize(50..400) {
        workload.act();
        _ = (0..workload.rng.usize(..steps_max)).all(|_| workload.world.step());
    }
    workload.world.finish(&workload.durables);
    workload.world
}

impl Workload {
    fn new(mut rng: Rng) -> Self {
        let mut config = CONFIG.clone();
        let milliseconds = Duration::from_millis;
        config.cleanup.destination_purge_period = rng.bool().then_some(milliseconds(20));
        config.cleanup.offline_durable_timeout = (rng.u8(..5) == 0).then_some(milliseconds(1500));
        config.cleanup.offline_durable_check_period = milliseconds(100);
        config.limits.when_full = match rng.u8(..8) {
            0 => WhenFull::Fail,
            1 => WhenFull::FailAfter(milliseconds(300)),
            _ => WhenFull::Wait,
        };
        let options = StoreOptions {
            segment_bytes: (16 << 10) << rng.u8(..3),
            cache_bytes: rng.choice([1 << 10, 8 << 10, 1 << 20]).unwrap(),
            store_bytes_max: if rng.u8(..8) == 0 { 16 << 10 } else { u64::MAX },
            ..StoreOptions::default()
        };
        let (shard_count, client_count) = (rng.usize(1..=4), rng.usize(2..=4));
        trace!("{shard_count} shards, {options:?}, {:?}, {:?}", config.cleanup, config.limits.when_full);

        let present = ACTIONS.iter().filter(|(.., percent)| rng.u8(..100) < *percent);
        let actions = present.flat_map(|&(action, weight, _)| std::iter::repeat_n(action, weight)).collect();
        let targets = (0..rng.usize(1..10)).map(|_| *rng.choice(routes::TARGETS).unwrap()).collect();
        let durable = |_| Wish {
            is_durable: true,
            wants_red: (rng.u8(..4) == 0).then_some(true),
            ..Wish::of(rng.choice(routes::TOPICS).unwrap())
        };
        let durables = (0..client_count).map(durable).collect();
        let body_bytes_max = rng.choice([16, 300, 3000]).unwrap();
        // A connection is not read while 8 MiB of its sends wait for room, and a transaction that is larger than the
        // store's limit waits for itself. Either holds a client up for good, as it should.
        let huge_copy_count = if options.store_bytes_max == u64::MAX { 7 } else { 0 };
        let world = World::new(rng.fork(), config, options, shard_count, client_count);
        Self { world, rng, actions, targets, durables, body_bytes_max, huge_copy_count }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    fn act(&mut self) {
        let index = self.rng.usize(..self.world.clients.len());
        let World { machine, model, clients, .. } = &mut self.world;
        match self.actions[self.rng.usize(..self.actions.len())] {
            Action::Fault(fault) => self.strike(fault, index),
            Action::Wait => {
                let time_ms = self.pick(&[1, 5, 30, 200, 1100]);
                self.world.pass(time_ms);
            }
            _ if clients[index].link().is_none() => clients[index].connect(machine, model),
            action if clients[index].is_open() => self.work(action, index),
            _ => {}
        }
    }

    fn work(&mut self, action: Action, index: usize) {
        let (mut order, rng) = (self.order(), &mut self.rng);
        let World { model, clients, .. } = &mut self.world;
        let client = &mut clients[index];
        match (action, rng.choice(client.consumer_ids())) {
            (Action::Send, _) => self.send(index, order),
            // Enough to move the connection to the destination's core.
            (Action::Burst, _) => (0..40).for_each(|_| self.send(index, order.clone())),
            // Enough to have a transaction staged.
            (Action::SendHuge, _) => {
                // A virtual topic has a copy of its own.
                let is_virtual = order.address.name().starts_with("VirtualTopic");
                let copy_count = routes::targets_of(&order.address, order.is_red).len() + usize::from(is_virtual);
                if let Some(left) = self.huge_copy_count.checked_sub(copy_count) {
                    self.huge_copy_count = left;
                    self.send(index, Order { body_bytes: 1100 << 10, ..order });
                }
            }
            (Action::Request, _) => {
                order.reply_to = client.reply_queue(model);
                self.send(index, order);
            }
            (Action::OpenConsumer, _) => self.open_consumer(index),
            (Action::Browse, _) => {
                let (name, prefetch) = (rng.choice(routes::SHARED).unwrap(), rng.i32(1..5));
                client.open_consumer(Wish { is_browser: true, prefetch, ..Wish::of(name) }, model);
            }
            (Action::CloseConsumer, Some(id)) => client.close_consumer(id, rng.bool(), model),
            (Action::Consume, Some(id)) => self.consume(index, id),
            (Action::Poison, Some(id)) => {
                client.take(id, 2, -1, model);
                client.settle(id, Settlement::Poison, model);
            }
            (Action::Transact | Action::TransactXa, _) if client.has_transaction() => {
                client.complete(rng.u8(..5) > 0, rng.u8(..4) > 0, model)
            }
            (Action::Transact, _) => client.begin(false, model),
            (Action::TransactXa, _) => client.begin(true, model),
            (Action::OpenProducer, _) => client.open_producer(&order.address),
            (Action::Unsubscribe, _) if !client.has_consumer(|wish| wish.is_durable) => client.unsubscribe(model),
            (Action::Close, _) => client.close(model),
            _ => {}
        }
    }

    fn order(&mut self) -> Order {
        let target = self.targets[self.rng.usize(..self.targets.len())];
        let mut order = Order {
            is_persistent: !self.one_in(5),
            is_red: self.rng.bool(),
            priority: self.pick(&[4, 4, 0, 9]),
            body_bytes: self.rng.usize(..self.body_bytes_max),
            group: (target == routes::GROUPED && !self.one_in(4)).then(|| self.rng.u8(..3)),
            ..Order::to(target)
        };
        let reaches_news = target.contains("news") || target == "split";
        match self.rng.u8(..12) {
            0 => order.time_to_live_ms = Some(self.pick(&[1, 100, 2000])),
            1 if !reaches_news => {
                order.is_persistent = true;
                order.schedule = Some((self.pick(&[1, 150, 2500]), self.pick(&[0, 0, 2])));
            }
            _ => {}
        }
        order
    }

    fn send(&mut self, index: usize, order: Order) {
        let World { machine, model, clients, .. } = &mut self.world;
        if clients[index].is_in_transaction() && self.rng.u8(..4) > 0 {
            clients[index].send_in_transaction(order, machine.now, model);
        } else {
            clients[index].send(order, self.rng.u8(..5) > 0, machine.now, model);
        }
    }

    /// Mostly for a destination that this seed sends to.
    fn open_consumer(&mut self, index: usize) {
        let order = self.order();
        let target = self.rng.choice(routes::targets_of(&order.address, true)).unwrap();
        let mut wish = match self.rng.u8(..8) {
            0 => Wish::of(routes::DEAD_LETTERS),
            1 => Wish::of(self.pick(routes::SHARED)),
            _ if !target.kind().is_topic() => Wish { name: target, ..Wish::of("") },
            2..5 => Wish::of(self.pick(routes::TOPICS)),
            _ => self.durables[index].clone(),
        };
        wish.prefetch = self.pick(&[0, 1, 1, 3, 100]);
        if routes::SHARED.contains(&wish.name.name()) {
            wish.priority = self.pick(&[0, 0, 5]);
            wish.wants_red = self.pick(&[None, None, Some(true), Some(false)]);
        }
        let owner = routes::OWN.iter().position(|&name| name == wish.name.name());
        let is_foreign = owner.is_some_and(|owner| owner % self.world.clients.len() != index);
        let client = &mut self.world.clients[index];
        let is_taken = client.has_consumer(|other| {
            (other.is_durable && wish.is_durable) || (owner.is_some() && other.name == wish.name)
        });
        if !is_foreign && !is_taken && client.consumer_ids().len() < 5 {
            client.open_consumer(wish, &mut self.world.model);
        }
    }

    fn consume(&mut self, index: usize, id: i64) {
        let (count, timeout_ms) = (self.pick(&[1, 2, 50]), self.pick(&[-1, 0, 20]));
        let how = self.pick(&[Settlement::Range, Settlement::Range, Settlement::SyncedRange, Settlement::Latest]);
        let World { machine, model, clients, .. } = &mut self.world;
        let client = &mut clients[index];
        for address in client.take(id, count, timeout_ms, model) {
            if !client.fails_over {
                client.send(Order { address, is_persistent: false, ..Order::to("") }, true, machine.now, model);
            }
        }
        match self.rng.u8(..5) {
            0 => {}
            1.. if client.is_in_transaction() => client.settle(id, Settlement::InTransaction, model),
            _ => client.settle(id, how, model),
        }
    }

    fn strike(&mut self, fault: Fault, index: usize) {
        trace!("fault: {fault:?}");
        let (world, rng) = (&mut self.world, &mut self.rng);
        let (shard, link) = (rng.usize(..world.machine.disks.len()), world.clients[index].link());
        let disk = &mut world.machine.disks[shard];
        match (fault, link) {
            (Fault::CutLink, Some(link)) => {
                world.exchange();
                world.clients[index].disconnect(&mut world.machine, &mut world.model);
                let link = &mut world.machine.links[link];
                link.to_broker.truncate(rng.usize(..=2 * link.to_broker.len()));
                // A failover client takes its connection over from a link that the broker thinks is alive.
                link.is_ended = !world.clients[index].fails_over || rng.bool();
            }
            (Fault::StallLink, Some(link)) => world.machine.links[link].is_stalled ^= true,
            (Fault::CutLink | Fault::StallLink, None) => {}
            (Fault::Lag, _) => world.machine.lags.fill_with(|| if rng.u8(..4) == 0 { 240 } else { 0 }),
            (Fault::StepClock, _) => world.step_wall_clock(rng.i64(-2000..4000)),
            (Fault::CutPowerSoon, _) => disk.cut_power_after(rng.u64(..8)),
            (Fault::FailSync, _) => disk.fail_sync_after(rng.u64(..4)),
            (Fault::FillDisk, _) => {
                world.model.may_defer_moves = true;
                let floor_bytes = 6 * world.machine.store_options.segment_bytes;
                disk.set_capacity(if rng.bool() { disk.used_bytes().max(floor_bytes) } else { u64::MAX });
            }
            (Fault::Crash, _) => {
                world.halt(rng.u8(..4) > 0);
                self.restart(shard);
            }
            (Fault::Reshard, _) => {
                world.halt(rng.bool());
                world.reshard(rng.usize(1..=4), if rng.bool() { rng.u64(..12) } else { u64::MAX });
                self.restart(0);
            }
            (Fault::Stop, _) => {
                // Damage to the last batch before a crash looks like a torn write. After a clean stop it cannot.
                if world.stop() && world.damage.is_none() && rng.bool() {
                    let files = world.machine.disks[shard].files().filter(|(_, content)| !content.is_empty());
                    let (name, content) = rng.choice(files.collect::<Vec<_>>()).unwrap();
                    // Most of a block is padding.
                    let offset = ((rng.usize(..content.len()) & !4095) + rng.usize(..400)).min(content.len() - 1);
                    trace!("a bit flips at {offset} in {name} of shard {shard}");
                    world.machine.disks[shard].flip_bit(name, offset as u64);
                    world.damage = Some((shard, name, offset as u64));
                }
                self.restart(shard);
            }
        }
    }

    /// The power may fail again during recovery.
    fn restart(&mut self, shard: usize) {
        if self.one_in(3) {
            self.world.machine.disks[shard].cut_power_after(self.rng.u64(..20));
        }
        let downtime_ms = self.pick(&[0, 10, 3000]);
        self.world.pass(downtime_ms);
        self.world.start();
    }
}
