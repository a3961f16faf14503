import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import DBSCAN
from sklearn.datasets import load_digits, make_blobs

from isofold import IsofoldWarning, Mapper

pytestmark = pytest.mark.filterwarnings("ignore:few gaps")

ANGLES = np.linspace(0, 2 * np.pi, 500, endpoint=False)
CIRCLE = pd.DataFrame({"x": np.cos(ANGLES), "y": np.sin(ANGLES)})


def count_components_and_cycles(mapper):
    node_count, endpoints = len(mapper.nodes_), np.array(mapper.edges_).T
    component_count = connected_components(
        coo_array((np.ones(endpoints.shape[1]), endpoints), (node_count, node_count))
    )[0]
    return component_count, len(mapper.edges_) - node_count + component_count


@pytest.mark.parametrize(
    ("params", "lens_values"),
    [
        ({"lens": "x"}, None),
        ({"lens": 0}, None),
        ({}, CIRCLE["x"]),
        ({"lens": "x", "metric": "nan_euclidean"}, None),
    ],
)
def test_circle_has_one_component_and_one_cycle(params, lens_values):
    mapper = Mapper(**params).fit(CIRCLE, lens=lens_values)
    assert count_components_and_cycles(mapper) == (1, 1)
    assert_allclose(mapper.lens_, CIRCLE[["x"]])


def test_nodes_have_majority_label_and_purity():
    rows, blobs = make_blobs(300, centers=[[0, 0], [30, 0], [0, 30]], random_state=0)
    names = np.array(["ant", "bee", "cow"])[blobs]
    mapper = Mapper(lens=["eccentricity", "pca"], bins=3, clusters=3).fit(rows, names)
    assert {row for node in mapper.nodes_ for row in node["rows"]} == set(range(300))
    for node in mapper.nodes_:
        assert (set(names[node["rows"]]), node["purity"]) == ({node["label"]}, 1)


def test_graph_matches_command(run_command, tmp_path):
    table = CIRCLE.assign(label=(ANGLES > 2).astype(int))
    table.to_parquet(tmp_path / "circle.parquet")
    options = ["--lens=y", "--bins=6", "--overlap=0.4", "--clusters=2", "--label=label"]
    run_command("mapper", tmp_path / "circle.parquet", "-o", tmp_path / "graph.json", *options)
    mapper = Mapper(lens="y", bins=6, overlap=0.4, clusters=2).fit(CIRCLE, table["label"])
    graph = json.loads((tmp_path / "graph.json").read_text())
    assert (mapper.nodes_, mapper.edges_) == (graph["nodes"], graph["edges"])


@pytest.mark.parametrize("rows", [CIRCLE, CIRCLE.to_numpy()], ids=["named", "plain"])
def test_page_is_identical_after_pickling(rows):
    mapper = Mapper(lens=0).fit(rows)
    page = mapper.plot(title="A ring").html()
    assert "A ring" in page
    assert pickle.loads(pickle.dumps(mapper)).plot(title="A ring").html() == page


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"lens": "z"}, "lens 'z' is neither"),
        ({"overlap": 1}, "overlap must be"),
        ({"lens": "x", "lens_radius": 1}, "lens_radius has a meaning only"),
        ({"clusters": "many"}, "clusters='many'"),
        ({"metric": "unknown_metric"}, "unknown_metric"),
    ],
)
def test_invalid_parameter_error_names_argument(params, message):
    with pytest.raises(ValueError, match=message):
        Mapper(**params).fit(CIRCLE)


def test_lens_of_wrong_length_is_rejected():
    with pytest.raises(ValueError, match="lens"):
        Mapper().fit(CIRCLE, lens=[1.0, 2.0])


def test_feature_named_label_is_not_used_as_labels():
    nodes = Mapper(lens="x").fit(CIRCLE.rename(columns={"y": "label"})).nodes_
    assert [node["label"] for node in nodes] == [node["label"] for node in Mapper(lens="x").fit(CIRCLE).nodes_]


def test_sklearn_metric_rejects_sample():
    with pytest.raises(ValueError, match="canberra"):
        Mapper(metric="canberra", sample=100).fit(CIRCLE)


def test_integer_labels_stay_exact():
    label = Mapper().fit(CIRCLE, np.full(len(CIRCLE), 2**53 + 1)).nodes_[0]["label"]
    assert (type(label), label) == (int, 2**53 + 1)


def test_subdivision_warns():
    with pytest.warns(IsofoldWarning, match="few gaps separate the rows"):
        Mapper(lens=0).fit(np.random.default_rng(0).normal(size=(400, 30)))


@pytest.mark.parametrize("seed", range(5))
def test_dbscan_matches_scikit_learn(seed):
    rows = np.random.default_rng(seed).normal(size=(300, 3))
    mapper = Mapper(lens=0, bins=1, clusters="dbscan", eps=0.45, min_samples=4).fit(rows)
    labels = DBSCAN(eps=0.45, min_samples=4).fit_predict(rows)
    expected = [np.flatnonzero(labels == cluster).tolist() for cluster in range(labels.max() + 1)]
    assert len(expected) > 1
    assert [node["rows"] for node in mapper.nodes_] == expected


def test_each_lens_has_its_own_cover():
    graph = Mapper(lens=["x", "y"], bins=(4, 2), overlap=[0.3, 0.1]).fit(CIRCLE).graph_
    assert (graph["bins"], graph["overlap"]) == ([4, 2], [0.3, 0.1])


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_times_are_a_lens(zone):
    days = pd.Series(pd.date_range("2024-01-01", periods=len(CIRCLE), tz=zone))
    mapper = Mapper(bins=2, overlap=0, clusters=1).fit(CIRCLE, lens=days)
    assert [node["rows"] for node in mapper.nodes_] == [list(range(250)), list(range(250, 500))]
    assert '"kind":"time"' in mapper.plot().html()


def test_picture_false_shows_a_table():
    mapper = Mapper(clusters=2).fit(load_digits().data[:200])
    assert ['"images":null' in mapper.plot(picture=picture).html() for picture in (None, False)] == [False, True]


def test_default_sample_warns():
    angles = np.linspace(0, 2 * np.pi, 10_001)
    with pytest.warns(IsofoldWarning, match="sample=10000 of 10001 rows"):
        Mapper(lens=0, clusters=2, bins=50).fit(np.column_stack([np.cos(angles), np.sin(angles)]))
