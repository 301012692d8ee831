import html
import json
import re
import shutil
import subprocess
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from loop_engine.model.reason import Reason
from loop_engine.model.record import Record, TaskEvidence, TaskRecord, record_path, run_id
from loop_engine.model.result import CommandRun, Usage
from loop_engine.model.state import Event, Need
from loop_engine.store.files import DiskFiles
from loop_engine.store.loading import load
from loop_engine.store.records import record_json
from loop_engine.views.dashboard import dashboard
from loop_engine.views.dashboard.page import render
from rig.fleet import ACME, write_files
from rig.tools import ROOT, TOOLS, require, require_package

NOW = datetime(2026, 3, 20, 13, tzinfo=UTC)
HOSTILE = "<script>alert(1)</script> @everyone \"'><img src=x.png onerror=alert(2)> \u202e" + "W" * 200
POLISH = {"name": "polish", "schedule": "0 1 * * *", "source": "backlog"}
WATCHDOG = {"name": "watchdog", "schedule": "0 */4 * * *", "source": "watchdog"}


def run(days_ago, *tasks, job="polish", hour=1, usd=0.0, **fields):
    at = (NOW - timedelta(days=days_ago)).replace(hour=hour)
    merges = tuple(Event("merged", each.repo, each.id, each.url) for each in tasks if each.outcome == "merged")
    record = Record(job, at, at, "success", "done", run_id(job, at), at, tasks=tasks, events=merges, engine="3")
    return replace(record, **{"usage": Usage(len(tasks), 0, usd), "prs_merged": len(merges)} | fields)


def task(name, outcome="merged", repo="shop", **fields):
    return TaskRecord(name, f"acme/{repo}", outcome, **{"title": f"Item {name}"} | fields)


def files_of(records=(), jobs=(POLISH,), repos=({"name": "shop"},), needs=()):
    return {
        "schedule.json": {"version": 2, "loops": list(jobs)},
        "registry.json": {"version": 2, "repos": [{"owner": "acme"} | repo for repo in repos]},
        "state.json": {
            "version": 2,
            "rotation_cursor": 0,
            "loops": {},
            "needs_you": {need.key: msgspec.to_builtins(need) for need in needs},
        },
        **{record_path(record.id): record_json(record) for record in records},
    }


@pytest.fixture
def board(tmp_path):
    def build(*args, **keys):
        write_files(tmp_path, files_of(*args, **keys))
        return dashboard(load(DiskFiles(tmp_path)), DiskFiles(tmp_path), NOW, 28)

    return build


def words(page):
    return " ".join(html.unescape(re.sub(r"(?s)<style>.*</style>|<[^>]*>", " ", page)).split())


def page_of(fleet, *args, now=NOW):
    fleet.loops("--now", now.isoformat(), "dashboard", "--out", fleet.root / "site/index.html", *args)
    return (fleet.root / "site/index.html").read_text()


def test_in_a_browser(fleet):
    checks = (CommandRun("verify", HOSTILE, 1, 2, f"</pre>{HOSTILE}"),)
    broken = task("a", "failed", title=HOSTILE, url="javascript:alert(3)", evidence=TaskEvidence(baseline=checks))
    records = [
        run(20, task("b", url="https://github.com/acme/shop/pull/7"), usd=1.5),
        run(1, broken, status="failed", summary=HOSTILE, run_url=" javascript:alert(4)", usd=None),
        run(0, task("c", "held", url="data:text/html,<script>alert(5)</script>"), status="partial", reason=HOSTILE),
        *(run(1, job="watchdog", hour=hour, status="skipped", reason="idle") for hour in (0, 4, 12, 16, 20)),
    ]
    needs = [Need("job:polish", "self-paused", f"{HOSTILE}\n{HOSTILE}", HOSTILE, "JavaScript:alert(6)")]
    repos = [{"name": "shop"}, {"name": "long" * 24}]
    write_files(fleet.folder, files_of(records, (POLISH, WATCHDOG), repos, needs))
    assert "loops resume polish" in words(page_of(fleet))

    for package in ("playwright-core", "axe-core"):
        require_package(package)
    argv = [
        require("node"),
        ROOT / "tests/rig/browser.cjs",
        require("chromium"),
        f"file://{fleet.root}/site/index.html",
    ]
    # Chromium keeps a socket in its temporary folder, so that needs a short path.
    env = {"PATH": fleet.env["PATH"], "HOME": fleet.env["HOME"], "NODE_PATH": str(TOOLS / "node_modules")}
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    light, dark = json.loads(done.stdout)
    assert light["background"] != dark["background"]
    for seen in (light, dark):
        for none in ("requests", "complaints", "barriers", "deadLinks", "storiesAtFirst"):
            assert seen[none] == [], none
        assert (seen["scripts"], seen["overflow"], seen["todayInView"], seen["policyHolds"]) == (0, 0, True, True)
        assert set(seen["links"]) == {"https://github.com/acme/shop/pull/7"}
        [failure], [merge] = seen["storiesAfterClick"], seen["storiesAfterEnter"]
        assert f"acme/shop: failed: {HOSTILE}".replace("\u202e", "?") in failure
        assert "acme/shop: merged: Item b" in merge
        assert seen["runs"] == [3, 8]


