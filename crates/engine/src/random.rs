//! Seeded random streams.
//!
//! Each use of a seed names its own stream. The name is hashed into the seed, so changing it
//! changes results.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The seed of the stream called `stream_name`.
pub fn derive_seed(seed: u64, stream_name: &str) -> u64 {
    xxh3_64_with_seed(stream_name.as_bytes(), seed)
}

pub fn create_stream(seed: u64, stream_name: &str) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(derive_seed(seed, stream_name))
}

/// Up to `count` distinct indices below `len`, in random order.
pub fn sample_indices(len: usize, count: usize, seed: u64, stream_name: &str) -> Vec<u32> {
    let mut rng = create_stream(seed, stream_name);
    let indices = rand::seq::index::sample(&mut rng, len, count.min(len));
    indices.into_iter().map(|index| index as u32).collect()
}

/// Up to `count` of `items`, without replacement and in random order.
pub fn sample_items(items: &[u32], count: usize, stream_name: &str) -> Vec<u32> {
    let indices = sample_indices(items.len(), count, 0, stream_name);
    indices.into_iter().map(|index| items[index as usize]).collect()
}
