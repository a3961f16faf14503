//! The mean of each numeric column in each microcluster, from which a page derives any node's.

use isofold_engine::mapper::CoverClustering;
use rayon::prelude::*;
use serde::Serialize;

use crate::column::ValueKind;
use crate::page::encoded_array::EncodedArray;

/// `MeanColumn` in `web/mapper/means.js`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MeanColumn {
    pub name: String,
    kind: ValueKind,
    zone: Option<String>,
    is_feature: bool,
    /// The first value. Sums are of offsets from it, which preserves their precision.
    origin: Option<f64>,
    count: u64,
    sum: f64,
    sum_of_squares: f64,
}

/// `EncodedMeans` in `web/mapper/means.js`. Both have shape `(column_count, microcluster_count)`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EncodedMeans {
    offsets: EncodedArray,
    missing_counts: EncodedArray,
}

/// The totals of one column in one microcluster.
#[derive(Clone, Copy, Default)]
struct Totals {
    sum: f64,
    count: u32,
    missing_count: u32,
}

pub struct MeanAccumulator<'a> {
    pub columns: Vec<MeanColumn>,
    clusterings: &'a [CoverClustering],
    /// For each clustering, of shape `(microcluster_count, column_count)`.
    totals: Vec<Vec<Totals>>,
}

impl MeanColumn {
    pub fn new(name: &str, kind: ValueKind, zone: Option<String>, is_feature: bool) -> Self {
        let name = name.into();
        Self { name, kind, zone, is_feature, origin: None, count: 0, sum: 0.0, sum_of_squares: 0.0 }
    }

    /// Returns the offset of `value`, which is NaN if it is missing.
    fn add_value(&mut self, value: f64) -> f64 {
        if value.is_nan() {
            return value;
        }
        let offset = value - *self.origin.get_or_insert(value);
        self.count += 1;
        self.sum += offset;
        self.sum_of_squares += offset * offset;
        offset
    }
}

impl<'a> MeanAccumulator<'a> {
    pub fn new(columns: Vec<MeanColumn>, clusterings: &'a [CoverClustering]) -> Self {
        let create_totals = |clustering: &CoverClustering| {
            vec![Totals::default(); clustering.microcluster_bins.len() * columns.len()]
        };
        Self { totals: clusterings.iter().map(create_totals).collect(), columns, clusterings }
    }

    /// Adds the cells in `rows` and `columns`, which `get_value` takes in that order.
    pub fn add_block(
        &mut self,
        rows: std::ops::Range<usize>,
        columns: std::ops::Range<usize>,
        get_value: impl Fn(usize, usize) -> f64,
    ) {
        let mut offsets = Vec::with_capacity(rows.len() * columns.len());
        for row in rows.clone() {
            offsets.extend(columns.clone().map(|c| self.columns[c].add_value(get_value(row, c))));
        }
        let stride = self.columns.len();
        self.totals.par_iter_mut().zip(self.clusterings).for_each(|(totals, clustering)| {
            let rows =
                clustering.rows[rows.clone()].iter().zip(offsets.chunks(columns.len().max(1)));
            for (&membership, offsets) in rows {
                for &microcluster in &clustering.memberships[membership as usize] {
                    let totals = &mut totals[microcluster as usize * stride + columns.start..];
                    for (totals, &offset) in totals.iter_mut().zip(offsets) {
                        match offset.is_nan() {
                            true => totals.missing_count += 1,
                            false => {
                                (totals.sum, totals.count) = (totals.sum + offset, totals.count + 1)
                            }
                        }
                    }
                }
            }
        });
    }

    /// Returns the means of each clustering.
    pub fn encode(&self) -> Vec<EncodedMeans> {
        let stride = self.columns.len();
        let encode_clustering = |totals: &Vec<Totals>| {
            let by_column = || (0..stride).flat_map(|c| totals.iter().skip(c).step_by(stride));
            let offsets: Vec<_> =
                by_column().map(|t| (t.sum / f64::from(t.count.max(1))) as f32).collect();
            let missing_counts: Vec<_> = by_column().map(|totals| totals.missing_count).collect();
            EncodedMeans {
                offsets: EncodedArray::from_f32(&offsets),
                missing_counts: EncodedArray::from_u32(&missing_counts),
            }
        };
        self.totals.par_iter().map(encode_clustering).collect()
    }
}
