"""Sparse matrices stay sparse, and the metrics for counts and sets have SciPy's values."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist
from sklearn import manifold
from sklearn.neighbors import kneighbors_graph

import isofold
from isofold import MDS, ClassicalMDS, IsofoldWarning, Isomap, Mapper

pytestmark = pytest.mark.filterwarnings("ignore::isofold.IsofoldWarning")


def make_documents(row_count, width=4000, seed=0):
    """Rows along a path. As in scikit-learn's vectorizers, the indices of a row are not sorted."""
    rng = np.random.default_rng(seed)
    starts = rng.integers(0, 150, row_count)
    columns = np.array([start + rng.permutation(40)[:25] for start in starts]) * (width // 200)
    values = rng.uniform(0.5, 2, columns.size)
    return sparse.csr_matrix((values, columns.ravel(), np.arange(row_count + 1) * 25), (row_count, width))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_sparse_isomap_equals_scikit_learns(metric):
    rows, queries = make_documents(300), make_documents(40, seed=1)
    indices = rows.indices.copy()
    actual = Isomap(n_neighbors=10, metric=metric, graph="plain").fit(rows)
    assert (rows.indices == indices).all()
    # scikit-learn's sparse Manhattan distance is wrong for unsorted indices.
    expected = manifold.Isomap(n_neighbors=10, metric=metric).fit(rows.toarray())
    expected_queries = expected.transform(queries.toarray())
    np.testing.assert_allclose(actual.dist_matrix_, expected.dist_matrix_, atol=1e-9)
    np.testing.assert_allclose(np.abs(actual.transform(queries)), np.abs(expected_queries), atol=1e-6)
    np.testing.assert_array_equal(actual.transform(queries.toarray()), actual.transform(queries.tocsc()))


@pytest.mark.parametrize("estimator", [Isomap, MDS, ClassicalMDS])
def test_wide_sparse_model_is_small_and_can_be_saved(estimator, tmp_path):
    rows, queries = make_documents(300, 100_000), make_documents(20, 100_000, seed=1)
    fitted = estimator().fit(rows)
    assert len(pickle.dumps(fitted)) < 6 << 20
    fitted.save(tmp_path / "model.isofold")
    model = isofold.load(tmp_path / "model.isofold")
    np.testing.assert_array_equal(model.transform(sparse.csr_array(queries)), fitted.transform(queries))


@pytest.mark.parametrize("compressed", [True, False])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_files_from_save_npz_are_read(layout, compressed, tmp_path):
    rows = make_documents(200).astype(np.float32)
    sparse.save_npz(tmp_path / "in.npz", sparse.csr_array(rows).asformat(layout), compressed=compressed)
    model = isofold.embed(tmp_path / "in.npz", tmp_path / "out.csv", metric="cosine")
    actual = np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(actual, model.transform(rows), atol=1e-5)
    assert procrustes(actual, Isomap(n_neighbors=10, metric="chord").fit_transform(rows))[2] < 1e-8


def test_empty_documents_get_the_origin_and_a_warning(tmp_path):
    rows = make_documents(200)
    with_empty = sparse.vstack([sparse.csr_matrix((2, rows.shape[1])), rows], format="csr")
    with pytest.warns(IsofoldWarning, match="2 rows are all zeros"):
        fitted = Isomap(metric="cosine").fit(with_empty)
    assert not fitted.embedding_[:2].any()
    np.testing.assert_array_equal(fitted.embedding_[2:], Isomap(metric="cosine").fit_transform(rows))
    assert not fitted.transform(with_empty[:1]).any()
    fitted.save(tmp_path / "model.isofold")


def test_sparse_graph_is_stored_sparsely():
    points = np.random.default_rng(0).uniform(size=(3000, 2))
    graph = kneighbors_graph(points, 8, mode="distance")
    fitted = Isomap(n_neighbors=8, metric="precomputed", landmarks=32).fit(graph)
    assert procrustes(points, fitted.embedding_)[2] < 0.01
    assert len(pickle.dumps(fitted)) < 3 << 20


@pytest.mark.parametrize("metric", ["braycurtis", "jaccard", "hamming", "correlation"])
@pytest.mark.parametrize("width", [30, 2000])
def test_native_metric_equals_scipys_distances(metric, width, tmp_path):
    rng = np.random.default_rng(0)
    counts = rng.poisson(3, (130, width)) * (rng.uniform(size=(130, width)) < max(0.04, 15 / width))
    rows, queries = counts[:100].astype(float), counts[100:].astype(float)
    expected = ClassicalMDS(metric="precomputed").fit(cdist(rows, rows, metric))
    for convert in (np.asarray, sparse.csr_array):
        actual = ClassicalMDS(metric=metric).fit(convert(rows))
        actual.save(tmp_path / "model.isofold")
        np.testing.assert_allclose(actual.embedding_, expected.embedding_, atol=1e-8)
        expected_queries = expected.transform(cdist(queries, rows, metric))
        np.testing.assert_allclose(actual.transform(convert(queries)), expected_queries, atol=1e-8)


@pytest.mark.parametrize("metric", ["euclidean", "braycurtis", "correlation"])
def test_sparse_mapper_equals_dense_mapper(metric):
    rows = make_documents(300)
    actual, expected = (Mapper(metric=metric, lens="eccentricity", sample=200).fit(x) for x in (rows, rows.toarray()))
    np.testing.assert_allclose(actual.lens_, expected.lens_, rtol=1e-4)
    assert len(actual.nodes_) == len(expected.nodes_)
