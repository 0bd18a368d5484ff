//! The store through its public interface, on the simulated disk.

mod damage;
mod delivery;
mod lists;
mod model;
mod rig;
mod space;
mod units;
