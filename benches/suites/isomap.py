"""The headline jobs."""

from functools import partial

from ..harness import COMPARISON_COLUMNS, Suite, generate_excerpt, generate_roll, get_dataset_path
from ..isomap_cases import create_case
from ..peers.isomap import Job

get_fashion_path = partial(get_dataset_path, "fashion.parquet")

SUITE = Suite(
    COMPARISON_COLUMNS,
    {
        "digits": create_case(
            "Exact, digits, k 5, 3 dimensions", partial(get_dataset_path, "digits.parquet"), Job(k=5, dims=3), 15
        ),
        "zip": create_case("Exact, zip", partial(get_dataset_path, "zip.parquet"), Job(), 20),
        "fashion-7k": create_case(
            "Exact, 7,000 rows of fashion", partial(generate_excerpt, "fashion", 7000), Job(), 25
        ),
        "roll-10k": create_case("Exact, 10,000-row roll", partial(generate_roll, 10_000), Job(), 30),
        "fashion-all": create_case("fashion, 256 landmarks", get_fashion_path, Job(landmarks=256), 6),
        "fashion-sample": create_case("fashion, sample 20,000", get_fashion_path, Job(landmarks=256, sample=20_000), 3),
        "roll-1m": create_case("1-million-row roll, all fitted", partial(generate_roll, 10**6), Job(landmarks=256), 10),
        "stream-10m": create_case(
            "10-million-row roll, sample 100,000", partial(generate_roll, 10**7), Job(landmarks=256, sample=100_000), 10
        ),
    },
)
