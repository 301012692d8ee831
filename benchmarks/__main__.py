"""Runs benchmarks and prints their tables."""

import argparse
import logging
import os
import platform
import re
from importlib import import_module
from pathlib import Path

from benchmarks.measuring import ROOT, Table
from loop_engine.git import Git

USUAL = ("upkeep", "growth", "task", "startup", "setup", "minutes", "records", "store", "flood")
SLOW = ("year",)
PAGE = ROOT / "docs/benchmarks.md"


def markdown(table: Table) -> str:
    header, *rows = table
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ("---",) * len(header), *rows))


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text() if info.exists() else "")
    return (
        f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}, load {os.getloadavg()[0]:.1f} at the "
        f"end, Python {platform.python_version()}, git {Git(ROOT).text('version').split()[2]}."
    )


def with_table(page: str, name: str, text: str) -> str:
    start, end = f"<!-- {name} -->\n", f"<!-- /{name} -->\n"
    return f"{page[: page.index(start)]}{start}{text}\n{page[page.index(end) :]}"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(USUAL)}; also: {' '.join(SLOW)}")
    parser.add_argument("--write", action="store_true", help="put the tables into docs/benchmarks.md")
    arguments = parser.parse_args(argv)
    if unknown := set(arguments.names) - {*USUAL, *SLOW}:
        parser.error(f"there is no benchmark {', '.join(sorted(unknown))}. Choose from {', '.join(USUAL + SLOW)}.")
    for name in arguments.names or USUAL:
        text = f"{markdown(import_module(f'benchmarks.{name}').measure())}\n\n`scripts/benchmark {name}`: {hardware()}"
        print(text, end="\n\n", flush=True)
        if arguments.write:
            PAGE.write_text(with_table(PAGE.read_text(), name, text))


if __name__ == "__main__":
    logging.disable()  # the simulated year runs the engine in this process
    main()
