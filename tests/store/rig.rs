//! A store with its disk and clock.

use bytes::Bytes;
use ringmq::message::{BodyKind, Destination, Draft, Message};
use ringmq::store::disk::FileName;
use ringmq::store::simulated_disk::SimulatedDisk;
use ringmq::store::{ListId, Put, Recovery, Seq, Store, StoreError, StoreEvent, StoreOptions};

pub const SEGMENT_BYTES: u64 = 64 << 10;
pub const PERSISTENT: Put = Put {
    persistent: true,
    due_ms: 0,
    priority: 4,
    redeliveries: 0,
    hidden_until_synced: false,
    may_linger: false,
    origin: None,
};
pub const TRANSIENT: Put = Put { persistent: false, ..PERSISTENT };

pub fn options() -> StoreOptions {
    StoreOptions { segment_bytes: SEGMENT_BYTES, cache_bytes: 32 << 10, ..StoreOptions::default() }
}

/// A message that differs for each `tag`, with a body of at least `size` bytes.
pub fn message(tag: u64, size: usize) -> Message {
    let body = tag.to_le_bytes().repeat(size / 8 + 1);
    Draft::new(&Destination::queue("q")).body(BodyKind::Bytes, &body).build()
}

/// Recovers the shards of one broker.
pub fn recover(disks: &mut [&mut SimulatedDisk], options: StoreOptions) -> Result<Vec<Store>, StoreError> {
    let scans: Vec<_> = disks.iter_mut().map(|disk| Recovery::scan(*disk, options)).collect::<Result<_, _>>()?;
    let reports: Vec<_> = scans.iter().map(Recovery::report).collect();
    scans.into_iter().zip(disks).map(|(scan, disk)| scan.finish(*disk, &reports)).collect()
}

/// Starts the shards of one broker again, on whatever their disks hold.
pub fn restart_all(rigs: &mut [Rig]) -> Result<(), StoreError> {
    let options = rigs[0].options;
    let stores = recover(&mut rigs.iter_mut().map(|rig| &mut rig.disk).collect::<Vec<_>>(), options)?;
    for (rig, store) in rigs.iter_mut().zip(stores) {
        rig.store = store;
        rig.events.clear();
    }
    Ok(())
}

pub struct Rig {
    pub store: Store,
    pub disk: SimulatedDisk,
    pub options: StoreOptions,
    pub now_ms: u64,
    pub events: Vec<StoreEvent>,
}

impl Rig {
    pub fn new(seed: u64, options: StoreOptions) -> Self {
        let mut disk = SimulatedDisk::new(seed);
        let store = recover(&mut [&mut disk], options).unwrap().remove(0);
        Self { store, disk, options, now_ms: 0, events: Vec::new() }
    }

    /// A rig with one durable list, named `q`.
    pub fn with_list(options: StoreOptions) -> (Self, ListId) {
        let mut rig = Self::new(1, options);
        let list = rig.create("q");
        (rig, list)
    }

    pub fn create(&mut self, name: &str) -> ListId {
        self.store.create_list(Some(Bytes::from(name.to_owned())))
    }

    pub fn list(&self, name: &str) -> ListId {
        self.store.lists().find(|(_, descriptor)| *descriptor == name).expect("the list exists").0
    }

    pub fn seqs(&self, list: ListId) -> Vec<Seq> {
        self.store.entries_from(list, 0).map(|entry| entry.seq()).collect()
    }

    /// Puts messages whose tag is their number, for `assert_bodies`.
    pub fn fill(&mut self, lists: &[ListId], count: usize, size: usize, put: Put) -> Vec<Seq> {
        (0..count).map(|_| self.store.put(lists, &message(self.store.next_seq(), size), put)).collect()
    }

    pub fn assert_bodies(&mut self, list: ListId, size: usize) {
        for seq in self.seqs(list) {
            assert_eq!(self.read(list, seq).bytes(), message(seq, size).bytes(), "message {seq}");
        }
    }

    pub fn turn(&mut self) -> Option<u64> {
        let wake_at_ms = self.store.turn(self.now_ms, &mut self.disk);
        self.events.extend(std::iter::from_fn(|| self.store.poll_event()));
        wake_at_ms
    }

    /// A turn, then a completion or a jump to the next timer. Returns `false` if there was neither.
    pub fn step(&mut self) -> bool {
        let wake_at_ms = self.turn();
        if let Some(completion) = self.disk.complete_one() {
            self.store.handle_completion(completion);
            return true;
        }
        self.now_ms = self.now_ms.max(wake_at_ms.unwrap_or(0));
        wake_at_ms.is_some()
    }

    pub fn run_until(&mut self, is_done: impl Fn(&Self) -> bool) {
        for _ in 0..100_000 {
            if is_done(self) {
                return;
            }
            assert!(self.step() || is_done(self), "the store went idle too soon: {:?}", self.failure());
        }
        panic!("the store never got there");
    }

    /// Runs until the store wants no more turns.
    pub fn settle(&mut self) {
        assert!((0..100_000).any(|_| !self.step()), "the store never comes to rest");
    }

    pub fn sync(&mut self) {
        let mark = self.store.request_sync();
        self.run_until(|rig| rig.store.synced() >= mark);
    }

    /// Syncs, and lets the upkeep that is due now finish.
    pub fn catch_up(&mut self) {
        self.sync();
        self.run_until(|rig| rig.disk.in_flight() == 0);
        while self.turn().is_some_and(|at_ms| at_ms <= self.now_ms) || self.disk.in_flight() > 0 {
            self.step();
        }
    }

    pub fn read(&mut self, list: ListId, seq: Seq) -> Message {
        self.store.load(list, &[seq]);
        self.run_until(|rig| rig.store.message(seq).is_some());
        self.store.message(seq).unwrap().clone()
    }

    pub fn restart(&mut self) -> Result<(), StoreError> {
        self.disk.cut_power();
        restart_all(std::slice::from_mut(self))
    }

    pub fn failure(&self) -> Option<&StoreError> {
        self.events.iter().find_map(|event| if let StoreEvent::Failed(error) = event { Some(error) } else { None })
    }

    /// Where the first copy of this message lies.
    pub fn find(&self, message: &Message) -> (FileName, u64) {
        let bytes = &message.bytes()[..];
        let search = |(name, content): (FileName, &[u8])| {
            Some((name, content.windows(bytes.len()).position(|window| window == bytes)? as u64))
        };
        self.disk.files().find_map(search).expect("the message is on disk")
    }
}
