"""Mapper graphs and plots."""

import json
import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from ..harness import (
    COMPARISON_COLUMNS,
    ROOT,
    MissingDatasetError,
    Suite,
    format_comparison,
    format_duration,
    generate_roll,
    get_dataset_path,
    get_scratch_path,
    run_isofold,
    time_call,
    time_isofold,
)
from ..peers.mapper import run_kepler_mapper

# KeplerMapper is faster with this radius than with isofold's default, which is about 12 here.
PEER_RADIUS = 8
MIN_FRAMES_PER_SECOND = 30
BROWSER_PROGRAMS = {"Chromium": "chromium", "Firefox": "firefox-esr"}


def compute_purity(graph: Path, source: Path) -> float:
    labels = np.asarray(pq.read_table(source, columns=["label"]).column(0))
    nodes = [labels[node["rows"]] for node in json.loads(graph.read_text())["nodes"]]
    return float(sum(np.bincount(node).max() for node in nodes) / sum(map(len, nodes)))


def compare_mapper() -> list[str]:
    source, our_graph, their_graph = (
        get_dataset_path("zip.parquet"),
        get_scratch_path("ours.json"),
        get_scratch_path("theirs.json"),
    )
    ours = time_isofold("mapper", source, "--label", "label", "-o", our_graph)
    theirs = time_call(lambda: run_kepler_mapper(source, their_graph, PEER_RADIUS))
    accuracy = f"purity {compute_purity(our_graph, source):.3f} (peer {compute_purity(their_graph, source):.3f})"
    return format_comparison("Mapper, zip, as JSON", ours, "KeplerMapper", theirs, 4, accuracy)


def measure_without_peer(job: str, row_count: int, name: str, target: str, *args: str) -> list[str]:
    """Times `isofold ARGS` on a Swiss roll of `row_count` rows."""
    timing = time_isofold(*args, generate_roll(row_count), "-o", output := get_scratch_path(name))
    size = f"file of {output.stat().st_size / 1e6:.1f} MB"
    return [job, format_duration(timing.seconds), f"{timing.peak_mib:.0f} MiB", "", "", "", target, size]


def measure_frame_rate(browser: str, action: str, axes: str) -> list[str]:
    """Moves a page of a million points in a headless browser. Needs `npm ci` in crates/view."""
    program = BROWSER_PROGRAMS[browser]
    if not (executable := shutil.which(program)):
        raise MissingDatasetError(program)
    page = get_scratch_path("ours.html")
    run_isofold("plot", generate_roll(10**6), "--axes", axes, "-o", page)
    command = ["node", str(ROOT / "crates/view/browser/frame-rate.js"), str(page), browser, executable]
    rate = float(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout)
    target = f"{MIN_FRAMES_PER_SECOND} frames/s" + ("" if rate >= MIN_FRAMES_PER_SECOND else ", **missed**")
    size = f"file of {page.stat().st_size / 1e6:.1f} MB"
    return [f"{action} a million points in {browser}", f"{rate:.0f} frames/s", "", "", "", "", target, size]


SUITE = Suite(
    COMPARISON_COLUMNS,
    {
        "mapper-zip": compare_mapper,
        "mapper-1m": partial(
            measure_without_peer, "Mapper, 1-million-row roll, as JSON", 10**6, "ours.json", "2 GiB", "mapper"
        ),
        "mapper-1m-page": partial(measure_without_peer, "The same as a page", 10**6, "ours.html", "2 GiB", "mapper"),
        "page-1m": partial(measure_without_peer, "3-D page, 1-million-row roll", 10**6, "ours.html", "20 MB", "plot"),
        "pan-chromium": partial(measure_frame_rate, "Chromium", "Pan", "x,y"),
        "pan-firefox": partial(measure_frame_rate, "Firefox", "Pan", "x,y"),
        "rotate-chromium": partial(measure_frame_rate, "Chromium", "Rotate", "x,y,z"),
        "rotate-firefox": partial(measure_frame_rate, "Firefox", "Rotate", "x,y,z"),
        "image-10m": partial(measure_without_peer, "PNG, 10-million-row roll", 10**7, "ours.png", "", "plot"),
    },
)
