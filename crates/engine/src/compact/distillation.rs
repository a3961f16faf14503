//! The training data of a compact model: sample rows with their coordinates in the full model.

use std::collections::{HashMap, HashSet};

use isofold_core::Norm;
use isofold_core::window::WindowSpec;

use super::model::{OwnedCompactModel, saturate_to_f32};
use crate::data::matrix::gather_rows;
use crate::data::{Embedding, Rows, validate};
use crate::error::Result;
use crate::full_model::FullModel;
use crate::labels::UNLABELED;
use crate::linalg::quantile::{median, quantile};
use crate::preprocess::Scaler;
use crate::random::sample_items;
use crate::simd::Scalar;

/// A row whose norm exceeds this multiple of the typical norm would leave the other rows too few
/// quantization levels.
const OUTLIER_FACTOR: f64 = 4.0;
/// The quantile of the row norms that counts as typical, which tolerates 2% of outliers.
const TYPICAL_NORM_QUANTILE: f64 = 0.98;

/// Returns the indices of the training rows that are not outliers by their maximum norm. A rare
/// class of extreme rows, such as falls, is judged by its own median.
pub fn select_inliers<T: Scalar>(full_model: &FullModel<T>) -> Vec<u32> {
    let points = &full_model.training_set.points;
    // The scaler centers each feature on its median.
    let max_norms = points.map_rows(|row| row.iter().map(|x| x.as_f64().abs()).fold(0.0, f64::max));
    let typical_norm =
        quantile(max_norms.iter().copied().filter(|&norm| norm > 0.0), TYPICAL_NORM_QUANTILE);
    let mut class_norms = HashMap::<_, Vec<_>>::new();
    for (&class, &norm) in full_model.scorer.classes.iter().zip(&max_norms) {
        class_norms.entry(class).or_default().push(norm);
    }
    class_norms.remove(&UNLABELED);
    let class_medians: HashMap<_, _> = class_norms
        .into_iter()
        .filter_map(|(class, norms)| Some((class, median(norms)?)))
        .collect();
    let mut rows = points.row_indices();
    rows.retain(|&row| {
        let class_median = class_medians.get(&get_class(full_model, row)).unwrap_or(&0.0);
        max_norms[row as usize] <= OUTLIER_FACTOR * class_median.max(typical_norm.unwrap_or(0.0))
    });
    rows
}

/// Samples about `count` inlier training rows, in random order, with one of every class.
pub fn sample_training_rows<T: Scalar>(full_model: &FullModel<T>, count: usize) -> Vec<u32> {
    let inliers = select_inliers(full_model);
    let mut rows = sample_items(&inliers, count, "examples");
    let mut classes: HashSet<_> = rows.iter().map(|&row| get_class(full_model, row)).collect();
    rows.extend(inliers.into_iter().filter(|&row| classes.insert(get_class(full_model, row))));
    rows
}

fn get_class<T>(full_model: &FullModel<T>, row: u32) -> u16 {
    full_model.scorer.classes.get(row as usize).copied().unwrap_or(UNLABELED)
}

/// A [`FullModel`] of either precision.
pub trait Teacher: Sync {
    fn dims(&self) -> usize;

    fn transform_all(&self, rows: Rows) -> Result<Embedding>;
}

impl<T: Scalar> Teacher for FullModel<T> {
    fn dims(&self) -> usize {
        self.dims
    }

    fn transform_all(&self, rows: Rows) -> Result<Embedding> {
        validate::check_rows(rows, self.scaler.scales.len(), self.scaler.metric)?;
        self.transform(rows, &rows.row_indices())
    }
}

#[derive(Clone)]
pub struct DistillationSet<'a> {
    model: &'a dyn Teacher,
    pub scaler: &'a Scaler,
    /// The window, if the rows are its features.
    pub window: Option<WindowSpec>,
    /// The scaled rows, of shape `(len, feature_count)`.
    pub points: Vec<f32>,
    /// The full model's output, of shape `(len, dims)`.
    pub coordinates: Vec<f64>,
    /// Each row's class index, or [`UNLABELED`].
    pub classes: Vec<u16>,
}

impl<'a> DistillationSet<'a> {
    pub fn empty(model: &'a dyn Teacher, scaler: &'a Scaler) -> Self {
        let (points, coordinates, classes) = Default::default();
        Self { model, scaler, window: None, points, coordinates, classes }
    }