def test_each_slot_has_a_mark_and_a_crowded_day_still_shows_its_misses(board):
    often = {**WATCHDOG, "name": "often", "schedule": "0 * * * *", "source": "digest"}
    records = [run(1, job="watchdog", hour=hour) for hour in (0, 4, 12, 16, 20)]
    records += [run(1, job="often", hour=hour) for hour in range(22)]
    found = board([run(3), run(1), *records], (POLISH, WATCHDOG, often))
    assert len(found.days) == 7
    polish, watchdog, crowded = ([[(m.slot.outcome, m.count) for m in day] for day in row.cells] for row in found.grid)
    assert polish == [[], [], [], [("ran", 1)], [("missed", 1)], [("ran", 1)], [("due", 1)]]
    assert [outcome for outcome, _ in watchdog[-2]] == ["ran", "ran", "missed", "ran", "ran", "ran"]
    assert crowded[-2] == [("ran", 22), ("missed", 2)]
    assert 'aria-label="watchdog, Thu 19 Mar 08:00: missed"' in render(found)


@pytest.mark.parametrize(
    ("costs", "total", "each"),
    [
        ((3.0, 1.0), "$4.00", "$2.00"),
        ((3.0, None), "at least $3.00 unknown for 1 of 2 runs", "at least $1.50"),
        ((None, 0.0), "unknown", "unknown"),
    ],
)
def test_cost_includes_failed_work_and_unknown_is_not_zero(board, costs, total, each):
    page = render(board([run(2, task("a"), task("b"), usd=costs[0]), run(1, task("c", "failed"), usd=costs[1])]))
    assert f"Cost {total}" in words(page)
    assert f"Cost per merged change {each}" in words(page)
    assert page.count('<rect class="unknown"') == costs.count(None)


def test_a_revert_counts_once_it_has_merged_and_only_against_a_merge_on_the_page(board):
    def upkeep(days_ago, name, *kinds, repo="shop", **fields):
        return run(days_ago, job="upkeep", events=tuple(Event(kind, f"acme/{repo}", name) for kind in kinds), **fields)

    records = [
        upkeep(9, "of an older merge", "opened", "merged"),
        run(8, task("a"), task("b", repo="notes")),
        upkeep(7, "revert", "opened"),
        run(7, hour=2, events=(Event("merged", "acme/shop", "revert"),)),
        upkeep(6, "withdrawn", "opened", "closed", repo="notes"),
        upkeep(5, "a bot's", "merged", repo="notes"),
        upkeep(4, "repair", "opened", "merged", repo="notes", tasks=(task("repair", repo="notes"),)),
        upkeep(3, "of a lost run", "opened", "merged", repo="notes", usd=None),
    ]
    found = board(records, [POLISH, POLISH | {"name": "upkeep", "source": "upkeep"}])
    assert "Later reverted 20% 1 of 5 merges" in words(render(found))


def test_a_real_revert_is_counted_and_a_first_workflow_is_not(fleet, hub):
    shop, bare = fleet.add_hosted(), fleet.add_hosted("acme/bare", keys={"role": "maintenance-only"}, ci=None)
    fleet.add_job()
    fleet.add_job(name="upkeep", source="upkeep")
    for conclusion, job in (("success", "polish"), ("failure", "upkeep")):
        shop.add_run(shop.head, {"deploy": conclusion}, workflow="deploy.yml", event="push", branch="main")
        assert fleet.run(job=job)["prs_merged"] == 1
    bare.add_run(bare.pulls[1].head, {"verify": "success"})
    assert fleet.run(job="upkeep")["prs_merged"] == 1
    assert "Later reverted 50% 1 of 2 merges" in words(page_of(fleet, now=datetime.now(UTC) + timedelta(minutes=1)))


