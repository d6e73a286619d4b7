//! Nothing is lost or repeated when processes die, stall or share a store.

mod archive;
mod fault_run;
pub mod faults;
mod replicas;
mod stalls;
#[allow(dead_code, reason = "the benchmark uses the rest")]
mod trial;