    /// The training rows at the indices `rows`.
    pub fn from_training_rows<T: Scalar>(
        full_model: &'a FullModel<T>,
        rows: &[u32],
        window: Option<WindowSpec>,
    ) -> Self {
        let points = &full_model.training_set.points;
        let values = rows.iter().flat_map(|&row| points.row(row)).map(|x| x.as_f64() as f32);
        Self {
            model: full_model,
            scaler: &full_model.scaler,
            window,
            points: values.collect(),
            coordinates: full_model.embed_training_rows(rows).coordinates,
            classes: rows.iter().map(|&row| get_class(full_model, row)).collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.coordinates.len() / self.dims()
    }

    pub fn feature_count(&self) -> usize {
        self.scaler.scales.len()
    }

    pub fn dims(&self) -> usize {
        self.model.dims()
    }

    pub fn point(&self, row: u32) -> &[f32] {
        &self.points[row as usize * self.feature_count()..][..self.feature_count()]
    }

    pub fn coordinates(&self, row: u32) -> &[f64] {
        &self.coordinates[row as usize * self.dims()..][..self.dims()]
    }

    /// Returns the `(min, max)` of each feature over `rows`.
    pub fn compute_bounds(&self, rows: &[u32]) -> Vec<(f32, f32)> {
        let mut bounds = vec![(f32::INFINITY, f32::NEG_INFINITY); self.feature_count()];
        for &row in rows {
            for ((min, max), &value) in bounds.iter_mut().zip(self.point(row)) {
                (*min, *max) = (min.min(value), max.max(value));
            }
        }
        bounds
    }

    pub fn row_indices(&self) -> Vec<u32> {
        (0..self.len() as u32).collect()
    }

    /// A copy of the rows at the indices `rows`.
    pub fn select_rows(&self, rows: &[u32]) -> Self {
        Self {
            points: gather_rows(&self.points, self.feature_count(), rows),
            coordinates: gather_rows(&self.coordinates, self.dims(), rows),
            classes: gather_rows(&self.classes, 1, rows),
            ..*self
        }
    }

    /// The mean of the coordinates.
    pub fn compute_center(&self) -> Vec<f64> {
        let iter_axis = |dim| self.coordinates.iter().skip(dim).step_by(self.dims());
        (0..self.dims()).map(|dim| iter_axis(dim).sum::<f64>() / self.len() as f64).collect()
    }

    /// The root mean square distance of the coordinates from their mean.
    pub fn compute_radius(&self) -> f64 {
        self.compute_rmse(&self.compute_center().repeat(self.len()))
    }

    /// Appends scaled `points`, with the coordinates that the full model transforms them to.
    pub fn append_points(&mut self, points: Vec<f32>) -> Result<()> {
        let rows: Vec<_> = self.unscale_points(&points).collect();
        self.coordinates
            .extend(self.model.transform_all(Rows::new(&rows, self.feature_count())?)?.coordinates);
        self.points.extend(points);
        self.classes.resize(self.len(), UNLABELED);
        Ok(())
    }

    /// Returns the rows in input units, as a board receives them.
    pub fn to_input_rows(&self) -> Vec<f32> {
        self.unscale_points(&self.points).map(saturate_to_f32).collect()
    }

    fn unscale_points(&self, points: &[f32]) -> impl Iterator<Item = f64> {
        let features = self.scaler.scales.iter().zip(&self.scaler.offsets).cycle();
        points
            .iter()
            .zip(features)
            .map(|(&value, (scale, offset))| (f64::from(value) + offset) / scale)
    }

    /// Divides `rmse` by the radius.
    pub fn normalize_rmse(&self, rmse: f64) -> f64 {
        if rmse > 0.0 { rmse / self.compute_radius() } else { 0.0 }
    }

    /// The root mean square distance between the coordinates and `predicted`, of the same shape.
    pub fn compute_rmse(&self, predicted: &[f64]) -> f64 {
        Norm::Euclidean.distance(&self.coordinates, predicted) / (self.len() as f64).sqrt()
    }
}

impl OwnedCompactModel {
    /// This model's output for `samples`.
    pub(super) fn transform_samples(&self, samples: &DistillationSet) -> Result<Embedding> {
        let rows = samples.to_input_rows();
        self.transform(Rows::new(&rows, samples.feature_count())?, &samples.row_indices())
    }

    /// The RMSE of this model against the full model on `samples`, in embedding units.
    pub(super) fn measure_rmse(&self, samples: &DistillationSet) -> Result<f64> {
        Ok(samples.compute_rmse(&self.transform_samples(samples)?.coordinates))
    }
}
