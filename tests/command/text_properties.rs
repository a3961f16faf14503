//! Seeded property tests: a table written in any dialect is read back unchanged.

use isofold_batch::{Job, Options, Source};
use isofold_engine::Metric;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::*;
use crate::text::read_strings;

/// Parts of labels. Each has a meaning in some dialect.
const LABEL_PARTS: [&str; 16] =
    ["\"", "\"", "a", "é", " ", ",", ";", "|", "\t", "\n", "#", "'", "NA", "007", "1.10", "x:1"];

struct Table {
    labels: Vec<String>,
    /// Shape `(labels.len(), FEATURE_COUNT)`.
    values: Vec<f64>,
}

const FEATURE_COUNT: usize = 3;

impl Table {
    /// Labels contain none of `forbidden`, and always a letter, so that their column is text.
    fn generate(random: &mut Xoshiro256PlusPlus, row_count: usize, forbidden: &[&str]) -> Self {
        let parts: Vec<_> =
            LABEL_PARTS.into_iter().filter(|part| !forbidden.contains(part)).collect();
        let mut generate_affix = || -> String {
            (0..random.random_range(0..3)).map(|_| *parts.choose(random).unwrap()).collect()
        };
        let labels =
            (0..row_count).map(|_| format!("{}w{}", generate_affix(), generate_affix())).collect();
        let values = (0..row_count * FEATURE_COUNT)
            .map(|_| f64::from(random.random_range(-999..999)) / 100.0);
        Self { labels, values: values.collect() }
    }

    fn format(&self, header: &str, format_row: impl Fn(&str, &[f64]) -> String) -> String {
        let rows = self.labels.iter().zip(self.values.chunks(FEATURE_COUNT));
        rows.fold(header.into(), |text: String, (label, values)| text + &format_row(label, values))
    }

    #[track_caller]
    fn assert_round_trip(&self, directory: &TestDirectory, text: &str, label_column: &str) {
        directory.write_file("in.txt", text);
        let context: String = text.chars().take(2000).collect();
        println!("{context}");
        assert!(directory.read_features("in.txt") == self.values);
        directory.run_command("embed in.txt -o out.parquet --method pca --standardize");
        assert_eq!(read_strings(directory, "out.parquet", label_column), self.labels);
    }
}

#[test]
fn quoted_table_round_trips_in_every_dialect() {
    let directory = TestDirectory::new();
    for seed in 0..80 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let delimiter = *[",", ";", "\t", "|", " "].choose(&mut random).unwrap();
        let terminator = *["\n", "\r\n", "\r"].choose(&mut random).unwrap();
        let decimal = if delimiter == ";" && random.random() { "," } else { "." };
        let preamble =
            *["", "\u{feff}", "Results\n\n", "# a comment\n"].choose(&mut random).unwrap();
        let quotes_all: bool = random.random();
        // The first seeds span several blocks.
        let row_count = if seed < 2 { 60_000 } else { random.random_range(5..40) };
        let forbidden: &[&str] = if terminator == "\r" { &["\n"] } else { &[] };
        let table = Table::generate(&mut random, row_count, forbidden);
        let header =
            format!("{preamble}name,x,y,z\n").replace(',', delimiter).replace('\n', terminator);
        let text = table.format(&header, |label, values| {
            let needs_quotes = quotes_all
                || label.contains(['"', '\n'])
                || label.contains(delimiter)
                || (delimiter == " " && label.contains('\t'));
            let label = if needs_quotes {
                format!("\"{}\"", label.replace('"', "\"\""))
            } else {
                label.into()
            };
            let cells =
                values.iter().map(|value| format!("{delimiter}{value}").replace('.', decimal));
            format!("{label}{}{terminator}", cells.collect::<String>())
        });
        table.assert_round_trip(&directory, &text, "name");
    }
}

#[test]
fn unquoted_tsv_keeps_every_row_and_quote() {
    let directory = TestDirectory::new();
    for seed in 0..40 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut table = Table::generate(&mut random, 150, &["\t", "\n", "\""]);
        // Past the sniffer's sample for some seeds. A cell that is quoted whole would be ambiguous.
        let start = random.random_range(0..140);
        table.labels[start].insert(0, '"');
        for _ in 0..random.random_range(0..3) {
            table.labels[random.random_range(start + 1..150)].push('"');
        }
        let text = table.format("name\tx\ty\tz\n", |label, v| {
            format!("{label}\t{}\t{}\t{}\n", v[0], v[1], v[2])
        });
        table.assert_round_trip(&directory, &text, "name");
    }
}

#[test]
fn word_vectors_and_json_lines_round_trip() {
    let directory = TestDirectory::new();
    for seed in 0..20 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let table = Table::generate(&mut random, 30, &[" ", "\t", "\n"]);
        for header in ["", "30 3\n"] {
            let text =
                table.format(header, |label, v| format!("{label} {} {} {}\n", v[0], v[1], v[2]));
            table.assert_round_trip(&directory, &text, "column_0");
        }
        let table = Table::generate(&mut random, 30, &[]);
        let text = table.format("", |label, values| {
            format!("{}\n", serde_json::json!({"name": label, "v": values}))
        });
        table.assert_round_trip(&directory, &text, "name");
    }
}

#[test]
fn arbitrary_text_is_read_or_rejected_without_a_panic() {
    let directory = TestDirectory::new();
    let tokens = [
        "\"",
        "\"",
        ",",
        ",",
        ";",
        "\t",
        " ",
        " ",
        "\n",
        "\n",
        "\n",
        "\r",
        "1",
        "0",
        "3",
        "2.5",
        "é",
        "x",
        ":",
        "[",
        "]",
        "{",
        "}",
        "{\"a\":",
        "#",
        "...",
        "NA",
        "1:2:3 -> ",
        "array(",
        ")",
        "−",
    ];
    let prefixes =
        ["", "", "x,y\n1,2\n", "3\na\nb 1\n", "2 2\na 1 2\n", "{\"a\":1}\n", "x:1 y:2\n"];
    let mut accepted_count = 0;
    for seed in 0..4000 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut text = prefixes.choose(&mut random).unwrap().to_string();
        text.extend((0..random.random_range(0..30)).map(|_| *tokens.choose(&mut random).unwrap()));
        directory.write_file("in.txt", &text);
        let result = Source::open(&[directory.get_path("in.txt")]).and_then(|source| {
            let mut row_count = 0;
            Job::new(&source, &Options::default())?.scan(Metric::Euclidean, |chunk| {
                row_count += chunk.features.rows().len() as u64;
                Ok(())
            })?;
            assert_eq!(Some(row_count), source.row_count(), "{text:?}");
            Ok(())
        });
        match result {
            Ok(()) => accepted_count += 1,
            Err(error) => assert!(!error.to_string().contains("damaged"), "{text:?}: {error}"),
        }
    }
    assert!(accepted_count > 100, "only {accepted_count} inputs reached the decoder");
}
