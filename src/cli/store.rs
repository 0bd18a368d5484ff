//! `ringmq store check` and `ringmq store repair`.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
    path::{Path, PathBuf},
};

use argh::FromArgs;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use crate::{
    offline::{self, CopyError, RECOVERED_QUEUE, Salvaged},
    runtime::data_directory::{DataDirectory, DataDirectoryError},
    shard::Descriptor,
    store::{ShardError, Snapshot, StoreOptions},
};

/// Work on the data of a broker that is not running.
#[derive(FromArgs)]
#[argh(subcommand, name = "store", example = "$ ringmq store check /var/lib/ringmq")]
pub struct Arguments {
    #[argh(subcommand)]
    command: Command,
}

#[derive(FromArgs)]
#[argh(subcommand)]
enum Command {
    Check(Check),
    Repair(Repair),
}

/// Verify every byte and show what takes the space. Changes nothing; exits with 0 if the data is sound.
#[derive(FromArgs)]
#[argh(subcommand, name = "check", example = "$ ringmq store check /var/lib/ringmq")]
struct Check {
    /// the data directory
    #[argh(positional, arg_name = "DIR")]
    directory: PathBuf,
}

/// Keep every sound record, set damaged files aside and list what was lost. Needs room for a copy of the live data.
#[derive(FromArgs)]
#[argh(subcommand, name = "repair", example = "$ ringmq store repair /var/lib/ringmq")]
struct Repair {
    /// the data directory
    #[argh(positional, arg_name = "DIR")]
    directory: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Directory(#[from] DataDirectoryError),
    #[error("cannot read the data {0}")]
    Read(#[from] ShardError),
    #[error(transparent)]
    Copy(#[from] CopyError),
    #[error("the data is damaged; restore it from a backup, or run `ringmq store repair {}`", .0.display())]
    Damaged(PathBuf),
    #[error("cannot print the report: {0}")]
    Output(#[from] io::Error),
}

pub fn run(arguments: Arguments) -> Result<(), Error> {
    let out = &mut io::stdout().lock();
    match arguments.command {
        Command::Check(Check { directory }) => check(&directory, out),
        Command::Repair(Repair { directory }) => repair(&directory, out),
    }
}

fn check(path: &Path, out: &mut impl Write) -> Result<(), Error> {
    let directory = DataDirectory::inspect(path)?;
    let snapshots = verify(&directory, out)?;
    print_usage(&snapshots, directory.disk_bytes()?, out)?;
    if !is_sound(&snapshots) {
        return Err(Error::Damaged(path.to_owned()));
    }
    Ok(writeln!(out, "The data is sound.")?)
}

fn repair(path: &Path, out: &mut impl Write) -> Result<(), Error> {
    let (mut directory, lost_shards) = DataDirectory::open_damaged(path)?;
    for shard in &lost_shards {
        writeln!(out, "Lost: all that shard-{shard} held, since its folder was missing.")?;
    }
    let snapshots = verify(&directory, out)?;
    if is_sound(&snapshots) && lost_shards.is_empty() {
        return Ok(writeln!(out, "The data is sound, so nothing was changed.")?);
    }
    let findings = || snapshots.iter().map(|snapshot| &snapshot.findings).enumerate();
    let damaged: BTreeSet<_> =
        findings().flat_map(|(shard, findings)| findings.damage.iter().map(move |it| (shard, it.file))).collect();
    let has_lost_records = findings().any(|(_, findings)| findings.has_lost_records());
    let aside = directory.set_aside(damaged)?;

    let shard_count = directory.shard_count();
    let options = directory.fit(StoreOptions::default(), shard_count);
    let Salvaged { losses, recovered_count } =
        directory.rewrite(shard_count, |old, new| offline::copy(snapshots, old, new, options).map_err(Error::Copy))?;

    for loss in &losses {
        writeln!(out, "Lost: a message of {}, at {}", label(loss.list.as_ref()), loss.place)?;
    }
    if has_lost_records {
        writeln!(out, "Lost: the unreadable records. What they sent is gone, and what they acknowledged comes again.")?;
    }
    if recovered_count > 0 {
        writeln!(out, "{recovered_count} messages whose queue or subscription is unknown are in {RECOVERED_QUEUE}.")?;
    }
    Ok(writeln!(out, "Repaired. Damaged messages dropped: {}. The damaged files are in {aside:?}.", losses.len())?)
}

fn is_sound(snapshots: &[Snapshot]) -> bool {
    snapshots.iter().all(|snapshot| snapshot.findings.damage.is_empty())
}

fn verify(directory: &DataDirectory, out: &mut impl Write) -> Result<Vec<Snapshot>, Error> {
    let style = ProgressStyle::with_template("Verifying {wide_bar} {bytes}/{total_bytes}").expect("it is a template");
    let bar = ProgressBar::new(directory.disk_bytes()?).with_style(style);
    let snapshots = Snapshot::salvage(&mut directory.disks(), |bytes| bar.inc(bytes))?;
    bar.finish_and_clear();
    for (shard, Snapshot { findings, .. }) in snapshots.iter().enumerate() {
        for damage in &findings.damage {
            writeln!(out, "shard-{shard}/{damage}")?;
        }
        for index in &findings.stale_indexes {
            writeln!(out, "shard-{shard}/{index} is missing or unsound; it is a cache, which the broker rebuilds")?;
        }
        if findings.is_torn {
            writeln!(out, "shard-{shard} ends in a write that a crash cut short; none of it was confirmed")?;
        }
    }
    Ok(snapshots)
}

fn print_usage(snapshots: &[Snapshot], disk_bytes: u64, out: &mut impl Write) -> io::Result<()> {
    let mut totals = BTreeMap::<String, (u64, usize)>::new();
    for Snapshot { store, .. } in snapshots {
        for (list, descriptor) in store.lists() {
            let (bytes, count) = totals.entry(label(Descriptor::decode(descriptor).ok().as_ref())).or_default();
            *bytes += store.bytes(list);
            *count += store.len(list);
        }
    }
    let mut rows: Vec<_> = totals.into_iter().collect();
    rows.sort_by_key(|&(_, (bytes, _))| std::cmp::Reverse(bytes));
    writeln!(out, "{:>12} {:>12}  Held by", "Size", "Messages")?;
    for (label, (bytes, count)) in rows {
        writeln!(out, "{:>12} {count:>12}  {label}", HumanBytes(bytes).to_string())?;
    }
    let live_bytes = snapshots.iter().map(|snapshot| snapshot.store.usage().live_bytes).sum();
    writeln!(out, "{} of messages in {} of files.", HumanBytes(live_bytes), HumanBytes(disk_bytes))
}

fn label(list: Option<&Descriptor>) -> String {
    match list {
        Some(Descriptor::Destination { name, .. }) => name.to_string().escape_debug().to_string(),
        Some(Descriptor::Durable(durable, _)) => format!("subscription {:?} of {:?}", durable.name, durable.client_id),
        Some(Descriptor::Memo { client_id, .. }) => format!("the session of {client_id:?}"),
        Some(Descriptor::Jobs) => "the scheduler".into(),
        Some(Descriptor::Branch { .. }) => "open and prepared transactions".into(),
        None => "an unknown queue or subscription".into(),
    }
}
