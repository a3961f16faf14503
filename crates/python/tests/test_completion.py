"""Missing cells, categories and the inverse transform."""

import pickle
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.typing import NDArray
from scipy.spatial import procrustes
from sklearn.datasets import load_digits, make_swiss_roll
from sklearn.impute import KNNImputer

import isofold
from isofold import MDS, ClassicalMDS, IsofoldWarning, Isomap

pytestmark = pytest.mark.filterwarnings("ignore::isofold.IsofoldWarning")


def create_wide_roll(row_count: int, seed: int = 0) -> NDArray[Any]:
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(12, 3)))[0]
    return np.asarray(make_swiss_roll(row_count, random_state=seed)[0] @ basis.T)


def hide_cells(rows: NDArray[Any], fraction: float = 0.2) -> NDArray[Any]:
    return np.where(np.random.default_rng(1).random(rows.shape) < fraction, np.nan, rows)


def test_impute_is_more_accurate_than_knn_imputer() -> None:
    expected = load_digits().data[:600].astype(np.float32)
    incomplete = hide_cells(expected)
    actual = isofold.impute(incomplete)
    assert actual.dtype == np.float32
    assert np.linalg.norm(actual - expected) < np.linalg.norm(KNNImputer().fit_transform(incomplete) - expected)


def test_estimator_imputes_in_fit_and_transform() -> None:
    rows = create_wide_roll(1200)
    incomplete = hide_cells(rows)
    with pytest.raises(ValueError, match='missing="impute"'):
        Isomap().fit(incomplete)
    isomap = Isomap(n_neighbors=10, missing="impute").fit(incomplete)
    assert procrustes(isomap.embedding_, Isomap(n_neighbors=10).fit_transform(rows))[2] < 0.005
    assert isomap.report_["imputed"] == np.isnan(incomplete).sum()
    loaded = pickle.loads(pickle.dumps(isomap))
    np.testing.assert_array_equal(loaded.transform(incomplete[:50]), isomap.embedding_[:50])
    assert np.abs(loaded.impute(incomplete) - rows).mean() < 0.02


@pytest.mark.parametrize("estimator_class", [Isomap, MDS, ClassicalMDS])
def test_estimators_impute_tables_and_invert_their_embeddings(estimator_class: Any) -> None:
    rows = np.random.default_rng(0).random((300, 2)) @ create_wide_roll(2)
    table = pl.DataFrame(hide_cells(rows, 0.1), orient="row").fill_nan(None)
    estimator = estimator_class(missing="impute").fit(table.lazy())
    np.testing.assert_array_equal(estimator.transform(table.lazy()), estimator.embedding_)
    assert np.abs(estimator.inverse_transform(estimator.embedding_) - rows).mean() < 0.05
    with pytest.raises(ValueError, match="cannot store"):
        estimator_class(metric="mahalanobis").fit(rows[:, :2]).inverse_transform(estimator.embedding_)


def test_model_transform_takes_missing_and_returns_distances() -> None:
    model = Isomap(n_neighbors=10).fit(create_wide_roll(800)).model_
    rows = create_wide_roll(5, seed=1)
    expected = model.transform(rows)
    rows[1, 3], rows[2] = np.nan, np.nan
    for table in (rows, pl.DataFrame(rows, orient="row").lazy()):
        skipped, distances = model.transform(table, missing="skip", return_distance=True)
        np.testing.assert_array_equal(skipped[[0, 3, 4]], expected[[0, 3, 4]])
        assert np.isnan(skipped[1:3]).all()
        assert (distances > 0).tolist() == [True, False, False, True, True]
        imputed = model.transform(table, missing="impute")
        np.testing.assert_allclose(imputed[1], expected[1], atol=0.2)
        assert np.isnan(imputed[2]).all()
    with pytest.raises(ValueError, match="row 1, column 3"):
        model.transform(rows, return_distance=True)
    with pytest.raises(ValueError, match="missing='drop'"):
        model.transform(rows, missing="drop")  # type: ignore[call-overload]


def test_fit_takes_categories_and_transform_warns_of_unseen_ones() -> None:
    kinds = ["a", "b", "c", None, "a"] * 12
    frame = pd.DataFrame({"x": np.arange(60.0) % 7, "kind": kinds, "day": pd.date_range("2024-01-01", periods=60)})
    model = isofold.fit(frame, features=["x", "kind", "day"], missing="impute", method="pca", n_components=4)
    assert model.value_names == ["x", "kind=a", "kind=b", "kind=c", "day"]
    known = frame[:3]
    restored = model.inverse_transform(model.transform(known))
    np.testing.assert_allclose(restored[:, :4], np.c_[known.x, np.eye(3)], atol=1e-4)
    np.testing.assert_array_equal(model.transform(pl.from_pandas(known)), model.transform(known))
    with pytest.warns(IsofoldWarning, match="3 row.s. have a category of `kind`"):
        model.transform(known.assign(kind="z"))
    with pytest.raises(ValueError, match="missing"):
        model.transform(frame)


def test_files_are_imputed_and_restored(tmp_path: Any) -> None:
    rows = create_wide_roll(300)
    np.save(tmp_path / "in.npy", hide_cells(rows, 0.1))
    model = isofold.embed(tmp_path / "in.npy", tmp_path / "out.csv", missing="impute", method="pca", n_components=3)
    assert isofold.inverse_transform(model, tmp_path / "out.csv", tmp_path / "back.parquet", header=True) == 300
    assert np.abs(pl.read_parquet(tmp_path / "back.parquet")["features"].to_numpy() - rows).mean() < 0.02
