//! What a fit did, and measures of its quality.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::progress::Stage;

/// The diagnostics of one fit.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The number of input rows.
    pub rows: u64,
    /// The names of the features.
    pub features: Vec<String>,
    /// The number of rows in the sample.
    pub sample: usize,
    /// The number of landmarks. It equals the number of fitted rows when the fit is exact.
    pub landmarks: Option<usize>,
    /// The k of a k-nearest-neighbor graph.
    pub neighbors: Option<usize>,
    /// The fraction of true neighbors found, measured on a few hundred rows; 1 for an exact search.
    pub recall: Option<f64>,
    /// The number of connected components in the graph before it was connected.
    pub components: Option<usize>,
    /// The number of sampled rows excluded from the fit as outliers.
    pub outliers: usize,
    /// The eigenvalue of each output dimension: the sum of its squared coordinates, or for PCA
    /// their variance.
    pub eigenvalues: Vec<f64>,
    /// 1 - r² between the target distances and those in an embedding of 1, 2, ... dimensions.
    pub residual_variance: Vec<f64>,
    /// The dimension beyond which residual variance stops falling, if it is small there and the
    /// number of features allows it.
    pub suggested_dims: Option<usize>,
    /// How the fit departs from the standard method.
    pub repairs: Vec<Repair>,
    /// Warnings about the embedding.
    pub notes: Vec<Note>,
    /// The sum over pairs of fitted rows of (embedded distance - target distance)².
    pub stress: Option<f64>,
    /// Kruskal's stress-1: the square root of `stress` over the sum of squared target distances.
    pub stress_1: Option<f64>,
    /// The number of iterations of stress minimization.
    pub iterations: Option<usize>,
    /// The RMS distance from the reference model's coordinates after alignment, as a fraction of
    /// their RMS radius.
    pub alignment_error: Option<f64>,
    /// The expensive measures, if [`Params::assess`](crate::Params::assess) is set.
    #[serde(flatten)]
    pub assessment: Option<Assessment>,
    /// The cells of the input that were not used as they are.
    #[serde(flatten)]
    pub cells: CellCounts,
    /// The duration of each stage.
    pub seconds: BTreeMap<Stage, f64>,
}

/// Counts of the cells that were estimated or not recognized.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct CellCounts {
    /// The missing cells that were imputed.
    pub imputed: u64,
    /// For each column that has any, the cells whose category the model lacks.
    pub unseen_categories: BTreeMap<String, u64>,
}

/// Quality measures that take extra computation.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Assessment {
    /// From 0 to 1: how far neighbors in the embedding are neighbors in the input, on a subsample.
    pub trustworthiness: Option<f64>,
    /// The Procrustes disparity between embeddings fitted to two halves of the sample.
    pub instability: Option<f64>,
}

/// A departure from the standard method.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[expect(missing_docs, reason = "each variant's message explains it")]
pub enum Repair {
    Duplicates { rows: usize },
    Resting { rows: usize },
    Outliers { rows: usize },
    SparseRows { edges: usize },
    Shortcuts { edges: usize },
    Seams { components: usize },
    Clumps { components: usize },
    Hubs { rows: usize },
    Smoothed { neighbors: usize },
    Subsampled { rows: usize },
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Duplicates { rows } => {
                write!(f, "duplicates: {rows} rows repeat others, so each is fitted once")
            }
            Self::Resting { rows } => {
                write!(f, "resting: {rows} nearly identical rows are fitted as one")
            }
            Self::Outliers { rows } => {
                write!(f, "outliers: excluded {rows} row(s) far from the rest from the fit")
            }
            Self::SparseRows { edges } => {
                write!(f, "sparse-rows: removed {edges} short-circuit edges at low-density rows")
            }
            Self::Shortcuts { edges } => write!(
                f,
                "shortcuts: removed {edges} short-circuit edges whose ends share few neighbors"
            ),
            Self::Hubs { rows } => write!(
                f,
                "hubs: excluded {rows} row(s) from the fit that are neighbors of too many others, as a zero vector is"
            ),
            Self::Smoothed { neighbors } => write!(
                f,
                "smoothed: averaged each row with {neighbors} neighbors to build the graph, which removed short-circuit edges"
            ),
            Self::Subsampled { rows } => write!(
                f,
                "subsampled: a few extreme rows dominate the variance, so the axes were fitted to a sample of {rows} rows without them"
            ),
            Self::Seams { components } => {
                write!(f, "seams: connected {components} components only where they are closest")
            }
            Self::Clumps { components } => {
                write!(
                    f,
                    "clumps: connected each of {components} small components to those near it"
                )
            }
        }
    }
}

/// A warning about a fit.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[expect(missing_docs, reason = "each variant's message explains it")]
pub enum Note {
    Joined { components: usize },
    ZeroAxes { axes: usize },
    Unsettled { landmarks: usize, disparity: f64 },
    Unstable { disparity: f64, neighbors: Option<usize> },
    StillFalling { iterations: usize },
    Hubs { rows: usize },
    ConsecutiveNeighbors { fraction: f64 },
    Overlap { fraction: f64 },
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Joined { components } => write!(
                f,
                "the graph was disconnected, in {components} components, and was joined; \
                 distances between them are approximate, and more neighbors may connect them"
            ),
            Self::ZeroAxes { axes: 1 } => {
                f.write_str("the data lacks the last axis, so it is zero")
            }
            Self::ZeroAxes { axes } => {
                write!(f, "the data lacks the last {axes} axes, so they are zero")
            }
            Self::Unsettled { landmarks, disparity } => write!(
                f,
                "the embedding had not converged at {landmarks} landmarks (halves differ by \
                 {disparity:.2}); try more landmarks, or more dimensions"
            ),
            Self::Hubs { rows } => write!(
                f,
                "{rows} row(s) are neighbors of a great many others and shorten every path, as happens when norms vary widely; try the cosine metric"
            ),
            Self::ConsecutiveNeighbors { fraction } => write!(
                f,
                "{:.0}% of the neighbors are merely consecutive rows, so the embedding shows the order of the rows; unless they trace one curve, try more neighbors, fewer rows, or differences between rows",
                100.0 * fraction
            ),
            Self::Overlap { fraction } => write!(
                f,
                "distant rows overlap in the embedding (about {:.0}% of the rows); try more dimensions for a closed shape such as a torus, or fewer neighbors for a short-circuit edge",
                100.0 * fraction
            ),
            Self::StillFalling { iterations } => write!(
                f,
                "stress had not converged after {iterations} iterations; try allowing more"
            ),
            Self::Unstable { disparity, neighbors } => {
                write!(
                    f,
                    "the embedding is unstable: two halves of the data differ by {disparity:.2}; "
                )?;
                match neighbors {
                    Some(k) => write!(f, "try more neighbors, such as {}", k * 4),
                    None => f.write_str("try more rows or more dimensions"),
                }
            }
        }
    }
}
