//! Identifier, counter and clock columns are omitted when their name and values agree.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use isofold_batch::OmissionReason::{self, Clock, Counter, Identifier};
use isofold_batch::{Job, Options, Source};

const ROW_COUNT: usize = 1500;

type Generator = fn(usize) -> f64;
const SORTED: Generator = |row| row as f64;
const UNSORTED: Generator = |row| (row * 37 % 101) as f64;
const FRACTIONS: Generator = |row| UNSORTED(row) / 7.0;
const RESTARTING: Generator = |row| (row % 50) as f64 * 0.04;

fn find_reason(
    name: &str,
    generate: Generator,
    batch_size: usize,
    options: &Options,
) -> Option<OmissionReason> {
    let create_column = |generate: Generator| -> ArrayRef {
        Arc::new(Float64Array::from_iter_values((0..ROW_COUNT).map(generate)))
    };
    let columns = [("value", create_column(FRACTIONS)), (name, create_column(generate))];
    let input = RecordBatch::try_from_iter(columns).unwrap();
    let batches = (0..ROW_COUNT).step_by(batch_size).map(|row| input.slice(row, batch_size));
    let source = Source::from_batches(input.schema(), batches.collect::<Vec<_>>()).unwrap();
    let job = Job::new(&source, options).unwrap();
    job.omitted_columns().iter().find(|column| column.name == name).map(|column| column.reason)
}

#[test]
fn name_and_values_decide_for_any_batch_size_unless_features_are_named() {
    let cases: [(&str, Generator, Option<OmissionReason>); 11] = [
        ("customerId,Customer ID,accountNo,userid,USER-ID", UNSORTED, Some(Identifier)),
        ("row,rownames,idx,seq,frame,step,FrameNumber", SORTED, Some(Counter)),
        ("Time (s),timestamp,t_ms,millis,time [µs]", RESTARTING, Some(Clock)),
        ("created,updated_at", |row| 1.7e9 + UNSORTED(row), Some(Clock)),
        ("timestamp,startTime", |row| 1.7e18 + 1e9 * UNSORTED(row), Some(Clock)),
        ("width,humid,lipid,acid,grid,x,reaction_time,NO,no2,num_visits", SORTED, None),
        ("refractive_index,heat index,step_count,frame_rate,atomic_number", SORTED, None),
        ("time,step,frame,created,row", UNSORTED, None),
        ("pipeID,idx", FRACTIONS, None),
        ("row", |row| (row / 30) as f64, None),
        ("time", |row| UNSORTED(row.saturating_sub(1023)) + row.min(1023) as f64, Some(Clock)),
    ];
    let named = Options { features: vec!["*".into()], ..Options::default() };
    for (names, generate, expected) in cases {
        for name in names.split(',') {
            for batch_size in [5, ROW_COUNT] {
                let reason = find_reason(name, generate, batch_size, &Options::default());
                assert_eq!(reason, expected, "{name}");
            }
            assert_eq!(find_reason(name, generate, ROW_COUNT, &named), None, "{name}");
        }
    }
}
