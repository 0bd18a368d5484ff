use std::process::ExitCode;

/// Buffers are often freed on another core than the one that filled them, which mimalloc does well.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    ringmq::cli::run(argh::from_env())
}
