"""A few weeks of the benchmark's simulation, with faults so heavy that slots are lost for good."""

from benchmarks import year


def test_no_slot_finishes_twice_and_each_that_does_not_is_reported(monkeypatch):
    for name, rate in {"DROPPED": 0.75, "DOUBLED": 0.5, "KILLED": 0.25}.items():
        monkeypatch.setattr(year, name, rate)
    engine, cron = year.simulate(days=28, seed=2)
    assert (engine["twice"], engine["unreported"]) == (0, 0)
    assert engine["alarms"] > 0
    assert (engine["reported"] > 0, engine["lost"] > 0, engine["finished"] > cron["finished"]) == (True, True, True)
