//! The geodesic distances that a model keeps, at full precision or quantized.

use isofold_core::Neighbor;

use super::quantized::QuantizedDistances;
use crate::decomposition::{LandmarkDistances, LandmarkProjection};
use crate::error::Result;
use crate::linalg::quantile::median;
use crate::random::sample_indices;
use crate::sections::{SectionReader, SectionWriter, require_section, tag};
use crate::simd::Scalar;

/// The vertices on which the error of quantization is measured.
const SUBSAMPLE_LEN: usize = 256;
/// The limit on that error, as a fraction of an axis's median absolute coordinate...
const MAX_AXIS_ERROR: f64 = 2e-3;
/// ...and of the median length of an edge, so that neighbors keep their arrangement.
const MAX_EDGE_ERROR: f64 = 0.01;

pub enum GeodesicTable<T> {
    Full(LandmarkDistances<T>),
    Quantized(QuantizedDistances),
}

impl<T: Scalar> GeodesicTable<T> {
    /// Quantizes `distances` unless that would visibly move the coordinates, as it does beside a
    /// distant outlier or component. `edge_length` is the median in the graph.
    pub fn try_quantize(
        distances: LandmarkDistances<T>,
        projection: &LandmarkProjection<T>,
        edge_length: f64,
    ) -> Result<Self> {
        let quantized = QuantizedDistances::new(&distances)?;
        let vertices = sample_indices(distances.vertex_count(), SUBSAMPLE_LEN, 0, "quantization");
        let expected = projection.project_vertices(&distances, &vertices);
        let edges: Vec<_> =
            vertices.iter().map(|&row| Neighbor { distance: T::zero(), row }).collect();
        let mut actual = vec![0.0; expected.len()];
        quantized.project_through_neighbors(
            projection,
            &edges.chunks(1).collect::<Vec<_>>(),
            &mut actual,
        );
        let is_accurate = (0..projection.dims()).all(|axis| {
            let pairs = || expected.iter().zip(&actual).skip(axis).step_by(projection.dims());
            let error = median(pairs().map(|(expected, actual)| (expected - actual).abs()));
            let scale = median(pairs().map(|(expected, _)| expected.abs()));
            error <= scale.map(|scale| (MAX_AXIS_ERROR * scale).min(MAX_EDGE_ERROR * edge_length))
        });
        Ok(if is_accurate { Self::Quantized(quantized) } else { Self::Full(distances) })
    }

    pub fn landmarks(&self) -> &[u32] {
        match self {
            Self::Full(distances) => distances.landmarks(),
            Self::Quantized(distances) => &distances.landmarks,
        }
    }

    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::Full(distances) => size_of_val(distances.values()),
            Self::Quantized(distances) => distances.memory_bytes(),
        }
    }

    /// See [`LandmarkDistances::may_be_within`].
    pub fn may_be_within(&self, vertices: [u32; 2], length: T) -> bool {
        match self {
            Self::Full(distances) => distances.may_be_within(vertices, length),
            Self::Quantized(distances) => distances.may_be_within(vertices, length.as_f64()),
        }
    }

    /// See [`LandmarkProjection::project_through_neighbors`].
    pub fn project_through_neighbors(
        &self,
        projection: &LandmarkProjection<T>,
        neighbor_lists: &[&[Neighbor<T>]],
        output: &mut [f64],
    ) {
        match self {
            Self::Full(distances) => {
                projection.project_through_neighbors(distances, neighbor_lists, output)
            }
            Self::Quantized(distances) => {
                distances.project_through_neighbors(projection, neighbor_lists, output)
            }
        }
    }

    pub fn write_sections<'a>(&'a self, writer: &mut SectionWriter<'a>) {
        writer.write(tag::LANDMARKS, self.landmarks());
        match self {
            Self::Full(distances) => writer.write(tag::GEODESICS, distances.values()),
            Self::Quantized(distances) => distances.write_sections(writer),
        }
    }

    pub fn read_sections(reader: &SectionReader, vertex_count: usize) -> Result<Self> {
        let landmarks = reader.read_row_indices(tag::LANDMARKS, vertex_count)?;
        if reader.has(tag::GEODESIC_STEP) {
            return QuantizedDistances::read_sections(reader, vertex_count, landmarks)
                .map(Self::Quantized);
        }
        let values = reader.share(reader.read_finite(tag::GEODESICS, None)?);
        require_section(
            tag::GEODESICS,
            LandmarkDistances::from_parts(values, vertex_count, landmarks),
        )
        .map(Self::Full)
    }
}
