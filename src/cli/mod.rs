//! The subcommands of the `ringmq` program.

mod config;
mod import;
mod logging;
mod messages;
mod password;
mod queues;
mod remote;
mod serve;
mod store;

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use argh::FromArgs;

use crate::bench;

/// A message broker for ActiveMQ Classic's clients.
#[derive(FromArgs)]
#[argh(example = "$ ringmq serve --config conf/activemq.xml")]
pub struct Arguments {
    #[argh(subcommand)]
    command: Command,
}

#[derive(FromArgs)]
#[argh(subcommand)]
enum Command {
    Serve(serve::Arguments),
    Config(config::Arguments),
    Import(import::Arguments),
    Store(store::Arguments),
    Password(password::Arguments),
    Queues(queues::Queues),
    Browse(queues::Browse),
    Purge(queues::Purge),
    Send(messages::Send),
    Receive(messages::Receive),
    Bench(Box<bench::Arguments>),
    Version(Version),
}

/// Print this program's version.
#[derive(FromArgs)]
#[argh(subcommand, name = "version", example = "$ ringmq version")]
struct Version {}

pub fn run(arguments: Arguments) -> ExitCode {
    match arguments.command {
        Command::Serve(arguments) => serve::run(arguments),
        Command::Config(arguments) => conclude(config::run(arguments)),
        Command::Import(arguments) => conclude(import::run(arguments)),
        Command::Store(arguments) => conclude(store::run(arguments)),
        Command::Password(arguments) => conclude(password::run(arguments)),
        Command::Queues(command) => conclude(command.run()),
        Command::Browse(command) => conclude(command.run()),
        Command::Purge(command) => conclude(command.run()),
        Command::Send(command) => conclude(command.run()),
        Command::Receive(command) => conclude(command.run()),
        Command::Bench(arguments) => conclude(bench::run(*arguments)),
        Command::Version(_) => conclude(writeln!(io::stdout(), "ringmq {}", env!("CARGO_PKG_VERSION"))),
    }
}

fn conclude(result: Result<(), impl Display>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
