"""Mapper: a graph that summarizes the clusters and cycles of a point cloud."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from . import _inputs, _native
from ._estimator import SampleSize
from ._inputs import Array, Data, Features, RandomState
from ._metrics import Measure, MetricLike
from ._model import issue_warnings
from ._plot import ColumnValues, Figure, convert_column, convert_tooltip

_BUILT_IN_LENSES = ("density", "eccentricity", "pca", "isomap")
_LABEL_COLUMN = "label"
_PLACEHOLDER_COLUMN = "(placeholder)"


@dataclass
class _Cloud:
    """The input of `Mapper.fit`, retained for `plot`. Pickles refer to this class and its fields by name."""

    rows: Array
    features: Features | None
    lenses: list[Array]
    labels: ColumnValues | None
    params: dict[str, object]

    def convert_time_lenses(self) -> Self:
        """Return a copy in which each lens of times is in milliseconds since the Unix epoch."""
        lenses = [lens.astype("M8[ms]").astype(np.float64) if lens.dtype.kind == "M" else lens for lens in self.lenses]
        return replace(self, lenses=lenses)

    def create_label_table(self) -> _native.ArrowTable | None:
        """Return `labels` as a table of one column, or `None` if there are no labels."""
        return None if self.labels is None else _native.ArrowTable.from_columns([(_LABEL_COLUMN, self.labels)])


@dataclass
class _MapperPageArgs:
    title: str
    image: str
    table: _native.ArrowTable
    tooltip: list[str]


class Mapper(BaseEstimator):  # type: ignore[misc]
    """The Mapper graph: clusters within overlapping bins of a lens, connected where they share rows.

    Parameters
    ----------
    lens : str, int or sequence of them, default="density"
        One or two of "density", "eccentricity", "pca", "isomap", or a feature's name or index.
        `fit` accepts arbitrary lens values.
    lens_radius : float, default=None
        The radius of the density lens. `None` is the 10th percentile of the pairwise distances.
    bins : int or pair of int, default=None
        The number of bins along every lens, or along each. `None` is 10, or fewer for under 320 rows.
    overlap : float or pair of float, default=None
        The fraction of a bin that overlaps the next bin, for every lens or for each. `None` is 0.3,
        or up to 0.45 for under 500 rows.
    spacing : {"equal-width", "equal-count"}, default="equal-width"
        How the range of a lens is divided into bins.
    clusters : int, "auto" or "dbscan", default="auto"
        The number of clusters in each bin, by Ward linkage. "auto" cuts at gaps, and subdivides rows of
        high intrinsic dimension. With "dbscan", noise is in no node.
    eps : float, default=None
        The radius of DBSCAN. `None` is the distance within which 95% of the rows have 10 neighbors.
    min_samples : int, default=None
        The rows within `eps` of a core row, itself included. `None` is 3.
    metric : str or callable, default="euclidean"
        As in `Isomap`.
    metric_params : dict, default=None
        Keyword arguments of the metric.
    standardize : bool, default=False
        Whether to scale each feature to unit variance.
    sample : int or "all", default=None
        The number of rows to cluster; each other row is assigned to its nearest one. `None` is 10,000,
        or all rows for a metric that scikit-learn computes.
    random_state : int, RandomState instance or None, default=0
        Seeds the selection of the sample.
    n_jobs : int, default=None
        The number of threads. `None` uses every core.

    Attributes
    ----------
    nodes_ : list of dict
        Each node's `id`, `bin` and `rows`, and its `label` and `purity` from `y`.
    edges_ : list of [int, int]
        The ids of each pair of nodes that share a row.
    lens_ : ndarray of shape (n_samples, n_lenses)
        The lens values.
    graph_ : dict
        The graph, as `isofold mapper` writes it in JSON.
    """

    def __init__(
        self,
        *,
        lens: str | int | Sequence[str | int] = "density",
        lens_radius: float | None = None,
        bins: int | Sequence[int] | None = None,
        overlap: float | Sequence[float] | None = None,
        spacing: Literal["equal-width", "equal-count"] = "equal-width",
        clusters: int | Literal["auto", "dbscan"] = "auto",
        eps: float | None = None,
        min_samples: int | None = None,
        metric: MetricLike = "euclidean",
        metric_params: dict[str, Any] | None = None,
        standardize: bool = False,
        sample: SampleSize = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.lens = lens
        self.lens_radius = lens_radius
        self.bins = bins
        self.overlap = overlap
        self.spacing = spacing
        self.clusters = clusters
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.standardize = standardize
        self.sample = sample
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Data, y: Data = None, *, lens: Data = None) -> Self:
        """Compute the graph of `X`.

        Parameters
        ----------
        X : {array-like, sparse matrix, table} of shape (n_samples, n_features)
            The training data. With `metric="precomputed"`, distances of shape (n_samples, n_samples).
        y : array-like of shape (n_samples,), default=None
            A label for each row.
        lens : array-like of shape (n_samples,) or (n_samples, n_lenses), default=None
            The values of one or two lenses, which override the `lens` parameter. A single one may hold times.

        Returns
        -------
        self
        """
        rows, features = _inputs.read_training_data(self, X)
        names, values = self._resolve_lenses(rows) if lens is None else _split_lens_values(lens)
        measure = Measure(self.metric, self.metric_params or {})
        if measure.needs_reference(rows):
            if self.standardize or self.sample is not None:
                raise ValueError(
                    f"metric={self.metric!r} needs all pairwise distances, so sample and standardize do not apply"
                )
            measure.reference, features = rows, None
        params = self.get_params(deep=False) | {
            "lens": names,
            "metric": measure.engine_metric,
            "random_state": _inputs.resolve_seed(self.random_state),
        }
        del params["metric_params"], params["n_jobs"]
        labels = None if y is None else convert_column(y, rows.shape[0], "y")
        cloud = _Cloud(measure.prepare_fit_input(rows), features, values, labels, params)
        thread_count = _inputs.get_thread_count(self.n_jobs)
        graph, lenses, messages = _native.fit_mapper(
            cloud.convert_time_lenses(), cloud.create_label_table(), thread_count
        )
        issue_warnings(messages)
        self._cloud, self.graph_, self.lens_ = cloud, json.loads(graph), lenses.T
        self.nodes_, self.edges_ = self.graph_["nodes"], self.graph_["edges"]
        return self

    def plot(
        self, *, tooltip: Data = None, title: str = "", picture: tuple[int, int] | Literal[False] | None = None
    ) -> Figure:
        """Draw the graph as an interactive page, which contains the features, lens and labels.

        Parameters
        ----------
        tooltip : dict or data frame, default=None
            Extra columns that the page contains, each of shape (n_samples,).
        title : str, default=""
            The heading.
        picture : (int, int) or False, default=None
            The height and width of the image in each row. `None` detects square grayscale images, and
            `False` shows a table.

        Returns
        -------
        Figure
        """
        check_is_fitted(self)
        cloud, row_count = self._cloud, self._cloud.rows.shape[0]
        labels = {} if cloud.labels is None else {_LABEL_COLUMN: cloud.labels}
        if cloud.features:
            # On a page, the label column would replace a feature of the same name.
            features = [(f"{name} (feature)" if name in labels else name, length) for name, length in cloud.features]
            cloud = replace(cloud, features=features)
        tooltip_columns = convert_tooltip({} if tooltip is None else tooltip, row_count, reserved_names=labels)
        time_lenses = {
            f"lens_{index}": convert_column(lens, row_count, "lens")
            for index, lens in enumerate(cloud.lenses)
            if lens.dtype.kind == "M"
        }
        # A table needs a column to have a row count. The page omits this one.
        columns = labels | tooltip_columns | time_lenses or {_PLACEHOLDER_COLUMN: np.zeros(row_count)}
        image = "auto" if picture is None else "none" if picture is False else f"{picture[1]}x{picture[0]}"
        args = _MapperPageArgs(
            title, image, _native.ArrowTable.from_columns(list(columns.items())), list(tooltip_columns)
        )
        cloud = cloud.convert_time_lenses()
        thread_count = _inputs.get_thread_count(self.n_jobs)
        return Figure(_native.render_mapper_html(cloud, cloud.create_label_table(), args, thread_count))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle from before a parameter existed lacks its attribute.
        super().__setstate__({"eps": None, "min_samples": None} | state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags

    def _resolve_lenses(self, rows: Data) -> tuple[list[str], list[Array]]:
        """Return the name of each lens, and the values of those that are features."""
        feature_names = list(getattr(self, "feature_names_in_", ()))
        names, values = [], []
        for lens in [self.lens] if isinstance(self.lens, str | int | np.integer) else self.lens:
            if lens in _BUILT_IN_LENSES:
                names.append(str(lens))
                continue
            if lens not in feature_names and lens not in range(rows.shape[1]):
                raise ValueError(f"lens {lens!r} is neither a feature nor one of {_BUILT_IN_LENSES}")
            column = rows[:, [feature_names.index(lens) if lens in feature_names else lens]]
            names.append(f"column:{lens}")
            values.append((column.toarray() if hasattr(column, "toarray") else column).ravel())
        return names, values


def _split_lens_values(lens: Data) -> tuple[list[str], list[Array]]:
    if np.ndim(lens) == 1 and getattr(getattr(lens, "dtype", None), "kind", "") == "M":
        times = np.asarray(lens, dtype="M8[ns]" if hasattr(lens.dtype, "tz") else None)
        if np.isnat(times).any():
            raise ValueError("lens contains NaT")
        return ["column:lens_0"], [times]
    values = check_array(lens, dtype=np.float64, ensure_2d=False, input_name="lens")
    columns = list(values.reshape(len(values), -1).T)
    return [f"column:lens_{index}" for index in range(len(columns))], columns
