//! What decides the type of a text column that spans several files.

/// The properties of a column's cells that its type in one file does not show.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TextSummary {
    /// Whether a cell has digits or an exponent that an `f64` would not preserve.
    pub exceeds_f64: bool,
    /// Whether a cell is like `1.10`.
    pub has_trailing_zero: bool,
    /// `usize::MAX` if no cell has a fraction.
    pub min_fraction_digits: usize,
    pub max_fraction_digits: usize,
    /// Whether every cell is empty or a missing-value marker such as `NA`.
    pub is_all_missing: bool,
}

impl TextSummary {
    pub(super) fn merge(self, other: Self) -> Self {
        Self {
            exceeds_f64: self.exceeds_f64 || other.exceeds_f64,
            has_trailing_zero: self.has_trailing_zero || other.has_trailing_zero,
            min_fraction_digits: self.min_fraction_digits.min(other.min_fraction_digits),
            max_fraction_digits: self.max_fraction_digits.max(other.max_fraction_digits),
            is_all_missing: self.is_all_missing && other.is_all_missing,
        }
    }

    /// Whether `Float64` keeps distinct numbers distinct.
    pub fn fits_f64(self) -> bool {
        // `1.10` beside `1.25` is a fixed format; beside `1.1` it is a different version.
        let has_fixed_format = self.min_fraction_digits >= self.max_fraction_digits;
        !self.exceeds_f64 && (has_fixed_format || !self.has_trailing_zero)
    }
}
