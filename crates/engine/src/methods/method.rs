//! The interface that every embedding method implements.

use super::mds_inputs::MdsInputs;
use crate::context::{FitContext, InputShape};
use crate::data::{Embedding, Queries};
use crate::decomposition::PrincipalAxes;
use crate::distances::DistanceSource;
use crate::error::Result;
use crate::neighbors::NeighborIndex;
use crate::params::Params;
use crate::report::{Note, Repair};
use crate::sections::{SectionReader, SectionWriter};

/// The default number of rows fitted by a method whose cost is about linear in them.
pub const DEFAULT_SAMPLE_COUNT: usize = 100_000;

/// The method-specific part of a model, in the precision `T`. It works in scaled units.
pub trait MethodModel<T>: Sized {
    /// [`Params`] with every default resolved.
    type Config;

    /// How the pipeline selects the training rows.
    fn resolve_sampling(params: &Params) -> Sampling;

    fn resolve_config(params: &Params, shape: InputShape) -> Self::Config;

    /// The peak bytes of [`Self::fit`], excluding the training set.
    fn estimate_memory(config: &Self::Config) -> u64;

    fn fit(
        config: &Self::Config,
        input: FitInput<T>,
        context: &FitContext,
    ) -> Result<FitOutput<Self>>;

    /// Writes the coordinates and distance of each query to the row of `output` with its index.
    /// `source` holds the training rows. No query's result depends on the others.
    fn transform(
        &self,
        source: DistanceSource<T>,
        queries: Queries<T>,
        output: &mut Embedding,
    ) -> Result<()>;

    /// The index over every row of `source`, which it may build; `None` if no rows are stored.
    fn get_index(&self, source: DistanceSource<T>) -> Result<Option<&NeighborIndex<T>>>;

    fn write_sections<'a>(&'a self, writer: &mut SectionWriter<'a>);

    fn read_sections(reader: &SectionReader, saved: SavedFit<T>) -> Result<Self>;

    /// The number of training rows that a new row's distances are computed to, if there is one.
    fn landmark_count(&self) -> Option<usize>;

    fn memory_bytes(&self) -> usize;
}

/// How a method's training rows are selected.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    pub kind: SamplingKind,
    /// The sample size, unless [`Params::sample`] sets one.
    pub default_count: usize,
    pub row_filters: RowFilters,
}

/// Which rows preprocessing may exclude from the fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowFilters {
    None,
    Outliers,
    /// Outliers, duplicates and resting rows.
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SamplingKind {
    /// A uniform sample of the rows.
    Uniform,
    /// A uniform sample of the distinct rows.
    Distinct,
    /// The method fits the covariance of every row. A uniform sample serves diagnostics, alignment
    /// and the outlier filter, and the model does not keep it.
    Covariance,
}

/// What a method is fitted to.
#[derive(Clone, Copy)]
pub struct FitInput<'a, T> {
    pub source: DistanceSource<'a, T>,
    /// For each training row, the index of the first row that equals it.
    pub first_duplicates: &'a [u32],
    /// The input distance that scales to 1.
    pub unit: f64,
    pub mds_inputs: &'a MdsInputs,
    /// For [`SamplingKind::Covariance`], the axes of the whole input.
    pub principal_axes: Option<&'a PrincipalAxes>,
}

/// The result of [`MethodModel::fit`].
pub struct FitOutput<M> {
    pub model: M,
    /// The training rows' coordinates, of shape `(sample_count, dims)`.
    pub coordinates: Vec<f64>,
    pub diagnostics: Diagnostics,
    /// If the method excluded training rows: the indices of the others, ascending. The model and
    /// `coordinates` then refer to those alone.
    pub kept_rows: Option<Vec<u32>>,
}

impl<M> FitOutput<M> {
    pub fn new(model: M, coordinates: Vec<f64>, diagnostics: Diagnostics) -> Self {
        Self { model, coordinates, diagnostics, kept_rows: None }
    }

    pub fn map_model<N>(self, convert: impl FnOnce(M) -> N) -> FitOutput<N> {
        let Self { model, coordinates, diagnostics, kept_rows } = self;
        FitOutput { model: convert(model), coordinates, diagnostics, kept_rows }
    }
}

/// The fields of [`Report`](crate::Report) that a method measures.
#[derive(Debug, Default)]
pub struct Diagnostics {
    pub landmark_count: Option<usize>,
    pub neighbor_count: Option<usize>,
    pub recall: Option<f64>,
    pub component_count: Option<usize>,
    /// `None` for the sums of the squared coordinates.
    pub eigenvalues: Option<Vec<f64>>,
    pub residual_variance: Vec<f64>,
    pub stress: Option<StressSummary>,
    pub repairs: Vec<Repair>,
    pub notes: Vec<Note>,
}

#[derive(Clone, Copy, Debug)]
pub struct StressSummary {
    /// In squared input units.
    pub raw: f64,
    pub stress_1: f64,
    pub iteration_count: usize,
}

/// The method-independent part of a saved model, already validated.
#[derive(Clone, Copy)]
pub struct SavedFit<'a, T> {
    pub params: &'a Params,
    pub source: DistanceSource<'a, T>,
    /// Shape `(sample_count, dims)`.
    pub coordinates: &'a [f64],
}
