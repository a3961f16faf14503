"""Isomap on real embeddings."""

from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from ..embeddings import generate_sentence_embeddings, generate_token_embeddings
from ..harness import (
    COMPARISON_COLUMNS,
    Suite,
    format_comparison,
    get_scratch_path,
    run_isofold,
    time_call,
    time_isofold,
)
from ..isomap_cases import create_case
from ..peers.isomap import AssembledIsomap, Job, warm_up
from ..tables import compute_disparity, read_features

SENTENCE_JOB = Job(landmarks=512, uses_faiss=True)


def compare_transform(copy_count: int) -> list[str]:
    """isofold's time includes loading its model; the peer's is already in memory."""
    training, unseen = generate_sentence_embeddings(), generate_sentence_embeddings(is_unseen=True)
    model, our_output, their_output = map(get_scratch_path, ("model.isofold", "ours.parquet", "theirs.parquet"))
    table = pa.concat_tables([pq.read_table(unseen)] * copy_count)
    unseen = get_scratch_path("unseen.parquet")
    pq.write_table(table, unseen, row_group_size=10_000)
    run_isofold("embed", training, "-o", our_output, "--save-model", model, *SENTENCE_JOB.get_options())
    ours = time_isofold("transform", model, unseen, "-o", our_output)
    warm_up(Job(sample=1, uses_faiss=True), training)
    theirs = time_call(partial(AssembledIsomap(SENTENCE_JOB, read_features(training)).transform, unseen, their_output))
    accuracy = f"{compute_disparity(our_output, their_output):.1g} from the peer"
    title = f"`transform`, {copy_count} x 17,659 unseen sentences; model of {model.stat().st_size / 1e6:.1f} MB"
    return format_comparison(title, ours, "faiss", theirs, 8, accuracy)


SUITE = Suite(
    COMPARISON_COLUMNS,
    {
        "sentences": create_case("100,000 sentences, 512 landmarks", generate_sentence_embeddings, SENTENCE_JOB, 10),
        "unseen-sentences": partial(compare_transform, 1),
        "unseen-repeated": partial(compare_transform, 6),
        "tokens": create_case("50,257 tokens of 768 features", generate_token_embeddings, Job(landmarks=256), 2),
    },
)
