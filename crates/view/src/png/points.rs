//! A depth buffer that accumulates any number of points in the memory of one image.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64;

use super::canvas::{Canvas, Rect};
use crate::scale::Rgb;

/// The radius in pixels is `RADIUS_FACTOR * pixels_per_row ^ RADIUS_EXPONENT`, clamped. An exponent
/// below 0.5 lets the covered area grow with the row count.
const RADIUS_FACTOR: f64 = 0.62;
const RADIUS_EXPONENT: f64 = 0.34;
const MIN_RADIUS: f64 = 0.7;
const MAX_RADIUS: f64 = 6.5;
/// Subpixel markers convey density by opacity, so they use a wider range of it.
const MIN_SUBPIXEL_OPACITY: f64 = 0.3;
const MIN_OPACITY: f64 = 0.7;
const MAX_OPACITY: f64 = 0.95;
/// Clusters are located on a grid of this many cells along each side.
const CLUSTER_GRID_SIDE: f64 = 12.0;
/// A class is named only where it has at least this fraction of a cell's points.
const MIN_CLUSTER_PURITY: f64 = 0.5;
/// Some cell is pure by chance, so over all cells a class must also neighbor itself more often than
/// if it were mixed at random (0), on a scale up to fully separated (1).
const MIN_EXCESS_PURITY: f64 = 0.1;

/// For each pixel of `area`, the number of rows in it and the frontmost of them.
pub struct PointBuffer {
    area: Rect,
    pixels: Vec<Pixel>,
    /// The points with finite coordinates that lie outside `area`.
    pub outside_count: u64,
}

#[derive(Clone, Copy, Default)]
struct Pixel {
    row_count: u32,
    depth: f32,
    /// Breaks ties in depth, so that the last class of a sorted file does not occlude the others.
    row_hash: u32,
    position: [f32; 2],
    color: Rgb,
}

/// The points of one color in one cell of a coarse grid.
#[derive(Default)]
struct ClassCell {
    row_count: f64,
    pixel_count: f64,
    position_sum: [f64; 2],
}

/// The pixels of one color, their pairs within cells, and those pairs that are of the color alone.
/// Pixels are counted instead of rows, since the color of an occluded row is unknown.
#[derive(Default)]
struct ClassTotals {
    pixel_count: f64,
    pair_count: f64,
    pure_pair_count: f64,
}

/// The location of a class.
pub struct Cluster {
    pub position: [f64; 2],
    /// Whether the class is mixed with the others as if at random.
    pub is_mixed: bool,
}

impl PointBuffer {
    pub fn new(area: Rect) -> Self {
        Self {
            area,
            pixels: vec![Pixel::default(); (area.width * area.height) as usize],
            outside_count: 0,
        }
    }

    /// Ignores a point that is outside the area or has a NaN coordinate.
    pub fn add_point(&mut self, [x, y, depth]: [f64; 3], row: u64, color: Rgb) {
        let Rect { width, height, .. } = self.area;
        let (local_x, local_y) = (x - self.area.x, y - self.area.y);
        if !((0.0..width).contains(&local_x) && (0.0..height).contains(&local_y)) {
            self.outside_count += u64::from(!x.is_nan() && !y.is_nan());
            return;
        }
        let pixel = &mut self.pixels[local_y as usize * width as usize + local_x as usize];
        let (depth, row_hash) = (depth as f32, xxh3_64(&row.to_le_bytes()) as u32);
        if pixel.row_count == 0 || (depth, row_hash) < (pixel.depth, pixel.row_hash) {
            *pixel = Pixel { depth, row_hash, position: [x as f32, y as f32], color, ..*pixel };
        }
        pixel.row_count = pixel.row_count.saturating_add(1);
    }

    /// Returns for each color the center of the cell in which it is densest and purest, if any.
    pub fn locate_clusters(&self) -> BTreeMap<Rgb, Cluster> {
        let cell_size = self.area.width.min(self.area.height) / CLUSTER_GRID_SIDE;
        let mut cells = BTreeMap::<_, BTreeMap<Rgb, ClassCell>>::new();
        for pixel in self.pixels.iter().filter(|pixel| pixel.row_count > 0) {
            let (position, weight) = (pixel.position.map(f64::from), f64::from(pixel.row_count));
            let cell = cells.entry(position.map(|x| (x / cell_size) as u32)).or_default();
            let class = cell.entry(pixel.color).or_default();
            class.row_count += weight;
            class.pixel_count += 1.0;
            class.position_sum = [0, 1].map(|i| class.position_sum[i] + position[i] * weight);
        }
        let mut candidates = Vec::new();
        let mut totals = BTreeMap::<Rgb, ClassTotals>::new();
        for cell in cells.into_values() {
            let cell_pixel_count: f64 = cell.values().map(|class| class.pixel_count).sum();
            let total_count: f64 = cell.values().map(|class| class.row_count).sum();
            for (color, ClassCell { row_count, pixel_count, position_sum }) in cell {
                let class = totals.entry(color).or_default();
                class.pixel_count += pixel_count;
                class.pair_count += pixel_count * (cell_pixel_count - 1.0);
                class.pure_pair_count += pixel_count * (pixel_count - 1.0);
                let (purity, center) =
                    (row_count / total_count, position_sum.map(|x| x / row_count));
                candidates.extend((purity >= MIN_CLUSTER_PURITY).then_some((
                    row_count * purity,
                    color,
                    center,
                )));
            }
        }
        candidates.sort_by(|a, b| a.0.total_cmp(&b.0));
        let occupied_count: f64 = totals.values().map(|class| class.pixel_count).sum();
        let create_cluster = |(_, color, position)| {
            let class = &totals[&color];
            let chance_purity = class.pixel_count / occupied_count;
            let min_purity = chance_purity + MIN_EXCESS_PURITY * (1.0 - chance_purity);
            let is_mixed = class.pure_pair_count < min_purity * class.pair_count;
            (color, Cluster { position, is_mixed })
        };
        // The last entry of a color, which has its highest score, replaces the others.
        candidates.into_iter().map(create_cluster).collect()
    }

    /// Draws a marker for each occupied pixel, from back to front. Opacity grows with the
    /// logarithm of the pixel's row count, and saturates at twice the mean count.
    pub fn draw(mut self, canvas: &mut Canvas) {
        let pixel_count = self.pixels.len() as f64;
        self.pixels.retain(|pixel| pixel.row_count > 0);
        self.pixels.sort_by(|a, b| b.depth.total_cmp(&a.depth).then(b.row_hash.cmp(&a.row_hash)));
        let row_count: f64 = self.pixels.iter().map(|pixel| f64::from(pixel.row_count)).sum();
        let radius = RADIUS_FACTOR * (pixel_count / row_count).powf(RADIUS_EXPONENT);
        let radius = radius.clamp(MIN_RADIUS, MAX_RADIUS);
        let saturation = (row_count / self.pixels.len() as f64 * 2.0).ln_1p();
        let min_opacity = if radius < 1.0 { MIN_SUBPIXEL_OPACITY } else { MIN_OPACITY };
        for pixel in &self.pixels {
            let weight = (f64::from(pixel.row_count).ln_1p() / saturation).min(1.0);
            let opacity = min_opacity + (MAX_OPACITY - min_opacity) * weight;
            canvas.draw_disk(pixel.position.map(f64::from), radius, pixel.color, opacity);
        }
    }
}
