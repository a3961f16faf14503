"""Labels and anomaly scores of a full model on windows of motion, for subjects that it has not seen."""

from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from sklearn.metrics import roc_auc_score

from ..harness import Suite, get_dataset_path, get_scratch_path, run_isofold

SPLIT_COUNT, TEST_SUBJECT_COUNT = 10, 3
WINDOW_OPTIONS = "--features ax,ay,az,wx,wy,wz --window 100 --hop 25 --group-by recording --label activity -d 3"


@cache
def predict_unseen_subjects(seed: int, withheld_activity: str = "") -> pa.Table:
    """Fits all but three subjects, without `withheld_activity`, and returns the windows of those three."""
    table = pq.read_table(get_dataset_path("imu.parquet"))
    subjects = np.random.default_rng(seed).permutation(np.unique(table["subject"]))[:TEST_SUBJECT_COUNT]
    is_test = pc.field("subject").isin(subjects)
    names = ("training.parquet", "test.parquet", "sensors.isofold", "ours.parquet")
    training, test, model, output = map(get_scratch_path, names)
    pq.write_table(table.filter(~is_test & (pc.field("activity") != withheld_activity)), training)
    pq.write_table(table.filter(is_test), test)
    run_isofold("embed", training, *WINDOW_OPTIONS.split(), "-o", output, "--save-model", model)
    run_isofold("transform", model, test, "--predict", "--anomaly", "-o", output)
    return pq.read_table(output)


def measure_accuracy(seed: int) -> float:
    windows = predict_unseen_subjects(seed)
    return float(np.mean(windows["predicted_label"].to_numpy() == windows["activity"].to_numpy()))


def measure_anomaly_fraction(seed: int) -> float:
    return float(np.mean(predict_unseen_subjects(seed)["anomaly_score"].to_numpy() > 1))


def measure_auc(seed: int) -> float:
    activities = np.unique(pq.read_table(get_dataset_path("imu.parquet"), columns=["activity"])["activity"])
    activity = activities[seed % len(activities)]
    windows = predict_unseen_subjects(seed, activity)
    return float(roc_auc_score(windows["activity"].to_numpy() == activity, windows["anomaly_score"]))


MEASURES = {
    "accuracy": (measure_accuracy, "at least 0.72"),
    "familiar-above-1": (measure_anomaly_fraction, "at most 0.02"),
    "withheld-exercise-auc": (measure_auc, ""),
}


def summarize_splits(name: str) -> list[str]:
    measure, target = MEASURES[name]
    values = [measure(seed) for seed in range(SPLIT_COUNT)]
    return [*(f"{statistic(values):.3f}" for statistic in (np.mean, np.min, np.max)), target]


SUITE = Suite(
    ("Mean", "Minimum", "Maximum", "Target for the mean"),
    {name: partial(summarize_splits, name) for name in MEASURES},
)
