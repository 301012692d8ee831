"""A few weeks of the benchmark's simulation, with faults so heavy that slots are lost for good."""

import importlib.util
import sys

from rig.tools import ROOT


def test_no_slot_finishes_twice_and_each_that_does_not_is_reported(monkeypatch):
    spec = importlib.util.spec_from_file_location("year", ROOT / "benchmarks/year.py")
    year = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "year", year)
    spec.loader.exec_module(year)
    year.DROPPED, year.DOUBLED, year.KILLED = 0.75, 0.5, 0.25
    engine, cron = year.simulate(days=28, seed=2)
    assert (engine["twice"], engine["unreported"]) == (0, 0)
    assert engine["alarms"] > 0
    assert (engine["reported"] > 0, engine["lost"] > 0, engine["finished"] > cron["finished"]) == (True, True, True)
