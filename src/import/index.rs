//! What `db.data` says: the destinations, subscriptions and messages as of some point in the journal.

use std::collections::BTreeMap;

use prost::Message as _;

use super::contents::Contents;
use super::journal::Place;
use super::pages::{Pages, Walk};
use super::records::{self, Name};
use super::stock::{Held, Id, Stock, Subscription};
use super::structures::{self, SubscriptionInfo};
use super::{Fault, ImportError, Result};
use crate::message::JavaStr;
use crate::message::wire::Reader;

/// ActiveMQ 5.6 brought the first of these.
const VERSION_OLDEST: i32 = 4;
const VERSION_NEWEST: i32 = 7;

#[derive(Clone, Copy, Default)]
pub struct Checkpoint {
    /// The index holds the effect of this record and all before it, and perhaps of some later ones.
    pub last_update: Option<Place>,
    /// The oldest record of a transaction that was then open or prepared. The index knows nothing of those.
    pub first_in_transaction: Option<Place>,
}

/// The first pages of one destination's structures.
struct Roots {
    /// A tree for each of three classes of priority, keyed by one count.
    messages: [i64; 3],
    /// A topic's subscriptions, and the list of what each has yet to acknowledge.
    subscriptions: Option<(i64, i64)>,
}

pub fn read(pages: &Pages) -> Result<(Checkpoint, Contents)> {
    let walk = &mut pages.walk();
    let (root, checkpoint, version) = walk.node(0, |page| {
        let (_state, root) = (page.i32()?, page.i64()?);
        let checkpoint = Checkpoint { last_update: maybe_place(page)?, first_in_transaction: maybe_place(page)? };
        // The oldest versions end before these.
        let version = maybe_place(page).and_then(|_producer_audit| Ok(page.i32()?)).unwrap_or(1);
        if version > VERSION_NEWEST {
            return Err(Fault::Layout("the index has a version that this ringmq does not know"));
        }
        Ok((root, checkpoint, version))
    })?;
    if version < VERSION_OLDEST {
        return Err(ImportError::Outdated(pages.path.clone()));
    }
    let mut contents = Contents::default();
    for (name, roots) in walk.trees(&[root], &name, &|node| roots(node, version))? {
        contents.destinations.insert(name, stock(walk, &roots, version)?);
    }
    Ok((checkpoint, contents))
}

fn stock(walk: &mut Walk<'_>, roots: &Roots, version: i32) -> Result<Stock> {
    let message = |node: &mut Reader<'_>| {
        let found = Held { id: Id::of(&text(node)?), place: place(node)? };
        let _size = (version >= 6).then(|| node.i32()).transpose()?;
        Ok(found)
    };
    let mut messages = walk.trees(&roots.messages, &|node| Ok(node.i64()?), &message)?;
    messages.sort_unstable_by_key(|&(count, _)| count);

    let mut subscriptions = BTreeMap::new();
    if let Some((tree, list)) = roots.subscriptions {
        for (key, info) in walk.trees(&[tree], &text, &subscription)? {
            subscriptions.insert(key, Subscription { info, pending: Default::default() });
        }
        for (key, ranges) in walk.list(list, &text, &ranges)? {
            let Some(Subscription { pending, .. }) = subscriptions.get_mut(&key) else { continue };
            for (first, last) in ranges {
                let from = messages.partition_point(|&(count, _)| count < first);
                let to = messages.partition_point(|&(count, _)| count <= last);
                pending.insert_range(from as u32..to.max(from) as u32);
            }
        }
    }
    let mut stock = Stock::new(messages.into_iter().map(|(_, held)| held).collect());
    stock.subscriptions = subscriptions;
    Ok(stock)
}

fn roots(node: &mut Reader<'_>, version: i32) -> Result<Roots, Fault> {
    let (usual, _by_place, _by_id) = (node.i64()?, node.i64()?, node.i64()?);
    let mut subscriptions = None;
    if node.bool()? {
        let (tree, _last_acks, pending) = (node.i64()?, node.i64()?, node.i64()?);
        let _places = (version >= 5).then(|| node.i64()).transpose()?;
        subscriptions = Some((tree, pending));
    }
    let messages = [usual, node.i64()?, node.i64()?];
    let _statistics = (version >= 7).then(|| node.i64()).transpose()?;
    Ok(Roots { messages, subscriptions })
}

fn text(node: &mut Reader<'_>) -> Result<String, Fault> {
    Ok(JavaStr(node.short_run()?).to_str().into_owned())
}

fn name(node: &mut Reader<'_>) -> Result<Name, Fault> {
    let key = text(node)?;
    let name = key.split_once(':').and_then(|(kind, text)| Some(Name { kind: kind.parse().ok()?, text: text.into() }));
    name.ok_or(Fault::Layout("a destination's name lacks its type"))
}

fn place(node: &mut Reader<'_>) -> Result<Place, Fault> {
    Ok(Place { file: node.i32()? as u32, offset: node.i32()? as u32 })
}

fn maybe_place(node: &mut Reader<'_>) -> Result<Option<Place>, Fault> {
    node.bool()?.then(|| place(node)).transpose()
}

fn subscription(node: &mut Reader<'_>) -> Result<SubscriptionInfo, Fault> {
    let mut rest = node.rest();
    let record = records::Subscription::decode_length_delimited(&mut rest)?;
    *node = Reader::new(rest);
    structures::subscription(&record.info.unwrap_or_default())
}

/// Each includes both of its ends.
fn ranges(node: &mut Reader<'_>) -> Result<Vec<(i64, i64)>, Fault> {
    let mut ranges = Vec::new();
    for _ in 0..node.i32()? {
        let (has_two_ends, first) = (node.bool()?, node.i64()?);
        ranges.push((first, if has_two_ends { node.i64()? } else { first }));
    }
    Ok(ranges)
}
