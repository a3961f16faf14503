//! Shortens names so that distinct ones stay distinct.

use std::collections::HashMap;

/// The characters shown before, and at least from, the first one that distinguishes a name.
const CONTEXT_CHARS: usize = 5;

/// Shortens each of `names`, which are distinct, to about `max_chars` characters.
///
/// A name that begins like another keeps its start and the part where they first differ. Any
/// results that are still equal are numbered.
pub fn abbreviate_names(names: &[&str], max_chars: usize) -> Vec<String> {
    let mut order: Vec<_> = (0..names.len()).collect();
    order.sort_unstable_by_key(|&index| names[index]);
    let mut common_counts = vec![0; names.len()];
    for &[a, b] in order.array_windows() {
        let count = names[a].chars().zip(names[b].chars()).take_while(|(a, b)| a == b).count();
        (common_counts[a], common_counts[b]) = (common_counts[a].max(count), count);
    }
    let mut occurrence_counts = HashMap::new();
    let abbreviate = |(name, common_count): (&&str, usize)| {
        let short_name = match name.chars().count() {
            0 => "(empty)".into(),
            len if len <= max_chars => name.to_string(),
            _ if common_count + CONTEXT_CHARS < max_chars => truncate_text(name, max_chars),
            len => {
                let head: String = name.chars().take(max_chars / 3).collect();
                let tail_len = max_chars - max_chars / 3 - 1;
                let start = (common_count - CONTEXT_CHARS).min(len - tail_len);
                let tail: String = name.chars().skip(start).collect();
                format!("{head}…{}", truncate_text(&tail, tail_len))
            }
        };
        let count = occurrence_counts.entry(short_name.clone()).or_insert(0);
        *count += 1;
        if *count == 1 { short_name } else { format!("{short_name} ({count})") }
    };
    names.iter().zip(common_counts).map(abbreviate).collect()
}

/// Cuts `text` to `max_chars` characters, of which the last is then an ellipsis.
pub fn truncate_text(text: &str, max_chars: usize) -> String {
    match text.chars().nth(max_chars) {
        Some(_) => text.chars().take(max_chars - 1).chain(['…']).collect(),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn abbreviations_show_where_names_differ() {
        let names =
            ["Customer complaint about the delivery", "Customer complaint about the invoice"];
        assert_eq!(abbreviate_names(&names, 20), ["Custom… the delivery", "Custom…t the invoice"]);
        assert_eq!(abbreviate_names(&["a", "an unrelated long name"], 10), ["a", "an unrela…"]);
    }

    #[test]
    fn abbreviations_are_distinct_and_short() {
        for padding_len in 0..40 {
            let padding = "é".repeat(padding_len);
            let create_name = |i| format!("{padding}{}{padding}{}{padding}", i / 4, i % 4);
            let names: Vec<_> = (0..16).map(create_name).collect();
            let short = abbreviate_names(&names.iter().map(|name| &**name).collect::<Vec<_>>(), 20);
            assert_eq!(short.iter().collect::<HashSet<_>>().len(), 16);
            assert!(short.iter().all(|name| name.chars().count() <= 24), "{short:?}");
        }
    }
}
