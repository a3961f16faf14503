//! A model with all its training data, as opposed to a compact one.

use isofold_core::Real;
use rayon::prelude::*;

use crate::data::matrix::{gather_rows, rows_per_task};
use crate::data::{Embedding, Matrix, Queries, Rows};
use crate::distances::DistanceSource;
use crate::error::{ParamName, Result};
use crate::methods::{AnyMethodModel, SamplingKind, SavedFit};
use crate::neighbors::NeighborIndex;
use crate::params::Params;
use crate::preprocess::{Scaler, TrainingSet};
use crate::scoring::Scorer;
use crate::sections::{SectionReader, SectionWriter, require_section, tag};
use crate::simd::Scalar;

/// Scales a row, transforms it with a method's model, and aligns the result.
pub struct FullModel<T> {
    pub scaler: Scaler,
    pub training_set: TrainingSet<T>,
    pub method_model: AnyMethodModel<T>,
    pub scorer: Scorer<T>,
    pub dims: usize,
    /// The training rows' coordinates, of shape `(sample_count, dims)`, in scaled units and before
    /// alignment.
    pub coordinates: Vec<f64>,
    /// A rigid transform of shape `(dims, dims + 1)` whose last column is the translation. It is
    /// empty unless the model was aligned to a reference.
    pub alignment: Vec<f64>,
}

impl<T: Scalar> FullModel<T> {
    /// The number of training rows.
    pub fn len(&self) -> usize {
        self.training_set.points.len()
    }

    pub fn landmark_count(&self) -> Option<usize> {
        self.method_model.landmark_count()
    }

    pub fn memory_bytes(&self) -> usize {
        self.training_set.memory_bytes()
            + size_of_val(&self.coordinates[..])
            + self.method_model.memory_bytes()
            + self.scorer.memory_bytes()
    }

