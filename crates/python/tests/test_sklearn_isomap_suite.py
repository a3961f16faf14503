"""Runs the installed scikit-learn's Isomap tests on `isofold.Isomap`."""

import numpy as np
import pytest
from sklearn import manifold
from sklearn.manifold.tests.test_isomap import *  # noqa: F403

import isofold

pytestmark = pytest.mark.filterwarnings("ignore::isofold.IsofoldWarning")


@pytest.fixture(autouse=True)
def patch_isomap(monkeypatch):
    monkeypatch.setattr(manifold, "Isomap", isofold.Isomap)


@pytest.fixture(params=[np.float64, np.float32])
def global_dtype(request):
    return request.param


@pytest.fixture
def global_random_seed():
    return 42
