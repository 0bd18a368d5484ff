//! `ringmq import kahadb`, and the check that keeps `ringmq serve` from starting empty beside such a store.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use argh::FromArgs;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{
    config::{ActiveMqStores, Config},
    import::{self, Counts, ImportError, Source},
    offline::Builder,
    runtime::data_directory::{DataDirectory, DataDirectoryError},
    store::StoreOptions,
};

/// Take over the data of an ActiveMQ that has been stopped.
#[derive(FromArgs)]
#[argh(subcommand, name = "import", example = "$ ringmq import kahadb data/kahadb --data data/kahadb/ringmq")]
pub struct Arguments {
    #[argh(subcommand)]
    command: Command,
}

#[derive(FromArgs)]
#[argh(subcommand)]
enum Command {
    KahaDb(KahaDb),
}

/// Copy destinations, messages, durable subscriptions, prepared XA branches and scheduled jobs. ActiveMQ's files are
/// only read, and an import that is cut short leaves nothing, so it can be run again.
#[derive(FromArgs)]
#[argh(subcommand, name = "kahadb", example = "$ ringmq import kahadb data/kahadb --data data/kahadb/ringmq")]
struct KahaDb {
    /// the folder with db-1.log and its successors
    #[argh(positional, arg_name = "DIR")]
    directory: PathBuf,
    /// ringmq's data directory, which must hold no data yet
    #[argh(option, arg_name = "DIR")]
    data: PathBuf,
    /// the folder with db.data, if ActiveMQ has an indexDirectory
    #[argh(option, arg_name = "DIR")]
    index: Option<PathBuf>,
    /// the folder with scheduleDB.data; by default the one in ActiveMQ's usual place, if there is one
    #[argh(option, arg_name = "DIR")]
    scheduler: Option<PathBuf>,
    /// from 1 to 128; by default one for each CPU
    #[argh(option, arg_name = "N")]
    shards: Option<usize>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Import(#[from] ImportError),
    #[error(transparent)]
    Directory(#[from] DataDirectoryError),
    #[error("{0:?} already holds ringmq's data, so nothing was imported; an import that was cut short leaves none")]
    NotEmpty(PathBuf),
    #[error("{0:?} is ActiveMQ's own folder; give --data a folder inside or beside it")]
    SameDirectory(PathBuf),
    #[error("there are several scheduler stores, {0:?}; name this broker's with --scheduler")]
    SeveralSchedulers(Vec<PathBuf>),
    #[error("cannot print the report: {0}")]
    Output(#[from] io::Error),
}

pub fn run(Arguments { command: Command::KahaDb(arguments) }: Arguments) -> Result<(), Error> {
    let KahaDb { directory: kahadb, data, index, scheduler, shards } = arguments;
    let mut schedulers = scheduler.map_or_else(|| import::schedulers_beside(&kahadb), |named| vec![named]);
    if schedulers.len() > 1 {
        return Err(Error::SeveralSchedulers(schedulers));
    }
    let scheduler = schedulers.pop();
    let source = Source::open(&kahadb, scheduler.as_deref())?.with_index(index);
    if import::is_kahadb(&data) {
        return Err(Error::SameDirectory(data));
    }
    let mut directory = DataDirectory::open(&data, shards)?;
    if DataDirectory::has_data(&data) {
        return Err(Error::NotEmpty(data));
    }

    let bar = progress("Checking {wide_bar} {pos}/{len} files", source.file_count());
    let survey = source.survey(&move || bar.inc(1))?;
    let bar = progress("Copying {wide_bar} {human_pos}/{human_len} messages", survey.message_count());
    let shard_count = directory.shard_count();
    let options = directory.fit(StoreOptions::default(), shard_count);
    let counts = directory.rewrite(shard_count, |_, new| {
        let builder = Builder::new(new, options, 0).map_err(ImportError::Write)?;
        source.copy(&survey, builder, &move || bar.inc(1)).map_err(Error::Import)
    })?;

    let out = &mut io::stdout().lock();
    print_counts(&counts, scheduler.as_deref(), out)?;
    survey.notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;
    Ok(writeln!(out, "Imported {} messages into {data:?}.", counts.destinations.values().sum::<u64>())?)
}

fn progress(template: &str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("it is a template");
    ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear)
}

fn print_counts(counts: &Counts, scheduler: Option<&Path>, out: &mut impl Write) -> io::Result<()> {
    for (name, count) in &counts.destinations {
        writeln!(out, "{count:>12}  {}", name.to_string().escape_debug())?;
    }
    for (durable, count) in &counts.subscriptions {
        writeln!(out, "{count:>12}  subscription {:?} of {:?}", durable.name, durable.client_id)?;
    }
    writeln!(out, "{:>12}  prepared XA branches", counts.prepared_branches)?;
    match scheduler {
        Some(directory) => writeln!(out, "{:>12}  scheduled jobs, from {directory:?}", counts.jobs),
        None => writeln!(out, "{:>12}  scheduled jobs: no scheduler store was found; --scheduler names one", 0),
    }
}

/// Refuses a first start where ActiveMQ's messages wait, and gives the command that imports them.
pub fn expect_nothing_to_import(config: &Config, stores: Option<ActiveMqStores>) -> Result<(), String> {
    let data = &config.data_directory;
    if !config.persistent || DataDirectory::has_data(data) {
        return Ok(());
    }
    let (named, index, scheduler) =
        stores.map_or((None, None, None), |stores| (Some(stores.kahadb), stores.index, Some(stores.scheduler)));
    // TOML names no store, but a converted file leaves the data in the same place.
    let around = data.parent().filter(|_| data.ends_with("ringmq")).map(Path::to_owned);
    let mut places = named.into_iter().chain(around).chain([data.join("kahadb"), data.clone()]);
    let Some(kahadb) = places.find(|place| import::is_kahadb(place)) else { return Ok(()) };
    if kahadb == *data {
        return Err(Error::SameDirectory(kahadb).to_string());
    }
    let mut command = format!("ringmq import kahadb {} --data {}", quoted(&kahadb), quoted(data));
    command.extend(index.map(|it| format!(" --index {}", quoted(&it))));
    command.extend(scheduler.filter(|it| import::is_kahadb(it)).map(|it| format!(" --scheduler {}", quoted(&it))));
    command.extend(config.shards.map(|count| format!(" --shards {count}")));
    Err(format!("ActiveMQ's store has not been imported; move it away to start empty, or run: {command}"))
}

/// For a shell.
fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    shlex::try_quote(&text).unwrap_or_default().into_owned()
}
