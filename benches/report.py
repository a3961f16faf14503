"""Updates the tables of docs/performance.md. HTML comments delimit the table of each suite."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

from .harness import ROOT, Suite

REPORT_PATH = ROOT / "docs/performance.md"


def update_row(name: str, suite: Suite, case: str, cells: Sequence[str]) -> None:
    """Replaces the row of `case` in the table of the suite `name`."""
    text = REPORT_PATH.read_text()
    if f"<!-- {name} -->" not in text:
        text += f"\n## {name.capitalize()}\n\n<!-- {name} -->\n<!-- end -->\n"
    rows = {line.split("`")[1]: line for line in find_section(name, text)[1].splitlines() if line.startswith("| `")}
    rows[case] = format_row([f"`{case}`", *cells])
    header = [format_row(["Case", *suite.columns]), "|---" * (len(suite.columns) + 1) + "|"]
    text = replace_section(name, text, header + [rows[case] for case in suite.cases if case in rows])
    REPORT_PATH.write_text(replace_section("machine", text, [describe_machine()]))


def format_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def find_section(name: str, text: str) -> re.Match[str]:
    match = re.search(f"<!-- {name} -->\n(.*?)<!-- end -->", text, re.DOTALL)
    if not match:
        raise ValueError(f"{REPORT_PATH} has no section {name}")
    return match


def replace_section(name: str, text: str, lines: list[str]) -> str:
    start, end = find_section(name, text).span(1)
    return text[:start] + "\n".join(lines) + "\n" + text[end:]


def describe_machine() -> str:
    cpuinfo_path = Path("/proc/cpuinfo")
    cpu = cpuinfo_path.read_text() if cpuinfo_path.exists() else ""
    cpu_name = re.search(r"model name\s*: (.*)", cpu)
    instruction_set = "AVX-512" if "avx512" in cpu else "AVX2" if "avx2" in cpu else platform.machine()
    processor = cpu_name[1] if cpu_name else platform.processor()
    peers = (ROOT / "benches/requirements.txt").read_text().split()
    return (
        f"Measured on {os.cpu_count()} cores of {processor} ({instruction_set}), "
        f"with Python {platform.python_version()}, {', '.join(f'{peer} {version(peer)}' for peer in peers)}."
    )
