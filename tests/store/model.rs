//! Random work on several shards, with crashes at any step, checked against a plain model.
//!
//! `STORE_SEEDS=first..end` runs other seeds.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use fastrand::Rng;
use ringmq::store::{
    EntryState, ListId, LogMark, Origin, PartId, Put, Seq, ShardSet, StoreEvent, StoreOptions, UnitId,
};

use crate::rig::{PERSISTENT, Rig, message, restart_all};

/// A list's name, which its descriptor carries.
type Name = u64;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Stored {
    tag: u64,
    size: usize,
    redeliveries: u16,
}

#[derive(Clone, Debug)]
enum Change {
    Describe(Name, u8),
    Delete(Name),
    Put(Vec<Name>, Seq, Stored, Option<Origin>),
    Remove(Name, Seq),
    Count(Name, Seq, u16),
}

/// What a restart should find.
#[derive(Clone, Debug, Default)]
struct Durable {
    lists: BTreeMap<Name, (u8, BTreeMap<Seq, Stored>)>,
    origins: Vec<Origin>,
}

impl Durable {
    fn apply(&mut self, change: &Change) {
        match change {
            Change::Describe(name, version) => self.lists.entry(*name).or_default().0 = *version,
            Change::Delete(name) => _ = self.lists.remove(name),
            Change::Put(names, seq, stored, origin) => {
                names.iter().for_each(|name| _ = self.lists.get_mut(name).unwrap().1.insert(*seq, *stored));
                self.origins.extend(origin);
            }
            Change::Remove(name, seq) => _ = self.lists.get_mut(name).unwrap().1.remove(seq),
            Change::Count(name, seq, count) => {
                self.lists.get_mut(name).unwrap().1.entry(*seq).and_modify(|stored| stored.redeliveries = *count);
            }
        }
    }

    fn matches(&self, rig: &Rig) -> bool {
        rig.store.lists().count() == self.lists.len()
            && rig.store.lists().zip(&self.lists).all(|((list, found), (&name, (version, entries)))| {
                *found == descriptor(name, *version)
                    && rig.store.len(list) == entries.len()
                    && rig.store.entries_from(list, 0).zip(entries).all(|(entry, (&seq, stored))| {
                        let counts = [stored.redeliveries, stored.redeliveries.max(1)];
                        entry.seq() == seq && counts.contains(&entry.redeliveries())
                    })
            })
    }
}

fn descriptor(name: Name, version: u8) -> Bytes {
    Bytes::from(format!("{name}/{version}"))
}

/// Changes that a crash keeps whole or not at all.
struct Step {
    unit: Option<usize>,
    changes: Vec<Change>,
}

struct LiveList {
    id: ListId,
    /// Each entry, and whether it is persistent.
    entries: BTreeMap<Seq, (Stored, bool)>,
}

#[derive(Default)]
struct Shard {
    at_start: Durable,
    steps: Vec<Step>,
    /// Each requested sync, with the number of steps before it.
    syncs: Vec<(LogMark, usize)>,
    live: BTreeMap<Name, LiveList>,
    delivered: BTreeSet<(Name, Seq)>,
}

struct Part {
    shard: usize,
    id: PartId,
    mark: LogMark,
    /// An origin that shows after a restart whether the part counted.
    witness: Origin,
    removes: Vec<(Name, Seq)>,
    is_committed: bool,
    is_released: bool,
}

