import json
import re
from collections import Counter
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from loop_engine.errors import CannotStartError
from loop_engine.model.budget import ActionsMinutes
from loop_engine.model.record import TaskEvidence, TaskRecord
from loop_engine.model.result import Attempt, Judgement, Usage
from loop_engine.model.state import Event, Need
from loop_engine.model.times import iso, parse_time
from loop_engine.store.files import DiskFiles
from loop_engine.store.loading import load
from loop_engine.views.digest import digest
from loop_engine.views.digest.message import message
from loop_engine.views.digest.report import report
from loop_engine.views.digest.verdicts import rounds_in
from loop_engine.views.digest.week import Week, week_named
from rig.fleet import ACME
from rig.records import NASTY, POLISH, folder_with, ran

MONDAY = parse_time("2026-06-08T07:15")
PR = "https://github.com/acme/shop/pull/7"


def week_of(control, files, end=MONDAY):
    return digest(control, files, Week.until(end, "UTC"), end)


def test_the_sample_week_of_version_2_adds_up():
    found = week_of(load(DiskFiles(ACME)), DiskFiles(ACME), parse_time("2026-10-27"))
    assert Counter(slot.outcome for slot in found.slots) == {"ran": 16, "skipped": 2, "failed": 1, "missed": 6}
    assert {(slot.job, slot.at.day) for slot in found.slots if slot.outcome == "missed"} == {
        *(("acme-upkeep", 21), ("acme-upkeep", 23), ("acme-polish", 21), ("acme-polish", 23)),
        *(("acme-heartbeat", 21), ("acme-heartbeat", 24)),
    }
    assert (found.week.name, found.merged, found.spent.usd_unknown_in) == ("2026-W44", 6, 19)
    assert [(trial.repo, trial.rounds) for trial in found.trials] == [("Web.js-Starter", (False, True))]
    text = report(found)
    assert "| Cost | unknown for 19 of 19 runs |" in text
    assert "acme/rival-watch, then acme/margin-monitor" in text
    assert not re.search(r"\$0|Warning|arrive mangled", text)
    told = message(found, "reports/x.md", None)
    assert (told.title, len(told.bullets)) == ("Week 2026-W44: 6 PRs merged", 6)
    assert told.bullets[2].text.startswith("Missed 6 of 25 slots: ")


def test_a_week_is_named_for_its_end_and_ends_at_the_digests_slot():
    control, now = load(DiskFiles(ACME)), parse_time("2027-01-20")
    assert iso(week_named(control, "2026-w44", now).end) == "2026-10-26T05:45:00Z"
    assert Week.until(parse_time("2027-01-03T12:00"), "UTC").name == "2026-W53"
    assert iso(Week.until(parse_time("2026-10-26T06:15"), "Europe/Berlin").start) == "2026-10-19T05:15:00Z"
    for wrong in ("2027-W53", "2027-W30", "last"):
        with pytest.raises(CannotStartError, match="2027-W03"):
            week_named(control, wrong, now)


def test_a_change_merged_by_a_later_run_counts_once_with_its_title(tmp_path):
    merge = Event("merged", "acme/shop", "t1", PR)
    records = [
        ran("polish", "2026-04-20T01:00", tasks=(TaskRecord("t1", "acme/shop", "held", "Cache rates", url=PR),)),
        ran("polish", "2026-06-03T01:00", events=(merge,), prs_merged=1),
        ran("polish", "2026-06-04T01:00", events=(merge,), prs_merged=1),
        # It was still under way at the digest's slot.
        ran("polish", "2026-06-08T07:12", events=(Event("merged", "acme/shop", "t2", PR + "0"),), prs_merged=1),
    ]
    folder = folder_with(tmp_path, records)
    assert [(each.title, each.url) for each in week_of(*folder).shipped] == [("Cache rates", PR)]
    assert [each.url for each in week_of(*folder, parse_time("2026-06-15T07:15")).shipped] == [PR + "0"]


def test_unknown_spend_is_not_zero_and_minutes_are_split(tmp_path):
    calls = (Attempt("a", Usage(1, 100, 0.5), 1), Attempt("b", Usage(1, None, None), 1))
    task = TaskRecord("t1", "acme/shop", "failed", evidence=TaskEvidence(attempts=calls))
    records = [
        ran("polish", "2026-05-30T01:00", usage=Usage(1, 7, 4.0)),
        ran("polish", "2026-06-02T01:00", usage=Usage(1, 1000, 1.25)),
        ran("polish", "2026-06-03T01:00", usage=Usage(2, None, None), tasks=(task,)),
        *(ran("watchdog", f"2026-06-0{day}T00:37", actions_minutes=ActionsMinutes(10, 3, 12)) for day in (4, 5)),
    ]
    text = report(week_of(*folder_with(tmp_path, records)))
    assert "| Cost | $1.75 known; unknown for 1 of 4 runs | $4.00 |" in text
    assert "| Tokens | 1,100 known; unknown for 1 of 4 runs | 7 |" in text
    assert "own | 20 | not measured |" in text
    assert "in targets | 6 | not measured |" in text


