//! Just enough of Thrift's compact protocol to walk a footer.
//!
//! Dremio stored a list of its own as field 15 of a column's metadata, before Parquet made that
//! field an integer. Thrift readers skip a field of the wrong type; `parquet` 60 does not, and
//! so rejects `dict-page-offset-zero.parquet` of apache/parquet-testing.

use super::runs::decode_varint;

/// The field IDs from the root: row groups, columns, metadata, and the private field.
const PRIVATE_FIELD: [u64; 4] = [4, 1, 3, 15];
const LIST: u8 = 9;
const STRUCT: u8 = 12;
/// Bounds the recursion. Parquet's own structs nest less deeply.
const MAX_DEPTH: usize = 16;

/// Returns a copy of `footer` in which each private field has an unknown ID, which readers skip.
pub(super) fn renumber_private_fields(footer: &[u8]) -> Option<Vec<u8>> {
    let mut cursor = ThriftCursor { bytes: footer.into(), offset: 0, path: Vec::new() };
    cursor.skip_value(STRUCT)?;
    Some(cursor.bytes)
}

struct ThriftCursor {
    bytes: Vec<u8>,
    offset: usize,
    path: Vec<u64>,
}

impl ThriftCursor {
    /// Reads a byte as its high and low nibbles.
    fn read_nibbles(&mut self) -> Option<(u8, u8)> {
        let byte = *self.bytes.get(self.offset)?;
        self.offset += 1;
        Some((byte >> 4, byte & 15))
    }

    fn read_varint(&mut self) -> Option<u64> {
        let (value, length) = decode_varint(self.bytes.get(self.offset..)?)?;
        self.offset += length;
        Some(value)
    }

    fn skip_value(&mut self, type_id: u8) -> Option<()> {
        let length = match type_id {
            1..=3 => 1,
            4..=6 => self.read_varint().map(|_| 0)?,
            7 => 8,
            8 => self.read_varint()?,
            LIST => return self.skip_list(),
            STRUCT => return self.skip_struct(),
            _ => return None,
        };
        self.offset = self.offset.checked_add(length as usize)?;
        (self.offset <= self.bytes.len()).then_some(())
    }

    fn skip_list(&mut self) -> Option<()> {
        let (short_count, type_id) = self.read_nibbles().filter(|&(_, type_id)| type_id != LIST)?;
        let count = if short_count == 15 { self.read_varint()? } else { short_count.into() };
        (0..count).try_for_each(|_| self.skip_value(type_id))
    }

    fn skip_struct(&mut self) -> Option<()> {
        let mut field_id = 0;
        while self.path.len() < MAX_DEPTH {
            let (id_delta, type_id) = self.read_nibbles()?;
            if type_id == 0 {
                return Some(());
            }
            field_id = if id_delta == 0 {
                self.read_varint()? >> 1
            } else {
                field_id + u64::from(id_delta)
            };
            self.path.push(field_id);
            if self.path == PRIVATE_FIELD && type_id == LIST && id_delta > 0 {
                self.bytes[self.offset - 1] |= 0xf0;
            }
            // A boolean field's value is its type.
            if type_id > 2 {
                self.skip_value(type_id)?;
            }
            self.path.pop();
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_in_field_15_is_renumbered() {
        let footer =
            |field: &[u8]| [&[0x49, 0x1c, 0x19, 0x1c, 0x3c, 0xd5, 7], field, &[0; 4]].concat();
        assert_eq!(
            renumber_private_fields(&footer(&[0x29, 0x15, 1])),
            Some(footer(&[0xf9, 0x15, 1]))
        );
        assert_eq!(renumber_private_fields(&footer(&[0x25, 1])), Some(footer(&[0x25, 1])));
        assert_eq!(renumber_private_fields(&[0x1c; 100]), None);
    }
}
