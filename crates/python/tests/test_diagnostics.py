"""Warnings and errors about dominant columns, outliers and hubs."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist, squareform
from sklearn import datasets, manifold
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

import isofold
from isofold import MDS, ClassicalMDS, IsofoldWarning, Isomap


@pytest.fixture
def wine():
    return datasets.load_wine(as_frame=True).data


@pytest.fixture
def contaminated(points):
    return np.vstack([points, [[-9999, 0, 0, 0]]])


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table, np.asarray])
@pytest.mark.parametrize("estimator_class", [Isomap, MDS, ClassicalMDS])
def test_estimator_warns_about_dominant_column(wine, estimator_class, convert):
    with pytest.warns(IsofoldWarning) as caught:
        estimator_class().fit(convert(wine))
    [warning] = [warning for warning in caught if "StandardScaler" in str(warning.message)]
    assert ("`x12`" if convert is np.asarray else "`proline`") in str(warning.message)
    assert warning.filename == __file__


def test_dominant_columns_do_not_change_estimator_result():
    cancer = datasets.load_breast_cancer(as_frame=True).data
    with pytest.warns(IsofoldWarning, match="`mean area`, `worst area`"):
        actual = ClassicalMDS().fit_transform(cancer)
    assert_allclose(pdist(actual), pdist(manifold.ClassicalMDS().fit_transform(cancer)), atol=1e-6)


def test_comparable_columns_and_distances_do_not_warn(wine, recwarn):
    digits, cancer = datasets.load_digits().data, datasets.load_breast_cancer().data
    components = [PCA(50).fit_transform(digits), PCA().fit_transform(cancer)]
    for rows in [digits, datasets.load_iris().data, StandardScaler().fit_transform(wine), *components]:
        ClassicalMDS().fit(rows)
    ClassicalMDS(metric="seuclidean").fit(wine)
    ClassicalMDS(metric="precomputed").fit(squareform(pdist(wine)))
    assert not recwarn.list


@pytest.mark.parametrize(
    ("load", "names"), [(datasets.load_wine, '"proline"'), (datasets.load_breast_cancer, '"mean area", "worst area"')]
)
def test_embed_rejects_dominant_columns(load, names, tmp_path):
    source, output = tmp_path / "in.parquet", tmp_path / "out.parquet"
    load(as_frame=True).data.to_parquet(source)
    with pytest.raises(ValueError, match=rf"standardize=True, exclude=\[{names}\] or features"):
        isofold.embed(source, output, method="pca")
    assert not output.exists()
    assert isofold.embed(source, output, method="pca", standardize=True).facts["dims"] == 2


@pytest.mark.parametrize("method", ["pca", "classical-mds", "mds"])
def test_embed_excludes_outliers_unless_keep_outliers(contaminated, method, tmp_path):
    source, output = tmp_path / "in.npy", tmp_path / "out.parquet"
    np.save(source, contaminated)
    with pytest.warns(IsofoldWarning, match="outliers: .*keep_outliers=True") as caught:
        assert isofold.embed(source, output, method=method).report["outliers"] == 1
    assert "graph" not in str(caught[0].message)
    assert isofold.embed(source, output, method=method, keep_outliers=True).report["repairs"] == []


def test_mds_estimators_fit_outliers(contaminated):
    expected = manifold.ClassicalMDS().fit_transform(contaminated)
    assert_allclose(pdist(ClassicalMDS().fit_transform(contaminated)), pdist(expected), atol=1e-6)
    assert MDS().fit(contaminated).report_["repairs"] == []


def test_hub_note_names_cosine_metric():
    random = np.random.default_rng(0)
    rows = random.normal(size=(1000, 100)) * random.lognormal(sigma=0.5, size=(1000, 1))
    with pytest.warns(IsofoldWarning) as caught:
        Isomap(n_neighbors=10).fit(rows)
    assert any('metric="cosine"' in str(warning.message) for warning in caught)


def test_embed_warns_about_numbers_that_it_cannot_read(points, tmp_path):
    frame = pd.DataFrame(points, columns=list("abcd"))
    frame["price"] = [f"{index}.50 EUR" for index in range(len(frame))]
    frame.to_parquet(tmp_path / "in.parquet")
    with pytest.warns(IsofoldWarning, match="`price` is not a feature"):
        isofold.embed(tmp_path / "in.parquet", tmp_path / "out.parquet", method="pca")
