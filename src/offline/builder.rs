//! Writes a new broker's shards from destinations, subscriptions, messages, jobs and transaction branches.
//!
//! The builder alone knows which shard holds what. Its memory grows with the number of lists and of prepared
//! acknowledgements, but not with that of messages.

use std::collections::BTreeMap;

use crate::message::{Destination, Message, Selector};
use crate::shard::{Definition, Descriptor, DurableName, Send, Xid, keeper_of, stored};
use crate::store::{Disk, Put, Seq, ShardError, ShardSet, StoreOptions, Writer};

/// A queue or a durable subscription.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holder(usize);

/// A transaction whose sends have not reached their destinations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch(usize);

/// A message's place in one queue or subscription.
#[derive(Clone, Copy, Debug)]
pub struct Holding {
    pub holder: Holder,
    /// Above 0, the message is flagged as redelivered.
    pub redeliveries: u16,
    /// The prepared branch that has acknowledged it.
    pub acked_by: Option<Branch>,
}

struct HolderLists {
    identity: u64,
    by_shard: BTreeMap<usize, Seq>,
}

struct BranchLists {
    /// `None` for a committed branch.
    xid: Option<Xid>,
    /// By shard.
    pieces: Vec<Piece>,
}

struct Piece {
    list: Seq,
    is_needed: bool,
    acks: Vec<(u64, Seq)>,
}

/// Each queue, subscription and branch keeps its messages in the order of the calls.
pub struct Builder<D> {
    writers: Vec<Writer<D>>,
    holders: Vec<HolderLists>,
    destinations: BTreeMap<Destination, Holder>,
    subscriptions: BTreeMap<DurableName, Holder>,
    jobs: BTreeMap<usize, Seq>,
    branches: Vec<BranchLists>,
    prepared: BTreeMap<Xid, Branch>,
}

impl<D: Disk> Builder<D> {
    /// Takes an empty disk for each shard. `last_epoch` is 0 unless the data continues another ringmq's.
    pub fn new(disks: impl IntoIterator<Item = D>, options: StoreOptions, last_epoch: u32) -> Result<Self, ShardError> {
        let create = |(shard, disk)| Writer::create(disk, options, last_epoch).map_err(ShardError::on(shard));
        let writers = disks.into_iter().enumerate().map(create).collect::<Result<_, _>>()?;
        let (holders, destinations, subscriptions, jobs, branches, prepared) = Default::default();
        Ok(Self { writers, holders, destinations, subscriptions, jobs, branches, prepared })
    }

    /// Adds a queue, or the bare fact of a topic, unless it is there already. `wanted` is empty but for a queue that a
    /// selector-aware virtual topic feeds.
    pub fn destination(&mut self, name: &Destination, wanted: Vec<Option<Selector>>) -> Result<Holder, ShardError> {
        if let Some(&holder) = self.destinations.get(name) {
            return Ok(holder);
        }
        let home = ShardSet::single(name.home_shard(self.writers.len()));
        let holder = self.add_holder(&Descriptor::Destination { name: name.clone(), wanted }, home)?;
        self.destinations.insert(name.clone(), holder);
        Ok(holder)
    }

    /// Adds a durable subscription on each shard that it reads, unless one of this name is there already.
    pub fn subscription(&mut self, name: DurableName, definition: Definition) -> Result<Holder, ShardError> {
        if let Some(&holder) = self.subscriptions.get(&name) {
            return Ok(holder);
        }
        let sources = definition.name.parts().unwrap_or_else(|_| vec![definition.name.clone()]);
        let shards = crate::shard::shards_of(&sources, self.writers.len());
        let holder = self.add_holder(&Descriptor::Durable(name.clone(), definition), shards)?;
        self.subscriptions.insert(name, holder);
        Ok(holder)
    }

    /// Adds a [`Descriptor::Memo`] on the shard that keeps its client id.
    pub fn memo(&mut self, client_id: &str, memo: &Descriptor) -> Result<(), ShardError> {
        self.add_list(keeper_of(client_id.as_bytes(), self.writers.len()), memo).map(drop)
    }

    fn add_holder(&mut self, descriptor: &Descriptor, shards: ShardSet) -> Result<Holder, ShardError> {
        let by_shard = shards.iter().map(|shard| Ok((shard, self.add_list(shard, descriptor)?)));
        let by_shard = by_shard.collect::<Result<_, _>>()?;
        self.holders.push(HolderLists { identity: descriptor.identity(), by_shard });
        Ok(Holder(self.holders.len() - 1))
    }

    fn add_list(&mut self, shard: usize, descriptor: &Descriptor) -> Result<Seq, ShardError> {
        let list = self.writers[shard].name_list();
        self.writers[shard].declare(list, &descriptor.encode()).map_err(ShardError::on(shard))?;
        Ok(list)
    }

