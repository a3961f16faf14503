//! What the cells of one column hold, and the data type that preserves them.

use arrow_schema::DataType;

use super::record::{Cell, DeclaredType};
use crate::cell::{
    CellType, DecimalSeparator, NumberFormat, NumberParts, parse_integer, trim_cell,
    visit_vector_items,
};
use crate::schema::TextSummary;

/// A column is numeric if one cell in this many is a number, so that its other cells are errors.
const MIN_NUMBER_RATIO: u64 = 2;
/// Labels are integers now and then, but hardly fractions, so fewer of those suffice.
const MIN_FRACTION_RATIO: u64 = 10;
/// A column holds identifiers if one cell in this many is one. A lone `05` is a typing slip.
const MIN_IDENTIFIER_RATIO: u64 = 20;
/// An `f64` holds every integer of this many digits.
const MAX_EXACT_INTEGER_DIGITS: usize = 15;
/// No `f64` needs more significant digits to be identified.
const MAX_SIGNIFICANT_DIGITS: usize = 17;
/// Deeper lists stay text, which bounds recursion. NumPy allows as many axes.
const MAX_LIST_DEPTH: usize = 64;

/// The smallest and largest of some counts.
#[derive(Clone, Copy)]
struct CountRange {
    min: usize,
    max: usize,
}

impl Default for CountRange {
    fn default() -> Self {
        Self { min: usize::MAX, max: 0 }
    }
}

impl CountRange {
    fn insert(&mut self, count: usize) {
        self.merge(Self { min: count, max: count });
    }

    fn merge(&mut self, other: Self) {
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
    }

    fn varies(self) -> bool {
        self.min < self.max
    }
}

/// The number of cells of each [`CellType`] in a column, and what a numeric type would lose.
#[derive(Clone, Copy, Default)]
pub(super) struct TypeCounts {
    counts: [u64; CellType::COUNT],
    boolean_count: u64,
    /// Whether a cell is a JSON string, or has a sign or padding that a number would drop.
    needs_text: bool,
    /// Whether a cell has digits or an exponent that an `f64` would not preserve.
    exceeds_f64: bool,
    /// Whether a cell is like `1.10`.
    has_trailing_zero: bool,
    fraction_digits: CountRange,
    list_depth: CountRange,
    has_float_item: bool,
}

impl TypeCounts {
    /// Counts `cell` and returns its type.
    #[inline]
    pub fn add(&mut self, cell: &Cell) -> CellType {
        let text = trim_cell(&cell.text);
        let mut cell_type = match NumberParts::split(text) {
            Some(parts) => {
                self.add_number(text, &parts);
                CellType::classify_number(text, &parts)
            }
            None => CellType::classify(text),
        };
        if cell_type == CellType::Vector {
            self.add_vector(text);
        }
        match cell.declared_type {
            DeclaredType::None => {}
            DeclaredType::Boolean => self.boolean_count += 1,
            DeclaredType::LinePrefix => cell_type = CellType::Text,
            DeclaredType::String => {
                self.needs_text = true;
                if cell_type == CellType::Integer {
                    cell_type = CellType::Identifier;
                }
            }
        }
        self.counts[cell_type as usize] += 1;
        cell_type
    }

    #[inline]
    fn add_number(&mut self, text: &str, parts: &NumberParts) {
        let NumberParts { integer, fraction, exponent, .. } = *parts;
        self.needs_text |= parts.has_plus_sign || parts.is_zero_padded();
        self.exceeds_f64 |= integer.len() > MAX_EXACT_INTEGER_DIGITS;
        if !exponent.is_empty() {
            // Programs print a separator or a signed exponent, so `12e3` is a hexadecimal key.
            self.exceeds_f64 |= parts.separator.is_none() && exponent[0].is_ascii_digit();
            self.exceeds_f64 |= exponent.len() > 2
                && exponent[0] != b'-'
                && NumberFormat::AnySeparator.parse(text).is_none_or(f64::is_infinite);
        } else if parts.separator.is_some() {
            self.fraction_digits.insert(fraction.len());
            self.has_trailing_zero |= (fraction.len() > 1) & (fraction.last() == Some(&b'0'));
            if integer.len() + fraction.len() > MAX_SIGNIFICANT_DIGITS {
                let zero_count = integer.iter().chain(fraction).take_while(|&&d| d == b'0').count();
                self.exceeds_f64 |=
                    integer.len() + fraction.len() - zero_count > MAX_SIGNIFICANT_DIGITS;
            }
        }
    }

