//! A broker on a simulated machine: real nodes, with fake disks, links and clocks. One seed decides every delay.

mod core;
mod network;

use std::sync::{Arc, mpsc};

use fastrand::Rng;
pub use network::{Link, LinkId};
use ringmq::config::Config;
use ringmq::node::{Mail, Node, Now};
use ringmq::offline::{self, CopyError};
use ringmq::shard::{Asker, Question, Report};
use ringmq::store::simulated_disk::SimulatedDisk;
use ringmq::store::{Recovery, StoreError, StoreOptions};

use self::core::{Core, Letter};

pub const START_WALL_MS: u64 = 1_800_000_000_000;
/// A broker that takes this many steps with no new input and no time passing is spinning.
const STEPS_MAX: usize = 200_000;

pub struct Machine {
    pub config: Arc<Config>,
    pub store_options: StoreOptions,
    pub disks: Vec<SimulatedDisk>,
    pub links: Vec<Link>,
    pub now: Now,
    /// The odds, out of 256, that each core and then each disk passes its turn up.
    pub lags: Vec<u8>,
    /// Empty while the broker is down.
    cores: Vec<Core>,
    rng: Rng,
}

impl Machine {
    pub fn new(config: Config, store_options: StoreOptions, shard_count: usize, mut rng: Rng) -> Self {
        // A new log draws its salt from the thread's generator.
        fastrand::seed(rng.u64(..));
        Self {
            config: Arc::new(config),
            store_options,
            disks: (0..shard_count).map(|_| SimulatedDisk::new(rng.u64(..))).collect(),
            links: Vec::new(),
            now: Now { wall_ms: START_WALL_MS, mono_ms: 0 },
            lags: vec![0; 2 * shard_count],
            cores: Vec::new(),
            rng,
        }
    }

    /// Recovers every shard, and runs the nodes until they may take clients.
    pub fn start(&mut self) -> Result<(), StoreError> {
        let scans = self.disks.iter_mut().map(|disk| Recovery::scan(disk, self.store_options));
        let scans: Vec<_> = scans.collect::<Result<_, _>>()?;
        let reports: Vec<_> = scans.iter().map(Recovery::report).collect();
        for (index, (scan, disk)) in scans.into_iter().zip(&mut self.disks).enumerate() {
            let store = scan.finish(disk, &reports)?;
            self.cores.push(Core::new(Node::new(self.config.clone(), index, reports.len(), store, self.now)));
        }
        self.run_until("start", |cores| cores.iter().all(|core| core.node.is_ready()))
    }

    /// A clean stop, in the supervisor's stages.
    pub fn stop(&mut self) -> Result<(), StoreError> {
        for letter in [|| Letter::Quiet, || Letter::Quiet, || Letter::Close] {
            for core in &mut self.cores {
                core.inbox.push_back(letter());
                core.owes_report = true;
            }
            self.run_until("stop", |cores| cores.iter().all(|core| !core.owes_report))?;
        }
        Ok(())
    }

    /// Moves the data of a broker that is down to new disks. The power fails after `operations` on one of them.
    pub fn reshard(&mut self, shard_count: usize, operations: u64) -> Result<(), CopyError> {
        let mut disks: Vec<_> = (0..shard_count).map(|_| SimulatedDisk::new(self.rng.u64(..))).collect();
        disks[self.rng.usize(..shard_count)].cut_power_after(operations);
        offline::reshard(&mut self.disks, &mut disks, self.store_options)?;
        (self.disks, self.lags) = (disks, vec![0; 2 * shard_count]);
        Ok(())
    }

    /// The process ends. Unless the power is cut too, what it wrote without a sync stays, for now.
    pub fn halt(&mut self, cuts_power: bool) {
        self.cores.clear();
        self.links.iter_mut().for_each(|link| link.is_closed_by_broker = true);
        self.disks.iter_mut().for_each(if cuts_power { SimulatedDisk::cut_power } else { SimulatedDisk::kill });
    }