    pub fn distance_source(&self) -> DistanceSource<'_, T> {
        DistanceSource::new(&self.training_set.points, self.scaler.metric)
    }

    /// Frees the training rows, for a method whose transform needs none.
    pub fn clear_training_set(&mut self) {
        self.scorer = Scorer::without_rows(&self.training_set.points);
        let points = self.training_set.points.to_empty();
        (self.training_set, self.coordinates) = (TrainingSet::new(points), Vec::new());
    }

    /// Transforms the rows at `row_indices`, which have passed validation.
    pub fn transform(&self, rows: Rows, row_indices: &[u32]) -> Result<Embedding> {
        let mut points = self.scaler.scale_rows(rows, row_indices)?;
        if let Some(grid) = &self.training_set.grid {
            grid.round(&mut points);
        }
        let mut embedding = Embedding::zeroed(points.len(), self.dims);
        let new_indices = self.copy_equal_rows(&points, &mut embedding);
        let queries = Queries { matrix: &points, indices: &new_indices };
        (self.method_model.transform(self.distance_source(), queries, &mut embedding))
            .map_err(|error| error.map_row_index(|index| row_indices[index] as usize))?;
        Ok(self.unscale_and_align(embedding))
    }

    /// Gives each of `points` that equals a training row its coordinates. Returns the others' indices.
    fn copy_equal_rows(&self, points: &Matrix<T>, embedding: &mut Embedding) -> Vec<u32> {
        let task_len = rows_per_task(points.mean_row_len().max(1));
        let tasks = embedding.coordinates.par_chunks_mut(task_len * self.dims).enumerate().map(
            |(task, coordinates)| {
                let mut new_indices = Vec::with_capacity(coordinates.len() / self.dims);
                for (index, output) in
                    ((task * task_len) as u32..).zip(coordinates.chunks_exact_mut(self.dims))
                {
                    match self.training_set.find_equal_row(points.row(index)) {
                        Some(row) => output.copy_from_slice(
                            &self.coordinates[row as usize * self.dims..][..self.dims],
                        ),
                        None => new_indices.push(index),
                    }
                }
                new_indices
            },
        );
        tasks.collect::<Vec<_>>().concat()
    }

    /// The class of each of `rows`, which have passed validation. The model must have labels.
    pub fn predict(&self, rows: Rows) -> Result<Vec<u16>> {
        let points = self.scaler.scale_rows(rows, &rows.row_indices())?;
        self.scorer.predict(self.distance_source(), &|| self.get_index(), &points)
    }

    /// See [`Model::anomaly_threshold`](crate::Model::anomaly_threshold).
    pub fn get_anomaly_threshold(&self) -> Result<Option<f64>> {
        let calibrate = || self.scorer.get_threshold(self.distance_source(), &|| self.get_index());
        let threshold = (self.len() > 0).then(calibrate).transpose()?;
        Ok(threshold.map(|threshold| threshold * self.scaler.unit))
    }

    /// See [`Scorer::get_moments`].
    pub fn get_moments(&self) -> &[[f64; 2]] {
        self.scorer.get_moments(&self.training_set.points)
    }

    /// The index over the training rows. The model must store some.
    pub fn get_index(&self) -> Result<&NeighborIndex<T>> {
        let index = self.method_model.get_index(self.distance_source())?;
        Ok(index.expect("a method that stores rows has an index"))
    }

    /// What [`Self::transform`] returns for the training rows at `training_indices`.
    pub fn embed_training_rows(&self, training_indices: &[u32]) -> Embedding {
        let first_duplicates =
            gather_rows(&self.training_set.first_duplicates, 1, training_indices);
        self.unscale_and_align(Embedding {
            dims: self.dims,
            coordinates: gather_rows(&self.coordinates, self.dims, &first_duplicates),
            distances: vec![0.0; training_indices.len()],
        })
    }

    fn unscale_and_align(&self, mut embedding: Embedding) -> Embedding {
        for values in [&mut embedding.coordinates, &mut embedding.distances] {
            let tasks = values.par_chunks_mut(rows_per_task(1));
            tasks.for_each(|values| values.iter_mut().for_each(|value| *value *= self.scaler.unit));
        }
        if !self.alignment.is_empty() {
            let mut homogeneous = vec![1.0; self.dims + 1];
            for point in embedding.coordinates.chunks_mut(self.dims) {
                homogeneous[..self.dims].copy_from_slice(point);
                for (value, weights) in point.iter_mut().zip(self.alignment.chunks(self.dims + 1)) {
                    *value = weights.iter().zip(&homogeneous).map(|(weight, x)| weight * x).sum();
                }
            }
        }
        embedding
    }

    /// See [`Model::geodesics`](crate::Model::geodesics).
    pub fn compute_geodesics<V: Real>(&self, rows: Option<Rows>) -> Result<Vec<V>> {
        match &self.method_model {
            AnyMethodModel::Isomap(isomap) => {
                let points = rows.map(|rows| self.scaler.scale_rows(rows, &rows.row_indices()));
                let (source, unit) = (self.distance_source(), self.scaler.unit);
                isomap.compute_geodesic_matrix(source, points.transpose()?.as_ref(), unit)
            }
            _ => {
                Err(ParamName::Landmarks
                    .reject("must be all, with Isomap, for geodesics to be known"))
            }
        }
    }

    pub fn write_sections<'a>(&'a self, writer: &mut SectionWriter<'a>) {
        writer.write(tag::SCALES, &self.scaler.scales);
        writer.write(tag::OFFSETS, &self.scaler.offsets);
        writer.write_scalars(tag::UNIT, &[self.scaler.unit]);
        self.training_set.write_sections(writer);
        writer.write(tag::COORDINATES, &self.coordinates);
        writer.write(tag::ALIGNMENT, &self.alignment);
        self.method_model.write_sections(writer);
        self.scorer.write_sections(self.distance_source(), writer);
    }

    pub fn read_sections(
        reader: &SectionReader,
        params: &Params,
        feature_count: usize,
        class_count: usize,
    ) -> Result<Self> {
        let (dims, metric) = (params.dims, params.metric);
        let scaler = Scaler {
            metric,
            scales: reader.read_finite(tag::SCALES, Some(feature_count))?.to_vec(),
            offsets: reader.read_finite(tag::OFFSETS, Some(feature_count))?.to_vec(),
            is_sparse: reader.has(tag::ROW_OFFSETS),
            unit: reader.read_finite(tag::UNIT, Some(1))?[0],
        };
        let training_set = TrainingSet::read_sections(reader, metric, feature_count)?;
        let points = &training_set.points;
        let stores_rows = params.resolve_sampling().kind != SamplingKind::Covariance;
        require_section(tag::TRAINING_ROWS, ((points.len() > 0) == stores_rows).then_some(()))?;
        let coordinates = reader.read_finite(tag::COORDINATES, Some(points.len() * dims))?.to_vec();
        let is_aligned = !reader.container.section::<f64>(tag::ALIGNMENT)?.is_empty();
        let alignment =
            reader.read_finite(tag::ALIGNMENT, is_aligned.then_some(dims * (dims + 1)))?.to_vec();
        let source = DistanceSource::new(points, metric);
        let method_model = AnyMethodModel::read_sections(
            reader,
            SavedFit { params, source, coordinates: &coordinates },
        )?;
        let scorer = Scorer::read_sections(reader, source, class_count)?;
        Ok(Self { scaler, training_set, method_model, scorer, dims, coordinates, alignment })
    }
}