struct World {
    rng: Rng,
    rigs: Vec<Rig>,
    shards: Vec<Shard>,
    units: Vec<(UnitId, Vec<Part>)>,
    next_tag: u64,
    /// Out of 100 messages, how many consumers pass over.
    stuck_share: u64,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let options =
            StoreOptions { segment_bytes: 16 << rng.u32(10..13), cache_bytes: rng.u64(..40_000), ..Default::default() };
        let rigs: Vec<_> = (0..rng.usize(1..4)).map(|_| Rig::new(rng.u64(..), options)).collect();
        let shards = rigs.iter().map(|_| Shard::default()).collect();
        Self { stuck_share: rng.u64(..30), rng, rigs, shards, units: Vec::new(), next_tag: 0 }
    }

    fn fresh_tag(&mut self) -> u64 {
        self.next_tag += 1;
        self.next_tag
    }

    fn pick_list(&mut self, shard: usize) -> Option<(Name, ListId)> {
        self.rng.choice(&self.shards[shard].live).map(|(&name, list)| (name, list.id))
    }

    fn record(&mut self, shard: usize, changes: impl IntoIterator<Item = Change>) {
        self.shards[shard].steps.extend(changes.into_iter().map(|change| Step { unit: None, changes: vec![change] }));
    }

    fn create(&mut self, shard: usize) {
        let name = self.fresh_tag();
        let id = self.rigs[shard].store.create_list(Some(descriptor(name, 0)));
        self.shards[shard].live.insert(name, LiveList { id, entries: BTreeMap::new() });
        self.record(shard, [Change::Describe(name, 0)]);
    }

    fn put(&mut self, shard: usize, witness: Option<Origin>) -> Option<Change> {
        let picks = if self.rng.u8(..4) == 0 { 3 } else { 1 };
        let lists: BTreeMap<_, _> = (0..picks).filter_map(|_| self.pick_list(shard)).collect();
        let size = match self.rng.u8(..100) {
            0 => self.rng.usize(..40_000),
            1..20 => self.rng.usize(..3000),
            _ => self.rng.usize(..200),
        };
        let stored = Stored { tag: self.fresh_tag(), size, redeliveries: 0 };
        let persistent = witness.is_some() || self.rng.u8(..4) > 0;
        // So few sends per producer keep the filter exact.
        let origin = witness.or((persistent && self.rng.bool()).then(|| origin_of(stored.tag)));
        let put = Put { persistent, origin, hidden_until_synced: self.rng.bool(), ..PERSISTENT };
        let ids: Vec<_> = lists.values().copied().collect();
        let seq = self.rigs[shard].store.put(&ids, &message(stored.tag, size), put);
        for name in lists.keys() {
            self.shards[shard].live.get_mut(name).unwrap().entries.insert(seq, (stored, persistent));
        }
        persistent.then(|| Change::Put(lists.into_keys().collect(), seq, stored, origin))
    }

    /// Removes some entries in the store, but not yet in `live`.
    fn remove(&mut self, shard: usize) -> Vec<(Name, Seq)> {
        let Some((name, id)) = self.pick_list(shard) else { return Vec::new() };
        let takes_stuck = self.rng.u8(..20) == 0;
        let entries = self.shards[shard].live[&name].entries.iter();
        let wanted = entries.filter(|(_, (stored, _))| takes_stuck || stored.tag * 37 % 100 >= self.stuck_share);
        let seqs: Vec<_> = wanted.skip(self.rng.usize(..2)).take(self.rng.usize(1..8)).map(|(&seq, _)| seq).collect();
        assert_eq!(self.rigs[shard].store.remove(id, &seqs), seqs.len());
        seqs.into_iter().map(|seq| (name, seq)).collect()
    }

    fn forget(&mut self, shard: usize, removed: &[(Name, Seq)]) -> Vec<Change> {
        for (name, seq) in removed {
            self.shards[shard].live.entry(*name).and_modify(|list| _ = list.entries.remove(seq));
        }
        removed.iter().map(|&(name, seq)| Change::Remove(name, seq)).collect()
    }

    fn group(&mut self, shard: usize) {
        self.rigs[shard].store.begin_group(self.rng.usize(..2000));
        let removed = self.remove(shard);
        let mut changes = self.forget(shard, &removed);
        changes.extend((0..3).filter_map(|_| self.put(shard, None)));
        self.rigs[shard].store.end_group();
        self.shards[shard].steps.push(Step { unit: None, changes });
    }

    fn begin_unit(&mut self, first: usize) {
        let shards: ShardSet = (0..self.rigs.len()).filter(|&shard| shard == first || self.rng.bool()).collect();
        let unit = UnitId { epoch: self.rigs[0].store.epoch(), core: first as u16, number: self.units.len() as u64 };
        let mut parts = Vec::new();
        for shard in shards.iter() {
            let witness = origin_of(self.fresh_tag());
            let id = self.rigs[shard].store.begin_part(unit, shards, self.rng.usize(..2000));
            let removes = self.remove(shard);
            let mut changes: Vec<_> = removes.iter().map(|&(name, seq)| Change::Remove(name, seq)).collect();
            changes.extend([Some(witness), None].into_iter().filter_map(|witness| self.put(shard, witness)));
            self.rigs[shard].store.end_part();
            self.shards[shard].steps.push(Step { unit: Some(self.units.len()), changes });
            let mark = self.rigs[shard].store.request_sync();
            parts.push(Part { shard, id, mark, witness, removes, is_committed: false, is_released: false });
        }
        self.units.push((unit, parts));
    }

    /// Takes one part of one unit a step further, if the protocol allows.
    fn advance_unit(&mut self, index: usize, part: usize) {
        let (unit, parts) = &mut self.units[index];
        let is_durable = parts.iter().all(|part| self.rigs[part.shard].store.synced() >= part.mark);
        let is_noted = parts.iter().all(|part| self.rigs[part.shard].events.contains(&StoreEvent::Noted(*unit)));
        let part = &mut parts[part];
        if is_durable && !std::mem::replace(&mut part.is_committed, true) {
            self.rigs[part.shard].store.commit_part(part.id);
            let (shard, removes) = (part.shard, std::mem::take(&mut part.removes));
            self.forget(shard, &removes);
        } else if is_noted && !std::mem::replace(&mut part.is_released, true) {
            self.rigs[part.shard].store.release_part(part.id);
        }
    }

    fn advance_units(&mut self, chance: f64) {
        for index in 0..self.units.len() {
            for part in 0..self.units[index].1.len() {
                if !self.units[index].1[part].is_released && self.rng.f64() < chance {
                    self.advance_unit(index, part);
                }
            }
        }
    }

    fn deliver(&mut self, shard: usize, name: Name, id: ListId) {
        let Some((&seq, &(stored, _))) = self.rng.choice(&self.shards[shard].live[&name].entries) else { return };
        let store = &mut self.rigs[shard].store;
        let entry = store.entry(id, seq).unwrap();
        let Some(found) = store.message(seq) else { return store.load(id, &[seq, seq + 1, seq + 2]) };
        assert_eq!(found.bytes(), message(stored.tag, stored.size).bytes());
        if entry.state() != EntryState::Held && store.may_deliver(id, entry) {
            self.shards[shard].delivered.insert((name, seq));
        }
    }

    /// The consumers give everything back.
    fn retract(&mut self, shard: usize, name: Name, id: ListId) {
        let returned: Vec<_> = self.shards[shard].delivered.range((name, 0)..(name + 1, 0)).copied().collect();
        for (_, seq) in returned {
            if let Some((stored, _)) = self.shards[shard].live.get_mut(&name).unwrap().entries.get_mut(&seq) {
                stored.redeliveries += 1;
                let count = stored.redeliveries;
                self.rigs[shard].store.set_redeliveries(id, seq, count);
                self.record(shard, [Change::Count(name, seq, count)]);
            }
        }
        self.rigs[shard].store.retract_mark(id);
    }

    fn act(&mut self) {
        let shard = self.rng.usize(..self.rigs.len());
        while let Some(bare) = self.shards.iter().position(|shard| shard.live.is_empty()) {
            self.create(bare);
        }
        let (name, id) = self.pick_list(shard).unwrap();
        match self.rng.u16(..400) {
            0..3 if self.shards[shard].live.len() < 6 => self.create(shard),
            3 => {
                self.rigs[shard].store.delete_list(id);
                self.shards[shard].live.remove(&name);
                self.record(shard, [Change::Delete(name)]);
            }
            4..6 => {
                let version = self.rng.u8(..);
                self.rigs[shard].store.describe_list(id, descriptor(name, version));
                self.record(shard, [Change::Describe(name, version)]);
            }
            6..10 => self.retract(shard, name, id),
            10..15 => self.group(shard),
            15..22 => self.begin_unit(shard),
            22..45 => self.advance_units(0.5),
            45..65 => self.deliver(shard, name, id),
            65..75 => {
                let sync = (self.rigs[shard].store.request_sync(), self.shards[shard].steps.len());
                self.shards[shard].syncs.push(sync);
            }
            75..120 => {
                let change = self.put(shard, None);
                self.record(shard, change);
            }
            120..150 => {
                let removed = self.remove(shard);
                let changes = self.forget(shard, &removed);
                self.record(shard, changes);
            }
            _ => {
                let rig = &mut self.rigs[shard];
                rig.now_ms += self.rng.u64(..4);
                rig.step();
                rig.events.retain(|event| matches!(event, StoreEvent::Noted(_) | StoreEvent::Failed(_)));
                assert_eq!(rig.failure(), None);
            }
        }
    }

    /// Compares memory, bodies and byte counts with the model.
    fn check_live(&mut self) {
        for (rig, shard) in self.rigs.iter_mut().zip(&self.shards) {
            let mut persistent_sizes = BTreeMap::new();
            for list in shard.live.values() {
                assert!(rig.seqs(list.id).iter().eq(list.entries.keys()));
                for (&seq, &(stored, persistent)) in &list.entries {
                    let expected = message(stored.tag, stored.size);
                    assert_eq!(rig.read(list.id, seq).bytes(), expected.bytes());
                    assert_eq!(rig.store.entry(list.id, seq).unwrap().redeliveries(), stored.redeliveries);
                    persistent_sizes.extend(persistent.then_some((seq, expected.bytes().len() as u64)));
                }
            }
            assert_eq!(rig.store.usage().live_bytes, persistent_sizes.values().sum::<u64>());
        }
    }

    fn crash_and_restart(&mut self) {
        let confirmed = self.rigs.iter().zip(&self.shards).map(|(rig, shard)| {
            shard.syncs.iter().filter(|(mark, _)| *mark <= rig.store.synced()).map(|(_, steps)| *steps).max()
        });
        let confirmed: Vec<_> = confirmed.collect();
        let was_durable = |parts: &[Part]| parts.iter().all(|part| self.rigs[part.shard].store.synced() >= part.mark);
        let durable: Vec<_> = self.units.iter().map(|(_, parts)| was_durable(parts)).collect();
        loop {
            let is_kill = self.rng.u8(..3) == 0;
            for rig in &mut self.rigs {
                if is_kill { rig.disk.kill() } else { rig.disk.cut_power() }
            }
            if self.rng.bool() {
                let shard = self.rng.usize(..self.rigs.len());
                self.rigs[shard].disk.cut_power_after(self.rng.u64(..40));
            }
            match restart_all(&mut self.rigs) {
                Ok(()) if self.rigs.iter().all(|rig| !rig.disk.is_off()) => break,
                result => assert!(self.rigs.iter().any(|rig| rig.disk.is_off()), "{result:?}"),
            }
        }
        self.rigs.iter_mut().for_each(|rig| rig.disk.cut_power_after(u64::MAX));

        let mut committed = Vec::new();
        for ((unit, parts), was_durable) in std::mem::take(&mut self.units).into_iter().zip(durable) {
            let counted = parts.iter().filter(|part| self.rigs[part.shard].store.has_seen(part.witness)).count();
            assert!(counted == parts.len() || (counted == 0 && !was_durable), "{unit:?} is not whole");
            committed.push(counted > 0);
        }
        for (shard, confirmed) in confirmed.into_iter().enumerate() {
            self.adopt(shard, confirmed.unwrap_or(0), &committed);
        }
    }

    /// Finds the moment that the shard was recovered to, and makes the model go on from there.
    fn adopt(&mut self, shard: usize, confirmed_steps: usize, committed: &[bool]) {
        let (rig, old) = (&self.rigs[shard], std::mem::take(&mut self.shards[shard]));
        let origin_in = |change: &Change| if let Change::Put(.., origin) = change { *origin } else { None };
        let sent = old.steps.iter().flat_map(|step| &step.changes).filter_map(origin_in);
        let seen_count = old.at_start.origins.len() + sent.filter(|&origin| rig.store.has_seen(origin)).count();
        let mut state = old.at_start;
        let mut steps = old.steps.iter();
        let mut applied = 0;
        while applied < confirmed_steps || state.origins.len() != seen_count || !state.matches(rig) {
            let step = steps.next().expect("the recovered state is one that the shard was in since its last sync");
            if step.unit.is_none_or(|unit| committed[unit]) {
                step.changes.iter().for_each(|change| state.apply(change));
            }
            applied += 1;
        }
        assert!(state.origins.iter().all(|&origin| rig.store.has_seen(origin)));

        let new = &mut self.shards[shard];
        for ((id, _), (&name, (_, entries))) in rig.store.lists().zip(&mut state.lists) {
            for (&seq, stored) in entries.iter_mut() {
                stored.redeliveries = rig.store.entry(id, seq).unwrap().redeliveries();
                assert!(stored.redeliveries > 0 || !old.delivered.contains(&(name, seq)), "{seq} is not flagged");
            }
            let entries = entries.iter().map(|(&seq, &stored)| (seq, (stored, true))).collect();
            new.live.insert(name, LiveList { id, entries });
        }
        new.at_start = state;
    }

    /// Empties every list, after which the disk must shrink to a few segments.
    fn drain(&mut self) {
        for _ in 0..3 {
            self.rigs.iter_mut().for_each(Rig::settle);
            self.advance_units(1.0);
        }
        for (rig, shard) in self.rigs.iter_mut().zip(&self.shards) {
            shard.live.values().for_each(|list| _ = rig.store.remove(list.id, &rig.seqs(list.id)));
            rig.settle();
            let usage = rig.store.usage();
            assert_eq!((usage.live_bytes, usage.spilled_bytes, usage.resident_bytes), (0, 0, 0));
            assert!(usage.disk_bytes <= 8 * rig.options.segment_bytes + (64 << 10), "{usage:?}");
        }
    }
}

fn origin_of(tag: u64) -> Origin {
    Origin { producer: tag / 50, sequence: tag }
}

fn run(seed: u64) {
    let mut world = World::new(seed);
    for round in 0..8 {
        let actions = [20, 200, 1500][world.rng.usize(..3)];
        (0..actions).for_each(|_| world.act());
        if round % 4 == 3 {
            world.check_live();
        }
        if round < 7 {
            world.crash_and_restart();
        }
    }
    world.drain();
}

#[test]
fn a_crash_at_any_step_loses_nothing_synced_and_keeps_units_whole() {
    let seeds = std::env::var("STORE_SEEDS").unwrap_or("0..60".into());
    let (first, end) = seeds.split_once("..").expect("STORE_SEEDS is first..end");
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        assert!(std::panic::catch_unwind(|| run(seed)).is_ok(), "seed {seed} failed");
    }
}
