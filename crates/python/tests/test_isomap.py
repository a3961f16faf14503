import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial import procrustes
from sklearn import manifold
from sklearn.datasets import make_blobs, make_swiss_roll
from sklearn.exceptions import NotFittedError
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KDTree, KNeighborsClassifier, NearestNeighbors, kneighbors_graph
from sklearn.pipeline import make_pipeline

from isofold import IsofoldWarning, Isomap, _native


def assert_matches_sklearn(train, queries, **params):
    actual, expected = Isomap(graph="plain", **params), manifold.Isomap(**params)
    assert_allclose(actual.fit_transform(train), expected.fit_transform(train), atol=1e-6)
    assert_allclose(actual.transform(queries), expected.transform(queries), atol=1e-6)
    assert_allclose(actual.dist_matrix_, expected.dist_matrix_, atol=1e-6)
    assert actual.reconstruction_error() == pytest.approx(expected.reconstruction_error())


def test_parameters_and_defaults_match_sklearn():
    assert manifold.Isomap().get_params().items() <= Isomap().get_params().items()
    assert all(name in Isomap.__doc__ for name in inspect.signature(Isomap).parameters)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"n_neighbors": 12, "n_components": 4},
        {"n_neighbors": None, "radius": 9.0},
        {"path_method": "FW"},
        {"path_method": "D", "eigen_solver": "dense", "neighbors_algorithm": "ball_tree"},
        {"eigen_solver": "arpack", "max_iter": 5, "n_jobs": 1},
        {"p": 1},
        {"p": 3.5},
        {"metric": "chebyshev"},
        {"metric": "cosine"},
        {"metric": "correlation", "n_neighbors": 10},
        {"metric": "canberra"},
        {"metric": "sqeuclidean"},
        {"metric_params": {"w": np.array([1.0, 2, 3, 4])}},
        {"metric": "seuclidean", "metric_params": {"V": np.array([1.0, 2, 3, 4])}},
        {"metric": "mahalanobis", "metric_params": {"V": np.eye(4) + 0.5}, "neighbors_algorithm": "ball_tree"},
        {"metric": "mahalanobis", "metric_params": {"VI": np.eye(4) + 0.5}},
        {"metric": lambda a, b, k: np.abs(a - b).sum() * k, "metric_params": {"k": 2}},
    ],
    ids=lambda params: ",".join(params),
)
def test_results_match_sklearn(points, params):
    assert_matches_sklearn(points[:130], points[130:], **params)


def test_precomputed_distances_match_sklearn(points):
    distances = pairwise_distances(points, points[:130])
    np.fill_diagonal(distances, 0)
    assert_matches_sklearn(distances[:130], distances[130:], metric="precomputed")


def test_precomputed_graph_matches_sklearn(points):
    index = NearestNeighbors(n_neighbors=9).fit(points[:130])
    graphs = [index.kneighbors_graph(rows, mode="distance") for rows in np.split(points, [130])]
    assert_matches_sklearn(*graphs, metric="precomputed")


def test_precomputed_graph_may_omit_diagonal(points):
    graph = kneighbors_graph(points, 5, mode="distance")
    from_graph = Isomap(metric="precomputed").fit_transform(graph)
    assert_allclose(from_graph, Isomap().fit_transform(points), atol=1e-9)


@pytest.mark.parametrize("metric", ["minkowski", "cosine", "manhattan"])
def test_wide_sparse_input_is_not_densified(points, metric):
    rows = sparse.hstack([sparse.csr_array(points), sparse.csr_array((160, 10**7))], format="csr")
    wide, narrow = Isomap(metric=metric).fit(rows[:130]), Isomap(metric=metric).fit(points[:130])
    assert_allclose(wide.embedding_, narrow.embedding_, atol=1e-6)
    assert_allclose(wide.transform(rows[130:]), narrow.transform(points[130:]), atol=1e-6)


def test_cosine_accepts_zero_vector(points):
    points[7] = 0
    geodesics = Isomap(metric="cosine", graph="plain").fit(points).dist_matrix_
    assert np.delete(geodesics[7], 7).min() == pytest.approx(1)


