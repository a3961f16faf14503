"""Exported models of imu, trained on seven subjects and tested on the other three."""

import json
import statistics
import subprocess
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from ..harness import ISOFOLD, Suite, get_dataset_path, get_scratch_path, run_isofold
from ..peers import classifiers
from .boards import CHANNELS, measure_counts

# Each split's test subjects. Every subject is in at least one, and split i withholds exercise i.
SPLITS = [(8, 9, 10), (1, 2, 3), (4, 5, 6), (1, 7, 10), (2, 5, 8), (3, 6, 9), (4, 7, 9)]
SPLIT_INDICES = range(len(SPLITS))
WINDOW_LENGTH, HOP = 100, 25
WINDOW_OPTIONS = ["--window", WINDOW_LENGTH, "--hop", HOP, "--group-by", "recording", "--label", "label"]
COORDINATES = ["dim_0", "dim_1", "dim_2"]


@dataclass(frozen=True)
class Fit:
    """A model to fit: to windows or raw readings, and with or without the split's withheld exercise."""

    split: int
    has_windows: bool = True
    withholds_exercise: bool = False


@dataclass
class Windows:
    """The peers' input: isofold's window statistics, standardized and quantized."""

    training_features: classifiers.Features
    training_classes: classifiers.Classes
    test_features: classifiers.Features
    test_classes: classifiers.Classes


