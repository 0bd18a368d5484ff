//! The subcommands of the `ringmq` program.

mod config;

use std::process::ExitCode;

use argh::FromArgs;

/// A message broker for ActiveMQ Classic's clients.
#[derive(FromArgs)]
#[argh(example = "$ ringmq config check conf/activemq.xml")]
pub struct Arguments {
    #[argh(subcommand)]
    command: Command,
}

#[derive(FromArgs)]
#[argh(subcommand)]
enum Command {
    Config(config::Arguments),
}

pub fn run(arguments: Arguments) -> ExitCode {
    match arguments.command {
        Command::Config(arguments) => config::run(arguments),
    }
}