def test_chord_is_the_distance_between_unit_vectors(points):
    chord = Isomap(metric="chord").fit(points)
    units = Isomap().fit(points / np.linalg.norm(points, axis=1, keepdims=True))
    assert_allclose(chord.embedding_, units.embedding_, atol=1e-9)
    assert_allclose(chord.nbrs_.kneighbors()[0], units.nbrs_.kneighbors()[0])


def test_disconnected_graph_matches_sklearn():
    rows = make_blobs(150, random_state=1, cluster_std=0.5)[0]
    with pytest.warns(UserWarning, match="The number of connected components"):
        assert_matches_sklearn(rows[:120], rows[120:])


@pytest.mark.parametrize("seed", range(12))
def test_random_problems_match_sklearn(seed):
    random = np.random.default_rng(seed)
    row_count, feature_count = random.integers(20, 90), random.integers(3, 40)
    rows = (
        random.normal(size=(row_count + 5, feature_count)) * random.uniform(0.1, 10, feature_count)
        + random.normal() * 10
    )
    params = {
        "n_neighbors": int(random.integers(6, 15)),
        "n_components": int(random.integers(1, 4)),
        "p": random.choice([1, 1.5, 2]),
        "path_method": str(random.choice(["D", "FW"])),
    }
    assert_matches_sklearn(rows[:row_count], rows[row_count:], **params)


def test_lazy_attributes_are_recomputed_after_refit(points):
    isomap = Isomap().fit(points)
    assert not {"dist_matrix_", "nbrs_", "kernel_pca_"} & vars(isomap).keys()
    for rows in points, points[:90]:
        expected = manifold.Isomap().fit(rows)
        isomap.fit(rows)
        assert_allclose(isomap.kernel_pca_.eigenvalues_, expected.kernel_pca_.eigenvalues_)
        assert_allclose(isomap.report_["eigenvalues"], expected.kernel_pca_.eigenvalues_)
        assert_array_equal(isomap.nbrs_.kneighbors()[1], expected.nbrs_.kneighbors()[1])


@pytest.mark.parametrize("name", ["dist_matrix_", "nbrs_", "kernel_pca_", "report_"])
def test_attributes_raise_before_fit(name):
    with pytest.raises(NotFittedError):
        getattr(Isomap(), name)


def test_failed_refit_leaves_estimator_unfitted(points):
    isomap = Isomap().fit(points)
    with pytest.raises(ValueError, match="NaN"):
        isomap.fit(points * np.nan)
    with pytest.raises(NotFittedError):
        isomap.transform(points)


@pytest.mark.parametrize("index", [KDTree, lambda rows: NearestNeighbors().fit(rows)])
def test_fit_accepts_neighbor_index(points, index):
    assert_array_equal(Isomap().fit_transform(index(points)), Isomap().fit_transform(points))


def test_repair_warns_and_plain_graph_disables_it(roll):
    contaminated = np.vstack([roll, [[-9999, 0, 0], [0, -9999, 0]]])
    with pytest.warns(IsofoldWarning, match="outliers") as caught:
        repaired = Isomap(n_neighbors=8).fit(contaminated)
    assert caught[0].filename == __file__
    clean = Isomap(n_neighbors=8).fit(roll)
    assert procrustes(repaired.embedding_[:-2], clean.embedding_)[2] < 1e-9
    assert repaired.dist_matrix_.shape == (902, 902)
    assert_allclose(repaired.dist_matrix_[:-2, :-2], clean.dist_matrix_)
    assert repaired.dist_matrix_[-1, :-1].min() > 9900
    assert_matches_sklearn(contaminated, roll[:5] + 0.1, n_neighbors=8)


def test_default_is_exact_above_command_landmark_limit():
    rows = make_swiss_roll(5100, random_state=0)[0].astype(np.float32)
    exact, approximate = Isomap(n_neighbors=10).fit(rows), Isomap(n_neighbors=10, landmarks="auto")
    assert procrustes(exact.embedding_, approximate.fit_transform(rows))[2] < 1e-3
    assert (exact.report_["landmarks"], approximate.report_["landmarks"]) == (5100, 256)