@pytest.mark.parametrize(
    ("text", "rounds"),
    [
        ("## Idea\nShow VERIFIED or NOT VERIFIED.\n\nVERIFIED\n## Success checks\n1. Overall: VERIFIED", ()),
        ("## Verdict 1 (a): NOT VERIFIED\n## Verdict 2 (after NOT VERIFIED): VERIFIED", (False, True)),
        ("## Verdict\n1. PASS, and so VERIFIED\n\n**Overall: NOT VERIFIED**", (False,)),
        ("## Verdict\n**Overall:** NOT **VERIFIED**\nFixed.\n**Overall: VERIFIED** at last", (False, True)),
        ("## Verdict: VERIFIED\r\n**Overall: VERIFIED**\r\n", (True,)),
        ("## Second verdict\n```\nOverall: VERIFIED\n```\nNot verified.", (False,)),
        ("## Verdict\nPending: it is NOT VERIFIED until a judge has looked.", ()),
    ],
)
def test_the_verdicts_of_an_old_experiment(text, rounds):
    assert rounds_in(text) == rounds


@pytest.mark.parametrize(("first_round_passed", "warns"), [(True, True), (False, False)])
def test_a_judge_is_suspect_unless_it_has_rejected_in_some_round(tmp_path, first_round_passed, warns):
    def judged(at, *rounds):
        calls = tuple(Attempt("j", Usage(), 1, step="judge", judgement=Judgement(passed, "")) for passed in rounds)
        return ran("lab", at, tasks=(TaskRecord("t", "acme/shop", "merged", evidence=TaskEvidence(attempts=calls)),))

    records = [judged("2026-05-23T02:00", first_round_passed, True), judged("2026-06-06T02:00", True)]
    experiments = {
        "experiments/2026-05-02-shop-old.md": "# Idea: old\n## Verdict\n**Overall: VERIFIED**",
        "experiments/2026-06-06-shop-new.md": f"- Run: `{records[1].id}`\n## Verdict 1: pass\n## Overall: VERIFIED",
    }
    found = week_of(*folder_with(tmp_path, records, also=experiments))
    assert [trial.rounds for trial in found.trials] == [(True,)]
    assert ("**Warning:** The judge of lab has passed 3 in a row" in report(found)) == warns
    assert ("3 in a row" in str(message(found, "", None))) == warns


def test_a_frequent_job_takes_one_short_row(tmp_path):
    job = {"name": "watchdog", "schedule": "37 */4 * * *", "source": "watchdog"}
    text = report(week_of(*folder_with(tmp_path, [ran("watchdog", "2026-05-01T00:37")], [job])))
    (row,) = [line for line in text.splitlines() if line.startswith("| watchdog | 42 | 0 | 0 | 0 | 41 |")]
    assert "6 on Tue 02 Jun" in row
    assert len(row) < 220


def test_text_from_anywhere_stays_text_and_an_odd_old_record_still_counts(tmp_path):
    task = TaskRecord("t1", "acme/shop", "merged", NASTY, url="javascript:alert(1)")
    record = ran("polish", "2026-06-03T01:00", tasks=(task,), events=(Event("merged", "acme/shop", "t1", task.url),))
    old = {"loop": NASTY, "started": "2026-06-04 01:00", "ended": "?", "slot": "2026-06-04", "status": "Failed"}
    old |= {"prs_merged": "2", "tests_added": None, "errors": [NASTY + "\ud800"], "repos_touched": [NASTY]}
    state = {"needs_you": {"k": Need("k", "held", NASTY, "acme/shop", since=parse_time("2026-06-05T07:15"))}}
    found = week_of(*folder_with(tmp_path, [record], [POLISH], state, also={"runs/old.json": old}))
    assert (found.merged, message(found, "", None).kind) == (3, "NEEDS YOU")
    html = MarkdownIt().enable("table").render(report(found).encode().decode())
    assert "(held, for 3 d)" in html
    assert html.count("&lt;script&gt;@everyone | `rm`") == 7
    assert not re.search(r"script|@|\x1b|<a |::error", re.sub(r"<code>.*?</code>", "", html))


def test_the_shipped_job_reports_the_week_before_its_slot_and_spares_an_old_report(fleet):
    shipped = json.loads((Path(__file__).parents[1] / "schedule.json").read_text())["loops"]
    fleet.add_repo()
    fleet.jobs["digest"] = next(job for job in shipped if job["name"] == "digest")
    fleet.add_job(schedule="manual")
    fleet.control.commit({"reports/weekly-2026-W24.md": "Version 2 wrote this.\n"})
    fleet.run(now="2026-06-01T08:00Z")
    fleet.loops("--now", "2026-06-08T19:00Z", "tick")
    record, path = fleet.records[-1], "reports/weekly-2026-W24-run2.md"
    assert (record["loop"], record["status"], record["usage"]["agent_calls"]) == ("digest", "success", 0)
    assert fleet.control.read("reports/weekly-2026-W24.md") == "Version 2 wrote this.\n"
    written = fleet.control.read(path)
    assert "From Mon 01 Jun 07:15 until Mon 08 Jun 07:15" in written
    assert "(1 PR merged, 1 opened)\n\n- acme/shop: `Renew the value`" in written
    announced = fleet.control.git("log", "-p", "--", "state.json")
    assert "Week 2026-W24: 1 PR merged" in announced
    assert f"The report: {path}" in announced

    head = fleet.control.head
    printed = fleet.loops("--now", "2026-06-08T19:01Z", "digest", "--week", "2026-W24").stdout
    assert printed.partition("## Broken")[0] == written.partition("## Broken")[0]
    assert (fleet.control.head, fleet.control.git("status", "--porcelain")) == (head, "")
