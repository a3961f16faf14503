//! A fit as a state machine. Each step makes about one pass over the rows or the landmarks.

use core::{array, slice};

use super::graph::Graph;
use super::join::{ClosestPairs, Join, UnionFind};
use super::memory::{EigenBuffers, GraphBuffers};
use super::power::{self, BLOCK_SIZE, BlockMatrix, BlockRow, SubspaceIteration};
use super::{search, table};
use crate::dijkstra;
use crate::error::Error;

/// Statistics of a finished fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FitSummary {
    /// The number of training rows.
    pub rows: usize,
    /// The number of landmarks, which equals `rows` if the fit was exact.
    pub landmarks: usize,
    /// The number of connected components, before they were joined at their closest rows.
    pub components: usize,
    /// The number of axes with nonzero variance. Further coordinates are zero.
    pub axes: usize,
}

/// The next step, with the index of its row or landmark. The variants are in execution order.
#[derive(Clone, Copy, Debug)]
#[repr(u8)] // `Idle` must be zero: a `static` of zeros takes no flash.
pub enum FitStep {
    Idle,
    SelectLandmarks(usize),
    FindNeighbors(usize),
    Join(Join),
    ShortestPaths(usize),
    Multiply(usize, SubspaceIteration),
    Advance(SubspaceIteration),
    Covariance(usize),
    FlipSigns(usize, BlockRow),
    Done,
}

/// The state that persists between steps, apart from the workspace.
pub struct FitState {
    pub next_step: FitStep,
    pub summary: FitSummary,
    /// The distance that one quantization step of the table represents.
    pub step_length: f32,
    /// The mean of the fitted rows' projections, in steps of the table.
    pub center: BlockRow,
    scatter: BlockMatrix,
    edge_count: u16,
}

impl FitState {
    pub const IDLE: Self = Self {
        next_step: FitStep::Idle,
        summary: FitSummary { rows: 0, landmarks: 0, components: 0, axes: 0 },
        step_length: 0.0,
        center: [0.0; BLOCK_SIZE],
        scatter: [[0.0; BLOCK_SIZE]; BLOCK_SIZE],
        edge_count: 0,
    };

    #[inline(never)]
    pub fn start(&mut self, rows: usize, landmarks: usize) {
        *self = Self::IDLE;
        self.summary = FitSummary { rows, landmarks, ..self.summary };
        self.next_step =
            if landmarks < rows { FitStep::SelectLandmarks(1) } else { FitStep::FindNeighbors(0) };
    }

    pub fn step<const FEATURES: usize, const K: usize>(
        &mut self,
        rows: &mut [[f32; FEATURES]],
        dims: usize,
        bytes: &mut [u8],
    ) -> Result<(), Error> {
        let (row_count, landmarks) = (self.summary.rows, self.summary.landmarks);
        let rows = &mut rows[..row_count];
        self.next_step = match self.next_step {
            FitStep::SelectLandmarks(_)
            | FitStep::FindNeighbors(_)
            | FitStep::Join(_)
            | FitStep::ShortestPaths(_) => self.run_graph_step::<FEATURES, K>(
                rows,
                GraphBuffers::new(bytes, row_count, K, landmarks),
            ),
            _ => self.run_eigen_step(dims, EigenBuffers::new(bytes, row_count, landmarks))?,
        };
        if let FitStep::ShortestPaths(finished_count) = self.next_step
            && finished_count == landmarks
        {
            let block = EigenBuffers::new(bytes, row_count, landmarks).block;
            self.next_step = FitStep::Multiply(0, SubspaceIteration::start(block));
        }
        Ok(())
    }

    #[inline(never)]
    fn run_graph_step<const FEATURES: usize, const K: usize>(
        &mut self,
        rows: &mut [[f32; FEATURES]],
        GraphBuffers { table, distances, scratch, heads, edges }: GraphBuffers,
    ) -> FitStep {
        let FitSummary { rows: row_count, landmarks, .. } = self.summary;
        if let FitStep::SelectLandmarks(selected_count) = self.next_step {
            // With few landmarks, farthest-point sampling is more accurate than random sampling.
            search::promote_farthest(rows, selected_count, distances);
            return if selected_count + 1 < landmarks {
                FitStep::SelectLandmarks(selected_count + 1)
            } else {
                FitStep::FindNeighbors(0)
            };
        }
        let mut graph = Graph { rows, heads, edges, edge_count: &mut self.edge_count };
        let (labels, ends) = scratch.split_at_mut(row_count);
        match self.next_step {
            FitStep::FindNeighbors(row) => {
                let mut components = UnionFind(labels);
                add_neighbor_edges::<FEATURES, K>(row, &mut graph, &mut components);
                if row + 1 < row_count {
                    return FitStep::FindNeighbors(row + 1);
                }
                self.summary.components = components.flatten();
                FitStep::Join(Join::new(self.summary.components, graph.remaining_capacity()))
            }
            FitStep::Join(join) => {
                let closest_pairs =
                    ClosestPairs { lengths: distances, ends: bytemuck::cast_slice_mut(ends) };
                join.step(&mut graph, labels, closest_pairs)
                    .map_or(FitStep::ShortestPaths(0), FitStep::Join)
            }
            FitStep::ShortestPaths(landmark) => {
                dijkstra::shortest_paths(&graph, landmark, distances, scratch);
                if landmark == 0 {
                    self.step_length = table::compute_step_length(distances);
                }
                table::store(table, landmarks, landmark, distances, self.step_length);
                FitStep::ShortestPaths(landmark + 1)
            }
            other => other,
        }
    }