@cache
def load_split(split: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the training readings and the test readings."""
    readings = pd.read_parquet(get_dataset_path("imu.parquet"))
    is_test = readings["subject"].isin(SPLITS[split])
    return readings[~is_test], readings[is_test]


def write_readings(readings: pd.DataFrame) -> Path:
    readings.to_parquet(path := get_scratch_path("sensors-in.parquet"), index=False)
    return path


@cache
def fit_model(fit: Fit) -> Path:
    readings = load_split(fit.split)[0]
    if fit.withholds_exercise:
        readings = readings[readings["label"] != fit.split]
    model = get_scratch_path(f"sensors-{fit.split}-{fit.has_windows}-{fit.withholds_exercise}.isofold")
    options = WINDOW_OPTIONS if fit.has_windows else ["--standardize"]
    outputs = ["-o", get_scratch_path("sensors-out.parquet"), "--save-model", model]
    run_isofold("embed", write_readings(readings), "--features", ",".join(CHANNELS), "-d", 3, *options, *outputs)
    return model


@cache
def export_model(fit: Fit, kib: int) -> Path:
    model = fit_model(fit).with_suffix(f".{kib}.isofold")
    run_isofold("export", fit_model(fit), "-o", model, "--flash", f"{kib}KiB")
    return model


def transform_test_set(model: Path, split: int, *options: str) -> pd.DataFrame:
    output = get_scratch_path("sensors-out.parquet")
    run_isofold("transform", model, write_readings(load_split(split)[1]), "-o", output, *options)
    return pd.read_parquet(output)


@cache
def predict_windows(fit: Fit, kib: int) -> pd.DataFrame:
    return transform_test_set(export_model(fit, kib), fit.split, "--predict", "--anomaly")


def compute_windows(readings: pd.DataFrame) -> tuple[NDArray[np.floating], classifiers.Classes]:
    features, classes = [], []
    for _, recording in readings.groupby("recording"):
        windows = np.lib.stride_tricks.sliding_window_view(recording[CHANNELS], WINDOW_LENGTH, axis=0)[::HOP]
        features.append(np.hstack([statistic(windows, axis=2) for statistic in (np.mean, np.std, np.min, np.max)]))
        classes.append(recording["label"].to_numpy()[WINDOW_LENGTH - 1 :: HOP])
    return np.vstack(features), np.concatenate(classes)


@cache
def load_windows(split: int) -> Windows:
    (training_set, training_classes), (test_set, test_classes) = map(compute_windows, load_split(split))
    quantize = partial(classifiers.quantize_features, training_set=training_set)
    return Windows(quantize(training_set), training_classes, quantize(test_set), test_classes)


def measure_accuracies(kib: int) -> list[float]:
    outputs = (predict_windows(Fit(split), kib) for split in SPLIT_INDICES)
    return [float((output["predicted_label"] == output["label"]).mean()) for output in outputs]


def measure_knn_accuracy(row_count: int) -> float:
    accuracies = []
    for windows in map(load_windows, SPLIT_INDICES):
        knn = classifiers.fit_knn(windows.training_features, windows.training_classes, row_count)
        accuracies.append(knn.score(windows.test_features, windows.test_classes))
    return float(statistics.mean(accuracies))


def measure_forest_accuracy(kib: int) -> float:
    accuracies = []
    for windows in map(load_windows, SPLIT_INDICES):
        training_set = windows.training_features, windows.training_classes
        predictions = classifiers.predict_with_forest(*training_set, kib << 10, windows.test_features)
        accuracies.append(np.mean(predictions == windows.test_classes))
    return float(statistics.mean(accuracies))


def count_knn_rows(kib: int) -> int:
    return classifiers.count_knn_rows(load_windows(0).training_features.shape[1], kib << 10)


def inspect_model(model: Path) -> dict[str, float]:
    output = subprocess.run([ISOFOLD, "inspect", model, "--json"], capture_output=True, check=True).stdout
    return dict(json.loads(output)["compact"])


def format_target(target: str, is_met: bool) -> str:
    return target if is_met else f"{target}, **missed**"


def format_range(values: list[float], style: str) -> str:
    return f"{statistics.mean(values):{style}} ({min(values):{style}} to {max(values):{style}})"


def compare_accuracy(kib: int, target: float) -> list[str]:
    accuracies = measure_accuracies(kib)
    printed = statistics.mean(inspect_model(export_model(Fit(split), kib))["accuracy"] for split in SPLIT_INDICES)
    peers = f"emlearn's kNN {measure_knn_accuracy(count_knn_rows(kib)):.3f}, forest {measure_forest_accuracy(kib):.3f}"
    return [
        f"Accuracy at {kib} KiB",
        format_range(accuracies, ".3f"),
        format_target(f"{target:.2f}", statistics.mean(accuracies) >= target),
        f"{peers}; `export` prints {printed:.3f}, for new recordings of the training subjects",
    ]


def measure_anomalies(kib: int) -> list[str]:
    alarm_rates, areas = [], []
    for split in SPLIT_INDICES:
        alarm_rates.append(float((predict_windows(Fit(split), kib)["anomaly_score"] > 1).mean()))
        output = predict_windows(Fit(split, withholds_exercise=True), kib)
        areas.append(float(roc_auc_score(output["label"] == split, output["anomaly_score"])))
    return [
        f"Familiar windows with a score above 1, at {kib} KiB",
        format_range(alarm_rates, ".1%"),
        format_target("2%", statistics.mean(alarm_rates) <= 0.02),
        f"AUC for a withheld exercise {format_range(areas, '.2f')}",
    ]


def compare_instructions(kib: int) -> list[str]:
    """Compares with the smallest kNN, in steps of 25%, that is as accurate, or else one of 64 KiB."""
    readings = load_split(0)[1]
    recordings = readings.groupby("recording").head(20 * HOP)[CHANNELS]
    counts = measure_counts("--model", export_model(Fit(0), kib), write_readings(recordings))
    accuracy, row_count = statistics.mean(measure_accuracies(kib)), 128
    while (knn_accuracy := measure_knn_accuracy(row_count)) < accuracy and row_count < count_knn_rows(64):
        row_count = min(row_count * 5 // 4, count_knn_rows(64))
    windows = load_windows(0)
    knn = classifiers.fit_knn(windows.training_features, windows.training_classes, row_count)
    knn_mean = statistics.mean(classifiers.count_knn_instructions(knn, windows.test_features[::50]))
    worst, mean, ram_bytes = max(counts["hop"]), statistics.mean(counts["hop"]), counts["hop-ram"][0]
    peer = f"emlearn's kNN of {row_count:,} rows and accuracy {knn_accuracy:.3f}"
    return [
        f"Cortex-M4, {kib} KiB: one hop, from readings to label",
        f"{worst:,} instructions at worst, {mean:,.0f} on average; {ram_bytes:,} B of RAM",
        format_target("100,000; 8 KiB; 2x", worst <= 100_000 and ram_bytes <= 8 << 10 and knn_mean >= 2 * mean),
        f"{peer}, given the features: {knn_mean:,.0f} ({knn_mean / mean:.1f}x)",
    ]


def measure_export_error() -> list[str]:
    errors = []
    for fit in (Fit(split, has_windows=False) for split in SPLIT_INDICES):
        expected, actual = (
            transform_test_set(model, fit.split)[COORDINATES].to_numpy()
            for model in (fit_model(fit), export_model(fit, 64))
        )
        errors.append(float(np.linalg.norm(actual - expected) / np.linalg.norm(expected - expected.mean(axis=0))))
    target = format_target("0.14 on every split", max(errors) <= 0.14)
    return ["Export error on raw readings, at 64 KiB", format_range(errors, ".3f"), target, ""]


SUITE = Suite(
    ("Job", "Mean and range over 7 splits", "Target", "Notes"),
    {
        "accuracy-64": partial(compare_accuracy, 64, 0.72),
        "accuracy-16": partial(compare_accuracy, 16, 0.70),
        "anomaly-64": partial(measure_anomalies, 64),
        "anomaly-16": partial(measure_anomalies, 16),
        "hop-64": partial(compare_instructions, 64),
        "hop-16": partial(compare_instructions, 16),
        "export-error": measure_export_error,
    },
)
