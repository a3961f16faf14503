//! The legend or color bar, to the right of the panels. Lengths are in pixels.

use super::canvas::{Align, Canvas, MUTED_COLOR, TEXT_COLOR, measure_text};
use super::ticks::{Tick, compute_ticks, format_number};
use crate::abbreviate::truncate_text;
use crate::column::ValueKind;
use crate::scale::{
    COLORMAP_LEN, MAX_NAME_CHARS, MISSING_COLOR, OTHER_COLOR, Rgb, Scale, build_colormap,
};
use crate::stats::ColumnStats;
use crate::time::format_time;

const FONT_SIZE: f64 = 18.0;
const LINE_HEIGHT: f64 = 30.0;
/// The space for a swatch before its label, and the padding after the label.
const SWATCH_WIDTH: f64 = 32.0;
const BAR_WIDTH: f64 = 20.0;
const MAX_BAR_HEIGHT: f64 = 420.0;
/// The label at the end of a clipped bar resolves this fraction of its range.
const END_LABEL_RESOLUTION: f64 = 0.01;

pub struct Legend<'a> {
    pub column: &'a ColumnStats,
    pub scale: Scale,
    /// The anchor of the heading.
    pub origin: [f64; 2],
    pub height: f64,
}

struct Entry {
    label: String,
    color: Rgb,
}

impl Legend<'_> {
    pub fn measure_width(&self) -> f64 {
        let entries = self.list_entries();
        let column_count = entries.len().div_ceil(self.line_count()).max(1);
        let ticks = self.list_bar_ticks();
        let heading_width = measure_text(&self.format_heading(), FONT_SIZE);
        (measure_column(entries.iter().map(|entry| &entry.label)) * column_count as f64)
            .max(measure_column(ticks.iter().map(|tick| &tick.label)))
            .max(heading_width + SWATCH_WIDTH)
    }

    pub fn draw(&self, canvas: &mut Canvas) {
        let heading = self.format_heading();
        canvas.draw_text(&heading, self.origin, FONT_SIZE, Align::Left, TEXT_COLOR);
        let (left, mut top) = (self.origin[0], self.origin[1] + LINE_HEIGHT);
        if let Scale::Bar { .. } = self.scale {
            let height = (self.height - LINE_HEIGHT * 2.0).min(MAX_BAR_HEIGHT);
            let colormap = build_colormap();
            for line in 0..height as usize {
                let color = colormap[COLORMAP_LEN - 1 - line * COLORMAP_LEN / height as usize];
                let y = top + line as f64 + 0.5;
                canvas.draw_line([left, y], [left + BAR_WIDTH, y], color);
            }
            for Tick { value, label } in self.list_bar_ticks() {
                let anchor = [left + SWATCH_WIDTH, top + (1.0 - value) * height];
                canvas.draw_text(&label, anchor, FONT_SIZE, Align::Left, MUTED_COLOR);
            }
            top += height + LINE_HEIGHT;
        }
        let entries = self.list_entries();
        let column_width = measure_column(entries.iter().map(|entry| &entry.label));
        for (index, Entry { label, color }) in entries.iter().enumerate() {
            let x = left + (index / self.line_count()) as f64 * column_width;
            let y = top + (index % self.line_count()) as f64 * LINE_HEIGHT;
            canvas.draw_disk([x + 9.0, y], 8.0, *color, 1.0);
            let anchor = [x + SWATCH_WIDTH - 4.0, y];
            canvas.draw_text(label, anchor, FONT_SIZE, Align::Left, TEXT_COLOR);
        }
    }

    fn format_heading(&self) -> String {
        truncate_text(&self.column.format_title(), MAX_NAME_CHARS)
    }

    fn line_count(&self) -> usize {
        (self.height / LINE_HEIGHT) as usize
    }

    fn list_entries(&self) -> Vec<Entry> {
        let create = |label: &str, color| Entry { label: label.into(), color };
        let mut entries = Vec::new();
        if let Scale::Legend { categories, other_count } = &self.scale {
            entries.extend(categories.iter().map(|c| create(&c.short_name, c.color)));
            entries.extend((*other_count > 0).then(|| create("(other)", OTHER_COLOR)));
        }
        entries.extend((self.column.missing_count > 0).then(|| create("(missing)", MISSING_COLOR)));
        entries
    }

    /// The ticks of a color bar, with values normalized to 0 at the bottom and 1 at the top.
    fn list_bar_ticks(&self) -> Vec<Tick> {
        let Scale::Bar { low, high, clipped } = self.scale else { return Vec::new() };
        let is_time = self.column.kind == ValueKind::Time;
        let create_end = |value, prefix: &str, end: f64| {
            let label = match is_time {
                true => format_time(end),
                false if clipped => format_number(end, (high - low) * END_LABEL_RESOLUTION),
                false => end.to_string(),
            };
            Tick { value, label: format!("{prefix}{label}") }
        };
        if clipped {
            return vec![create_end(0.0, "≤ ", low), create_end(1.0, "≥ ", high)];
        }
        if low == high {
            return vec![Tick {
                value: 0.0,
                label: truncate_text(&create_end(0.0, "", low).label, MAX_NAME_CHARS),
            }];
        }
        let normalize = |tick: Tick| Tick { value: (tick.value - low) / (high - low), ..tick };
        compute_ticks([low, high], 5.0, is_time).into_iter().map(normalize).collect()
    }
}

fn measure_column<'a>(labels: impl Iterator<Item = &'a String>) -> f64 {
    labels.map(|label| measure_text(label, FONT_SIZE)).fold(0.0, f64::max) + SWATCH_WIDTH * 2.0
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, Float64Array, RecordBatch};

    use super::*;
    use crate::stats::TableStats;

    #[test]
    fn a_clipped_color_bar_marks_its_ends() {
        let values = Float64Array::from_iter_values((0..199).map(f64::from).chain([1e6]));
        let table = RecordBatch::try_from_iter([("c", Arc::new(values) as ArrayRef)]).unwrap();
        let column = &TableStats::compute(&table, vec![0], &[]).unwrap().columns[0];
        let legend =
            Legend { column, scale: Scale::new(column, 200), origin: [0.0; 2], height: 500.0 };
        let labels: Vec<_> = legend.list_bar_ticks().into_iter().map(|tick| tick.label).collect();
        assert_eq!(labels, ["≤ 2", "≥ 197"]);
    }
}
