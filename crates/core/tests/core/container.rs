use isofold_core::container::{self, Container, FormatError, Section};

/// The file that holds `sections`, aligned to 8.
pub fn write_file(sections: &[Section]) -> Vec<u64> {
    let mut bytes = Vec::new();
    let extend = |chunk: &[u8]| std::io::Write::write_all(&mut bytes, chunk);
    container::write(sections, extend).unwrap();
    assert_eq!(bytes.len(), container::file_length(sections));
    to_words(&bytes)
}

fn to_words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
}

fn open(words: &[u64]) -> Result<Container<'_>, FormatError> {
    Container::open(bytemuck::cast_slice(words))
}

/// One section, `DEMO`, of the 16-bit numbers 1 and 2, as in docs/model-format.md.
fn documented_example() -> Vec<u64> {
    let fields: [&[u8]; _] = [
        b"ISOFOLD\0",
        &[2, 0, 0, 0, 1, 0, 0, 0],
        &[136, 0, 0, 0, 0, 0, 0, 0],
        b"DEMOu16 ",
        &[64, 0, 0, 0, 0, 0, 0, 0],
        &[4, 0, 0, 0, 0, 0, 0, 0],
        &[0; 16],
        &[1, 0, 2, 0],
        &[0; 60],
        &0x8560_b47f_cb72_b5f6_u64.to_le_bytes(),
    ];
    to_words(&fields.concat())
}

#[test]
fn write_reproduces_the_documented_example() {
    assert_eq!(write_file(&[Section::new(*b"DEMO", &[1_u16, 2])]), documented_example());
}

#[test]
fn open_reads_the_documented_example() {
    let words = documented_example();
    let file = open(&words).unwrap();
    assert_eq!(file.section::<u16>(*b"DEMO"), Ok(&[1, 2][..]));
    assert_eq!(file.checksum(), words[16]);
    assert_eq!(file.section::<i16>(*b"DEMO"), Err(FormatError::Section(*b"DEMO")));
    assert!(file.has(*b"DEMO") && !file.has(*b"NONE"));
}

#[test]
fn open_rejects_any_bit_flip_or_truncation() {
    let words = documented_example();
    for bit in 0..words.len() * 64 {
        let mut damaged = words.clone();
        damaged[bit / 64] ^= 1 << (bit % 64);
        assert!(open(&damaged).is_err(), "bit {bit}");
    }
    let bytes: &[u8] = bytemuck::cast_slice(&words);
    assert!((0..bytes.len()).all(|length| Container::open(&bytes[..length]).is_err()));
    assert_eq!(open(&words[..9]).err(), Some(FormatError::Length { expected: 136, actual: 72 }));
}

#[test]
fn out_of_bounds_section_is_rejected_despite_a_valid_checksum() {
    for (word, value) in [(4, 126), (4, u64::MAX), (5, 66), (5, u64::MAX), (4, 65), (5, 5)] {
        let mut words = documented_example();
        words[word] = value;
        words[16] = xxhash_rust::xxh64::xxh64(bytemuck::cast_slice(&words[..16]), 0);
        assert!(open(&words).unwrap().section::<u16>(*b"DEMO").is_err(), "{word} {value}");
    }
}

#[test]
fn open_rejects_a_newer_version_and_misaligned_bytes() {
    let mut words = documented_example();
    words[1] += 1;
    assert_eq!(open(&words).err(), Some(FormatError::Version(3)));
    words.push(0);
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
    bytes.rotate_right(1);
    assert_eq!(Container::open(&bytes[1..137]).err(), Some(FormatError::Misaligned));
}
