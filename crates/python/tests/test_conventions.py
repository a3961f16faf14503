"""scikit-learn's estimator checks."""

import io
import pickle

import pytest
from sklearn import clone
from sklearn.utils import estimator_checks as checks

from isofold import MDS, ClassicalMDS, Isomap, Mapper

ESTIMATORS = [Isomap(), MDS(), ClassicalMDS()]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@checks.parametrize_with_checks([*ESTIMATORS, Mapper()])
def test_estimator_passes_sklearn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_dataframe_column_names_consistency,
        checks.check_global_output_transform_pandas,
        checks.check_param_validation,
        checks.check_set_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_estimator_passes_feature_name_and_output_checks(estimator, check):
    check(type(estimator).__name__, estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_html_repr_does_not_compute_lazy_attributes(estimator, points):
    fitted = clone(estimator).fit(points)
    attribute_names = set(vars(fitted))
    assert type(fitted).__name__ in fitted._repr_html_()
    assert set(vars(fitted)) == attribute_names


def test_pickles_use_the_names_of_version_0_1(points):
    """Renaming any of these would break the loading of existing pickles."""
    names = set()

    class RecordingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    isomap, mapper = Isomap(metric="chord").fit(points), Mapper().fit(points)
    RecordingUnpickler(io.BytesIO(pickle.dumps([isomap.nbrs_, isomap, mapper]))).load()
    assert {name.removeprefix("isofold.") for name in names if name.startswith("isofold.")} == {
        "_isomap.Isomap",
        "_isomap._chord",
        "_mapper.Mapper",
        "_mapper._Cloud",
        "_metrics.Measure",
        "_model.Model",
        "_native.Model",
    }
    assert vars(isomap).keys() >= {"_rows", "_features", "_measure", "_seed"}
    # A later field has a default in the class, which serves a pickle that lacks it.
    assert vars(isomap._measure).keys() >= {"metric", "options", "zero_is_unknown", "reference"}
    assert vars(mapper._cloud).keys() == {"rows", "features", "lenses", "labels", "params"}
