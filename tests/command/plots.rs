//! `plot`, `--plot` and `mapper`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{TestDirectory, assert_contains_all, get_column_values};

fn get_array(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn iterate_integers(value: &Value) -> impl Iterator<Item = u64> {
    get_array(value).iter().map(|number| number.as_u64().unwrap())
}

fn is_connected(graph: &Value) -> bool {
    let mut visited = BTreeSet::from([0]);
    for _ in get_array(&graph["nodes"]) {
        for edge in get_array(&graph["edges"]) {
            if iterate_integers(edge).any(|end| visited.contains(&end)) {
                visited.extend(iterate_integers(edge));
            }
        }
    }
    visited.len() == get_array(&graph["nodes"]).len()
}

/// A circle of 600 rows in three arcs. Rows 5 and 7 each lack a value.
fn create_circle_directory() -> TestDirectory {
    let line = |row: i32| {
        let (y, x) = (f64::from(row) * std::f64::consts::TAU / 600.0).sin_cos();
        let format_cell = |missing_row, value: f64| {
            if row == missing_row { String::new() } else { value.to_string() }
        };
        let y = format_cell(5, y + f64::from(row * row).sin() / 20.0);
        format!("{x},{y},{},{}\n", format_cell(7, x), row / 200 * 1000)
    };
    let directory = TestDirectory::new();
    directory.write_file(
        "circle.csv",
        format!("x,y,time,arc\n{}", (0..600).map(line).collect::<String>()),
    );
    directory
}

const CIRCLE: &str = "mapper circle.csv --exclude time --label arc --missing skip";

#[test]
fn the_plot_option_matches_the_plot_command() {
    let directory = TestDirectory::with_model();
    directory.run_command("embed roll.parquet -o out.csv --prefix iso --plot embed.png");
    directory.run_command("plot out.csv -o plot.png");
    assert!(directory.read_bytes("embed.png").starts_with(b"\x89PNG"));
    assert_eq!(directory.read_bytes("embed.png"), directory.read_bytes("plot.png"));

    directory
        .run_command("transform roll.isofold roll.parquet -o embeddings/ --plot transform.html");
    directory.run_command("plot embeddings -o plot.html --threads 1");
    assert_eq!(directory.read_text("transform.html"), directory.read_text("plot.html"));
}

#[test]
fn invalid_plot_options_are_rejected_before_any_output() {
    let directory = TestDirectory::with_model();
    let before = directory.list_files(".");
    directory.assert_failure(
        2,
        "plot embedding.parquet -o a.html --color lable",
        &["`lable`", "`target_u`"],
    );
    directory.assert_failure(
        2,
        "plot embedding.parquet -o a.png --axes dim_0,dim_1,dim_0,dim_1",
        &["not 4"],
    );
    directory.assert_failure(
        2,
        "plot embedding.parquet -o a.png --tooltip target_u",
        &["--tooltip", ".html"],
    );
    directory.assert_failure(2, "plot embedding.parquet -o a.html --tooltip nmae", &["`nmae`"]);
    directory.assert_failure(2, "plot embedding.parquet -o a.svg", &[".html or .png"]);
    directory.assert_failure(
        1,
        "plot embedding.parquet -o a.html --curve roll.isofold",
        &["residual_variance"],
    );
    directory.assert_failure(
        2,
        "embed roll.parquet -o new.parquet --plot a.svg",
        &[".html or .png"],
    );
    directory.assert_failure(
        2,
        "embed roll.parquet -o new.parquet --plot a.png --image 3x1",
        &["--image", ".html"],
    );
    directory.assert_failure(
        2,
        "embed roll.parquet -o new.parquet --plot a.html --image 2x2",
        &["2 x 2"],
    );
    directory.assert_failure(2, "embed roll.parquet -o - --plot a.png", &["--plot", "pipe"]);
    assert_eq!(directory.list_files("."), before);
}

#[test]
fn a_circle_is_one_cycle_and_row_numbers_survive_skipped_rows() {
    let directory = create_circle_directory();
    let log = directory.run_command(&format!("{CIRCLE} --lens time -o graph.json"));
    assert_contains_all(&log, &["features  x, y\n", "2 row(s)", "18 nodes, 18 edges"]);
    let graph = directory.read_json("graph.json");
    assert!(is_connected(&graph));
    let nodes = get_array(&graph["nodes"]);
    let rows: BTreeSet<_> = nodes.iter().flat_map(|node| iterate_integers(&node["rows"])).collect();
    assert!(rows.into_iter().eq((0..600).filter(|row| ![5, 7].contains(row))));
    assert_eq!(json!([nodes[0]["label"], nodes[0]["purity"]]), json!([1000, 1.0]));

    directory.run_command(&format!("{CIRCLE} --lens time -o members.parquet"));
    let pairs = |node: &Value| {
        let id = node["id"].as_f64().unwrap();
        iterate_integers(&node["rows"]).flat_map(|row| [row as f64, id]).collect::<Vec<_>>()
    };
    let expected: Vec<_> = nodes.iter().flat_map(pairs).collect();
    assert_eq!(
        get_column_values(&directory.read_parquet("members.parquet"), &["row", "node"]),
        expected
    );
}

#[test]
fn a_streamed_input_gives_the_same_graph_as_a_buffered_one() {
    let directory = TestDirectory::new();
    directory.run_command("generate swiss-roll --rows 40000 --features 100 -o wide.parquet");
    let graph = |options| {
        directory.assert_exit_code(0, &format!("mapper wide.parquet --sample 300 -o - {options}"))
    };
    let (buffered, log) = graph("--threads 3");
    assert_contains_all(&log, &["a sample of 300 of 40,000 rows"]);
    assert_eq!(buffered, graph("--memory 100MiB --threads 1").0);
}

#[test]
fn mapper_errors_name_the_invalid_option_or_cell() {
    let directory = create_circle_directory();
    directory.assert_failure(
        1,
        "mapper circle.csv --features x --lens time -o a.json",
        &["row 8", "`time`"],
    );
    for (options, word) in [
        ("--overlap 1 -o a.json", "--overlap"),
        ("--lens x --lens-radius 1 -o a.json", "--lens-radius"),
        ("--lens x,y,x -o a.json", "--lens"),
        ("--lens desnity -o a.json", "`desnity`"),
        ("--bins 3,4 -o a.json", "--bins"),
        ("--eps 0.1 -o a.json", "--eps"),
        ("--clusters dbscan --min-samples 0 -o a.json", "--min-samples"),
        ("--image 2x1 -o a.json", "--image"),
        ("--tooltip time -o a.json", "--tooltip"),
        ("--tooltip tmie -o a.html", "`tmie`"),
        ("--image 3x3 -o a.html", "3 x 3"),
        ("--memory 10MiB -o a.json", "--memory"),
        ("-o a.png", ".html"),
        ("-o circle.csv", "circle.csv"),
    ] {
        directory.assert_failure(2, &format!("{CIRCLE} {options}"), &[word]);
    }
    assert_eq!(directory.list_files("."), ["circle.csv"]);
}

#[test]
fn dbscan_and_a_cover_for_each_lens_are_in_the_json() {
    let directory = create_circle_directory();
    let options = "--lens x,y --bins 4,2 --overlap 0.3,0.2 --clusters dbscan --eps 0.2";
    let log = directory.run_command(&format!("{CIRCLE} {options} -o graph.json"));
    assert_contains_all(&log, &["eps 0.2; 0 noise row(s)"]);
    let graph = directory.read_json("graph.json");
    let actual = json!([graph["bins"], graph["overlap"], graph["clusters"], graph["eps"]]);
    assert_eq!(actual, json!([[4, 2], [0.3, 0.2], "dbscan", 0.2]));
    assert!(is_connected(&graph));
}

#[test]
fn a_date_is_a_lens() {
    let directory = TestDirectory::new();
    let format_row = |row: i32| format!("2024-{:02}-15,{}\n", 1 + row / 10, f64::from(row).sin());
    let rows: String = (0..120).map(format_row).collect();
    directory.write_file("days.csv", format!("day,reading\n{rows},0.5\n"));
    let command = "mapper days.csv --lens day --bins 2 --overlap 0 --clusters 1 -o graph.json";
    directory.assert_failure(1, command, &["row 121", "`day`", "--missing skip"]);
    directory.run_command(&format!("{command} --missing skip"));
    let graph = directory.read_json("graph.json");
    assert!(iterate_integers(&graph["nodes"][0]["rows"]).eq(0..60));
    assert!(iterate_integers(&graph["nodes"][1]["rows"]).eq(60..120));
}

#[test]
fn the_label_of_embed_names_the_points_of_its_plot() {
    let directory = TestDirectory::new();
    let rows: String =
        (0..20).map(|row| format!("town {row},{},{}\n", row % 5 * 3, row / 5 * 2)).collect();
    directory.write_file("in.csv", format!("town,a,b\n{rows}"));
    directory.run_command(
        "embed in.csv --method classical-mds --label town -o out.csv --plot embed.png",
    );
    directory.run_command("plot out.csv --label town -o named.png");
    directory.run_command("plot out.csv -o unnamed.png");
    assert!(directory.read_bytes("embed.png") == directory.read_bytes("named.png"));
    assert!(directory.read_bytes("embed.png") != directory.read_bytes("unnamed.png"));
}

/// The names of the columns in the payload of a scatter plot or Mapper page.
fn list_page_columns(page: &str) -> Vec<String> {
    let (_, rest) = page.split_once(r#"id="data">"#).unwrap();
    let payload: Value = serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap();
    let columns = get_array(&payload.get("preview").unwrap_or(&payload)["columns"]);
    columns.iter().map(|column| column["name"].as_str().unwrap().into()).collect()
}

#[test]
fn pages_contain_other_columns_only_through_tooltip() {
    let directory = TestDirectory::new();
    let format_row = |row: i32| {
        let (y, x) = f64::from(row).sin_cos();
        format!("user{}@example.org,{row},{x},{y}\n", row % 10)
    };
    let rows: String = (0..100).map(format_row).collect();
    directory.write_file("confidential/in.csv", format!("email,salary,x,y\n{rows}"));
    let input = "confidential/in.csv --exclude salary";
    for (args, expected) in [
        (format!("embed {input} -o confidential/out.csv --plot a.html"), "dim_0,dim_1"),
        ("plot confidential/in.csv -o a.html".into(), "x,y"),
        ("plot confidential/in.csv -o a.html --tooltip sal*".into(), "salary,x,y"),
        (format!("mapper {input} -o a.html"), "x,y,density"),
        (format!("mapper {input} -o a.html --lens x --tooltip salary,y"), "x,y,salary"),
    ] {
        directory.run_command(&args);
        let page = directory.read_text("a.html");
        assert_eq!(list_page_columns(&page).join(","), expected, "{args}");
        for private in ["email", "example.org", "confidential"] {
            assert!(!page.contains(private), "{args}: the page contains {private}");
        }
    }
}

#[test]
#[ignore = "needs the public data sets"]
fn the_zip_digits_give_a_connected_graph_of_high_purity() {
    let zip = crate::datasets::locate_dataset("zip.parquet");
    let directory = TestDirectory::new();
    std::fs::copy(zip, directory.get_path("zip.parquet")).unwrap();
    assert_contains_all(
        &directory.run_command("mapper zip.parquet --label label -o zip.json"),
        &["10 clusters"],
    );
    let graph = directory.read_json("zip.json");
    let nodes = get_array(&graph["nodes"]);
    assert!(
        is_connected(&graph) && nodes.len() <= 100 && graph["purity"].as_f64().unwrap() >= 0.85
    );
    assert_eq!(nodes.iter().map(|node| node["label"].as_u64()).collect::<BTreeSet<_>>().len(), 10);
}

#[test]
#[ignore = "needs the public data sets"]
fn the_purity_of_the_zip_digits_is_stable_across_bin_counts() {
    let directory = TestDirectory::new();
    std::fs::copy(
        crate::datasets::locate_dataset("zip.parquet"),
        directory.get_path("zip.parquet"),
    )
    .unwrap();
    for bins in 16..=20 {
        directory
            .run_command(&format!("mapper zip.parquet --label label --bins {bins} -o zip.json"));
        let purity = directory.read_json("zip.json")["purity"].as_f64().unwrap();
        assert!(purity >= 0.83, "{bins} bins: {purity}");
    }
}
