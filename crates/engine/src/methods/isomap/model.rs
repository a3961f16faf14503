//! A fitted Isomap: its transform and its sections.

use std::borrow::Cow;

use isofold_core::Neighbor;

use super::repair::thresholds::MIN_DETOUR_RATIO;
use super::table::GeodesicTable;
use crate::data::embedding::SharedEmbedding;
use crate::data::{Embedding, Queries};
use crate::decomposition::LandmarkProjection;
use crate::distances::DistanceSource;
use crate::error::{Error, Result};
use crate::neighbors::{NeighborIndex, NeighborLists, NeighborQuery};
use crate::sections::{SEARCH_HEADER_LEN, SectionReader, SectionWriter, require_section, tag};
use crate::simd::Scalar;

pub struct IsomapModel<T> {
    pub(super) index: NeighborIndex<T>,
    pub(super) query: NeighborQuery<T>,
    /// Whether the fit removed short-circuit edges, in which case a new row must not add one.
    pub(super) rejects_short_circuits: bool,
    /// Each training row's vertex.
    pub(super) vertices: Vec<u32>,
    pub(super) geodesics: GeodesicTable<T>,
    pub(super) projection: LandmarkProjection<T>,
}

impl<T: Scalar> IsomapModel<T> {
    pub(super) fn transform_queries(
        &self,
        source: DistanceSource<T>,
        queries: Queries<T>,
        output: &mut Embedding,
    ) -> Result<()> {
        let (mut pending, output) = (Cow::Borrowed(queries.indices), output.as_shared());
        // A row with no neighbor within the radius falls back to its nearest.
        for query in [self.query, NeighborQuery::Knn(1)] {
            let queries = Queries { indices: &pending, ..queries };
            let blocks = self.index.search(source, queries, query, |indices, lists| {
                Ok(self.transform_block(indices, lists, &output))
            })?;
            pending = blocks.concat().into();
            if pending.is_empty() {
                return Ok(());
            }
        }
        Err(Error::no_known_distance(pending.iter().copied().min().unwrap_or_default()))
    }

    /// Returns the indices of the queries that have no neighbor, and so no coordinates yet.
    fn transform_block(
        &self,
        indices: &[u32],
        mut lists: NeighborLists<T>,
        output: &SharedEmbedding,
    ) -> Vec<u32> {
        lists.items_mut().iter_mut().for_each(|item| item.row = self.vertices[item.row as usize]);
        if self.rejects_short_circuits {
            let mut filtered = NeighborLists::with_capacity(lists.len(), lists.items().len());
            for list in lists.iter() {
                filtered.push(
                    list.iter().copied().filter(|&item| !self.is_short_circuit(list[0], item)),
                );
            }
            lists = filtered;
        }
        let pairs = || indices.iter().copied().zip(lists.iter());
        let (indices, neighbor_lists): (Vec<_>, Vec<_>) =
            pairs().filter(|(_, list)| !list.is_empty()).unzip();
        let isolated_indices =
            pairs().filter(|(_, list)| list.is_empty()).map(|(i, _)| i).collect();

        let mut embedding = Embedding::zeroed(indices.len(), self.projection.dims());
        let coordinates = &mut embedding.coordinates;
        self.geodesics.project_through_neighbors(&self.projection, &neighbor_lists, coordinates);
        embedding.distances = neighbor_lists.iter().map(|list| list[0].distance.as_f64()).collect();
        output.scatter(&indices, &embedding);
        isolated_indices
    }

    /// Whether a row with edges to both vertices would greatly shorten the path between them.
    fn is_short_circuit(&self, a: Neighbor<T>, b: Neighbor<T>) -> bool {
        let max_length = T::from_f64(MIN_DETOUR_RATIO) * (a.distance + b.distance);
        !self.geodesics.may_be_within([a.row, b.row], max_length)
    }

    pub(super) fn write<'a>(&'a self, writer: &mut SectionWriter<'a>) {
        let (k, radius) = match self.query {
            NeighborQuery::Knn(k) => (k as f64, 0.0),
            NeighborQuery::Radius(radius) => (0.0, radius.as_f64()),
        };
        let header: [f64; SEARCH_HEADER_LEN] = [k, radius, self.rejects_short_circuits.into()];
        writer.write_scalars(tag::SEARCH, &header);
        writer.write(tag::VERTICES, &self.vertices);
        self.geodesics.write_sections(writer);
        self.projection.write_sections(writer);
        self.index.write_sections(writer);
    }

    pub(super) fn read(
        reader: &SectionReader,
        source: DistanceSource<T>,
        dims: usize,
    ) -> Result<Self> {
        let row_count = source.len();
        let search =
            reader.read_checked(tag::SEARCH, |values: &[f64]| values.iter().all(|&x| x >= 0.0))?;
        let &[k, radius, rejects_short_circuits] =
            require_section(tag::SEARCH, search.first_chunk())?;
        let query = match k as usize {
            0 => NeighborQuery::Radius(T::from_f64(radius)),
            k => NeighborQuery::Knn(k),
        };
        let vertices = reader.read_row_indices(tag::VERTICES, row_count)?;
        let geodesics = GeodesicTable::read_sections(reader, row_count)?;
        let projection =
            LandmarkProjection::read_sections(reader, geodesics.landmarks().len(), dims)?;
        Ok(Self {
            query,
            rejects_short_circuits: rejects_short_circuits > 0.0,
            vertices: require_section(
                tag::VERTICES,
                Some(vertices).filter(|v| v.len() == row_count),
            )?,
            geodesics,
            projection,
            index: NeighborIndex::read_sections(reader, source)?,
        })
    }
}
