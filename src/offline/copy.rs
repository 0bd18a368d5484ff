//! Copies all that old shards hold into new ones, of any number.
//!
//! Each old shard's messages are read once, in the order in which it numbered them, so every list keeps its order and
//! a message that several subscriptions share stays one. Memory is the old shards' index, as when a broker serves.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::{Branch, Builder, Holder, Holding};
use crate::message::{Destination, Draft, Message};
use crate::shard::{Descriptor, stored};
use crate::store::{Disk, Entry, ListId, Seq, ShardError, Snapshot, Store, StoreError, StoreOptions};

/// Gets the messages of lists whose declaration is lost. Each names its destination as its original one.
pub const RECOVERED_QUEUE: &str = "ringmq.Recovered";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CopyError {
    #[error("cannot read the data {0}")]
    Read(ShardError),
    #[error("cannot write the new copy of the data {0}; the old copy is unchanged")]
    Write(#[from] ShardError),
}

/// What a copy of damaged shards could not keep as it was.
#[derive(Debug, Default)]
pub struct Salvaged {
    pub losses: Vec<Loss>,
    /// How many messages went to [`RECOVERED_QUEUE`].
    pub recovered_count: u64,
}

/// A message whose body is damaged.
#[derive(Debug)]
pub struct Loss {
    /// What held it, if that is known.
    pub list: Option<Descriptor>,
    /// Its file and offset.
    pub place: String,
}

/// Writes the content of `old` into `new`, which must be empty. It stops at any damage.
pub fn reshard(old: &mut [impl Disk], new: &mut [impl Disk], options: StoreOptions) -> Result<(), CopyError> {
    let snapshots = Snapshot::open(old).map_err(CopyError::Read)?;
    copy(snapshots, old, new, options).map(drop)
}

/// Writes `snapshots`, taken of `old`, into `new`. It goes past a damaged message only where the snapshot found damage.
pub fn copy(
    snapshots: Vec<Snapshot>,
    old: &mut [impl Disk],
    new: &mut [impl Disk],
    options: StoreOptions,
) -> Result<Salvaged, CopyError> {
    let last_epoch = snapshots.iter().map(|snapshot| snapshot.store.epoch()).max().unwrap_or(0);
    let mut copier = Copier { builder: Builder::new(new, options, last_epoch)?, salvaged: Salvaged::default() };
    for (shard, (snapshot, disk)) in snapshots.into_iter().zip(old).enumerate() {
        copier.copy_shard(shard, &snapshot, disk)?;
    }
    copier.builder.finish()?;
    Ok(copier.salvaged)
}

/// What becomes of an old list's entries.
#[derive(Clone, Copy)]
enum Role {
    Holder { holder: Holder, identity: u64 },
    Jobs,
    Branch(Branch),
    Unknown,
}

struct Source {
    list: ListId,
    descriptor: Option<Descriptor>,
    role: Role,
}

/// The prepared branch that has acknowledged each message, by its list's identity and its number.
type Acks = BTreeMap<(u64, Seq), Branch>;

struct Copier<D> {
    builder: Builder<D>,
    salvaged: Salvaged,
}

impl<D: Disk> Copier<D> {
    fn copy_shard(&mut self, shard: usize, snapshot: &Snapshot, disk: &mut dyn Disk) -> Result<(), CopyError> {
        for (producer, ranges) in snapshot.resend_filter() {
            self.builder.remember(producer, ranges)?;
        }
        let (store, mut bodies) = (&snapshot.store, snapshot.bodies(disk));
        let (sources, acks) = self.declare_lists(store)?;
        let next =
            |index: usize, from| Some(Reverse((store.entries_from(sources[index].list, from).next()?.seq(), index)));
        let mut cursors: BinaryHeap<_> = (0..sources.len()).filter_map(|index| next(index, 0)).collect();

        while let Some(&Reverse((seq, _))) = cursors.peek() {
            let mut entries = Vec::new();
            while let Some(&Reverse((_, index))) = cursors.peek().filter(|Reverse((other, _))| *other == seq) {
                cursors.pop();
                cursors.extend(next(index, seq + 1));
                let source = &sources[index];
                let entry = store.entry(source.list, seq).expect("the cursor has just seen it");
                if !matches!(source.role, Role::Branch(_)) || stored::is_staged(&entry) {
                    entries.push((source, entry));
                }
            }
            let Some(&(_, first)) = entries.first() else { continue };
            match bodies.read(first).map_err(ShardError::on(shard)) {
                Ok(message) => self.copy_message(message, &entries, &acks)?,
                Err(cause) if snapshot.findings.damage.is_empty() || matches!(cause.cause, StoreError::Disk { .. }) => {
                    return Err(CopyError::Read(cause));
                }
                Err(_) => {
                    let (file, offset) = snapshot.place_of(first);
                    let place = format!("shard-{shard}/{file}, offset {offset}");
                    let lists = entries.iter().map(|(source, _)| source.descriptor.clone());
                    self.salvaged.losses.extend(lists.map(|list| Loss { list, place: place.clone() }));
                }
            }
        }
        Ok(())
    }

    fn declare_lists(&mut self, store: &Store) -> Result<(Vec<Source>, Acks), ShardError> {
        let (mut sources, mut acked) = (Vec::new(), Acks::new());
        for (list, bytes) in store.lists() {
            let descriptor = Descriptor::decode(bytes).ok();
            let identity = descriptor.as_ref().map_or(0, Descriptor::identity);
            let role = match descriptor.clone() {
                Some(Descriptor::Destination { name, wanted }) => {
                    Role::Holder { holder: self.builder.destination(&name, wanted)?, identity }
                }
                Some(Descriptor::Durable(name, definition)) => {
                    Role::Holder { holder: self.builder.subscription(name, definition)?, identity }
                }
                Some(ref memo @ Descriptor::Memo { ref client_id, .. }) => {
                    self.builder.memo(client_id, memo)?;
                    continue;
                }
                Some(Descriptor::Jobs) => Role::Jobs,
                Some(Descriptor::Branch { xid, acks }) => {
                    match (store.entries_from(list, 0).last().map(|marker| marker.priority()), xid) {
                        (Some(stored::COMMITTED), _) => Role::Branch(self.builder.committed()),
                        (Some(stored::PREPARED), Some(xid)) => {
                            let branch = self.builder.prepared(xid);
                            acked.extend(acks.into_iter().map(|ack| (ack, branch)));
                            Role::Branch(branch)
                        }
                        _ => continue,
                    }
                }
                None => Role::Unknown,
            };
            sources.push(Source { list, descriptor, role });
        }
        Ok((sources, acked))
    }

    fn copy_message(&mut self, message: Message, entries: &[(&Source, Entry)], acks: &Acks) -> Result<(), ShardError> {
        let mut holdings = Vec::new();
        for &(source, entry) in entries {
            let redeliveries = entry.redeliveries();
            match source.role {
                Role::Holder { holder, identity } => {
                    let acked_by = acks.get(&(identity, entry.seq())).copied();
                    holdings.push(Holding { holder, redeliveries, acked_by });
                }
                Role::Jobs => self.builder.job(&message, entry.due_ms(), stored::repeats(entry))?,
                Role::Branch(branch) => self.builder.stage(branch, &stored::staged_send(entry, message.clone()))?,
                Role::Unknown => {
                    let queue = Destination::queue(RECOVERED_QUEUE);
                    let holder = self.builder.destination(&queue, Vec::new())?;
                    let holding = Holding { holder, redeliveries, acked_by: None };
                    self.builder.message(&Draft::forward(&message, &queue).build(), &[holding])?;
                    self.salvaged.recovered_count += 1;
                }
            }
        }
        self.builder.message(&message, &holdings)
    }
}
