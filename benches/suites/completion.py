"""Imputation, categories and the inverse transform, against scikit-learn."""

import importlib
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import procrustes
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from ..harness import (
    COMPARISON_COLUMNS,
    Suite,
    Timing,
    format_comparison,
    generate_once,
    generate_roll,
    get_dataset_path,
    get_scratch_path,
    time_call,
    time_isofold,
)

MISSING_FRACTION = 0.2
MAX_PEER_QUERIES = 20_000  # KNNImputer's time is linear in the queries, so more are extrapolated.
HELD_OUT_DIVISOR = 7


def import_isofold() -> Any:
    # Other suites run without the package, which needs a separate build.
    return importlib.import_module("isofold")


def read_rows(name: str, row_count: int) -> NDArray[Any]:
    """Returns up to `row_count` shuffled rows of a 12-feature roll, or of a public data set of images."""
    path = generate_roll(row_count, 12) if name == "roll" else get_dataset_path(f"{name}.parquet")
    rows = np.stack(pd.read_parquet(path)["features" if name == "roll" else "pixels"].to_list())
    return np.random.default_rng(0).permutation(rows)[:row_count].astype(np.float64)


def measure_imputation(name: str, row_count: int) -> list[str]:
    expected = read_rows(name, row_count)
    rows = np.where(np.random.default_rng(1).random(expected.shape) < MISSING_FRACTION, np.nan, expected)
    isofold, results, query_count = import_isofold(), {}, min(row_count, MAX_PEER_QUERIES)
    ours = time_call(lambda: results.update(ours=isofold.impute(rows)))
    theirs = time_call(lambda: results.update(theirs=KNNImputer().fit(rows).transform(rows[:query_count])))
    is_hidden = np.isnan(rows[:query_count])
    errors = [(results[key][:query_count] - expected[:query_count])[is_hidden] for key in ("ours", "theirs")]
    our_rmse, their_rmse = (np.sqrt(np.mean(error**2)) for error in errors)
    accuracy = f"RMSE {our_rmse:.3g}; the peer's is {their_rmse:.3g}"
    if name == "roll":
        truth = pd.read_parquet(generate_roll(row_count, 12))[["target_u", "target_v"]].to_numpy()
        embedding = isofold.Isomap(n_neighbors=10, landmarks="auto").fit_transform(results["ours"])
        accuracy += f"; disparity {procrustes(np.random.default_rng(0).permutation(truth), embedding)[2]:.1g}"
    peer = "KNNImputer" if query_count == row_count else f"KNNImputer, from {query_count:,} queries"
    job = f"Impute {MISSING_FRACTION:.0%} of {name}, {row_count:,} x {rows.shape[1]}"
    extrapolated = Timing(theirs.seconds * row_count / query_count)
    return format_comparison(job, ours, peer, extrapolated, 10 if row_count >= 20_000 else 1, accuracy)


def measure_inverse(name: str, row_count: int, dims: int, neighbor_count: int) -> list[str]:
    held_out, training = np.split(read_rows(name, row_count), [row_count // HELD_OUT_DIVISOR])
    isomap = import_isofold().Isomap(n_neighbors=neighbor_count, n_components=dims, landmarks="auto").fit(training)
    coordinates = isomap.transform(held_out)
    regressor = KNeighborsRegressor(weights="distance").fit(isomap.embedding_, training)
    ours, theirs = partial(isomap.inverse_transform, coordinates), partial(regressor.predict, coordinates)
    pca = PCA(dims).fit(training)
    results = ours(), theirs(), pca.inverse_transform(pca.transform(held_out))
    errors = (np.linalg.norm(rows - held_out) / np.linalg.norm(held_out - held_out.mean(axis=0)) for rows in results)
    accuracy = "relative error {:.3f}; the peer's is {:.3f}, and PCA's {:.2f}".format(*errors)
    job = f"Invert {len(held_out):,} held-out rows of {name}, from {dims} dimensions"
    return format_comparison(job, time_call(ours), "KNeighborsRegressor", time_call(theirs), 1, accuracy)


def create_mixed_table(row_count: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    kinds = random.integers(12, size=row_count)
    numbers = {f"x{index}": random.normal(np.sin(kinds * index), 1) * 10**index for index in range(1, 5)}
    return pd.DataFrame(numbers | {"kind": np.char.add("kind-", kinds.astype(str)), "flag": kinds > 3})


def measure_categories(row_count: int) -> list[str]:
    path = generate_once(f"mixed-{row_count}.parquet", lambda path: create_mixed_table(row_count).to_parquet(path))
    our_path, their_path = get_scratch_path("out.parquet"), get_scratch_path("peer.parquet")

    def run_peer() -> None:
        table, numbers = pd.read_parquet(path), ["x1", "x2", "x3", "x4", "flag"]
        columns = make_column_transformer((StandardScaler(), numbers), (OneHotEncoder(sparse_output=False), ["kind"]))
        rows = columns.fit_transform(table)
        rows[:, len(numbers) :] /= np.sqrt(rows[:, len(numbers) :].var(axis=0).sum())
        pd.DataFrame(PCA(2).fit_transform(rows), columns=["dim_0", "dim_1"]).to_parquet(their_path)

    ours = time_isofold("embed", path, "-o", our_path, "--features", "x*,kind,flag", "--method", "pca")
    theirs = time_call(run_peer)
    accuracy = f"{procrustes(pd.read_parquet(our_path), pd.read_parquet(their_path))[2]:.0e} from the peer"
    job = f"PCA of 4 numbers and 2 categories, {row_count:,} rows"
    return format_comparison(job, ours, "OneHotEncoder and PCA", theirs, 1, accuracy)


CASES = {
    **{f"impute-roll-{count}": partial(measure_imputation, "roll", count) for count in (2000, 20_000, 200_000)},
    **{f"impute-zip-{count}": partial(measure_imputation, "zip", count) for count in (700, 7000)},
    **{f"inverse-roll-{count}": partial(measure_inverse, "roll", count, 2, 10) for count in (3500, 35_000)},
    "inverse-faces": partial(measure_inverse, "faces", 698, 3, 6),
    **{f"categories-{count}": partial(measure_categories, count) for count in (100_000, 1_000_000)},
}
SUITE = Suite(COMPARISON_COLUMNS, CASES)
