"""Runs the cases whose names start with any argument, and updates docs/performance.md."""

import importlib
import pkgutil
import sys

from . import report, suites
from .harness import MissingDatasetError, Suite


def main(prefixes: list[str]) -> None:
    modules = (module.name for module in pkgutil.iter_modules(suites.__path__))
    suite_by_name: dict[str, Suite] = {
        name: importlib.import_module(f"{suites.__name__}.{name}").SUITE for name in modules
    }
    cases = {f"{name}/{case}": (name, case) for name, suite in suite_by_name.items() for case in suite.cases}
    for prefix in prefixes:
        if not any(title.startswith(prefix) for title in cases):
            sys.exit(f"No case starts with {prefix!r}. The cases are:\n" + "\n".join(cases))
    for title, (name, case) in cases.items():
        if prefixes and not title.startswith(tuple(prefixes)):
            continue
        try:
            cells = suite_by_name[name].cases[case]()
        except MissingDatasetError as error:
            print(f"{title}: skipped, because {error} does not exist", flush=True)
            continue
        print(f"{title}:", " | ".join(cells), flush=True)
        report.update_row(name, suite_by_name[name], case, cells)


main(sys.argv[1:])