def test_falls_back_to_landmarks_when_memory_is_insufficient(monkeypatch):
    rows, position = make_swiss_roll(8000, random_state=0)
    monkeypatch.setattr(_native, "get_memory_limit", lambda: 200 << 20)
    with pytest.warns(IsofoldWarning, match="landmarks are used"):
        isomap = Isomap(n_neighbors=10).fit(rows)
    assert abs(np.corrcoef(isomap.embedding_[:, 0], position**2)[0, 1]) > 0.999
    with pytest.raises(AttributeError, match='landmarks="all"'):
        isomap.reconstruction_error()
    with pytest.raises(MemoryError, match=r"try sample=\d+"):
        Isomap(landmarks="all").fit(rows)
    with pytest.warns(IsofoldWarning, match=r"sample=\d+ is fitted"):
        embedding = Isomap(n_neighbors=10, metric="nan_euclidean").fit_transform(rows)
    assert procrustes(embedding, isomap.embedding_)[2] < 0.01


@pytest.mark.parametrize("metric", ["euclidean", "nan_euclidean"])
def test_rows_outside_sample_are_transformed(roll, metric):
    isomap = Isomap(n_neighbors=8, sample=800, landmarks=64, metric=metric).fit(roll)
    assert (isomap.report_["sample"], isomap.report_["landmarks"]) == (800, 64)
    assert_allclose(isomap.embedding_, isomap.transform(roll))
    assert procrustes(isomap.embedding_, Isomap(n_neighbors=8).fit_transform(roll))[2] < 0.01


def test_random_state_selects_landmarks(roll):
    first, repeated, other = (
        Isomap(n_neighbors=8, landmarks=40, random_state=state).fit_transform(roll)
        for state in (np.random.RandomState(1), np.random.RandomState(1), 2)
    )
    assert_array_equal(first, repeated)
    assert not np.array_equal(first, other)


def test_tol_and_max_iter_stop_the_eigensolver():
    noise = np.random.default_rng(0).normal(size=(600, 200))
    with pytest.raises(RuntimeError, match="max_iter"):
        Isomap(max_iter=1, graph="plain").fit(noise)
    exact = Isomap(max_iter=1, graph="plain", eigen_solver="dense").fit_transform(noise)
    approximate = Isomap(max_iter=1, graph="plain", tol=1e-3).fit_transform(noise)
    assert 1e-14 < procrustes(exact, approximate)[2] < 0.01


def test_cross_validation_slices_both_axes_of_distance_matrix(points):
    labels, distances = points[:, 0] > 0, pairwise_distances(points)
    scores = [
        cross_val_score(make_pipeline(Isomap(metric=metric), KNeighborsClassifier()), rows, labels)
        for metric, rows in [("precomputed", distances), ("euclidean", points)]
    ]
    assert_array_equal(*scores)


def test_sklearn_metric_can_be_pickled_but_not_saved(points, tmp_path):
    isomap = Isomap(metric="canberra").fit(points[:130])
    copy = pickle.loads(pickle.dumps(isomap))
    assert_array_equal(copy.transform(points[130:]), isomap.transform(points[130:]))
    with pytest.raises(ValueError, match="pickle"):
        isomap.save(tmp_path / "model")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_neighbors": None}, "Neither n_neighbors nor radius"),
        ({"n_neighbors": 5000}, "n_neighbors must be from 1 to"),
        ({"n_components": 5000}, "n_components must be from 1 to"),
        ({"landmarks": 2}, "landmarks must be from 3"),
        ({"landmarks": 50, "path_method": "FW"}, "Floyd-Warshall"),
        ({"neighbors_algorithm": "guess"}, "neighbors_algorithm"),
        ({"metric": "precomputed"}, "square|negative"),
        ({"metric": "precomputed", "metric_params": {"p": 1}}, "metric_params"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_invalid_parameter_error_names_argument(points, params, message):
    with pytest.raises(ValueError, match=message):
        Isomap(**params).fit(points)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_neighbor_index_uses_estimated_metric_parameters(points, metric):
    distances = Isomap(metric=metric).fit(points).nbrs_.kneighbors()[0]
    assert_allclose(distances, np.sort(pairwise_distances(points, metric=metric))[:, 1:6])