    #[inline(never)]
    fn run_eigen_step(&mut self, dims: usize, buffers: EigenBuffers) -> Result<FitStep, Error> {
        let EigenBuffers { table, block, product } = buffers;
        let FitSummary { rows, landmarks, .. } = self.summary;
        Ok(match self.next_step {
            FitStep::Multiply(row, power) if row == landmarks => FitStep::Advance(power),
            FitStep::Multiply(row, power) => {
                product[row] = table::project(table, row, block);
                FitStep::Multiply(row + 1, power)
            }
            FitStep::Advance(power) => {
                // The landmarks' principal axes differ from those of all rows. Keep the extra axes
                // for the later rotation.
                let max_axes = if landmarks < rows { BLOCK_SIZE } else { dims };
                let next = power.advance(block, product, dims, max_axes)?;
                next.map_or(FitStep::Covariance(0), |power| FitStep::Multiply(0, power))
            }
            FitStep::Covariance(row) if row == rows => {
                self.rotate_to_principal_axes(block)?;
                FitStep::FlipSigns(0, [0.0; BLOCK_SIZE])
            }
            FitStep::Covariance(row) => {
                self.add_to_scatter(row, &table::project(table, row, block));
                FitStep::Covariance(row + 1)
            }
            FitStep::FlipSigns(row, extremes) if row == rows => {
                self.flip_signs(block, &extremes[..dims]);
                FitStep::Done
            }
            FitStep::FlipSigns(row, extremes) => {
                let point = self.centered(&table::project(table, row, block));
                let larger = |a: f32, b: f32| if b.abs() > a.abs() { b } else { a };
                FitStep::FlipSigns(
                    row + 1,
                    array::from_fn(|axis| larger(extremes[axis], point[axis])),
                )
            }
            other => other,
        })
    }

    #[inline(never)]
    pub fn centered(&self, point: &BlockRow) -> BlockRow {
        array::from_fn(|axis| point[axis] - self.center[axis])
    }

    /// Welford's update, which does not cancel as a sum of squares would.
    fn add_to_scatter(&mut self, previous_count: usize, point: &BlockRow) {
        let before = self.centered(point);
        let weight = ((previous_count + 1) as f32).recip();
        power::add_outer(slice::from_mut(&mut self.center), &[weight], &before);
        let after = self.centered(point);
        power::add_outer(&mut self.scatter, &before, &after);
    }

    fn rotate_to_principal_axes(&mut self, block: &mut [BlockRow]) -> Result<(), Error> {
        power::diagonalize(&mut self.scatter).ok_or(Error::NoConvergence { iterations: 0 })?;
        power::rotate(block, &self.scatter);
        power::rotate(slice::from_mut(&mut self.center), &self.scatter);
        Ok(())
    }

    /// Makes each axis's largest entry positive.
    fn flip_signs(&mut self, block: &mut [BlockRow], extremes: &[f32]) {
        for (axis, &extreme) in extremes.iter().enumerate() {
            // An axis within one quantization step of zero contains only rounding error.
            let sign = if extreme.abs() < 1.0 { 0.0 } else { extreme.signum() };
            power::scale_column(block, axis, sign);
            self.center[axis] *= sign;
            self.summary.axes += usize::from(sign != 0.0);
        }
    }
}

/// Adds an edge from `row` to each of its `K` nearest neighbors.
fn add_neighbor_edges<const FEATURES: usize, const K: usize>(
    row: usize,
    graph: &mut Graph<FEATURES>,
    components: &mut UnionFind,
) {
    if row == 0 {
        graph.clear();
        components.clear();
    }
    let neighbors = search::find_nearest::<FEATURES, K>(graph.rows, &graph.rows[row], row);
    for neighbor in neighbors.iter().take(graph.rows.len() - 1) {
        graph.add_edge(row, neighbor.row as usize);
        components.union(row, neighbor.row as usize);
    }
}
