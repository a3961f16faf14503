//! A board's outputs, and the format of its lines.

use core::fmt::{self, Display, Write};

use isofold_core::FitSummary;

use crate::processor::Point;

/// A board's serial line and LED, as the session needs them.
pub trait Console: Write {
    /// The board's name.
    const BOARD: &str;
    /// Whether the board has the RAM and the flash driver to learn from windows.
    const CAN_LEARN: bool;
    /// Peak RAM use since reset, including the stack, if the board can measure it.
    fn peak_ram_bytes(&self) -> Option<usize>;
    /// Switches the LED that shows an anomaly.
    fn set_led(&mut self, is_on: bool);
}

pub(crate) fn write_summary(console: &mut impl Write, summary: FitSummary) -> fmt::Result {
    let FitSummary { rows, landmarks, components, axes } = summary;
    writeln!(
        console,
        "fitted rows={rows} landmarks={landmarks} components={components} axes={axes}"
    )
}

pub(crate) fn write_point(console: &mut impl Write, point: &Point) -> fmt::Result {
    write!(console, "point {} distance={}", CommaSeparated(point.coordinates), point.distance)?;
    if let Some(score) = point.score {
        write!(console, " score={score}")?;
    }
    if let Some(label) = point.label {
        console.write_str(" label=")?;
        // Percent-encoding keeps any label within one field of one line.
        for character in label.chars() {
            match character {
                '\0'..=' ' | '%' | '\x7f' => write!(console, "%{:02X}", character as u8)?,
                _ => console.write_char(character)?,
            }
        }
    }
    writeln!(console)
}

pub(crate) struct CommaSeparated<'a, T>(pub &'a [T]);

impl<T: Display> Display for CommaSeparated<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let separators = [""].into_iter().chain(core::iter::repeat(","));
        separators.zip(self.0).try_for_each(|(comma, item)| write!(formatter, "{comma}{item}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn label_stays_within_its_field() {
        let (mut line, label) = (String::new(), Some("5% é\r\nerror x"));
        let point = Point { coordinates: &[1.0, -2.5], distance: 3.0, score: Some(0.5), label };
        write_point(&mut line, &point).unwrap();
        assert_eq!(line, "point 1,-2.5 distance=3 score=0.5 label=5%25%20é%0D%0Aerror%20x\n");
    }
}
