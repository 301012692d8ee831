"""Runs tests/test_conformance.py with the CLIs named, or all, and prints a Markdown table. Ctrl-C prints it early."""

import os
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from loop_engine.agents.table import CLIS
from rig.clis import SCRIPTED

TESTS = Path(__file__).parents[1] / "test_conformance.py"
SCENARIOS = re.findall(r"(?m)^def test_([a-z]+)_", TESTS.read_text())


class Table:
    def __init__(self, names):
        self.cells = {name: dict.fromkeys(SCENARIOS, "not run") for name in names}

    def pytest_runtest_logreport(self, report):
        scenario, name = re.search(r"::test_([a-z]+)_\w+\[(\w+)\]", report.nodeid).groups()
        if report.failed:
            self.cells[name][scenario] = "**FAIL**"
        elif report.passed and report.when == "call":
            self.cells[name][scenario] = ", ".join(["pass", *(remark for _, remark in report.user_properties)])

    def __str__(self):
        rows = [["CLI", *map(str.title, SCENARIOS)], ["---"] * (len(SCENARIOS) + 1)]
        for name, cells in self.cells.items():
            rows.append([f"{CLIS[name].title} {re.split('@|==', CLIS[name].package)[-1]}", *cells.values()])
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main(names):
    if unknown := set(names) - set(SCRIPTED):
        sys.exit(f"The scripted model cannot drive {', '.join(sorted(unknown))}. Choose from {', '.join(SCRIPTED)}.")
    # With CI set, a CLI that is not installed fails its tests. Skipped, they would exit 0.
    os.environ |= {"CONFORMANCE_CLIS": " ".join(names), "CI": "true"}
    table = Table(names)
    with redirect_stdout(sys.stderr):
        status = pytest.main([str(TESTS), "-v", "-n2", "--maxschedchunk=1"], plugins=[table])
    print(table)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(SCRIPTED)))
