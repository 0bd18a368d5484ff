//! Short stories that random work reaches only rarely. The model judges each step, and `finish` what is left.

use fastrand::Rng;
use ringmq::store::StoreOptions;
use ringmq::store::disk::FileName;

use crate::client::{Settlement, Wish};
use crate::model::Order;
use crate::routes;
use crate::world::{CONFIG, World};

const PLAIN: usize = 0;
const FAILOVER: usize = 1;
const OPTIONS: StoreOptions =
    StoreOptions { segment_bytes: 64 << 10, cache_bytes: 1 << 10, store_bytes_max: u64::MAX, temp_bytes_max: u64::MAX };

fn for_seeds(count: u64, shard_count: usize, story: impl Fn(&mut World)) {
    for seed in 0..count {
        println!("seed {seed}");
        let mut world = World::new(Rng::with_seed(seed), CONFIG.clone(), OPTIONS, shard_count, 2);
        story(&mut world);
        world.finish(&[]);
    }
}

fn large(address: &str) -> Order {
    Order { body_bytes: 3000, ..Order::to(address) }
}

impl World {
    fn send(&mut self, client: usize, order: Order) {
        self.clients[client].send(order, true, self.machine.now, &mut self.model);
    }

    fn open(&mut self, client: usize, wish: Wish) -> i64 {
        let consumer = self.clients[client].open_consumer(wish, &mut self.model);
        self.settle();
        consumer
    }

    fn consume(&mut self, client: usize, consumer: i64, how: Settlement) {
        self.clients[client].take(consumer, usize::MAX, 0, &mut self.model);
        self.clients[client].settle(consumer, how, &mut self.model);
    }

    fn complete(&mut self, client: usize) {
        self.clients[client].complete(true, true, &mut self.model);
    }

    fn run_until_answered(&mut self, client: usize) {
        while self.clients[client].unanswered_count() > 0 {
            assert!(self.step(), "a request gets no reply");
        }
    }

    /// The broker still gets all that the client has sent.
    fn cut_link(&mut self, client: usize) {
        self.exchange();
        self.clients[client].disconnect(&mut self.machine, &mut self.model);
    }

    /// Returns the queue, whose dead letters go to another shard, and its consumer.
    fn poison_towards_a_slow_disk(&mut self) -> (&'static str, i64) {
        let count = self.machine.disks.len();
        let home = |name: &str| routes::named(name).home_shard(count);
        let homes = ["own.0", "own.2", "work.a", "work.b"].map(|it| (it, home(it), home(&format!("DLQ.{it}"))));
        let (queue, _, slow) = homes.into_iter().find(|(_, own, other)| own != other).unwrap();
        let consumer = self.open(PLAIN, Wish::of(queue));
        self.send(PLAIN, Order::to(queue));
        self.settle();
        self.machine.lags[count + slow] = 255;
        self.consume(PLAIN, consumer, Settlement::Poison);
        (queue, consumer)
    }
}

#[test]
fn confirmed_messages_survive_power_loss_in_order() {
    for_seeds(4, 2, |world| {
        (0..20).for_each(|_| world.send(PLAIN, Order::to("own.0")));
        while world.clients[PLAIN].unanswered_count() > 10 {
            world.step();
        }
        world.cut_power();
    });
}

#[test]
fn a_job_that_fell_due_during_a_restart_reaches_every_queue_of_a_virtual_topic() {
    for_seeds(4, 4, |world| {
        world.send(PLAIN, Order { schedule: Some((100, 0)), ..Order::to("topic://VirtualTopic.v") });
        world.settle();
        world.halt(true);
        world.pass(1000);
        world.machine.lags[..4].fill_with(|| if world.rng.bool() { 250 } else { 0 });
        world.start();
    });
}

#[test]
fn a_subscriber_gets_a_resent_message_once() {
    for_seeds(2, 2, |world| {
        world.open(PLAIN, Wish::of("topic://news.a"));
        world.send(FAILOVER, Order::to("topic://news.a"));
        world.cut_link(FAILOVER);
        world.reconnect();
        assert_eq!(world.model.delivery_count, 1);
    });
}

#[test]
fn a_message_that_arrived_expired_is_not_revived_by_a_resend_after_the_clock_is_set_back() {
    for_seeds(1, 1, |world| {
        world.open(PLAIN, Wish::of("topic://news.a"));
        world.send(FAILOVER, Order { time_to_live_ms: Some(100), ..Order::to("topic://news.a") });
        world.cut_link(FAILOVER);
        world.pass(200);
        world.settle();
        world.step_wall_clock(-2000);
        world.reconnect();
        assert_eq!(world.model.delivery_count, 0);
    });
}

#[test]
fn sends_that_waited_for_room_keep_their_order_across_a_reconnect() {
    for_seeds(2, 2, |world| {
        world.send(PLAIN, large("tight"));
        world.settle();
        world.send(FAILOVER, Order::to("own.1,tight"));
        world.send(FAILOVER, Order::to("own.1"));
        world.cut_link(FAILOVER);
    });
}

