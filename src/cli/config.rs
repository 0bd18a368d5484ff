//! `ringmq config check` and `ringmq config convert`.

use std::{
    error::Error,
    io::{self, Write},
    path::{Path, PathBuf},
};

use argh::FromArgs;

use crate::config::{self, Config, Loaded, Overrides, Problems};
use crate::security::Security;

/// Check or convert a configuration file.
#[derive(FromArgs)]
#[argh(subcommand, name = "config", example = "$ ringmq config check conf/activemq.xml")]
pub struct Arguments {
    #[argh(subcommand)]
    command: Command,
}

#[derive(FromArgs)]
#[argh(subcommand)]
enum Command {
    Check(Check),
    Convert(Convert),
}

/// Exit with 0 if the broker would run with a file; otherwise list every problem with its line. Either way, note each
/// setting that has no effect.
#[derive(FromArgs)]
#[argh(subcommand, name = "check", example = "$ ringmq config check conf/activemq.xml")]
struct Check {
    /// a TOML file or an activemq.xml
    #[argh(positional, arg_name = "FILE")]
    file: PathBuf,
}

/// Print an activemq.xml as TOML.
#[derive(FromArgs)]
#[argh(subcommand, name = "convert", example = "$ ringmq config convert conf/activemq.xml > ringmq.toml")]
struct Convert {
    /// the activemq.xml
    #[argh(positional, arg_name = "FILE")]
    file: PathBuf,
}

pub fn run(arguments: Arguments) -> Result<(), Box<dyn Error>> {
    let output = match arguments.command {
        Command::Check(Check { file }) => {
            Security::load(&load(&file)?, 0)?;
            format!("{} is valid\n", file.display())
        }
        Command::Convert(Convert { file }) => load(&file)?.to_toml(),
    };
    Ok(io::stdout().write_all(output.as_bytes())?)
}

fn load(file: &Path) -> Result<Config, Problems> {
    let loaded = config::load(Some(file), &Overrides::default());
    let (Ok(Loaded { notes, .. }) | Err(Problems { notes, .. })) = &loaded;
    notes.iter().for_each(|note| eprintln!("note: {note}"));
    Ok(loaded?.config)
}
