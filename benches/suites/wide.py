"""Isomap on other feature counts, metrics, graphs, dimensions and sizes. No case may be under 2x."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from .. import isomap_cases
from ..harness import (
    COMPARISON_COLUMNS,
    Suite,
    format_comparison,
    generate_excerpt,
    generate_once,
    generate_roll,
    get_dataset_path,
    get_scratch_path,
    run_isofold,
    time_call,
    time_isofold,
)
from ..peers.isomap import Job, fit_sample, warm_up
from ..tables import write_vectors

TARGET_RATIO = 2
LANDMARK_JOB = Job(landmarks=256)
create_case = partial(isomap_cases.create_case, target=TARGET_RATIO)


def generate_noise(rows: int, feature_count: int) -> Path:
    """Generates Gaussian noise with more variance on two axes, which no neighbor index can prune."""
    values = np.random.default_rng(0).standard_normal((rows, feature_count), np.float32)
    values[:, :2] *= np.array([3, 2], np.float32)
    return generate_once(f"cloud-{rows}-{feature_count}.parquet", partial(write_vectors, rows=values))


def generate_embeddings(rows: int, feature_count: int) -> Path:
    """Generates unit vectors around 200 topics, with a spectrum that decays as slowly as a language model's."""

    def write(path: Path) -> None:
        rng = np.random.default_rng(0)
        topics = rng.standard_normal((200, feature_count), np.float32)
        values = rng.standard_normal((rows, feature_count), np.float32)
        values += 0.8 * topics[rng.integers(200, size=rows)] + 0.5 * topics[rng.integers(200, size=rows)]
        values *= np.arange(1, feature_count + 1, dtype=np.float32) ** -0.5
        write_vectors(path, values / np.linalg.norm(values, axis=1, keepdims=True))

    return generate_once(f"embeddings-{rows}-{feature_count}.parquet", write)


def compare_transform(title: str, get_source: Callable[[], Path], sample: int) -> list[str]:
    """isofold's time includes loading its model; the peer's is already in memory."""
    source, model, job = get_source(), get_scratch_path("model.isofold"), Job(landmarks=256, sample=sample)
    our_output, their_output = get_scratch_path("ours.parquet"), get_scratch_path("theirs.parquet")
    run_isofold("embed", source, "-o", our_output, "--save-model", model, *job.get_options())
    ours = time_isofold("transform", model, source, "-o", our_output, *isomap_cases.get_keep_options(source))
    warm_up(job, source)
    theirs = time_call(partial(fit_sample(job, source).transform, source, their_output))
    return format_comparison(
        title,
        ours,
        "assembled",
        theirs,
        TARGET_RATIO,
        isomap_cases.format_accuracy(job, source, our_output, their_output),
    )


zip_3000 = partial(generate_excerpt, "zip", 3000)
fashion_20k = partial(generate_excerpt, "fashion", 20_000)
METRICS = ["manhattan", "chebyshev", "cosine", "minkowski:3", "minkowski:1.7"]

SUITE = Suite(
    COMPARISON_COLUMNS,
    {
        "rows-150": create_case("Exact, 150-row roll", partial(generate_roll, 150), Job(k=5)),
        "rows-2000": create_case("Exact, 2,000-row roll", partial(generate_roll, 2000), Job()),
        "cloud-2": create_case("Noise, 50,000 x 2", partial(generate_noise, 50_000, 2), LANDMARK_JOB),
        "cloud-16": create_case("Noise, 30,000 x 16", partial(generate_noise, 30_000, 16), LANDMARK_JOB),
        "cloud-50": create_case("Noise, 50,000 x 50", partial(generate_noise, 50_000, 50), LANDMARK_JOB),
        "sheet-16": create_case("Roll, 50,000 x 16", partial(generate_roll, 50_000, 16, 0.05), LANDMARK_JOB),
        "sheet-256": create_case("Roll, 50,000 x 256", partial(generate_roll, 50_000, 256, 0.02), LANDMARK_JOB),
        "embeddings-256": create_case(
            "Embeddings, 50,000 x 256", partial(generate_embeddings, 50_000, 256), LANDMARK_JOB
        ),
        "embeddings-1536": create_case(
            "Embeddings, 30,000 x 1,536", partial(generate_embeddings, 30_000, 1536), LANDMARK_JOB
        ),
        "embeddings-500k": create_case(
            "Embeddings, 500,000 x 256, sample 100,000",
            partial(generate_embeddings, 500_000, 256),
            Job(landmarks=256, sample=100_000),
        ),
        **{
            f"metric-{metric}": create_case(f"Exact, 3,000 rows of zip, {metric}", zip_3000, Job(metric=metric))
            for metric in METRICS
        },
        "manhattan-20k": create_case(
            "20,000 rows of fashion, manhattan", fashion_20k, Job(metric="manhattan", landmarks=256)
        ),
        "manhattan-embeddings": create_case(
            "Embeddings, 50,000 x 256, manhattan",
            partial(generate_embeddings, 50_000, 256),
            Job(metric="manhattan", landmarks=256),
        ),
        "radius": create_case("Exact, 3,000-row roll, radius 2.5", partial(generate_roll, 3000), Job(radius=2.5)),
        "dims-10": create_case("Exact, 3,000 rows of zip, 10 dimensions", zip_3000, Job(dims=10)),
        "dims-50": create_case("20,000 rows of fashion, 50 dimensions", fashion_20k, Job(dims=50, landmarks=512)),
        "transform-roll": partial(
            compare_transform, "`transform`, 2-million-row roll", partial(generate_roll, 2 * 10**6), 50_000
        ),
        "transform-fashion": partial(
            compare_transform, "`transform`, fashion", partial(get_dataset_path, "fashion.parquet"), 20_000
        ),
    },
)
