"""`transform` between prefixes of a SeaweedFS server, beside the same job between local directories.

A proxy adds 30 ms to each request. It and the server share the machine's cores with isofold, as no real
store does, so their CPU time is reported. In the `sendfile` cases the proxy sends the inputs' bytes from
the page cache itself, which costs less; listings and uploads still reach the server.

Isomap copies the coordinates of a training row, so that job mostly reads. The `unseen` cases fit a
sixteenth of the rows, and search for the others.
"""

import os
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from .. import s3_server
from ..harness import MissingDatasetError, Suite, format_duration, generate_roll, get_scratch_path, run_isofold

LATENCY_SECONDS = 0.03
MAX_TIME_RATIO = 1.3
FIT_OPTIONS = {"isomap": "--method isomap", "unseen": "--sample 5000", "pca": "--method pca"}


@contextmanager
def create_lake(part: Path, file_count: int, options: str) -> Iterator[tuple[Path, s3_server.Server, s3_server.Proxy]]:
    """Yields a directory with `model.isofold` and `in/`, a server with the same `in/`, and its proxy."""
    if s3_server.find_weed() is None:
        raise MissingDatasetError("SeaweedFS's `weed`")
    keys = [f"in/day={index // 100}/part-{index}.parquet" for index in range(file_count)]
    with (
        TemporaryDirectory(dir=get_scratch_path("")) as name,
        s3_server.start_server() as server,
        s3_server.Proxy(server.port) as proxy,
        patch.dict(os.environ, s3_server.create_environment(proxy.server_port), clear=True),
    ):
        directory, content = Path(name), part.read_bytes()
        for key in keys:
            (directory / key).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(part, directory / key)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda key: server.client.put_object(Bucket="lake", Key=key, Body=content), keys))
        fit_options = [*options.split(), "--save-model", directory / "model.isofold"]
        run_isofold("embed", part, "-o", directory / "fit.parquet", *fit_options)
        proxy.select_fault = lambda _: time.sleep(LATENCY_SECONDS)
        yield directory, server, proxy


def register_local_copies(directory: Path, server: s3_server.Server, proxy: s3_server.Proxy) -> None:
    for path in directory.glob("in/*/*"):
        key = path.relative_to(directory).as_posix()
        headers = server.client.head_object(Bucket="lake", Key=key)["ResponseMetadata"]["HTTPHeaders"]
        version = {name: headers[name] for name in ("etag", "last-modified")}
        proxy.local_copies[f"/lake/{key}"] = s3_server.LocalCopy(path, version)


def measure_transform(options: str, uses_sendfile: bool, file_count: int = 24, row_count: int = 80_000) -> list[str]:
    part = generate_roll(row_count, 384)
    with create_lake(part, file_count, options) as (directory, server, proxy):
        if uses_sendfile:
            register_local_copies(directory, server, proxy)
        model = directory / "model.isofold"
        local = min(run_isofold("transform", model, directory / "in", "-o", f"{directory}/{run}/") for run in "ab")
        server_start, proxy_start = server.get_cpu_seconds(), time.process_time()
        remote = min(run_isofold("transform", model, "s3://lake/in/", "-o", f"s3://lake/{run}/") for run in "ab")
        cpu_seconds = [(server.get_cpu_seconds() - server_start) / 2, (time.process_time() - proxy_start) / 2]
        request_count = len(proxy.requests) // 2
    ratio = remote.seconds / local.seconds
    return [
        f"`{options}`, {file_count} files, {file_count * part.stat().st_size / 1e9:.2g} GB",
        format_duration(remote.seconds),
        f"{remote.peak_mib:.0f} MiB",
        f"{request_count:,}",
        ", ".join(map(format_duration, cpu_seconds)),
        format_duration(local.seconds),
        f"{ratio:.2f}x the time",
        f"{MAX_TIME_RATIO}x" + ("" if ratio <= MAX_TIME_RATIO else ", **missed**"),
    ]


def measure_listing(file_count: int = 10_000) -> list[str]:
    with create_lake(generate_roll(100), file_count, "--method pca") as (directory, _, proxy):
        timings = []
        for root in (directory, "s3://lake"):
            args = ["transform", directory / "model.isofold", f"{root}/in/", "-o", f"{root}/out/"]
            run_isofold(*args)
            proxy.requests.clear()
            timings.append(run_isofold(*args))
        request_count = len(proxy.requests)
    local, remote = timings
    return [
        f"{file_count:,} files, all up to date",
        format_duration(remote.seconds),
        f"{remote.peak_mib:.0f} MiB",
        f"{request_count:,}",
        "",
        format_duration(local.seconds),
        f"{request_count / file_count:.3f} requests a file",
        "None for each file",
    ]


SUITE = Suite(
    ("Job", "On S3", "Peak memory", "Requests", "CPU time of server, proxy", "On local disk", "Result", "Target"),
    {
        **{
            prefix + name: partial(measure_transform, options, uses_sendfile=bool(prefix))
            for prefix in ("", "sendfile-")
            for name, options in FIT_OPTIONS.items()
        },
        "listing": measure_listing,
    },
)
