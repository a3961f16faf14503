"""Writes the data sets and scikit-learn results that the engine's tests compare with.

Run it from this directory, with scikit-learn 1.9.
"""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.datasets import load_digits, load_iris, make_swiss_roll
from sklearn.manifold import Isomap

TRAINING_ROW_COUNT = 200
CASES: dict[str, dict[str, Any]] = {
    "euclidean": {"n_neighbors": 8},
    "manhattan": {"n_neighbors": 8, "metric": "manhattan"},
    "chebyshev": {"n_neighbors": 8, "metric": "chebyshev"},
    "minkowski": {"n_neighbors": 8, "p": 3},
    "cosine": {"n_neighbors": 8, "metric": "cosine"},
    "radius": {"n_neighbors": None, "radius": 7.0},
    "disconnected": {"n_neighbors": 2},
}


def save(name: str, values: ArrayLike, digits: int = 9) -> None:
    np.savetxt(f"{name}.csv", np.asarray(values), fmt=f"%.{digits}g", delimiter=",")


def main() -> None:
    warnings.simplefilter("ignore")  # Some graphs are meant to be disconnected.
    random = np.random.default_rng(0)
    roll = make_swiss_roll(TRAINING_ROW_COUNT + 40, random_state=0)[0]
    wide = roll @ random.normal(size=(3, 30)) / 30**0.5 + random.normal(scale=0.1, size=(len(roll), 30))
    for name, rows in {"narrow": roll.round(5), "wide": wide.round(5)}.items():
        embeddings = []
        for settings in CASES.values():
            isomap = Isomap(eigen_solver="dense", **settings)
            training_set, queries = np.split(rows, [TRAINING_ROW_COUNT])
            embeddings.append(np.vstack([isomap.fit_transform(training_set), isomap.transform(queries)]))
        save(name, rows)
        save(f"{name}-isomap", np.hstack(embeddings))

    digits, iris = load_digits(), load_iris()
    save("digits", np.column_stack([digits.data, digits.target]))
    save("digits-isomap", Isomap(n_neighbors=5, n_components=3).fit_transform(digits.data), 5)
    save("iris", np.column_stack([iris.data, iris.target]))


if __name__ == "__main__":
    main()
