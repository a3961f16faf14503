//! Counting sort.

/// Sorts `items` stably by their `keys`, each of which is below `key_count`.
pub fn sort_by_keys(items: &[u32], keys: &[u32], key_count: usize) -> Vec<u32> {
    if items.len() < 2 {
        return items.to_vec();
    }
    let mut offsets = vec![0; key_count + 1];
    keys.iter().for_each(|&key| offsets[key as usize + 1] += 1);
    (1..key_count).for_each(|key| offsets[key] += offsets[key - 1]);
    let mut sorted = vec![0; items.len()];
    for (&item, &key) in items.iter().zip(keys) {
        sorted[offsets[key as usize]] = item;
        offsets[key as usize] += 1;
    }
    sorted
}
