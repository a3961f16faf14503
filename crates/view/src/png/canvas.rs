//! A raster with antialiased disks, lines and text. Lengths are in pixels, and y points down.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, ScaleFont, point};

use super::shaping::shape_text;
use crate::scale::Rgb;

pub const TEXT_COLOR: Rgb = [0x1d, 0x24, 0x33];
pub const MUTED_COLOR: Rgb = [0x66, 0x70, 0x82];
pub const BORDER_COLOR: Rgb = [0xbf, 0xc6, 0xd1];
pub const GRID_COLOR: Rgb = [0xe9, 0xec, 0xf1];

/// Half the cap height of the font, as a fraction of the font size.
const BASELINE_OFFSET: f32 = 0.31;

static FONT: LazyLock<FontRef> = LazyLock::new(|| {
    FontRef::try_from_slice(dejavu::sans::regular()).expect("the built-in font is valid")
});

#[derive(Clone, Copy)]
pub struct Rect {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl Rect {
    pub fn right(&self) -> f64 {
        self.x + self.width
    }

    pub fn bottom(&self) -> f64 {
        self.y + self.height
    }

    pub fn contains(&self, [x, y]: [f64; 2]) -> bool {
        (self.x..self.right()).contains(&x) && (self.y..self.bottom()).contains(&y)
    }

    pub fn center(&self) -> [f64; 2] {
        [self.x + self.width / 2.0, self.y + self.height / 2.0]
    }
}

/// The position of text relative to its anchor.
#[derive(Clone, Copy, PartialEq)]
pub enum Align {
    Left,
    Center,
    Right,
    /// Centered, and rotated to read from bottom to top.
    Vertical,
}

pub struct Canvas {
    width: usize,
    height: usize,
    pixels: Vec<Rgb>,
    /// The characters that were drawn as empty boxes, because the font lacks them.
    pub missing_characters: BTreeSet<char>,
}

impl Canvas {
    pub fn new(width: usize, height: usize) -> Self {
        Self {
            width,
            height,
            pixels: vec![[255; 3]; width * height],
            missing_characters: BTreeSet::new(),
        }
    }

    fn blend_pixel(&mut self, [x, y]: [f64; 2], color: Rgb, opacity: f64) {
        if (0.0..self.width as f64).contains(&x) && (0.0..self.height as f64).contains(&y) {
            let pixel = &mut self.pixels[y as usize * self.width + x as usize];
            for (background, foreground) in pixel.iter_mut().zip(color) {
                let mixed =
                    f64::from(*background) * (1.0 - opacity) + f64::from(foreground) * opacity;
                *background = (mixed + 0.5) as u8;
            }
        }
    }

    pub fn draw_disk(&mut self, [x, y]: [f64; 2], radius: f64, color: Rgb, opacity: f64) {
        let get_span = |center: f64| (center - radius) as i32..=(center + radius) as i32;
        for pixel_y in get_span(y).map(f64::from) {
            for pixel_x in get_span(x).map(f64::from) {
                let distance = ((pixel_x + 0.5 - x).powi(2) + (pixel_y + 0.5 - y).powi(2)).sqrt();
                let coverage = (radius + 0.5 - distance).clamp(0.0, 1.0);
                self.blend_pixel([pixel_x, pixel_y], color, coverage * opacity);
            }
        }
    }

    /// Draws a line one pixel wide, by Wu's algorithm.
    pub fn draw_line(&mut self, from: [f64; 2], to: [f64; 2], color: Rgb) {
        let delta = [to[0] - from[0], to[1] - from[1]];
        let (major, minor) = if delta[0].abs() >= delta[1].abs() { (0, 1) } else { (1, 0) };
        let limit = self.width.max(self.height) as f64;
        let [first, last] = [from[major], to[major]].map(|end| end.clamp(0.0, limit) as u32);
        for step in (first.min(last)..first.max(last)).map(f64::from) {
            let minor_position =
                from[minor] + (step + 0.5 - from[major]) * delta[minor] / delta[major] - 0.5;
            for (offset, opacity) in
                [(0.0, 1.0 - minor_position.fract()), (1.0, minor_position.fract())]
            {
                let mut pixel = [step; 2];
                pixel[minor] = minor_position.floor() + offset;
                self.blend_pixel(pixel, color, opacity);
            }
        }
    }

    /// Draws one line of text, with its capitals vertically centered on `y`.
    pub fn draw_text(
        &mut self,
        text: &str,
        [x, y]: [f64; 2],
        font_size: f64,
        align: Align,
        color: Rgb,
    ) {
        let font = FONT.as_scaled(font_size as f32);
        let mut cursor = match align {
            Align::Left => 0.0,
            Align::Center | Align::Vertical => -measure_text(text, font_size) as f32 / 2.0,
            Align::Right => -measure_text(text, font_size) as f32,
        };
        for character in shape_text(text).chars() {
            let mut glyph = font.scaled_glyph(character);
            if glyph.id.0 == 0 {
                self.missing_characters.insert(character);
            }
            glyph.position = point(cursor, (font_size as f32 * BASELINE_OFFSET).round());
            cursor += font.h_advance(glyph.id);
            let Some(outline) = font.outline_glyph(glyph) else { continue };
            let corner = outline.px_bounds().min;
            outline.draw(|dx, dy, coverage| {
                let dx = f64::from(corner.x) + f64::from(dx);
                let dy = f64::from(corner.y) + f64::from(dy);
                let [dx, dy] = if align == Align::Vertical { [dy, -dx] } else { [dx, dy] };
                self.blend_pixel([x + dx, y + dy], color, f64::from(coverage.min(1.0)));
            });
        }
    }

    pub fn encode_png(&self) -> Vec<u8> {
        lodepng::encode24(self.pixels.as_flattened(), self.width, self.height)
            .expect("the buffer has width * height pixels")
    }
}

pub fn measure_text(text: &str, font_size: f64) -> f64 {
    let font = FONT.as_scaled(font_size as f32);
    shape_text(text)
        .chars()
        .map(|character| f64::from(font.h_advance(font.glyph_id(character))))
        .sum()
}
