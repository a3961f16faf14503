//! The image of each row, as a page contains it.

use isofold_engine::Rows;
use serde::Serialize;

use super::encoded_array::EncodedArray;
use crate::error::Result;
use crate::image::{ImageOption, ImageShape};
use crate::sampling::sample_stratified;

/// The bytes that fit in a scatter plot's page, as Base64, even if they do not compress.
const MAX_PAGE_VALUES: u64 = 14_500_000;
/// Left for each row's coordinates and color.
const RESERVED_BYTES_PER_ROW: u64 = 10;
/// A very long table still has this many bytes of images.
const MIN_PAGE_VALUES: u64 = 1_000_000;
/// Images that do not fit are downscaled, but not below half the side of a handwritten digit.
const MIN_DOWNSCALED_SIDE: usize = 14;
/// The values sampled to estimate the range of intensities.
const MAX_RANGE_SAMPLE_LEN: usize = 1 << 16;
/// One value in this many is clipped at each end, so that outliers do not reduce the contrast.
const TAIL_DIVISOR: usize = 2000;

/// Images of a table's rows: `EncodedImages` in `web/images.js`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RowImages {
    width: usize,
    height: usize,
    channel_count: usize,
    row_deltas: EncodedArray,
    pixels: EncodedArray,
    /// The rows of the table.
    #[serde(skip)]
    pub(crate) row_count: u64,
    /// The rows that were selected to have an image.
    #[serde(skip)]
    pub(crate) image_count: u64,
}

/// Collects [`RowImages`] from batches of rows. If they would not fit on a page, it downscales
/// them, and then keeps a stratified sample.
pub struct RowImagesBuilder {
    shape: ImageShape,
    channel_count: usize,
    /// The side of the square of pixels that is averaged into one.
    block_side: usize,
    row_count: u64,
    /// Ascending.
    selected_rows: Vec<u64>,
    added_rows: Vec<u64>,
    values: Vec<f32>,
}

impl RowImagesBuilder {
    /// Prepares for a table of `row_count` rows, or returns `None` for [`ImageOption::Off`].
    /// [`ImageOption::Auto`] assumes square images.
    ///
    /// # Errors
    ///
    /// If rows of `feature_count` features are not images of that shape.
    pub fn new(option: ImageOption, row_count: u64, feature_count: usize) -> Result<Option<Self>> {
        let shape = match option {
            ImageOption::Off => return Ok(None),
            ImageOption::Auto => ImageShape::infer_square(feature_count),
            ImageOption::Shape(shape) => shape,
        };
        let mut builder = Self::with_rows(shape, feature_count, Vec::new())?;
        let budget = MAX_PAGE_VALUES.saturating_sub(row_count * RESERVED_BYTES_PER_ROW);
        let count_images = |builder: &Self| {
            let ImageShape { width, height } = builder.get_output_shape();
            budget.max(MIN_PAGE_VALUES) / (width * height * builder.channel_count) as u64
        };
        let max_block_side = shape.width.min(shape.height) / MIN_DOWNSCALED_SIDE;
        while count_images(&builder) < row_count && builder.block_side < max_block_side {
            builder.block_side += 1;
        }
        let selected_rows = sample_stratified(count_images(&builder).min(row_count), row_count);
        Ok(Some(Self { row_count, selected_rows, ..builder }))
    }

    /// Prepares to keep the full images of `selected_rows`, which ascend.
    pub(crate) fn with_rows(
        shape: ImageShape,
        feature_count: usize,
        selected_rows: Vec<u64>,
    ) -> Result<Self> {
        let channel_count = shape.count_channels(feature_count)?;
        let (added_rows, values) = (Vec::new(), Vec::new());
        Ok(Self {
            shape,
            channel_count,
            block_side: 1,
            row_count: 0,
            selected_rows,
            added_rows,
            values,
        })
    }

    /// Adds `rows`, whose indices in the table are `row_indices`. Indices must ascend across calls.
    pub fn push_rows(&mut self, row_indices: impl Iterator<Item = u64>, rows: Rows) {
        let (ImageShape { width, height }, side) = (self.get_output_shape(), self.block_side);
        let (channel_count, line_len) = (self.channel_count, self.shape.width);
        for (index, row) in row_indices.enumerate() {
            if self.selected_rows.binary_search(&row).is_err() {
                continue;
            }
            self.added_rows.push(row);
            // Sums suffice, since the intensities are rescaled.
            let sum_block = |value: usize| -> f32 {
                let (pixel, channel) = (value / channel_count, value % channel_count);
                let corner = (pixel / width * line_len + pixel % width) * side;
                let pixels = (0..side * side).map(|i| corner + i / side * line_len + i % side);
                pixels.map(|pixel| rows.get(index, pixel * channel_count + channel) as f32).sum()
            };
            self.values.extend((0..width * height * channel_count).map(sum_block));
        }
    }

    /// Quantizes and compresses the images.
    pub fn finish(self) -> RowImages {
        let ImageShape { width, height } = self.get_output_shape();
        RowImages {
            width,
            height,
            channel_count: self.channel_count,
            row_deltas: EncodedArray::from_sorted_indices(self.added_rows.into_iter()),
            pixels: EncodedArray::from_u8(&quantize_pixels(&self.values)),
            row_count: self.row_count,
            image_count: self.selected_rows.len() as u64,
        }
    }

    fn get_output_shape(&self) -> ImageShape {
        let ImageShape { width, height } = self.shape;
        ImageShape { width: width / self.block_side, height: height / self.block_side }
    }
}

impl RowImages {
    pub(crate) fn encoded_bytes(&self) -> usize {
        self.row_deltas.encoded_bytes() + self.pixels.encoded_bytes()
    }
}

/// Scales `values` linearly to `0..=255`. NaN becomes 0.
fn quantize_pixels(values: &[f32]) -> Vec<u8> {
    let sample_len = values.len().min(MAX_RANGE_SAMPLE_LEN);
    let indices = sample_stratified(sample_len as u64, values.len() as u64);
    let mut sample: Vec<_> = indices.into_iter().map(|index| values[index as usize]).collect();
    sample.retain(|value| value.is_finite());
    sample.sort_unstable_by(f32::total_cmp);
    let tail_len = sample.len() / TAIL_DIVISOR;
    let Some(&low) = sample.get(tail_len) else { return Vec::new() };
    let high = sample[sample.len() - 1 - tail_len];
    values.iter().map(|value| ((value - low) / (high - low) * 255.0 + 0.5) as u8).collect()
}
