//! Tests of the core through its public interface.

mod compact;
mod container;
mod dijkstra;
mod isomap;
mod learner;
mod sensor;
mod window;

use proptest::test_runner::{Config, RngSeed};

fn seeded_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}
