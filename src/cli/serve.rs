//! `ringmq serve`.

use std::{path::PathBuf, process::ExitCode};

use argh::FromArgs;

use super::logging;
use crate::{
    admin,
    config::{self, Loaded, Overrides, Problems},
    runtime,
};

/// Run the broker until SIGTERM or SIGINT. SIGHUP reloads users, rights and certificates.
#[derive(FromArgs)]
#[argh(
    subcommand,
    name = "serve",
    example = "Listen on 127.0.0.1:61616 and store under ./data:\n$ ringmq serve",
    example = "Take over from ActiveMQ:\n$ ringmq serve --config conf/activemq.xml"
)]
pub struct Arguments {
    /// a TOML file or an activemq.xml; the other flags override it
    #[argh(option, arg_name = "FILE")]
    config: Option<PathBuf>,
    /// the store's directory, which is created if it is missing
    #[argh(option, arg_name = "DIR")]
    data: Option<PathBuf>,
    /// the address of the web console and the management API; by default 127.0.0.1:8161
    #[argh(option, arg_name = "ADDR|off")]
    console: Option<String>,
    /// from 1 to 128; by default the number that the data has, or one for each CPU
    #[argh(option, arg_name = "N")]
    shards: Option<usize>,
    /// how to write events on standard error: readable lines, the default, or an object on each line
    #[argh(option, arg_name = "text|json", default = "logging::Format::Text")]
    log: logging::Format,
}

pub fn run(arguments: Arguments) -> ExitCode {
    runtime::prepare_process();
    let _log = logging::start(arguments.log);

    let overrides = Overrides { data_directory: arguments.data, shards: arguments.shards };
    let Loaded { mut config, notes, activemq_stores } = match config::load(arguments.config.as_deref(), &overrides) {
        Ok(loaded) => loaded,
        Err(Problems { problems, .. }) => {
            problems.iter().for_each(|problem| tracing::error!("{problem}"));
            return ExitCode::FAILURE;
        }
    };
    notes.iter().for_each(|note| tracing::warn!("{note}"));
    if let Some(Err(cause)) = arguments.console.map(|text| config.console.override_address(&text)) {
        tracing::error!("--console: {cause}");
        return ExitCode::FAILURE;
    }

    if let Err(refusal) = super::import::expect_nothing_to_import(&config, activemq_stores) {
        tracing::error!("{refusal}");
        return ExitCode::FAILURE;
    }

    let reread = move || Ok(config::load(arguments.config.as_deref(), &overrides)?.config);
    match runtime::serve(config, Box::new(reread), admin::start) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::FAILURE
        }
    }
}
