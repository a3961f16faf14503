//! Isomap's defaults and memory estimate.

use crate::context::{InputShape, MAX_EXACT_ROWS, MemoryBudget};
use crate::error::Result;
use crate::graph::CsrGraph;
use crate::limits::DEFAULT_MEMORY;
use crate::linalg::eigen;
use crate::params::{GraphMode, Neighborhood, Params, RowLimit};
use crate::shortest_paths::select_rounding_step;
use crate::simd::{LANES, Scalar};

const DEFAULT_NEIGHBOR_COUNT: usize = 10;
/// The values of k that [`Neighborhood::Auto`] compares, each about 1.5 times the last.
pub const AUTO_NEIGHBOR_COUNTS: [usize; 7] = [5, 7, 10, 15, 22, 32, 48];
const INITIAL_LANDMARK_COUNT: usize = 256;
const MAX_LANDMARK_COUNT: usize = 2048;
/// Landmarks that do not converge give way to an exact fit up to this many rows, whose geodesics
/// take 900 MB.
const MAX_EXACT_FALLBACK_ROWS: usize = 15_000;

#[derive(Clone, Copy)]
pub struct IsomapConfig {
    pub shape: InputShape,
    pub dims: usize,
    pub seed: u64,
    pub neighborhood: Neighborhood,
    pub allows_repairs: bool,
    /// Whether hubs and isolated rows may be excluded from the fit.
    pub excludes_outliers: bool,
    /// Whether a row's norm affects its distances, so that the cosine metric would differ.
    pub is_sensitive_to_norms: bool,
    pub initial_landmark_count: usize,
    /// The limit on doubling the landmarks, or `None` if their number was requested.
    pub max_landmark_count: Option<usize>,
    value_bytes: usize,
    has_features: bool,
}

impl IsomapConfig {
    pub fn new(params: &Params, shape: InputShape) -> Self {
        let initial_count = match params.landmarks {
            Some(RowLimit::Rows(count)) => count,
            None if shape.row_count > MAX_EXACT_ROWS => {
                INITIAL_LANDMARK_COUNT.max((4 * params.dims).next_power_of_two())
            }
            Some(RowLimit::All) | None => shape.sample_count,
        };
        let mut config = Self {
            shape,
            dims: params.dims,
            seed: params.seed,
            neighborhood: params
                .neighborhood
                .unwrap_or(Neighborhood::Nearest(DEFAULT_NEIGHBOR_COUNT)),
            allows_repairs: params.graph != Some(GraphMode::Plain),
            excludes_outliers: params.graph != Some(GraphMode::Plain)
                && !params.keep_outliers
                && params.metric.has_features(),
            is_sensitive_to_norms: params.metric.has_features()
                && params.metric.has_norm()
                && !params.metric.is_angular(),
            initial_landmark_count: initial_count.min(shape.sample_count),
            max_landmark_count: None,
            value_bytes: params.precision.value_bytes(),
            has_features: params.metric.has_features(),
        };
        config.max_landmark_count =
            params.landmarks.is_none().then(|| config.compute_landmark_limit());
        config
    }

    /// The same configuration for fewer rows.
    pub fn with_shape(&self, shape: InputShape) -> Self {
        Self {
            shape,
            initial_landmark_count: self.initial_landmark_count.min(shape.sample_count),
            max_landmark_count: self.max_landmark_count.map(|count| count.min(shape.sample_count)),
            ..*self
        }
    }

    /// The exact configuration, if it is affordable.
    pub fn to_exact(self) -> Option<Self> {
        let count = self.shape.sample_count;
        (count <= MAX_EXACT_FALLBACK_ROWS && self.fits_default_memory(count)).then_some(Self {
            initial_landmark_count: count,
            max_landmark_count: None,
            ..self
        })
    }

    /// The dimensions in which candidate graphs are compared. In one, every loop fits badly, and in
    /// many, every graph fits well.
    pub fn trial_dims(&self) -> usize {
        self.dims.clamp(2, 3)
    }

    /// Whether every training row is a landmark.
    pub fn is_exact(&self) -> bool {
        self.initial_landmark_count == self.shape.sample_count
    }

    /// Whether the model may keep its geodesics in 16 bits. Double precision does not.
    pub fn quantizes_geodesics(&self) -> bool {
        self.value_bytes == size_of::<f32>()
    }

    /// The step to which the edges of `graph` are rounded, if they may be.
    pub fn select_rounding_step<T: Scalar>(&self, graph: &CsrGraph<T>) -> Option<T> {
        (self.quantizes_geodesics() && !self.is_exact()).then(|| select_rounding_step(graph))?
    }

    /// The number of neighbors in each list, or a guess at it for a radius.
    pub fn expected_degree(&self) -> usize {
        match self.neighborhood {
            Neighborhood::Nearest(k) => k.min(self.shape.sample_count),
            Neighborhood::Auto => AUTO_NEIGHBOR_COUNTS[AUTO_NEIGHBOR_COUNTS.len() - 1],
            Neighborhood::Radius(_) => DEFAULT_NEIGHBOR_COUNT,
        }
    }

    fn compute_landmark_limit(&self) -> usize {
        let mut limit = self.initial_landmark_count;
        while limit < MAX_LANDMARK_COUNT.min(self.shape.sample_count)
            && self.fits_default_memory(2 * limit)
        {
            limit *= 2;
        }
        limit.min(self.shape.sample_count)
    }

    /// Whether a fit with `landmark_count` stays within about [`DEFAULT_MEMORY`].
    ///
    /// This determines results. It therefore ignores the actual budget, and has a formula of its
    /// own that must not follow changes to [`Self::estimate_memory`].
    fn fits_default_memory(&self, landmark_count: usize) -> bool {
        let degree = self.expected_degree();
        let row_values = self.shape.feature_count * if self.has_features { 2 } else { 1 };
        let graph_bytes = (16 * degree + 96) * self.value_bytes;
        let path_bytes = (3 * degree + landmark_count + 32) * self.value_bytes + 24 * self.dims;
        let row_bytes = row_values * self.value_bytes + 100 + graph_bytes.max(path_bytes);
        let solver_bytes = landmark_count as u64 * (120 * self.dims as u64 + 1536);
        self.shape.sample_count as u64 * row_bytes as u64 + solver_bytes + (8 << 20)
            <= DEFAULT_MEMORY * 7 / 8
    }

    /// The peak bytes of a fit, excluding the training set.
    pub fn estimate_memory(&self, landmark_count: usize, degree: usize) -> u64 {
        // The index holds a copy of each row, or sketches that are smaller.
        let index_values = if self.has_features { self.shape.feature_count } else { 0 };
        // Neighbor lists, edges and candidate graphs, with a panel of geodesics for each of three.
        let graph_bytes = (16 * degree + 3 * LANES) * self.value_bytes;
        // The graph, the geodesics and a scratch panel, and three copies of the coordinates.
        let path_bytes = (3 * degree + landmark_count.next_multiple_of(LANES) + LANES)
            * self.value_bytes
            + 3 * size_of::<f64>() * self.dims;
        let row_bytes = index_values * self.value_bytes + graph_bytes.max(path_bytes);
        self.shape.sample_count as u64 * row_bytes as u64
            + eigen::estimate_memory(landmark_count as u64, self.dims as u64)
    }

    /// Checks the budget again, once the graph's mean `degree` is known.
    pub fn check_degree(&self, degree: usize, budget: MemoryBudget) -> Result<()> {
        budget.check_sample(self.shape, self.has_features, &|shape| {
            let config = self.with_shape(shape);
            config.estimate_memory(config.initial_landmark_count, degree)
        })
    }
}