def test_repos_come_worst_first(board):
    tasks = (task("a", repo="good", usage=Usage(1, 5, 0.5)), task("b", "failed", usage=Usage(1, None, None)))
    repos = [{"name": name} for name in ("Good", "idle", "red", "shop")]
    found = board([run(1, *tasks)], repos=repos, needs=[Need("red", "default-branch-red", "Red.", "acme/red")])
    assert [(each.repo, each.condition, each.merged, each.failed, each.usd) for each in found.repos] == [
        ("acme/red", "CI is red", 0, 0, 0),
        ("acme/shop", "last task failed", 0, 1, None),
        ("acme/Good", "fine", 1, 0, 0.5),
        ("acme/idle", "no activity", 0, 0, 0),
    ]


def test_years_of_long_records_make_a_bounded_page(board):
    long = [task(str(number), "failed", text="word " * 1000) for number in range(25)]
    found = board([*(run(day, *long) for day in range(28)), *(run(day, task("old")) for day in range(28, 1500, 7))])
    page = render(found)
    assert (len(found.days), len(found.records), found.merges) == (28, 28, 0)
    assert len(page) < 2_200_000
    assert re.search(r"no room for \d+ more runs", page)
    assert set(re.findall(r'href="#(run-[^"]+)', page)) == set(re.findall(r'id="(run-[^"]+)', page))


def test_an_empty_control_repo_and_a_file_that_cannot_be_written(fleet):
    fleet.save()
    assert "Nothing needs you" in words(page_of(fleet))
    assert "Give --out another file" in fleet.loops("dashboard", "--out", fleet.root, expect=2).stderr
    write_files(fleet.folder, {"KILLSWITCH": ""})
    assert "1 thing needs you Everything is stopped KILLSWITCH loops resume" in words(page_of(fleet))


def test_a_version_2_repo_has_the_digests_figures_and_nothing_is_made_up(fleet):
    fleet.folder, now = shutil.copytree(ACME, fleet.root / "acme"), datetime(2026, 10, 25, 22, 59, 59, tzinfo=UTC)
    text = words(page_of(fleet, "--days", 7, now=now))
    week = json.loads(fleet.loops("--now", now.isoformat(), "digest", "--json").stdout)
    missed = sum(slot["outcome"] == "missed" for slot in week["slots"])
    for said in (f"{missed} missed 1 failed", f"Merged {week['merged']} in", "Cost unknown", "Later reverted unknown"):
        assert said in text
    assert ("loops init NEW --from ." in text, " fine " in text) == (True, False)


def test_the_public_page_has_free_text_only_of_repos_that_are_public_or_opted_in(fleet, hub):
    for name, private in (("open", False), ("closed", True), ("turned", True), ("allowed", True)):
        hub.add_repo(f"acme/{name}", {"a": "b"}, private=private)
    keys = {"turned": {"visibility": "public"}, "allowed": {"public_records": True}, "disk": {"path": "../disk"}}
    names = ("open", "closed", "turned", "allowed", "disk", "unknown", "removed")

    def about(name):
        text, repo = f"said-of-{name}", f"acme/{name}"
        evidence = TaskEvidence(baseline=(CommandRun("verify", text, 1, 1, text),))
        reasons, need = (Reason("held", text, text),), Need(name, "repo-unreadable", text, repo, f"../disk#loop/{text}")
        done = task(name, "held", name, title=text, text=text, reasons=reasons, evidence=evidence)
        events = (Event("reported", key=f"findings/{text}.md"), Event("opened", repo, name, f"{hub.url}/{text}"))
        fields = {"summary": text, "errors": (text,), "reason": f"{text}!", "events": events, "needs_you": (need,)}
        return run(names.index(name), replace(done, url=f"{hub.url}/{repo}/pull/1"), **fields), need

    records, needs = zip(*map(about, names), strict=True)
    needs += (Need("job:polish", "self-paused", "said-of-fleet"),)
    repos = [{"name": name} | keys.get(name, {}) for name in names[:-1]]
    old = {"loop": "polish", "started": "2026-03-10T01:00:00Z", "status": "success", "summary": "said-of-old"}
    old |= {"pr_urls": ["https://github.com/acme/closed/blob/main/said-of-old"], "repos_touched": ["a (said-of-old)"]}
    write_files(fleet.folder, files_of(records, repos=repos, needs=needs))
    write_files(fleet.folder, {"runs/20260310T010000Z-polish.json": old, "KILLSWITCH": "said-of-stop"})

    def quoted(page):
        return set(re.findall(r"said-of-(\w+)", page))

    assert quoted(page_of(fleet)) == {*names, "fleet", "old", "stop"}
    assert quoted(page := page_of(fleet, "--public")) == {"open", "allowed"}
    assert (f'href="{hub.url}/acme/closed/pull/1"' in page, "loops resume polish" in page) == (True, True)
    fleet.env["LOOPS_GITHUB_TOKEN"] = "expired"
    assert quoted(page_of(fleet, "--public")) == {"allowed"}
