"""emlearn's kNN and random forest, sized to a flash budget."""

import subprocess
from pathlib import Path

import emlearn
import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

from ..harness import ROOT, get_scratch_path

Features = NDArray[np.int16]
Classes = NDArray[np.integer]

# emlearn takes 16-bit integers. At this many levels per standard deviation, its sums cannot overflow.
LEVELS_PER_DEVIATION = 200
NEIGHBOR_COUNT = 5
# The size of an EmlTreesNode.
NODE_BYTES = 8
TREE_COUNT = 30


def quantize_features(features: NDArray[np.floating], training_set: NDArray[np.floating]) -> Features:
    scaled = (features - training_set.mean(axis=0)) / training_set.std(axis=0)
    return np.round(scaled * LEVELS_PER_DEVIATION).astype(np.int16)


def count_knn_rows(feature_count: int, flash_bytes: int) -> int:
    return flash_bytes // (2 * (feature_count + 1))


def fit_knn(features: Features, classes: Classes, row_count: int) -> KNeighborsClassifier:
    """Stores `row_count` evenly spaced rows, which is more accurate than a random sample."""
    rows = np.arange(row_count) * len(features) // row_count
    return KNeighborsClassifier(NEIGHBOR_COUNT, algorithm="brute").fit(features[rows], classes[rows])


def predict_with_forest(features: Features, classes: Classes, flash_bytes: int, queries: Features) -> Classes:
    max_leaf_count = flash_bytes // NODE_BYTES // TREE_COUNT
    forest = RandomForestClassifier(TREE_COUNT, max_leaf_nodes=max_leaf_count, random_state=0).fit(features, classes)
    # emlearn's trees vote with one class each.
    votes = np.array([tree.predict(queries) for tree in forest.estimators_]).astype(int)
    return np.asarray(forest.classes_[[np.bincount(column).argmax() for column in votes.T]])


def count_knn_instructions(knn: KNeighborsClassifier, queries: Features) -> list[int]:
    """Counts the instructions of emlearn's C code for each query, on an emulated Cortex-M4."""
    header, program = get_scratch_path("knn_model.h"), get_scratch_path("knn.elf")
    rows = ",".join("{" + ",".join(map(str, query)) + "}" for query in queries)
    model = emlearn.neighbors.c_generate_neighbors(knn._fit_X, knn._y, NEIGHBOR_COUNT, "model")
    header.write_text(f"{model}\nstatic const int16_t queries[][{queries.shape[1]}] = {{{rows}}};\n")
    flags = "-O3 -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard --specs=rdimon.specs -Wl,--section-start=.vectors=0"
    sources = [Path(__file__).with_name("emlearn_knn.c"), ROOT / "crates/c/tests/startup.c"]
    includes = ["-isystem", emlearn.includedir, "-isystem", header.parent]
    warnings = ["-Wall", "-Wextra", "-Werror"]
    subprocess.run(["arm-none-eabi-gcc", *flags.split(), *warnings, *includes, *sources, "-o", program], check=True)
    qemu = "qemu-system-arm -machine mps2-an386 -nodefaults -display none -semihosting -icount shift=10,sleep=off"
    output = subprocess.run([*qemu.split(), "-kernel", program], capture_output=True, text=True, check=True).stdout
    return [int(line) for line in output.split()]
