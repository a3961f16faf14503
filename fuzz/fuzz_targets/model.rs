//! Reads any bytes as a model, and transforms rows with whatever is accepted.
//!
//! Seed it with real files: `cargo fuzz run --sanitizer none model DIR crates/engine/tests/data/format-1`.

#![no_main]

use isofold_engine::{Feature, Model, Rows};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // With the right length and checksum, mutations reach the section validation.
    let Some((body, _)) = bytes.split_last_chunk::<8>().filter(|_| bytes.len() >= 32) else {
        return;
    };
    let mut file = body.to_vec();
    file[16..24].copy_from_slice(&(bytes.len() as u64).to_le_bytes());
    file.extend(xxhash_rust::xxh64::xxh64(&file, 0).to_le_bytes());

    if let Ok(model) = Model::from_bytes(&file) {
        let feature_count = Feature::count_values(model.features());
        let values: Vec<f64> = (1..=3 * feature_count).map(|index| (index as f64).sin().abs()).collect();
        if let Ok(embedding) = model.transform(Rows::new(&values, feature_count).unwrap()) {
            assert_eq!(embedding.coordinates.len(), 3 * model.dims());
        }
    }
});
