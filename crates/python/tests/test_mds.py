import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr
from sklearn import manifold
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

import isofold
from isofold import MDS, ClassicalMDS, IsofoldWarning, Isomap


def test_parameters_and_defaults_match_sklearn():
    assert manifold.ClassicalMDS().get_params().items() <= ClassicalMDS().get_params().items()
    assert manifold.MDS(init="classical_mds").get_params().items() <= MDS().get_params().items()


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"metric": "cosine", "n_components": 3},
        {"metric": "minkowski", "metric_params": {"p": 3}},
        {"metric": "canberra"},
        {"metric": "precomputed"},
    ],
    ids=str,
)
def test_classical_mds_matches_sklearn(points, params):
    rows = squareform(pdist(points)) if params.get("metric") == "precomputed" else points
    actual, expected = ClassicalMDS(**params).fit(rows), manifold.ClassicalMDS(**params).fit(rows)
    assert_allclose(actual.embedding_, expected.embedding_, atol=1e-7)
    assert_allclose(actual.eigenvalues_, expected.eigenvalues_)
    assert_allclose(actual.dissimilarity_matrix_, expected.dissimilarity_matrix_, atol=1e-7)
    assert_allclose(actual.transform(rows), expected.embedding_, atol=1e-7)


@pytest.mark.parametrize("metric_mds", [True, False])
@pytest.mark.parametrize("normalized_stress", ["auto", True, False])
def test_stress_is_comparable_to_sklearn(points, metric_mds, normalized_stress):
    params = {"metric_mds": metric_mds, "normalized_stress": normalized_stress}
    expected = manifold.MDS(init="classical_mds", **params).fit(points[:60]).stress_
    assert 0.9 * expected < MDS(**params).fit(points[:60]).stress_ < 1.002 * expected


def test_stress_matches_embedding(points):
    raw, normalized = MDS().fit(points), MDS(normalized_stress=True).fit(points)
    embedded_distances = pdist(raw.embedding_)
    assert raw.stress_ == pytest.approx(np.sum((embedded_distances - pdist(points)) ** 2))
    assert normalized.stress_ == pytest.approx(np.sqrt(raw.stress_ / np.sum(embedded_distances**2)))


@pytest.mark.parametrize("estimator", [MDS(), MDS(sample=100), ClassicalMDS()], ids=repr)
def test_transform_is_exact_on_planar_data(points, estimator, tmp_path):
    plane = points[:, :2] @ np.linalg.qr(points[:5, :2])[0].T
    embedding = np.vstack([estimator.fit_transform(plane[:130]), estimator.transform(plane[130:])])
    assert_allclose(pdist(embedding), pdist(plane), atol=1e-3)
    estimator.save(tmp_path / "model")
    assert_array_equal(isofold.load(tmp_path / "model").transform(plane[130:]), embedding[130:])


def test_nonmetric_mds_uses_ranks_and_ignores_zeros(points):
    distances = pdist(points[:50, :2])
    warped = np.where(np.arange(len(distances)) % 9, distances**3, 0)
    mds = MDS(metric="precomputed", metric_mds=False, max_iter=1000).fit(squareform(warped))
    assert spearmanr(pdist(mds.embedding_), distances).statistic > 0.999


def test_zero_weight_excludes_pair(points):
    distances, weights = squareform(pdist(points[:40, :2])), np.ones((40, 40))
    distances[3, 5] = distances[5, 3] = 500
    weights[3, 5] = weights[5, 3] = 0
    embedding = MDS(metric="precomputed").fit_transform(distances, weights=weights)
    assert procrustes(embedding, points[:40, :2])[2] < 1e-6


def test_init_and_n_init_select_initialization(points, capsys):
    stresses = [MDS(1, init="random", random_state=seed).fit(points).stress_ for seed in range(4)]
    best = MDS(1, init="random", random_state=0, n_init=4, verbose=1).fit(points)
    assert best.stress_ == min(stresses) < max(stresses)
    assert f"{best.n_iter_} iterations" in capsys.readouterr().out

    swapped = MDS().fit_transform(points)[:, ::-1]
    assert_allclose(MDS().fit_transform(points, init=swapped), swapped, atol=0.2)
    with pytest.raises(ValueError, match="init"):
        MDS().fit(points, init=swapped[:5])
    with pytest.warns(IsofoldWarning, match="n_init=3"):
        MDS(n_init=3).fit(points)


def test_max_iter_and_eps_stop_optimizer(points):
    truncated, loose, full = (MDS(**params).fit(points) for params in ({"max_iter": 2}, {"eps": 0.01}, {}))
    assert truncated.n_iter_ == 2
    assert loose.n_iter_ < full.n_iter_
    assert min(truncated.stress_, loose.stress_) > full.stress_


def test_deprecated_sklearn_parameters_warn_and_apply(points):
    distances = squareform(pdist(points[:30]))
    with pytest.warns(FutureWarning):
        deprecated = MDS(dissimilarity="precomputed", metric=False).fit_transform(distances)
    assert_array_equal(deprecated, MDS(metric="precomputed", metric_mds=False).fit_transform(distances))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("feature_count", "offset"), [(4, 0), (384, 0), (1536, 3)])
@pytest.mark.parametrize("estimator_class", [MDS, ClassicalMDS])
def test_one_minus_cosine_similarity_is_accepted(estimator_class, feature_count, offset, dtype):
    rows = (np.random.default_rng(0).normal(size=(60, feature_count)) + offset).astype(dtype)
    rows[50:] = 3 * rows[:10]  # Parallel rows have distance 0, up to rounding.
    distances = 1 - cosine_similarity(rows, rows.copy())
    assert distances.min() < 0
    clean = np.maximum((distances + distances.T) / 2, 0)
    np.fill_diagonal(clean, 0)
    actual, expected = (estimator_class(metric="precomputed").fit(matrix) for matrix in (distances, clean))
    assert procrustes(actual.embedding_, expected.embedding_)[2] < 1e-3
    assert procrustes(actual.transform(distances), expected.transform(clean))[2] < 1e-3


@pytest.mark.parametrize("estimator_class", [MDS, ClassicalMDS])
def test_negative_distance_beyond_rounding_is_rejected(points, estimator_class):
    distances = squareform(pdist(points))
    distances[3, 5] = distances[5, 3] = -0.1
    with pytest.raises(ValueError, match="negative"):
        estimator_class(metric="precomputed").fit(distances)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
@pytest.mark.parametrize("estimator_class", [MDS, ClassicalMDS, Isomap])
def test_transform_uses_metric_parameters_of_training_data(points, estimator_class, metric):
    train, queries = np.split(points, [130])
    variance = train.var(axis=0, ddof=1) if metric == "seuclidean" else np.cov(train.T)
    metric_params = {"V": variance}
    # Whitened data has tied eigenvalues, so all four components are kept and compared up to a rotation.
    estimated = estimator_class(n_components=4, metric=metric).fit(train)
    explicit = estimator_class(n_components=4, metric=metric, metric_params=metric_params).fit(train)
    assert_allclose(pdist(estimated.transform(queries)), pdist(explicit.transform(queries)), atol=1e-4)
    assert_allclose(estimated.transform(queries[:1]), estimated.transform(queries)[:1])
    assert (estimated.metric_params, list(metric_params)) == (None, ["V"])


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_precomputed_dissimilarity_sets_pairwise_tag(points):
    mds = MDS(dissimilarity="precomputed")
    assert get_tags(mds).input_tags.pairwise
    pipeline = make_pipeline(mds, KNeighborsClassifier())
    assert cross_val_score(pipeline, squareform(pdist(points)), points[:, 0] > 0).mean() > 0.8
