use isofold_core::Neighbor;
use isofold_core::dijkstra::{Adjacency, shortest_paths};
use proptest::collection::vec;
use proptest::prelude::*;

const VERTEX_COUNT: usize = 24;

struct Edges(Vec<(usize, usize, u8)>);

impl Adjacency<f64> for Edges {
    fn edges(&self, vertex: usize) -> impl Iterator<Item = Neighbor<f64>> {
        let edges = self.0.iter().filter(move |edge| edge.0 == vertex);
        edges.map(|&(_, to, length)| Neighbor { distance: length.into(), row: to as u32 })
    }
}

proptest! {
    #![proptest_config(crate::seeded_config(200))]

    /// The graphs have loops, repeated edges, edges of no length and unreachable vertices.
    #[test]
    fn shortest_paths_match_bellman_ford(edges in vec((0..VERTEX_COUNT, 0..VERTEX_COUNT, 0..9_u8), 0..120), source in 0..VERTEX_COUNT) {
        let mut expected = [f64::INFINITY; VERTEX_COUNT];
        expected[source] = 0.0;
        for &(from, to, length) in edges.iter().cycle().take(VERTEX_COUNT * edges.len()) {
            expected[to] = expected[to].min(expected[from] + f64::from(length));
        }
        let mut actual = [f64::NAN; VERTEX_COUNT];
        shortest_paths(&Edges(edges), source, &mut actual, &mut [u32::MAX; 2 * VERTEX_COUNT]);
        prop_assert_eq!(actual, expected);
    }
}