#[test]
fn a_full_queue_holds_back_only_its_producer_and_the_ack_behind_a_send_lets_it_in() {
    for_seeds(4, 1, |world| {
        let consumer = world.open(PLAIN, Wish::of("tight"));
        world.send(PLAIN, large("tight"));
        world.settle();
        world.send(FAILOVER, Order::to("work.a"));
        world.run_until_answered(FAILOVER);

        world.send(PLAIN, large("tight"));
        world.consume(PLAIN, consumer, Settlement::Range);
        world.run_until_answered(PLAIN);
    });
}

#[test]
fn a_commit_also_makes_the_poison_acks_before_it_durable() {
    for_seeds(4, 4, |world| {
        let (queue, _) = world.poison_towards_a_slow_disk();
        world.clients[PLAIN].begin(false, &mut world.model);
        world.clients[PLAIN].send_in_transaction(Order::to(queue), world.machine.now, &mut world.model);
        world.complete(PLAIN);
        world.run_until_answered(PLAIN);
        world.cut_power();
    });
}

#[test]
fn a_poisoned_message_whose_move_a_crash_undoes_is_flagged_as_redelivered() {
    for_seeds(4, 4, |world| {
        let (_, consumer) = world.poison_towards_a_slow_disk();
        world.clients[PLAIN].close_consumer(consumer, false, &mut world.model);
        for _ in 0..60 {
            world.step();
            world.pass(1);
        }
        world.cut_power();
    });
}

#[test]
fn a_prepared_send_survives_any_number_of_later_ones_from_its_failover_producer() {
    for_seeds(1, 2, |world| {
        world.send(FAILOVER, Order::to("work.a"));
        world.clients[FAILOVER].begin(true, &mut world.model);
        world.clients[FAILOVER].send_in_transaction(Order::to("work.a"), world.machine.now, &mut world.model);
        for _end_and_prepare in 0..2 {
            world.complete(FAILOVER);
            world.settle();
        }
        // Each gap in the numbers that a queue sees takes a place in the resend filter.
        (0..140).for_each(|number| world.send(FAILOVER, Order::to(["work.b", "work.a"][number % 2])));
        world.settle();
    });
}

#[test]
fn a_group_whose_messages_are_on_disk_reaches_an_owner_with_a_small_window() {
    for_seeds(12, 1, |world| {
        for _ in 0..20 {
            let group = world.rng.choice([Some(0), Some(0), Some(1), None]).unwrap();
            world.send(PLAIN, Order { group, ..large("grouped") });
        }
        world.settle();
        world.open(PLAIN, Wish { prefetch: 1, ..Wish::of("grouped") });
        world.open(FAILOVER, Wish { prefetch: 1, ..Wish::of("grouped") });
    });
}

#[test]
fn a_groups_last_message_reaches_an_owner_that_was_full() {
    for_seeds(1, 1, |world| {
        let owner = world.open(PLAIN, Wish { prefetch: 1, ..Wish::of("grouped") });
        world.open(FAILOVER, Wish::of("grouped"));
        (0..2).for_each(|_| world.send(PLAIN, Order { group: Some(0), ..Order::to("grouped") }));
        world.settle();
        world.consume(PLAIN, owner, Settlement::Range);
        world.settle();
        assert_eq!(world.model.delivery_count, 2);
    });
}

#[test]
fn damage_after_a_reclaimed_segment_is_reported_in_the_file_that_has_it() {
    for_seeds(1, 1, |world| {
        let consumer = world.open(PLAIN, Wish::of("work.b"));
        for queue in ["work.a", "work.b", "work.a"] {
            world.send(PLAIN, Order { body_bytes: 40 << 10, ..Order::to(queue) });
            world.settle();
            world.consume(PLAIN, consumer, Settlement::Range);
        }
        world.drain();
        assert!(world.stop());
        world.machine.disks[0].flip_bit(FileName::Segment(3), 5000);
        world.damage = Some((0, FileName::Segment(3), 5000));
        world.start();
        assert!(world.damage.is_none(), "the damage goes unnoticed");
    });
}

#[test]
fn a_connection_that_moves_to_its_queues_core_keeps_its_order() {
    for_seeds(2, 4, |world| {
        world.open(FAILOVER, Wish::of("own.1"));
        for _ in 0..60 {
            world.send(PLAIN, Order::to("own.1"));
            world.step();
        }
        world.settle();
        assert!(world.machine.move_count() > 0);
    });
}

#[test]
fn on_a_full_disk_consumers_drain_the_queue_and_sends_resume() {
    for_seeds(2, 1, |world| {
        world.machine.disks[0].set_capacity(6 * OPTIONS.segment_bytes);
        while world.clients[PLAIN].unanswered_count() == 0 {
            world.send(PLAIN, large("work.a"));
            world.settle();
        }
        world.open(FAILOVER, Wish::of("work.a"));
        world.drain();
        world.clients[PLAIN].check_all_is_answered();
    });
}

#[test]
fn a_browser_waits_for_a_unit_that_is_under_way() {
    for_seeds(8, 4, |world| {
        let slow_disk = 4 + routes::named("work.b").home_shard(4);
        world.send(PLAIN, Order::to("work.a,work.b,own.2"));
        world.settle();
        world.machine.lags[slow_disk] = 255;
        world.send(PLAIN, Order::to("work.a,work.b,own.2"));
        (0..100).for_each(|_| _ = world.step());
        world.open(FAILOVER, Wish { is_browser: true, ..Wish::of("work.a") });
        assert_eq!(world.model.show_count, 2);
    });
}
