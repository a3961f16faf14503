//! Rows whose features are the pixels of an image.

use std::str::FromStr;

use isofold_engine::Rows;

use crate::error::{Error, Result};

/// The side of the smallest common image data set, the 8 x 8 digits.
const MIN_DETECTED_SIDE: usize = 8;
/// Enough rows for a stable ratio.
const MAX_DETECTION_ROWS: usize = 200;
/// Adjacent pixels differ less than this fraction of distant ones. It is near 1 for unordered
/// features.
const MAX_DIFFERENCE_RATIO: f64 = 0.85;
/// The end of a line continues into the next line if they are correlated by more than this,
const MIN_WRAP_CORRELATION: f64 = 0.5;
/// differ by less than this many times as much as adjacent pixels do,
const MAX_WRAP_DIFFERENCE_RATIO: f64 = 3.0;
/// and have over this fraction of their variance, which excludes a nearly constant border.
const MIN_WRAP_VARIANCE_RATIO: f64 = 0.25;

/// Whether a page shows rows as images.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ImageOption {
    /// Infer the shape.
    #[default]
    Auto,
    /// Show no images.
    Off,
    /// Show images of this shape.
    Shape(ImageShape),
}

/// Sums over pairs of features.
#[derive(Default)]
struct PairSums {
    squared_difference: f64,
    squared_magnitude: f64,
    count: f64,
}

impl PairSums {
    fn get_mean_difference(&self) -> f64 {
        self.squared_difference / self.count
    }

    fn get_mean_magnitude(&self) -> f64 {
        self.squared_magnitude / self.count
    }

    /// One minus the correlation; NaN for constant features.
    fn get_relative_difference(&self) -> f64 {
        self.squared_difference / self.squared_magnitude
    }
}

/// The size of the image in each row, in row-major order. With `3 * width * height` features, the
/// channels are interleaved red, green and blue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageShape {
    /// The width in pixels.
    pub width: usize,
    /// The height in pixels.
    pub height: usize,
}

impl ImageShape {
    /// Returns the number of channels, 1 or 3, in a row of `feature_count` features.
    ///
    /// # Errors
    ///
    /// [`Error::ImageShape`] if `feature_count` is neither 1 nor 3 times the pixel count.
    pub fn count_channels(self, feature_count: usize) -> Result<usize> {
        let Self { width, height } = self;
        let pixel_count = width.saturating_mul(height);
        let is_match = |&channels: &usize| pixel_count.saturating_mul(channels) == feature_count;
        [1, 3].into_iter().find(is_match).ok_or(Error::ImageShape { width, height, feature_count })
    }

    /// The side of a square gray image, or else of a square color image, of `feature_count` values.
    pub(crate) fn infer_square(feature_count: usize) -> Self {
        let is_color =
            feature_count.is_multiple_of(3) && feature_count.isqrt().pow(2) != feature_count;
        let side = (feature_count / if is_color { 3 } else { 1 }).isqrt();
        Self { width: side, height: side }
    }

    /// Detects square grayscale images. A square feature count is not sufficient: many embeddings
    /// have 256 or 1,024, and 12 years have 144 months. A pixel must also resemble its neighbors in
    /// both directions, and a line must not continue into the next as a time series does.
    pub(crate) fn detect(rows: Rows) -> Option<Self> {
        let (feature_count, side) = (rows.width(), rows.width().isqrt());
        if side < MIN_DETECTED_SIDE || side * side != feature_count {
            return None;
        }
        // Subtracting the previous row removes the mean, which may be smooth in any data.
        let get_delta = |row, feature| rows.get(row, feature) - rows.get(row - 1, feature);
        let sum_pairs = |offset: usize, is_included: &dyn Fn(usize) -> bool| {
            let mut sums = PairSums::default();
            for row in 1..rows.len().min(MAX_DETECTION_ROWS) {
                for feature in (offset..feature_count).filter(|&feature| is_included(feature)) {
                    let (a, b) = (get_delta(row, feature), get_delta(row, feature - offset));
                    sums.squared_difference += (a - b).powi(2);
                    sums.squared_magnitude += a * a + b * b;
                    sums.count += 1.0;
                }
            }
            sums
        };
        let get_difference = |offset| sum_pairs(offset, &|_| true).get_mean_difference();
        let adjacent = sum_pairs(1, &|feature| !feature.is_multiple_of(side));
        let wrap = sum_pairs(1, &|feature| feature.is_multiple_of(side));
        let wrap_difference = wrap.get_relative_difference();
        let is_series = wrap_difference < 1.0 - MIN_WRAP_CORRELATION
            && wrap_difference < MAX_WRAP_DIFFERENCE_RATIO * adjacent.get_relative_difference()
            && wrap.get_mean_magnitude() > MIN_WRAP_VARIANCE_RATIO * adjacent.get_mean_magnitude();
        let is_smooth = get_difference(side) < MAX_DIFFERENCE_RATIO * get_difference(side / 2)
            && adjacent.get_mean_difference()
                < MAX_DIFFERENCE_RATIO * get_difference(side / 2 * side);
        (is_smooth && !is_series).then_some(Self { width: side, height: side })
    }
}

/// Parses `auto`, `none` or `WxH`, such as `28x28`.
impl FromStr for ImageOption {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "none" => Ok(Self::Off),
            text => {
                let sides =
                    text.split_once('x').and_then(|(w, h)| w.parse().ok().zip(h.parse().ok()));
                let (width, height) =
                    sides.ok_or("expected auto, none, or a width and a height such as 28x28")?;
                Ok(Self::Shape(ImageShape { width, height }))
            }
        }
    }
}
