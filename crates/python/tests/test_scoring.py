"""Labels, anomaly scores, windows and drift."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

import isofold
from isofold import MDS, ClassicalMDS, Isomap


@pytest.mark.parametrize(
    ("estimator", "metric"),
    [(Isomap(), "euclidean"), (MDS(init="classical_mds"), "euclidean"), (ClassicalMDS(metric="canberra"), "canberra")],
    ids=repr,
)
@pytest.mark.parametrize("classes", [["a", "b", "c"], [5, -1, 7], [1.0, 2.0, 0.0], [True, False, True]], ids=str)
def test_predict_matches_a_distance_weighted_vote(estimator, metric, classes, points):
    X, queries = points[:120], points[120:]
    y = np.array(classes)[np.digitize(X[:, 0], [-2, 2])]
    expected = KNeighborsClassifier(10, weights=lambda d: d**-2.0, metric=metric).fit(X, y).predict(queries)
    fitted = pickle.loads(pickle.dumps(estimator.fit(X, y)))
    assert_array_equal(fitted.predict(queries), expected, strict=True)
    if metric == "euclidean":
        assert fitted.model_.predict(queries).tolist() == expected.tolist()


def test_labels_follow_a_sample_and_omitted_sparse_rows(points):
    X = np.abs(points)
    y = X[:, 0] > X[:, 1]
    assert np.mean(ClassicalMDS(metric="braycurtis", sample=100).fit(X, y).predict(X) == y) > 0.9
    X[:20] = 0
    with pytest.warns(isofold.IsofoldWarning, match="all zeros"):
        isomap = Isomap(metric="cosine").fit(csr_array(X), y)
    assert_array_equal(isomap.predict(csr_array(X[20:])), y[20:])


@pytest.mark.filterwarnings("ignore::isofold.IsofoldWarning")
@pytest.mark.parametrize("has_duplicates", [False, True])
def test_sparse_zero_rows_have_a_class_a_score_and_geodesics(points, has_duplicates):
    X = np.abs(points)
    y = np.arange(len(X)) % 4 > 0
    X[:3] = 0
    if has_duplicates:
        X[4] = X[3]
    X = csr_array(X)
    isomap, reference = Isomap(metric="cosine").fit(X, y), Isomap(metric="cosine").fit(X[3:], y[3:])
    zero_score = -1 / reference.model_.facts["anomaly_threshold"]
    for name, expected in [("predict", True), ("score_samples", zero_score)]:
        with pytest.warns(isofold.IsofoldWarning, match="3 rows are all zeros"):
            assert_array_equal(getattr(isomap, name)(X), [expected] * 3 + list(getattr(reference, name)(X[3:])))
        assert_array_equal(getattr(isomap, name)(X[:1]), [expected])
    distances = isomap.dist_matrix_
    assert_array_equal(distances[3:, 3:], reference.dist_matrix_)
    assert_array_equal(distances[:3], distances[:, :3].T)
    assert_allclose(np.mean(distances[0, 3:] ** 2), np.mean(reference.dist_matrix_**2) / 2, rtol=0.1)
    assert np.isfinite(isomap.reconstruction_error())


def test_only_class_labels_are_stored(points):
    isomap = Isomap()
    expected = isomap.fit_transform(points, points[:, 0] > 0)
    assert cross_val_score(isomap, points, points[:, 0] > 0, scoring="accuracy").mean() > 0.9
    for y in (None, points[:, 0], points, [None, "a"] * 80, [1, 2]):
        assert_array_equal(isomap.fit_transform(points, y), expected)
        assert "labels" not in isomap.model_.facts
        with pytest.raises(ValueError, match=r"fit\(X, y\)"):
            isomap.predict(points)


def test_score_samples_is_the_negated_distance_over_the_threshold():
    X, queries = np.split(np.random.default_rng(0).normal(size=(6000, 3)), [1000])
    isomap = Isomap().fit(X)
    scores, distances = isomap.score_samples(queries), NearestNeighbors().fit(X).kneighbors(queries, 1)[0].ravel()
    assert_allclose(scores, -distances / isomap.model_.facts["anomaly_threshold"])
    assert 0.003 < np.mean(scores < -1) < 0.02


@pytest.fixture
def readings():
    """Return 6 recordings of 300 readings, whose activity sets their amplitude."""
    recording = np.repeat(np.arange(6), 300)
    values = np.random.default_rng(0).normal(size=(1800, 2)) * (1 + 0.7 * (recording % 2))[:, None]
    activity = np.array(["walk", "run"])[recording % 2]
    return pd.DataFrame({"ax": values[:, 0], "ay": values[:, 1], "recording": recording, "activity": activity})


@pytest.mark.filterwarnings("ignore::isofold.IsofoldWarning")
def test_window_model_takes_readings_from_files_tables_and_arrays(readings, tmp_path):
    readings.to_parquet(tmp_path / "in.parquet")
    options = {"window": 50, "hop": 20, "group_by": "recording", "label": "activity", "sample_rate": 50}
    model = isofold.embed(tmp_path / "in.parquet", tmp_path / "fit.parquet", **options)
    assert model.facts == isofold.fit(readings, **options).facts
    assert model.facts["window"] == {"length": 50, "hop": 20, "sample_rate": 50, "group_by": ["recording"]}

    readings[["ax", "ay"]] += 0.01
    readings.to_parquet(tmp_path / "new.parquet")
    assert (
        isofold.transform(model, tmp_path / "new.parquet", tmp_path / "out.parquet", predict=True, anomaly=True) == 78
    )
    expected = pd.read_parquet(tmp_path / "out.parquet")
    assert model.predict(readings).tolist() == expected["activity"].tolist() == expected["predicted_label"].tolist()
    assert_allclose(model.score_samples(readings), -expected["anomaly_score"], rtol=1e-6)
    assert_array_equal(model.transform(readings), expected[["dim_0", "dim_1"]])

    first_recording = readings[["ax", "ay"]].to_numpy(copy=True)[:300]
    assert_array_equal(model.transform(first_recording), expected[["dim_0", "dim_1"]][:13])
    first_recording[60, 0] = np.nan
    assert len(model.transform(first_recording, missing="skip")) == 1 + 10
    with pytest.raises(ValueError, match="3 features"):
        model.transform(np.ones((100, 3)))


def test_window_statistics_match_numpy(readings):
    model = isofold.fit(readings[["ax", "ay"]], window=50, hop=20, method="pca", n_components=8)
    windows = sliding_window_view(readings[["ax", "ay"]].to_numpy(), 50, axis=0)[::20]
    expected = np.stack([statistic(windows, axis=2) for statistic in (np.mean, np.std, np.min, np.max)], axis=2)
    assert model.value_names[:5] == ["ax_mean", "ax_std", "ax_min", "ax_max", "ay_mean"]
    assert_allclose(model.inverse_transform(model.transform(readings)), expected.reshape(-1, 8), atol=1e-4)


def test_transform_warns_of_drift_and_max_drift_raises(roll, tmp_path):
    frame = pd.DataFrame(roll, columns=["x", "y", "z"])
    model, paths = isofold.fit(frame), (tmp_path / "new.csv", tmp_path / "out.csv")
    frame.assign(y=frame["y"] * 100).to_csv(paths[0], index=False)
    with pytest.raises(ValueError, match=r"limit of 5%.*`y` moved"):
        isofold.transform(model, *paths, max_drift=0.05)
    assert not paths[1].exists()
    with pytest.warns(isofold.IsofoldWarning, match=r"drifted.*`y` moved"):
        isofold.transform(model, *paths)
    with pytest.raises(ValueError, match="fitted with labels"):
        model.predict(frame)


def test_window_model_imputes_readings(readings, tmp_path):
    readings.loc[60, "ax"] = np.nan
    readings.to_parquet(tmp_path / "in.parquet")
    options = {"window": 50, "hop": 20, "group_by": "recording", "missing": "impute"}
    model = isofold.embed(tmp_path / "in.parquet", tmp_path / "out.parquet", **options)
    expected = pd.read_parquet(tmp_path / "out.parquet")[["dim_0", "dim_1"]]
    assert_allclose(model.transform(readings, missing="impute"), expected, atol=1e-4)
    first_recording = readings[["ax", "ay"]].to_numpy()[:300]
    assert_allclose(model.transform(first_recording, missing="impute"), expected[:13], atol=1e-4)
    statistics = model.impute(readings)
    assert statistics.shape == (78, 8)
    assert np.isfinite(statistics).all()


def test_window_model_warns_of_an_absent_group_another_rate_and_a_short_input(readings):
    model = isofold.fit(readings, window=50, hop=20, group_by="recording", label="activity", sample_rate=50)
    inputs_by_message = {
        "group column `recording`": readings.drop(columns="recording"),
        "100 Hz": readings.assign(time_ms=10 * np.arange(len(readings))),
        "no window": readings[:49],
    }
    for message, table in inputs_by_message.items():
        for method in (model.transform, model.predict, model.score_samples):
            with pytest.warns(isofold.IsofoldWarning, match=message):
                method(table)
