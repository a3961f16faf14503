"""KeplerMapper, from a file to a file."""

import json
from pathlib import Path

import kmapper
import numpy as np
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors

from ..tables import read_features


def run_kepler_mapper(source: Path, output: Path, radius: float) -> None:
    """Uses a density lens and k-means in each bin. It receives `radius`, which isofold has to estimate."""
    rows = read_features(source)
    neighbor_lists = NearestNeighbors(radius=radius, n_jobs=-1).fit(rows).radius_neighbors(rows, return_distance=False)
    lens = np.array([[len(neighbors)] for neighbors in neighbor_lists], np.float64)
    graph = kmapper.KeplerMapper().map(lens, rows, KMeans(10, random_state=0), kmapper.Cover(10, 0.3))
    output.write_text(json.dumps({"nodes": [{"rows": node} for node in graph["nodes"].values()]}))
