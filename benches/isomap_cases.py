"""Compares isofold with its fastest peer on one Isomap job."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from .harness import format_comparison, generate_once, get_scratch_path, run_isofold, time_call, time_isofold
from .peers.isomap import Job, run_assembled, run_scikit_learn, warm_up
from .tables import compute_disparity

# The reference embedding is exact up to MAX_EXACT_ROWS; above that it uses landmarks and a sample.
MAX_EXACT_ROWS, REFERENCE_LANDMARKS, REFERENCE_SAMPLE = 12_000, 2048, 100_000


def create_case(title: str, source: Callable[[], Path], job: Job, target: float) -> Callable[[], list[str]]:
    return partial(compare_with_peer, title, source, job, target)


def compare_with_peer(title: str, get_source: Callable[[], Path], job: Job, target: float) -> list[str]:
    source, our_output, their_output = (
        get_source(),
        get_scratch_path("ours.parquet"),
        get_scratch_path("theirs.parquet"),
    )
    ours = time_isofold("embed", source, "-o", our_output, *get_keep_options(source), *job.get_options())
    name, peer = (
        ("faiss" if job.uses_faiss else "assembled", run_assembled)
        if job.landmarks
        else ("scikit-learn", run_scikit_learn)
    )
    with warnings.catch_warnings(action="ignore"):
        if job.landmarks:
            warm_up(job, source)
        theirs = time_call(lambda: peer(job, source, their_output))
    return format_comparison(title, ours, name, theirs, target, format_accuracy(job, source, our_output, their_output))


def get_keep_options(source: Path) -> list[str]:
    """Disables passthrough of a roll's ground truth, because the peers write only coordinates."""
    return ["--keep", ""] if "target_u" in pq.read_schema(source).names else []


def format_accuracy(job: Job, source: Path, ours: Path, theirs: Path) -> str:
    if "target_u" in pq.read_schema(source).names and job.dims == 2 and job.metric == "euclidean":
        reference, name = source, "the ground truth"
    elif job.landmarks:
        row_count = pq.read_metadata(source).num_rows
        is_exact, sample = row_count <= MAX_EXACT_ROWS, REFERENCE_SAMPLE if row_count > REFERENCE_SAMPLE else None
        options = replace(job, landmarks=None if is_exact else REFERENCE_LANDMARKS, sample=sample).get_options()
        file_name = "-".join(map(str, ["reference", source.stem, *options[1::2]])).replace(":", "") + ".parquet"
        reference = generate_once(file_name, lambda path: run_isofold("embed", source, "-o", path, *options))
        name = "exact" if is_exact else f"{REFERENCE_LANDMARKS} landmarks"
    else:
        return f"{compute_disparity(ours, theirs):.1g} from the peer"
    return f"{compute_disparity(ours, reference):.1g} from {name} (peer {compute_disparity(theirs, reference):.1g})"
