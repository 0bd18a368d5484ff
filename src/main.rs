use std::panic;
use std::process::{self, ExitCode};

/// Buffers are often freed on another core than the one that filled them, which mimalloc does well.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // Unwinding would end only one thread, and leave the other cores serving half a broker. Cargo builds the program
    // that tests run with unwinding whatever the profile says.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        report(info);
        process::abort();
    }));
    ringmq::cli::run(argh::from_env())
}