    fn home_of(&self, message: &Message) -> usize {
        message.destination().first_part().home_shard(self.writers.len())
    }

    /// Adds a message to a queue, or to the subscriptions that wait for it, which share one copy.
    pub fn message(&mut self, message: &Message, holdings: &[Holding]) -> Result<(), ShardError> {
        let home = self.home_of(message);
        let place = |holding: &Holding| {
            let lists = &self.holders[holding.holder.0].by_shard;
            let (&shard, &list) = lists.get_key_value(&home).or(lists.first_key_value()).expect("a holder has a list");
            (shard, list, *holding)
        };
        let mut places: Vec<_> = holdings.iter().map(place).collect();
        places.sort_by_key(|&(shard, ..)| shard);
        for places in places.chunk_by(|one, other| one.0 == other.0) {
            let shard = places[0].0;
            let lists: Vec<_> = places.iter().map(|(_, list, holding)| (*list, holding.redeliveries)).collect();
            let seq = self.put(shard, &lists, message, stored::put_for(message))?;
            for (.., Holding { holder, acked_by, .. }) in places {
                if let Some(branch) = acked_by {
                    let piece = &mut self.branches[branch.0].pieces[shard];
                    piece.is_needed = true;
                    piece.acks.push((self.holders[holder.0].identity, seq));
                }
            }
        }
        Ok(())
    }

    /// Adds a scheduled message. With `repeats`, its properties say when it is due after `due_ms`.
    pub fn job(&mut self, message: &Message, due_ms: u64, repeats: bool) -> Result<(), ShardError> {
        let shard = self.home_of(message);
        let list = match self.jobs.get(&shard) {
            Some(&list) => list,
            None => self.add_list(shard, &Descriptor::Jobs)?,
        };
        self.jobs.insert(shard, list);
        self.put(shard, &[(list, 0)], message, stored::job_put(due_ms, repeats)).map(drop)
    }

    /// The prepared XA branch with this id.
    pub fn prepared(&mut self, xid: Xid) -> Branch {
        let branch = self.prepared.get(&xid).copied().unwrap_or_else(|| self.add_branch(Some(xid.clone())));
        self.prepared.insert(xid, branch);
        branch
    }

    /// A committed transaction. The broker delivers its sends as it starts, after those of earlier ones.
    pub fn committed(&mut self) -> Branch {
        self.add_branch(None)
    }

    fn add_branch(&mut self, xid: Option<Xid>) -> Branch {
        // A prepared branch awaits its outcome even if it holds nothing.
        let keeper = xid.as_ref().map(|xid| keeper_of(&xid.0, self.writers.len()));
        let piece = |(shard, writer): (usize, &mut Writer<D>)| Piece {
            list: writer.name_list(),
            is_needed: Some(shard) == keeper,
            acks: Vec::new(),
        };
        self.branches.push(BranchLists { xid, pieces: self.writers.iter_mut().enumerate().map(piece).collect() });
        Branch(self.branches.len() - 1)
    }

    /// Adds a send to a branch. Its target is the message's own destination.
    pub fn stage(&mut self, branch: Branch, send: &Send) -> Result<(), ShardError> {
        let shard = self.home_of(&send.message);
        let piece = &mut self.branches[branch.0].pieces[shard];
        piece.is_needed = true;
        let list = piece.list;
        self.put(shard, &[(list, 0)], &send.message, stored::staged_put(send)).map(drop)
    }

    /// Adds to the resend filter. The hash does not tell its destination, so every shard gets it.
    pub fn remember(&mut self, producer: u64, ranges: &[[u64; 2]]) -> Result<(), ShardError> {
        let mut writers = self.writers.iter_mut().enumerate();
        writers.try_for_each(|(shard, writer)| writer.remember(producer, ranges).map_err(ShardError::on(shard)))
    }

    fn put(&mut self, shard: usize, lists: &[(Seq, u16)], message: &Message, put: Put) -> Result<Seq, ShardError> {
        self.writers[shard].put(lists, message.bytes(), put).map_err(ShardError::on(shard))
    }

    /// Makes everything durable.
    pub fn finish(mut self) -> Result<(), ShardError> {
        for BranchLists { xid, pieces } in std::mem::take(&mut self.branches) {
            let (marker, put) = stored::marker(if xid.is_some() { stored::PREPARED } else { stored::COMMITTED });
            for (shard, Piece { list, acks, .. }) in pieces.into_iter().enumerate().filter(|(_, it)| it.is_needed) {
                let descriptor = Descriptor::Branch { xid: xid.clone(), acks }.encode();
                self.writers[shard].declare(list, &descriptor).map_err(ShardError::on(shard))?;
                self.put(shard, &[(list, 0)], &marker, put)?;
            }
        }
        let mut writers = self.writers.into_iter().enumerate();
        writers.try_for_each(|(shard, writer)| writer.finish().map_err(ShardError::on(shard)))
    }
}
