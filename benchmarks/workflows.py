"""The shipped jobs, and the Actions jobs that a run of one starts."""

import re
from collections.abc import Mapping

import yaml

from benchmarks.measuring import ROOT
from loop_engine.store.files import DiskFiles
from loop_engine.store.loading import load

SHIPPED = load(DiskFiles(ROOT))


def jobs_started(workflow: str, outputs: Mapping[str, str]) -> list[str]:
    """Given plan's outputs. A job of a matrix is listed once for each leg."""
    started = []
    for name, job in yaml.safe_load((ROOT / ".github/workflows" / workflow).read_text())["jobs"].items():
        refused = re.findall(r"needs\.plan\.outputs\.(\w+) != '(.*?)'", job.get("if", ""))
        if all(outputs.get(output, "") != value for output, value in refused):
            started += [name] * (len(yaml.safe_load(outputs["tasks"])) if "strategy" in job else 1)
    return started
