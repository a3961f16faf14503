//! Round values along an axis or a color bar. `web/format.js` computes the same ones.

use crate::time::{DATE_LEN, MINUTE_LEN, MONTH_LEN, format_time, parse_time};

/// A round step may be this much smaller than the ideal one: about the square root of 2.
const STEP_TOLERANCE: f64 = 1.4;
const SECOND_MS: f64 = 1000.0;
const MINUTE_MS: f64 = 60.0 * SECOND_MS;
const DAY_MS: f64 = 1440.0 * MINUTE_MS;
const MEAN_MONTH_MS: f64 = 30.436_875 * DAY_MS;
/// The round steps from 15 seconds to a week, in minutes.
const MINUTE_STEPS: [f64; 14] =
    [0.25, 0.5, 1.0, 2.0, 5.0, 15.0, 30.0, 60.0, 180.0, 360.0, 720.0, 1440.0, 4320.0, 10_080.0];
const MONTH_STEPS: [f64; 4] = [1.0, 3.0, 6.0, 12.0];

pub struct Tick {
    pub value: f64,
    pub label: String,
}

/// Returns about `count` ticks in `range`, at round numbers or at round times.
pub fn compute_ticks([low, high]: [f64; 2], count: f64, is_time: bool) -> Vec<Tick> {
    let ideal_step = high / count - low / count;
    let list_multiples = |low: f64, step: f64| {
        (0..=count as u32 * 2 + 1).map(move |i| ((low / step).ceil() + f64::from(i)) * step)
    };
    let is_large_enough = |step: &f64| step * STEP_TOLERANCE >= ideal_step;
    let create_time_tick = |value, label_len: usize| Tick {
        value,
        label: format_time(value).chars().take(label_len).collect(),
    };
    let minute_step = MINUTE_STEPS.map(|step| step * MINUTE_MS).into_iter().find(is_large_enough);
    let ticks: Vec<_> = match minute_step {
        _ if !is_time => {
            let step = round_step(ideal_step);
            let create_tick = |value| Tick { value, label: format_number(value, step) };
            list_multiples(low, step).map(create_tick).collect()
        }
        Some(step) => {
            let step =
                if ideal_step < 10.0 * SECOND_MS { round_step(ideal_step).max(1.0) } else { step };
            let label_len = match step {
                DAY_MS.. => DATE_LEN,
                MINUTE_MS.. => MINUTE_LEN,
                _ => usize::MAX,
            };
            list_multiples(low, step).map(|value| create_time_tick(value, label_len)).collect()
        }
        None => {
            let step =
                MONTH_STEPS.into_iter().find(|step| is_large_enough(&(step * MEAN_MONTH_MS)));
            let step = step.unwrap_or_else(|| 12.0 * round_step(ideal_step / MEAN_MONTH_MS / 12.0));
            let label_len = if step >= 12.0 { "2024".len() } else { MONTH_LEN };
            let get_month_start = |month: f64| {
                parse_time(&format!("{:04}-{:02}", (month / 12.0).floor(), month % 12.0 + 1.0))
            };
            let months = list_multiples(1970.0 * 12.0 + low / MEAN_MONTH_MS - 1.0, step);
            let values = months.filter_map(get_month_start).filter(|&value| value >= low);
            values.map(|value| create_time_tick(value, label_len)).collect()
        }
    };
    ticks.into_iter().filter(|tick| tick.value <= high).collect()
}

/// Returns 1, 2 or 5 times a power of 10.
fn round_step(ideal_step: f64) -> f64 {
    let steps = [1.0, 2.0, 5.0, 10.0].map(|digit| digit * 10_f64.powf(ideal_step.log10().floor()));
    steps.into_iter().find(|step| step * STEP_TOLERANCE >= ideal_step).unwrap_or(ideal_step)
}

/// Formats `value` with the digits that resolve a difference of `step`.
pub fn format_number(value: f64, step: f64) -> String {
    let decimals = -(step.log10() + 1e-9).floor();
    let label = match value.abs().log10().floor() {
        _ if value == 0.0 => "0".into(),
        exponent @ (..-5.0 | 7.0..) => {
            format!("{value:.*e}", (exponent + decimals).min(20.0) as usize)
        }
        _ => format!("{value:.*}", decimals.min(20.0) as usize),
    };
    label.replace('-', "−")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_ticks(range: [f64; 2], is_time: bool) -> String {
        let ticks = compute_ticks(range, 4.0, is_time);
        ticks.into_iter().map(|tick| tick.label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_numbers_with_minimal_digits() {
        assert_eq!(format_ticks([-11.0, 11.0], false), "−10 −5 0 5 10");
        assert_eq!(format_ticks([0.05, 0.45], false), "0.1 0.2 0.3 0.4");
        assert_eq!(format_ticks([0.9e9, 1.31e9], false), "9e8 1.0e9 1.1e9 1.2e9 1.3e9");
        assert_eq!(format_ticks([0.5e-9, 4.5e-9], false), "1e−9 2e−9 3e−9 4e−9");
    }

    #[test]
    fn time_ticks_follow_the_calendar() {
        let format_range =
            |range: [&str; 2]| format_ticks(range.map(|t| parse_time(t).unwrap()), true);
        assert_eq!(format_range(["1958-03", "1979-01"]), "1960 1965 1970 1975");
        assert_eq!(format_range(["2023-12-20", "2024-11-02"]), "2024-01 2024-04 2024-07 2024-10");
        assert_eq!(
            format_range(["2024-02-28", "2024-03-01 23:00"]),
            "2024-02-28 2024-02-29 2024-03-01"
        );
        assert_eq!(
            format_range(["2024-02-28 10:10", "2024-02-28 10:40"]),
            "2024-02-28 10:15 2024-02-28 10:30"
        );
    }
}
