//! Micro-benchmarks of the parts that every message passes through. `cargo bench` runs them.

mod codec;
mod log;
mod selectors;
mod timers;

use ringmq::message::{BodyKind, Destination, Draft, Value};

/// The broker's own.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BODY_BYTES: [usize; 3] = [16, 1024, 64 * 1024];

fn order(body_bytes: usize) -> Draft<'static> {
    Draft::new(&Destination::queue("orders.incoming"))
        .persistent(true)
        .text_property("region", "east")
        .text_property("item", "bolt-m8-zinc")
        .property("quantity", Value::Long(250))
        .body(BodyKind::Bytes, &vec![7; body_bytes])
}

fn main() {
    divan::main();
}
