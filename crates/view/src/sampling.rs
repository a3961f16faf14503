//! Deterministic sampling of rows.

use xxhash_rust::xxh3::xxh3_64;

/// Returns one index from each of `sample_count` equal strata of `0..len`, ascending.
///
/// The offset within a stratum is pseudorandom, so that the sample cannot alias with periodic
/// data. `sample_count` must not exceed `len`.
pub fn sample_stratified(sample_count: u64, len: u64) -> Vec<u64> {
    let get_start =
        |stratum: u64| (u128::from(stratum) * u128::from(len) / u128::from(sample_count)) as u64;
    let sample_stratum = |stratum: u64| {
        let start = get_start(stratum);
        start + xxh3_64(&stratum.to_le_bytes()) % (get_start(stratum + 1) - start)
    };
    (0..sample_count).map(sample_stratum).collect()
}
