"""Each benchmark at a tiny size, and those targets that are counts."""

import re
import shutil
import subprocess
import sys

import pytest

from benchmarks import __main__ as script
from benchmarks import flood, growth, hosted, minutes, records, setup, startup, store, task, upkeep, year
from benchmarks.measuring import timed
from benchmarks.workflows import jobs_started

# Only with uv: pip takes seconds to install even nothing.
EMPTY_INSTALL = ": > requirements.txt; ! command -v uv || python3 scripts/bootstrap.py requirements.txt python -V"


def column(table, heading):
    return {row[0]: row[table[0].index(heading)] for row in table[1:]}


def test_an_idle_upkeep_over_100_repos_is_one_job_with_no_model_and_few_requests(monkeypatch):
    monkeypatch.setattr(hosted, "ONE_BUMP_IN", 50)
    with hosted.hosted_fleet(100) as fleet:
        first, night = fleet.night(), fleet.night()
        assert sorted(change["decision"] for change in fleet.fleet.state["changes"].values()) == ["hold", "wait"]
    assert (night.record["reason"], night.record["errors"], night.record["usage"]["agent_calls"]) == ("idle", [], 0)
    assert jobs_started("loop-upkeep.yml", night.outputs) == ["plan"]
    assert 0 < night.api_requests <= 8 < first.api_requests


def test_the_plain_loop_makes_no_request_that_it_could_do_without():
    # Five for the repo, and four for each of its PRs.
    assert column(upkeep.measure(repos=1, rounds=1), "Plain PyGithub")["API requests"] == "17"


def test_the_shipped_schedule_fits_the_free_minutes():
    two_tasks = {"run": "id", "tasks": '[{"number": 1}, {"number": 2}]'}
    assert jobs_started("loop-polish.yml", two_tasks) == ["plan", "work", "work", "publish"]
    assumed, idle, *busier = (int(each.replace(",", "")) for each in column(minutes.measure(), "The engine").values())
    assert 0 < idle < assumed <= 1600
    assert assumed < min(busier)


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-Ximporttime", "-m", "loop_engine", "--help"], capture_output=True, text=True
    )
    imported = set(re.findall(r"(?m)\| +([\w.]+)$", done.stderr))
    heavy = "apprise github icalendar jinja2 jsonschema msgspec nacl pydantic requests rich tree_sitter yaml"
    assert ("typer" in imported, imported & {*heavy.split(), "loop_engine.model.config"}) == (True, set())


@pytest.mark.parametrize(
    ("benchmark", "sizes"),
    [
        (growth, {"repos": 1, "factor": 2, "rounds": 1}),
        (task, {"files": 2, "commits": 2, "rounds": 1}),
        (startup, {"rounds": 1}),
        (setup, {"rounds": 1, "commands": EMPTY_INSTALL}),
        (records, {"few": 1, "many": 3, "rounds": 1}),
        (store, {"writers": 2}),
        (flood, {"size": 1000, "rows": slice(1, 2)}),
        (year, {"days": 1, "seeds": (1,)}),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_a_benchmark_gives_a_table_with_verdicts(benchmark, sizes):
    if benchmark is setup and not shutil.which("uv"):
        pytest.skip("uv is not installed; .ci/run shows how to install it")
    table = benchmark.measure(**sizes)
    assert {len(row) for row in table} == {len(table[0])}
    assert set(column(table, "Met").values()) & {"yes", "**no**"}


def test_peak_memory_is_the_commands_own_and_a_failure_is_no_figure():
    assert timed(["true"]).megabytes < 20 < 100 < timed([sys.executable, "-c", "b'x' * 10**8"]).megabytes
    with pytest.raises(RuntimeError, match="exited with 1"):
        timed(["false"])


def test_write_replaces_one_table_and_nothing_else(tmp_path, monkeypatch):
    page = script.PAGE.read_text()
    assert sorted(re.findall(r"<!-- (\w+) -->", page)) == sorted(script.USUAL + script.SLOW)
    (copy := tmp_path / "page.md").write_text(script.with_table(page, "minutes", "stale"))
    monkeypatch.setattr(script, "PAGE", copy)
    script.main(["--write", "minutes"])
    assert script.markdown(minutes.measure()) in copy.read_text()
    assert script.with_table(copy.read_text(), "minutes", "") == script.with_table(page, "minutes", "")
