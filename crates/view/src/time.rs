//! Parsing and formatting of times, which are milliseconds since the Unix epoch.

use std::sync::LazyLock;

use arrow_array::temporal_conversions::timestamp_ms_to_datetime;
use arrow_array::timezone::Tz;
use arrow_cast::parse::string_to_datetime;

/// UTC as Arrow accepts it without a time zone database.
pub const UTC_OFFSET: &str = "+00:00";
pub const MONTH_LEN: usize = "2024-03".len();
pub const DATE_LEN: usize = "2024-03-01".len();
pub const MINUTE_LEN: usize = "2024-03-01 12:30".len();
/// What pandas, R and databases write for a missing time.
const NULL_TEXTS: [&str; 7] = ["", "NA", "N/A", "NaN", "NaT", "null", "NULL"];

static UTC: LazyLock<Tz> = LazyLock::new(|| UTC_OFFSET.parse().expect("the offset is valid"));

/// Parses an ISO 8601 month, date or timestamp. A missing value is NaN; other text is `None`.
pub fn parse_time(text: &str) -> Option<f64> {
    let text = text.trim();
    if NULL_TEXTS.contains(&text) {
        return Some(f64::NAN);
    }
    // Arrow requires the day, and the seconds of a time.
    let time = match text.split_at_checked(MINUTE_LEN) {
        _ if text.len() == MONTH_LEN => string_to_datetime(&*UTC, &format!("{text}-01")),
        Some((minute, rest)) if !rest.starts_with(':') => {
            string_to_datetime(&*UTC, &format!("{minute}:00{rest}"))
        }
        _ => string_to_datetime(&*UTC, text),
    };
    Some(time.ok()?.timestamp_millis() as f64)
}

/// Whether `text`, which [`parse_time`] accepts, has an offset from UTC.
pub fn has_utc_offset(text: &str) -> bool {
    text.trim().get(DATE_LEN..).is_some_and(|time| time.contains(['Z', 'z', '+', '-']))
}

/// Formats `time` in UTC, as `2024-03-01 12:30:00` with any fraction of a second.
pub fn format_time(time: f64) -> String {
    timestamp_ms_to_datetime(time as i64).map_or_else(|| time.to_string(), |time| time.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn iso_months_dates_and_timestamps_are_parsed() {
        for (text, expected) in [
            ("2024-03", "2024-03-01 00:00:00"),
            ("1492-10-12", "1492-10-12 00:00:00"),
            ("2024-03-02 12:30", "2024-03-02 12:30:00"),
            ("2024-03-02T12:30+01:00", "2024-03-02 11:30:00"),
            ("2024-03-02T12:30:05.250Z", "2024-03-02 12:30:05.250"),
        ] {
            assert_eq!(parse_time(text).map(format_time).as_deref(), Some(expected));
        }
        for text in ["2024", "2024-13", "03/02/2024", "2024-03-02 run 7", "ééééééééé"] {
            assert_eq!(parse_time(text), None, "{text}");
        }
    }
}
