//! The bytes that go into a board's flash: a program, then a slot for one file.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use elf::ElfBytes;
use elf::abi::PT_LOAD;
use elf::endian::LittleEndian;
use ihex::Record;

use crate::board::Board;
use crate::sampling::Sampling;
use crate::slot::SlotHeader;
use crate::toolchain::get_build_directory;

/// What erased flash reads as.
const ERASED: u8 = 0xff;

/// The contents of a board's flash.
pub struct Image {
    /// The board that it is for.
    pub board: Board,
    /// Where flash starts.
    pub address: u32,
    /// The bytes of flash that the program takes.
    pub code_bytes: usize,
    bytes: Vec<u8>,
    slot_offset: usize,
}

impl Image {
    /// Builds the firmware binary `program`, and puts `file` in its slot.
    ///
    /// # Errors
    ///
    /// Fails if the build fails or `file` exceeds the slot's capacity.
    pub fn build(board: Board, program: &str, file: &[u8]) -> Result<Self> {
        // Boards that share a target share the linker's output path.
        fs::create_dir_all(get_build_directory())?;
        let lock = File::create(get_build_directory().join("image.lock"))?;
        lock.lock()?;
        let status = board.cargo("build")?.args(["--quiet", "--bin", program]).status();
        ensure!(status.context("cannot start cargo")?.success(), "the firmware did not build");
        let linked =
            fs::read(get_build_directory().join(board.target()).join("release").join(program))?;
        let linked = ElfBytes::<LittleEndian>::minimal_parse(&linked)?;
        let mut image = Self::load(board, &linked)?;

        let slot = find_symbol(&linked, "_slot_start")?;
        let capacity = (find_symbol(&linked, "_slot_end")? - slot) as usize - SlotHeader::BYTES;
        ensure!(
            file.len() <= capacity,
            "the model has {} bytes and {board} has capacity for {capacity}; export it with --flash {}KiB",
            file.len(),
            capacity >> 10
        );
        // The header is written even with no file, to invalidate a previously flashed model.
        let (file_bytes, sample_rate) = (file.len() as u32, board.default_sample_rate());
        let header = SlotHeader { file_bytes, sample_rate, ..SlotHeader::EMPTY };
        image.slot_offset = (slot - u64::from(image.address)) as usize;
        image.append_at(slot, &[&header.to_bytes(), file].concat());
        Ok(image)
    }

    /// Sets how the sensor feeds the model. Until then a model takes rows from the serial line.
    pub fn set_sampling(&mut self, sampling: &Sampling) {
        self.update_header(|header| {
            header.sample_rate = sampling.rate;
            header.channels[..sampling.channels.len()].copy_from_slice(&sampling.channels);
        });
    }

    /// Sets whether the board prints the model's anomaly score, and shows it on the LED.
    pub fn set_shows_score(&mut self, shows_score: bool) {
        self.update_header(|header| header.shows_score = shows_score);
    }

    fn update_header(&mut self, update: impl FnOnce(&mut SlotHeader)) {
        let bytes =
            self.bytes[self.slot_offset..].first_chunk_mut().expect("build appends a header");
        let mut header = SlotHeader::from_bytes(bytes);
        update(&mut header);
        *bytes = header.to_bytes();
    }

    fn load(board: Board, linked: &ElfBytes<LittleEndian>) -> Result<Self> {
        let segments = linked.segments().context("the firmware has no segments")?.iter();
        let mut segments: Vec<_> =
            segments.filter(|segment| segment.p_type == PT_LOAD && segment.p_filesz > 0).collect();
        segments.sort_by_key(|segment| segment.p_paddr);
        let address = segments.first().context("the firmware is empty")?.p_paddr as u32;
        let mut image = Self { board, address, code_bytes: 0, bytes: Vec::new(), slot_offset: 0 };
        for segment in segments {
            image.append_at(segment.p_paddr, linked.segment_data(&segment)?);
        }
        Ok(Self { code_bytes: image.bytes.len(), ..image })
    }

    fn append_at(&mut self, address: u64, bytes: &[u8]) {
        self.bytes.resize(address as usize - self.address as usize, ERASED);
        self.bytes.extend(bytes);
    }

    /// Writes the image into `directory` in the format that the board's USB drive accepts. The same
    /// file is flashed and emulated.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be written.
    pub fn save(&self, directory: &Path) -> Result<PathBuf> {
        let (extension, contents) = match self.board {
            Board::Microbit | Board::MicrobitV2 => ("hex", &self.to_intel_hex()?.into_bytes()),
            _ => ("bin", &self.bytes),
        };
        let path = directory.join(format!("isofold-{}.{extension}", self.board));
        fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    fn to_intel_hex(&self) -> Result<String> {
        let mut records = Vec::new();
        for (line, address) in self.bytes.chunks(16).zip((self.address..).step_by(16)) {
            let (page, offset) = ((address >> 16) as u16, address as u16);
            records.extend((offset == 0).then_some(Record::ExtendedLinearAddress(page)));
            records.push(Record::Data { offset, value: line.to_vec() });
        }
        records.push(Record::EndOfFile);
        Ok(ihex::create_object_file_representation(&records)?)
    }
}

fn find_symbol(linked: &ElfBytes<LittleEndian>, name: &str) -> Result<u64> {
    let (symbols, names) = linked.symbol_table()?.context("the firmware has no symbols")?;
    let entry = symbols.iter().find(|symbol| names.get(symbol.st_name as usize).ok() == Some(name));
    Ok(entry.with_context(|| format!("the firmware has no symbol {name}"))?.st_value)
}
