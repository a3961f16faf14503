//! Detects identifier, counter and clock columns, whose name and values must both agree.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_schema::DataType;

use super::leaf::Leaf;
use super::omission::OmissionReason;
use super::sample::sample_column;
use crate::error::Result;
use crate::source::Source;

/// Enough rows to span several recordings, and few enough to read at once.
const SAMPLE_ROW_COUNT: usize = 1024;
/// Fewer values are too often sorted, or integers, by chance.
const MIN_VALUE_COUNT: usize = 8;
/// Increases per restart of a clock or counter. Unsorted values have about one.
const MIN_INCREASES_PER_RESTART: usize = 7;
/// Unix seconds from 1990 to 2100. Each finer unit is 1,000 times the previous one.
const EPOCH_SECONDS: std::ops::Range<f64> = 6.3e8..4.1e9;

const IDENTIFIER_WORDS: &str = "id uid uuid guid identifier";
/// These also end names of measurements (`atomic_number`), so they need one of [`ENTITY_WORDS`].
const NUMBER_WORDS: &str = "no nr num number key idx index";
const ENTITY_WORDS: &str = "account case client customer device employee invoice item member movie \
    order participant patient product record row sample sensor serial session student subject \
    ticket transaction user";
const ROW_WORDS: &str = "row rowname rownames idx";
const COUNTER_WORDS: &str = "seq sequence frame step timestep tick counter iteration";
const CLOCK_WORDS: &str =
    "time timestamp stamp ts datetime date epoch clock elapsed uptime millis micros nanos";
const CLOCK_QUALIFIERS: &str = "t unix utc gps host system sample frame relative in s sec secs \
    seconds ms msec milliseconds us µs μs usec microseconds ns nanoseconds min minutes h hours";
/// These name a clock only if the values are Unix times.
const EVENT_WORDS: &str = "created updated modified deleted at";

/// Returns the reason if `leaf` is an identifier, counter or clock. Reads no row unless its name
/// matches.
///
/// # Errors
///
/// If the first rows of `leaf` cannot be read.
pub(super) fn find_identifier_reason(
    source: &Source,
    leaf: &Leaf,
) -> Result<Option<OmissionReason>> {
    let rules = match_name(&leaf.name);
    // Sampling would consume a stream. A conflict is reported when the column is used.
    if rules.is_empty()
        || source.is_streaming()
        || source.columns[leaf.column_index].conflict.is_some()
    {
        return Ok(None);
    }
    let (mut values, mut remaining_count) = (Vec::new(), SAMPLE_ROW_COUNT);
    sample_column(source, leaf, |array| {
        let array = array.slice(0, array.len().min(remaining_count));
        remaining_count -= array.len();
        let floats = arrow_cast::cast(&array, &DataType::Float64)?;
        let present = floats.as_primitive::<Float64Type>().iter().flatten();
        values.extend(present.filter(|value| value.is_finite()));
        Ok((remaining_count == 0).then_some(()))
    })?;
    let is_match = |rule: &Rule| values.len() >= MIN_VALUE_COUNT && rule.matches_values(&values);
    Ok(rules.into_iter().find(is_match).map(Rule::get_reason))
}

/// What a name suggests, and its values must confirm.
#[derive(Clone, Copy)]
enum Rule {
    Identifier,
    RowNumber,
    Counter,
    Clock,
    UnixTime,
}

impl Rule {
    fn get_reason(self) -> OmissionReason {
        match self {
            Self::Identifier => OmissionReason::Identifier,
            Self::RowNumber | Self::Counter => OmissionReason::Counter,
            Self::Clock | Self::UnixTime => OmissionReason::Clock,
        }
    }

    fn matches_values(self, values: &[f64]) -> bool {
        let are_integers = values.iter().all(|value| value.fract() == 0.0);
        let pairs = || values.iter().zip(&values[1..]);
        let increase_count = pairs().filter(|(previous, next)| previous < next).count();
        let restart_count = pairs().filter(|(previous, next)| previous > next).count();
        let is_ascending = increase_count >= MIN_INCREASES_PER_RESTART * restart_count.max(1);
        match self {
            Self::Identifier => are_integers,
            // A `row` that repeats is a grid coordinate.
            Self::RowNumber => {
                let mut sorted = values.to_vec();
                sorted.sort_by(f64::total_cmp);
                let has_repeats = increase_count + restart_count + 1 < values.len();
                are_integers
                    && (sorted.is_sorted_by(|a, b| a < b) || (is_ascending && !has_repeats))
            }
            Self::Counter => are_integers && is_ascending,
            Self::Clock => is_ascending,
            // A majority suffices, because 0 often stands for an event that has not occurred.
            Self::UnixTime => [1.0, 1e3, 1e6, 1e9].iter().any(|scale| {
                let is_unix_time = |value: &&f64| EPOCH_SECONDS.contains(&(**value / scale));
                2 * values.iter().filter(is_unix_time).count() > values.len()
            }),
        }
    }
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}

/// Whether `name` is that of a time column, such as `t`, `seconds`, `timeMs` or `Time (s)`.
pub(super) fn is_clock_name(name: &str) -> bool {
    let words = split_words(name);
    let has_stem = match &words[..] {
        // `T` alone is usually a temperature.
        [word] if name == "t" || word == "seconds" => true,
        [first, _, ..] if first == "t" => true,
        _ => words.iter().any(|word| is_in(CLOCK_WORDS, word)),
    };
    has_stem && words.iter().all(|word| is_in(CLOCK_WORDS, word) || is_in(CLOCK_QUALIFIERS, word))
}

fn match_name(name: &str) -> Vec<Rule> {
    let words = split_words(name);
    let (Some(first), Some(last)) = (words.first(), words.last()) else { return Vec::new() };
    let has_word = |list| words.iter().any(|word| is_in(list, word));
    let joined = words.concat();
    // Whether the name is a word of `stems`, followed by an identifier or number word.
    let is_numbered = |stems: &str| {
        (stems.split(' ').filter_map(|stem| joined.strip_prefix(stem)))
            .any(|suffix| is_in(IDENTIFIER_WORDS, suffix) || is_in(NUMBER_WORDS, suffix))
    };
    let is_clock = is_clock_name(name);
    let is_identifier = is_in(IDENTIFIER_WORDS, last)
        || is_in(IDENTIFIER_WORDS, first)
        || is_numbered(ENTITY_WORDS);
    let candidates = [
        (Rule::Identifier, is_identifier),
        (Rule::RowNumber, is_in(ROW_WORDS, &joined)),
        (Rule::Counter, is_in(COUNTER_WORDS, &joined) || is_numbered(COUNTER_WORDS)),
        (Rule::Clock, is_clock),
        (Rule::UnixTime, is_clock || has_word(CLOCK_WORDS) || has_word(EVENT_WORDS)),
    ];
    candidates.into_iter().filter_map(|(rule, is_match)| is_match.then_some(rule)).collect()
}

/// Splits `name` into lowercase words, at changes of case and at characters that are not letters.
pub(super) fn split_words(name: &str) -> Vec<String> {
    let characters: Vec<_> = name.chars().collect();
    let mut spaced = String::new();
    for (index, character) in characters.iter().enumerate() {
        let is_lowercase_at =
            |index| characters.get(index).is_some_and(|c: &char| c.is_lowercase());
        if character.is_uppercase()
            && (is_lowercase_at(index.wrapping_sub(1)) || is_lowercase_at(index + 1))
        {
            spaced.push(' ');
        }
        spaced.extend(character.to_lowercase());
    }
    let words = spaced.split(|character: char| !character.is_alphabetic());
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}