    fn add_vector(&mut self, text: &str) {
        let prefix = text.bytes().take_while(|byte| !byte.is_ascii_digit() && *byte != b']');
        self.list_depth.insert(prefix.filter(|&byte| byte == b'[').count().max(1));
        self.has_float_item = self.has_float_item
            || visit_vector_items(text, |item| parse_integer(item).is_some()).is_err();
    }

    pub fn merge(&mut self, other: &Self) {
        self.counts = std::array::from_fn(|index| self.counts[index] + other.counts[index]);
        self.boolean_count += other.boolean_count;
        self.needs_text |= other.needs_text;
        self.exceeds_f64 |= other.exceeds_f64;
        self.has_trailing_zero |= other.has_trailing_zero;
        self.fraction_digits.merge(other.fraction_digits);
        self.list_depth.merge(other.list_depth);
        self.has_float_item |= other.has_float_item;
    }

    pub fn count(&self, cell_types: &[CellType]) -> u64 {
        cell_types.iter().map(|&cell_type| self.counts[cell_type as usize]).sum()
    }

    /// The number of cells that have a value.
    pub fn count_present(&self) -> u64 {
        self.counts.iter().sum::<u64>() - self.count(&[CellType::Empty, CellType::Missing])
    }

    fn count_fractions(&self) -> u64 {
        use CellType::{AmbiguousComma, AmbiguousPoint, CommaDecimal, PointDecimal};
        self.count(&[PointDecimal, AmbiguousPoint, CommaDecimal, AmbiguousComma])
    }

    /// Whether enough cells are digits for the column to be numbers or identifiers.
    pub fn is_mostly_digits(&self) -> bool {
        use CellType::{ElidedVector, ShortList, Text, Vector};
        let present_count = self.count_present();
        let number_count = present_count - self.count(&[Text, Vector, ElidedVector, ShortList]);
        number_count > 0
            && (number_count * MIN_NUMBER_RATIO).max(self.count_fractions() * MIN_FRACTION_RATIO)
                >= present_count
    }

    /// Whether the column is meant to hold numbers, whatever a few of its cells hold.
    pub fn is_numeric(&self) -> bool {
        let identifier_count = self.count(&[CellType::Identifier]);
        let has_identifiers = identifier_count > self.count_fractions()
            && identifier_count * MIN_IDENTIFIER_RATIO >= self.count_present();
        self.is_mostly_digits() && !has_identifiers
    }

    /// Whether at least half of the cells with a value are of `cell_types`.
    pub fn is_mostly(&self, cell_types: &[CellType]) -> bool {
        self.count(cell_types) * 2 >= self.count_present().max(1)
    }

    pub fn to_summary(self) -> TextSummary {
        TextSummary {
            exceeds_f64: self.exceeds_f64,
            has_trailing_zero: self.has_trailing_zero,
            min_fraction_digits: self.fraction_digits.min,
            max_fraction_digits: self.fraction_digits.max,
            is_all_missing: self.count_present() == 0 && !self.needs_text,
        }
    }

    /// Returns the type that loses nothing of any cell. In a column that `is_identifier` by its
    /// name, trailing zeros are significant.
    pub fn infer_data_type(&self, decimal: DecimalSeparator, is_identifier: bool) -> DataType {
        use CellType::*;
        let float_types = match decimal {
            DecimalSeparator::Point => [Integer, Float, PointDecimal, AmbiguousPoint],
            DecimalSeparator::Comma => [Integer, Float, CommaDecimal, AmbiguousComma],
        };
        let is_exact = self.to_summary().fits_f64() && !(self.has_trailing_zero && is_identifier);
        let is_vector = self.is_mostly(&[Vector])
            && self.count(&[Text, ElidedVector]) == 0
            && !self.list_depth.varies()
            && self.list_depth.max <= MAX_LIST_DEPTH;
        match self.count_present() {
            _ if is_vector => {
                let item_type =
                    if self.has_float_item { DataType::Float64 } else { DataType::Int64 };
                (0..self.list_depth.max).fold(item_type, |inner, _| DataType::new_list(inner, true))
            }
            _ if self.needs_text => DataType::Utf8,
            // With no number beside it, `NA` may be Namibia.
            0 if self.count(&[Missing]) > 0 => DataType::Utf8,
            0 => DataType::Null,
            count if count == self.boolean_count => DataType::Boolean,
            count if count == self.count(&[Integer]) => DataType::Int64,
            count if count == self.count(&float_types) && is_exact => DataType::Float64,
            _ => DataType::Utf8,
        }
    }
}