    fn run_until(&mut self, goal: &str, is_reached: impl Fn(&[Core]) -> bool) -> Result<(), StoreError> {
        let limit_ms = self.now.mono_ms + 60_000;
        for _ in 0..STEPS_MAX {
            if is_reached(&self.cores) {
                return Ok(());
            }
            if !self.step()? {
                let due_ms = self.next_turn_ms().filter(|&due_ms| due_ms < limit_ms);
                self.pass(due_ms.unwrap_or_else(|| panic!("the broker is stuck in its {goal}")) - self.now.mono_ms);
                // These segments are so small that a few batches use a full disk's reserve up. The operator helps.
                if self.now.mono_ms + 50_000 > limit_ms {
                    self.disks.iter_mut().for_each(|disk| disk.set_capacity(u64::MAX));
                }
            }
        }
        panic!("the broker spins in its {goal}");
    }

    /// Runs until only time or a client can give the broker more to do.
    pub fn settle(&mut self) -> Result<(), StoreError> {
        for _ in 0..STEPS_MAX {
            if !self.step()? {
                return Ok(());
            }
        }
        panic!("the broker spins");
    }

    /// Gives one core a round, or finishes one disk operation. Returns whether there was any to choose from.
    pub fn step(&mut self) -> Result<bool, StoreError> {
        let count = self.cores.len();
        let has_work = |&actor: &usize| match actor.checked_sub(count) {
            None => self.cores[actor].has_work(&self.links, self.now),
            Some(disk) => self.disks[disk].in_flight() > 0,
        };
        let first = self.rng.usize(..2 * count);
        let Some(actor) = (first..2 * count).chain(0..first).find(has_work) else { return Ok(false) };
        if self.rng.u8(..) < self.lags[actor] {
            return Ok(true);
        }
        if let Some(index) = actor.checked_sub(count) {
            let power_cut = || StoreError::Disk { action: "go on".into(), cause: "simulated power cut".into() };
            self.cores[index].inbox.push_back(Letter::Disk(self.disks[index].complete_one().ok_or_else(power_cut)?));
        } else {
            let posted = self.cores[actor].round(&mut self.links, &mut self.disks[actor], self.now, &mut self.rng)?;
            posted.into_iter().for_each(|(core, letter)| self.cores[core].inbox.push_back(letter));
        }
        Ok(true)
    }

    pub fn connect(&mut self) -> LinkId {
        let (link, core) = (self.links.len(), self.rng.usize(..self.cores.len()));
        self.links.push(Link::default());
        self.cores[core].inbox.push_back(Letter::Accepted(link));
        link
    }

    /// Puts an operator's question to every core, and returns the reports.
    pub fn ask(&mut self, question: &Question) -> Vec<Report> {
        let (sender, reports) = mpsc::channel();
        for core in &mut self.cores {
            let sender = sender.clone();
            let asker = Asker::Thread(Box::new(move |report| sender.send(report).unwrap()));
            core.inbox.push_back(Letter::Mail(vec![Mail::ask(asker, question.clone())]));
        }
        self.settle().unwrap();
        reports.try_iter().collect()
    }

    pub fn pass(&mut self, time_ms: u64) {
        self.now = Now { wall_ms: self.now.wall_ms + time_ms, mono_ms: self.now.mono_ms + time_ms };
    }

    pub fn next_turn_ms(&self) -> Option<u64> {
        self.cores.iter().filter_map(|core| core.next_turn_ms).min()
    }

    /// Lets every timer run out, which leaves a broker without clients with nothing to do.
    pub fn run_down(&mut self) -> Result<(), StoreError> {
        for _ in 0..1000 {
            self.settle()?;
            let Some(due_ms) = self.next_turn_ms() else {
                assert!(self.cores.iter().all(|core| core.node.is_quiet()), "an idle node is not quiet");
                return Ok(());
            };
            self.pass(due_ms - self.now.mono_ms);
        }
        panic!("an idle broker keeps asking for turns");
    }

    /// How often a connection has moved to another core since the start.
    pub fn move_count(&self) -> usize {
        self.cores.iter().map(|core| core.arrival_count).sum()
    }
}
