//! The thresholds of the graph repairs.

/// A graph with at most this residual variance is flat, and needs no repair.
pub const MAX_FLAT_VARIANCE: f64 = 0.003;
/// A closed loop has up to about this residual variance, and would have less if it were cut open.
pub const MAX_LOOP_VARIANCE: f64 = 0.08;
/// A repaired graph below this residual variance is strong evidence of a flat manifold...
pub const MAX_NEARLY_FLAT_VARIANCE: f64 = 4.0 * MAX_FLAT_VARIANCE;
/// ...so it is accepted if it divides the standard graph's residual variance by this.
pub const MIN_NEARLY_FLAT_GAIN: f64 = 2.5;
/// Any other repaired graph is weaker evidence, and needs this gain.
pub const MIN_GAIN: f64 = 5.0;

/// Up to this product of rows and components, a plain graph gets a bridge between every two
/// components, as in scikit-learn. Beyond it, that takes longer than the rest of the fit.
pub const MAX_BRIDGING_COST: usize = 100_000_000;
/// A component with more than this percentage of the rows is a part of the manifold, not noise.
pub const MIN_MAJOR_COMPONENT_PERCENT: usize = 1;
/// Components belong to one manifold if each bridge is below this fraction of the graph's diameter.
/// Distant clusters on a spanning tree would be flat too, but their distances would be wrong.
pub const MAX_BRIDGE_FRACTION: f64 = 0.2;
/// A seam holds the edges between two components that are within this multiple of the shortest.
pub const MAX_SEAM_RATIO: f64 = 1.2;
/// Fewer components than this are connected well enough by seams.
pub const MIN_COMPONENTS_TO_COARSEN: usize = 4;
/// Edges from more levels of coarsening than this are long enough to be short circuits.
pub const MAX_COARSENING_LEVELS: usize = 3;

/// With fewer rows than this, random holes look like the space between two folds.
pub const MIN_ROWS_TO_PRUNE: usize = 250;
/// Pruning is abandoned unless removing every suspect edge gives at least this gain.
pub const MIN_PRUNING_GAIN: f64 = 1.5;
/// The fraction of rows, those of lowest relative density, whose edges are suspects.
pub const LOW_DENSITY_FRACTION: f64 = 0.1;
/// An edge within a manifold has ends that share at least this percentage of their neighbors.
pub const MIN_SHARED_NEIGHBOR_PERCENT: usize = 40;
/// Fragmenting a graph also flattens it, so its largest component must keep this percentage.
pub const MIN_INTACT_PERCENT: usize = 95;
/// An edge is a short circuit if the shortest path without it is this many times as long.
pub const MIN_DETOUR_RATIO: f64 = 2.0;
/// Short circuits are rare. More than this percentage of the edges means a sparse tail instead.
pub const MAX_SHORT_CIRCUIT_PERCENT: usize = 5;

/// `-k auto` takes the smallest k within this multiple of the lowest residual variance, because
/// a larger k risks short circuits for new rows.
pub const MAX_AUTO_VARIANCE_RATIO: f64 = 1.1;

/// Data is locally flat if its estimated dimension exceeds the embedding's by less than this. Heavy
/// noise on a sheet adds about 0.4.
pub const MAX_EXCESS_DIMENSION: f64 = 0.7;
/// Noise that can bridge folds raises the dimension among nearest neighbors by more than this.
/// Without such noise, smoothing could only tear the manifold.
pub const MIN_NOISE_DIMENSION: f64 = 0.35;
/// A short circuit between folds leaves the residual variance above this.
pub const MIN_VARIANCE_TO_SMOOTH: f64 = MAX_NEARLY_FLAT_VARIANCE;
/// Averaging a larger part of the rows than this collapses the manifold, which also flattens it.
pub const MIN_ROWS_PER_SMOOTHED_NEIGHBOR: usize = 40;
/// Smoothing repeats the neighbor search, which is most of the time of a larger fit.
pub const MAX_ROWS_TO_SMOOTH: usize = 10_000;

/// A hub has this many times the mean in-degree. Real data without hubs reaches about 10...
pub const MIN_HUB_DEGREE_RATIO: usize = 15;
/// ...and a hub is a neighbor of at least this percentage of the rows.
pub const MIN_HUB_ROW_PERCENT: usize = 2;
/// Excluding hubs must divide the largest in-degree by this. High-dimensional noise has a smooth
/// tail of in-degrees, from which no row stands out.
pub const MIN_HUB_CONTRAST: u32 = 3;
/// A row is isolated if its k-th neighbor is this many times farther than the median.
pub const MIN_ISOLATION_RATIO: f64 = 3.0;
/// More isolated rows than this percentage are a part of the data with a lower density.
pub const MAX_ISOLATED_PERCENT: usize = 15;
/// With less than this fraction of the variance, isolated rows would not take an axis.
pub const MIN_ISOLATED_VARIANCE_FRACTION: f64 = 0.2;
/// With this fraction, they leave the other rows no visible structure.
pub const MIN_SWAMPING_VARIANCE_FRACTION: f64 = 0.9;
/// Isolated rows stay in the fit unless they change the others' embedding by this disparity.
pub const MIN_EXCLUSION_DISPARITY: f64 = 0.05;
