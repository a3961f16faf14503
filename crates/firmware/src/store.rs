//! One record in flash, which a power cut during a write cannot damage.
//!
//! The flash has two banks, and a write replaces the one that does not hold the newest record. A
//! bank holds a sequence number (`u32`) and the payload's length (`u32`), the payload, zeros up to
//! a multiple of 8 bytes, and the XXH64 of all that. A bank with a wrong checksum is ignored.

use xxhash_rust::xxh64::{Xxh64, xxh64};

/// The unit of writing: the STM32L4 programs 64 bits at once.
pub type Word = [u8; 8];
const WORD_BYTES: usize = size_of::<Word>();

/// Memory-mapped flash, of an even number of pages. Failures show when it is read back.
pub trait Flash {
    /// The unit of erasing.
    const PAGE_BYTES: usize;
    /// The contents, aligned to 8 bytes.
    fn bytes(&self) -> &[u8];
    /// Sets every bit of the page at `offset`.
    fn erase_page(&mut self, offset: usize);
    /// Programs the erased word at `offset`.
    fn write_word(&mut self, offset: usize, word: Word);
}

/// Why a record was not saved. The previous record remains.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "each message explains its variant")]
pub enum StoreError {
    #[error("the model has {0} bytes, which exceed a flash bank")]
    TooLarge(usize),
    #[error("the flash does not read back as written")]
    Verification,
}

struct Record<'a> {
    bank_index: usize,
    sequence: u32,
    payload: &'a [u8],
}

/// The payload of the newest record, aligned to 8 bytes. It is empty if there is no record.
pub fn load_record(flash: &impl Flash) -> &[u8] {
    find_newest(flash.bytes()).map_or(&[], |record| record.payload)
}

/// Replaces the record by the bytes that `serialize` passes to its argument. It is called twice.
///
/// # Errors
///
/// A [`StoreError`] if the payload does not fit or the flash fails.
pub fn save_record<F: Flash>(
    flash: &mut F,
    serialize: impl Fn(&mut dyn FnMut(&[u8])),
) -> Result<(), StoreError> {
    let mut payload_bytes = 0;
    serialize(&mut |bytes| payload_bytes += bytes.len());
    let padded_bytes = payload_bytes.next_multiple_of(WORD_BYTES);
    let (record_bytes, bank_bytes) = (padded_bytes + 2 * WORD_BYTES, flash.bytes().len() / 2);
    if record_bytes > bank_bytes {
        return Err(StoreError::TooLarge(payload_bytes));
    }
    // Flash wears out long before the sequence number could overflow.
    let (bank_index, sequence) = find_newest(flash.bytes())
        .map_or((0, 0), |newest| (1 - newest.bank_index, newest.sequence + 1));
    let mut offset = bank_index * bank_bytes;
    (offset..offset + record_bytes).step_by(F::PAGE_BYTES).for_each(|page| flash.erase_page(page));

    let (mut hasher, mut word) = (Xxh64::new(0), Word::default());
    let mut append = |bytes: &[u8]| {
        hasher.update(bytes);
        for &byte in bytes {
            word[offset % WORD_BYTES] = byte;
            offset += 1;
            if offset.is_multiple_of(WORD_BYTES) {
                flash.write_word(offset - WORD_BYTES, word);
            }
        }
    };
    append([sequence, payload_bytes as u32].map(u32::to_le_bytes).as_flattened());
    serialize(&mut append);
    append(&Word::default()[..padded_bytes - payload_bytes]);
    flash.write_word(offset, hasher.digest().to_le_bytes());

    let is_saved = find_newest(flash.bytes()).is_some_and(|newest| newest.sequence == sequence);
    is_saved.then_some(()).ok_or(StoreError::Verification)
}

fn find_newest(bytes: &[u8]) -> Option<Record<'_>> {
    let records = bytes.chunks(bytes.len() / 2).enumerate();
    records.filter_map(|(index, bank)| parse_bank(index, bank)).max_by_key(|record| record.sequence)
}

fn parse_bank(bank_index: usize, bank: &[u8]) -> Option<Record<'_>> {
    let [sequence, payload_bytes] = bank.as_chunks().0.first_chunk()?.map(u32::from_le_bytes);
    let payload = bank[WORD_BYTES..].get(..payload_bytes as usize)?;
    let (body, rest) = bank.split_at(WORD_BYTES + payload.len().next_multiple_of(WORD_BYTES));
    let is_intact = *rest.first_chunk()? == xxh64(body, 0).to_le_bytes();
    is_intact.then_some(Record { bank_index, sequence, payload })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mock::MockFlash;

    fn save_payload(flash: &mut MockFlash, payload: &[u8]) -> Result<(), StoreError> {
        save_record(flash, |sink| payload.chunks(5).for_each(sink))
    }

    #[test]
    fn power_cut_at_any_step_leaves_the_old_or_the_new_record() {
        let payloads = [0, 601, 300, 0, 1008, 7, 601]
            .map(|length| (0..length).map(|index| (index * 7 + length) as u8).collect::<Vec<_>>());
        let mut flash = MockFlash::new(2048);
        for [old, new] in payloads.array_windows() {
            let before = flash.clone();
            save_payload(&mut flash, new).unwrap();
            assert_eq!(load_record(&flash), new);
            let step_count = flash.step_count - before.step_count;
            assert!(step_count > new.len() / 8 + 2);
            for (cut_step, seed) in
                (0..step_count).flat_map(|step| (0..4).map(move |seed| (step, seed)))
            {
                let mut cut = before.clone();
                cut.cut_power_at(cut_step, seed);
                let expected = if save_payload(&mut cut, new).is_ok() { new } else { old };
                assert_eq!(load_record(&cut), expected, "step {cut_step} of {step_count}");
                assert!(cut_step + 1 == step_count || expected == old);

                // A second cut, in the write that follows the first, keeps the same record.
                cut.cut_power_at(cut_step % 3, seed + 1);
                assert!(save_payload(&mut cut, &[9; 100]).is_err());
                assert_eq!(load_record(&cut), expected);
                cut.restore_power();
                save_payload(&mut cut, new).unwrap();
                assert_eq!(load_record(&cut), new);
            }
        }
    }

    #[test]
    fn payload_larger_than_a_bank_is_rejected() {
        let mut flash = MockFlash::new(2048);
        save_payload(&mut flash, &[1]).unwrap();
        assert_eq!(save_payload(&mut flash, &[2; 1009]), Err(StoreError::TooLarge(1009)));
        assert_eq!(load_record(&flash), [1]);
    }
}
