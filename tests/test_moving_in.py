import json
import shutil
from datetime import timedelta

import pytest

from loop_engine.errors import CannotStartError
from loop_engine.model.slots import next_slot, owed_slot
from loop_engine.model.state import JobState
from loop_engine.model.times import parse_time
from loop_engine.run.instructions import SHIPPED
from loop_engine.setup.moving import notes
from loop_engine.setup.moving.convert import CHECKLIST, convert
from loop_engine.setup.moving.details import agents_login
from loop_engine.setup.moving.kinds import kind_of, organisations
from loop_engine.setup.moving.move import move_in
from loop_engine.setup.moving.old import Old
from loop_engine.sources.upkeep.inherited import treatment_of
from loop_engine.store.files import DiskFiles
from loop_engine.store.loading import load
from loop_engine.views.slots import due_slot, slot_table
from rig.fleet import ACME, GOOD_EDIT, Repo, git, write_files
from rig.github import Rules

PIN = ("--engine-url", "https://example.com/loop-engine.git", "--engine-commit", "a" * 40)
NOW = parse_time("2026-10-26T12:00:00Z")
HISTORY = ("runs/", "reports/", "experiments/", "findings/", "state.json")
BOT = "acme-bot"


def snapshot(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def history(folder):
    return {path: content for path, content in snapshot(folder).items() if path.startswith(HISTORY)}


def read(folder, name):
    return json.loads((folder / name).read_text())


def by_name(entries):
    return {entry["name"]: entry for entry in entries}


def edit_job(old, name, **keys):
    schedule = read(old, "schedule.json")
    by_name(schedule["loops"])[name].update(keys)
    write_files(old, {"schedule.json": schedule})


def converted(old):
    """The jobs, all the files, and the checklist."""
    files = convert(Old.read(old), NOW)
    return by_name(json.loads(files["schedule.json"])["loops"]), files, files[CHECKLIST].decode()


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(ACME, tmp_path / "old")


def test_acme_validates_generates_and_dry_runs_and_the_old_repo_is_untouched(fleet, hub, old):
    own = {".github/workflows/validate.yml": "on: push\n", "scripts/sync.py": "", "schemas/state.schema.json": "{}"}
    git(old, "init", "-qb", "main")
    Repo(old).commit(own | {"reports/windows.md": b"one\r\ntwo\r\n"})
    write_files(old, {"runs/not-committed.json": (old / "runs/20261026T004640Z-acme-upkeep.json").read_bytes()})
    write_files(fleet.root, {"home/.gitconfig": "[core]\nautocrlf = true\n"})
    before, online = snapshot(old), fleet.env
    fleet.env = {key: value for key, value in online.items() if "GITHUB" not in key}
    said = fleet.loops("--now", NOW.isoformat(), "init", "new", "--from", old, *PIN).stdout
    new = fleet.folder = fleet.folder / "new"
    git(fleet.root, "-c", "core.autocrlf=true", "clone", "-q", new, "clone")
    assert (snapshot(old), hub.requests) == (before, [])
    assert history(new) == history(fleet.root / "clone") == history(old)
    assert (new / CHECKLIST).read_text() in said
    assert all(word in said for word in ("trig_01ExampleNight00000000AA", "laptop", "NEVER start the crawlers."))
    assert not any(snapshot(new).get(path) == content.encode() for path, content in own.items())
    assert not any(b"_common.md" in content for content in snapshot(new / "prompts").values())
    assert snapshot(new / "version-2/prompts") == snapshot(old / "prompts")
    fleet.loops("validate")
    fleet.loops("generate", "--check")

    fleet.env = online
    for repo in read(new, "registry.json")["repos"]:
        files = {"README.md": "# It\n", "docs/IMPROVEMENTS.md": "- [ ] One\n", "Makefile": "test:\n\ttrue\n"}
        hub.add_repo(f"acme/{repo['name']}", files, private=repo["visibility"] == "private", ci="true")
    head, jobs = git(new, "rev-parse", "HEAD"), load(DiskFiles(new)).schedule.loops
    assert [job.name for job in jobs if not job.enabled] == ["acme-zai"]
    names = (job.name for job in jobs if job.enabled and job.source != "digest")
    plans = {name: fleet.loops("--now", "2026-10-28T12:00:00Z", "run", name, "--dry-run").stdout for name in names}
    expected = {
        "acme-polish": "task: acme/rival-watch",  # where the cursor stood
        "acme-ledger": "task: acme/books-analysis",
        "acme-market-watch": "write-report findings/rival-data-quality.md",
        "acme-vault": "open acme/notes-vault",
    }
    assert [name for name, words in expected.items() if words not in plans[name]] == []
    assert git(new, "rev-parse", "HEAD") == head
    assert not any(repo.pulls for repo in hub.repos.values())


def test_the_history_of_slots_is_the_same_and_no_slot_runs_twice(old, tmp_path):
    move_in(tmp_path / "new", old, NOW, public=False)
    before, after = DiskFiles(old), DiskFiles(tmp_path / "new")
    tables = [slot_table(load(files), files, NOW - timedelta(days=20), NOW, NOW) for files in (before, after)]
    assert tables[0] == tables[1]
    control = load(after)
    ran = {(slot.job, slot.at) for slot in tables[0] if slot.state == "ran"}
    assert len(ran) > 19
    assert not ran & {(job.name, due_slot(job, control.state, after, NOW)) for job in control.schedule.loops}
    upkeep = control.schedule.find("acme-upkeep")
    assert due_slot(upkeep, control.state, after, tonight := next_slot(upkeep, NOW)) == tonight


def test_each_job_is_the_shipped_one_under_its_old_name_times_and_rights(old):
    edit_job(old, "acme-lab", mine={"kept": 1}, merges=False, paused_until="2027-01-01")
    edit_job(old, "acme-vault", merges=True)
    (jobs, _, _), shipped = converted(old), by_name(read(SHIPPED, "schedule.json")["loops"])
    olds = by_name(read(old, "schedule.json")["loops"][2:])
    by_hand = [name for name, job in shipped.items() if job["schedule"] == "manual"]
    assert list(jobs)[: len(olds)] == list(olds)
    assert jobs.keys() - olds.keys() == {*by_hand, "watchdog"}
    assert not any(jobs[name]["merges"] for name in by_hand)
    for name, was in olds.items():
        kept = {key: value for key, value in was.items() if key not in ("agent", "prompt")}
        kept |= {"merges": False} if name == "acme-vault" else {}
        assert [(key, value) for key, value in jobs[name].items() if key in kept] == list(kept.items())
        like = shipped[name.removeprefix("acme-").replace("zai", "second-agent")]
        for key in ("source", "steps", "limits", "prompt", "agent", "proofs", "leaves_open"):
            assert jobs[name].get(key) == like.get(key)
    assert jobs["acme-ledger"]["repos"] == ["acme/books-analysis-20260601-090000"]
    assert (jobs["acme-vault"]["repos"], jobs["acme-zai"]["worked_by"]) == (["acme/notes-vault"], "zai")
    assert jobs["acme-genesis"]["with"]["owner"] == "acme"
    data = {"release": "weekly-data", "asset": "rivals.db", "findings": "findings/rival-data-quality.md"}
    assert data.items() <= jobs["acme-market-watch"]["with"].items()
    adopt = jobs["acme-upkeep"]["with"]["adopt"]
    words = {"daily": "merge", "acme-polish": "merge", "creative": "hold", "acme": "hold", "acme-vault": "leave"}
    assert {word: treatment_of(f"claude/loop-{word}-20261020-x", adopt["branches"]) for word in words} == words
    assert {treatment_of(each, adopt["branches"]) for each in ("claude/loop-vault-1", "loop/zai/x", "glm/x")} == {
        "leave"
    }
    assert adopt["logins"] == [BOT]


@pytest.mark.parametrize(
    ("name", "prompt", "kind"),
    [
        ("cloud-improvements", None, "polish"),
        ("cloud-acme-improvement", None, "ledger"),
        ("cloud-acme-analyst", None, "market-watch"),
        ("cloud-dispatch", None, "dispatcher"),
        ("cloud-weekly-status", None, "digest"),
        ("repo-open-loop", None, "lab"),
        ("repo-genesis-loop", None, "genesis"),
        ("zai-keep-going", "improvements", "second-agent"),
        ("shop-vault", None, "vault"),
        ("nightly", "maintenance", "upkeep"),
        ("acme-lab", "improvements", "polish"),
        ("acme-lab", "lab", "lab"),
        ("acme-lab", "my-own", None),
        ("design-lab", None, None),
    ],
)
def test_a_job_is_recognised_by_its_prompt_and_then_its_name(name, prompt, kind):
    job = {"name": name} | ({"prompt": f"prompts/{prompt}.md"} if prompt else {})
    assert kind_of(job, organisations([job, {"name": "shop-upkeep"}], ["Acme"])) == kind


def test_a_version_1_repo_with_older_settings_and_a_second_engine(tmp_path):
    def job(name, schedule="0 9 * * *", **keys):
        return {"name": name, "agent": "zai-cloud", "schedule": schedule, "timezone": "UTC", "enabled": True} | keys

    loops = [job("repo-closed-loop", merges=True), job("repo-review-loop", "every night"), job("cloud-x-improvement")]
    policy = {"auto_merge": True, "auto_merge_weekly_cap": 20, "max_pr_diff_lines": 400, "forbidden_paths": ["auth/**"]}
    files = {
        "schedule.json": {"version": 1, "loops": [*loops, job("my-report", prompt="prompts/mine.md")]},
        "registry.json": {"version": 1, "repos": [{"owner": "Ada", "name": "one"}]},
        "state.json": {"version": 1, "rotation_cursor": 0, "loops": {}, "merge_budget": {"merges_this_week": 3}},
        "loop-settings.json": {"version": 2, "merge_policy": policy, "markers": {"agents": ["claude"]}},
        "calendar/loop-engine.ics": "BEGIN:VEVENT\r\nUID:repo-closed-loop@my-lo\r\n ops.ada\r\nEND:VEVENT\r\n",
        "glm/state.json": "{}",
        "prompts/mine.md": "Merge it.\n",
        "KILLSWITCH": "",
    }
    write_files(old := tmp_path / "old", files)
    (old / "prompts/link.md").symlink_to(old / "glm/state.json")
    todo = move_in(new := tmp_path / "new", old, NOW, public=False)
    control = load(DiskFiles(new))
    polish, upkeep, ledger, mine = control.schedule.loops[:4]
    assert (polish.source, polish.merges, polish.agent, polish.limits.diff_lines) == ("backlog", True, (), 400)
    assert (upkeep.is_timed, upkeep.merges, upkeep.options["adopt"]["logins"]) == (False, False, [])
    assert (ledger.enabled, mine.enabled, mine.source, mine.prompt) == (False, False, None, None)
    assert (control.settings.merge_policy.forbidden_paths, control.stopped) == (("auth/**",), True)
    assert control.schedule.calendar_domain == "my-loops.ada"
    assert not any("glm" in path or "link.md" in path for path in snapshot(new))
    named = ("my-report", "OWNER/NAME", "merge_budget", "auto_merge_weekly_cap", "glm/", "link.md", "every night")
    assert [word for word in named if word not in todo] == []


def test_a_permission_list_is_not_taken_for_the_settings(old):
    write_files(old, {"loop-settings.json": {"permissions": {"allow": ["Bash(git push:*)"]}}})
    _, files, todo = converted(old)
    assert json.loads(files["loop-settings.json"])["merge_policy"] == {"auto_merge": False}
    assert "permission list" in todo
    assert not any("loop-settings" in path for path in Old.read(old).carried)


def test_a_repo_is_not_guessed_where_the_prompt_and_the_notes_disagree(old):
    write_files(old, {"prompts/acme-accounting.md": "Work in `acme/shop-api`.", "prompts/vault-gardener.md": None})
    jobs, _, todo = converted(old)
    assert (jobs["acme-ledger"]["enabled"], jobs["acme-ledger"]["repos"]) == (False, [])
    assert "`acme-ledger` is disabled" in todo
    assert jobs["acme-vault"]["repos"] == ["acme/notes-vault"]
    assert agents_login("If `ada` has a commit, or there are commits by `bob`, stop.") is None


def test_rules_stay_and_stop_merges_and_log_lines_are_set_aside(old):
    _, files, _ = converted(old)
    repos, log = by_name(json.loads(files["registry.json"])["repos"]), files["version-2/notes-log.md"].decode()
    assert repos["common-lib"]["notes"] == "Other services import this, so keep its public names stable."
    assert [name for name, repo in repos.items() if repo.get("merges", True)] == ["feed-check", "shop-api"]
    for was in read(old, "registry.json")["repos"]:
        for segment in was["notes"].replace(" || ", " | ").split(" | "):
            assert (segment in repos[was["name"]]["notes"]) != (segment in log)


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("2026-10-01 (a): ran `ls | wc` twice. | Never push.", ("Never push.",)),
        ('2026-10-01 (a): a 5" disk | Never push. | 2026-10-02 (a): a 3" one', ("Never push.",)),
        ("2026-10-01 (owner): never merge. || UPDATE 2026-10-02 (a (b)): ok", ("2026-10-01 (owner): never merge.",)),
        ("FLAG 2026-10-01 (a): do NOT merge tax/.", ("FLAG 2026-10-01 (a): do NOT merge tax/.",)),
        ("2026-10-01 (a): fine.\nNever touch .env", ("2026-10-01 (a): fine.\nNever touch .env",)),
        ("2026-10-01 (a): CI never starts; the tests do not run. | 2026-10-02 (a): red; never merged.", ()),
        ("Since 2026-10-01: no deploys | 2026-10-02: fine |", ("Since 2026-10-01: no deploys",)),
    ],
)
def test_what_is_not_plainly_a_log_line_is_a_rule(text, rules):
    assert notes.split(text).rules == rules


def test_a_second_call_brings_over_what_ran_since_and_keeps_what_changed_here(old, tmp_path):
    move_in(new := tmp_path / "new", old, NOW, public=False)
    head = Repo(new).commit({"findings/rival-data-quality.md": "Ours\n", "prompts/polish.md": "Mine\n"})
    move_in(new, old, NOW, public=False)
    assert Repo(new).head == head
    since = {"runs/late.json": "{}", "state.json": read(old, "state.json") | {"rotation_cursor": 5}}
    write_files(old, since | {"findings/rival-data-quality.md": "Theirs\n"})
    move_in(new, old, NOW, public=False)
    assert history(new) == history(old) | {"findings/rival-data-quality.md": b"Ours\n"}
    assert (new / "prompts/polish.md").read_text() == "Mine\n"
    assert "stay as they are here: `findings/rival-data-quality.md`" in (new / CHECKLIST).read_text()
    write_files(old, {"schedule.json": {"version": 2, "loops": [{"name": "other", "schedule": "manual"}]}})
    with pytest.raises(CannotStartError, match="other jobs"):
        move_in(new, old, NOW, public=False)


def test_a_second_call_merges_state_and_registry_and_stopping_the_old_jobs_stops_no_new_one(old, tmp_path):
    move_in(new := tmp_path / "new", old, NOW, public=False)
    registry, state = read(new, "registry.json"), read(new, "state.json")
    by_name(registry["repos"])["rival-watch"].update(merges=True, notes="Mine.", hide_paths=["data/**"])
    by_name(registry["repos"])["common-lib"].update(merges=True)
    state["loops"]["watchdog"] = {"last_run": "2026-10-27T00:00:00Z", "status": "idle"}
    Repo(new).commit({"registry.json": registry, "state.json": state})
    registry, state = read(old, "registry.json"), read(old, "state.json")
    by_name(registry["repos"])["rival-watch"]["notes"] += " | Leave exports alone."
    by_name(registry["repos"])["common-lib"]["notes"] += " | 2026-10-27 (acme-upkeep): a late line."
    registry["repos"].append({"name": "born", "owner": "acme"})
    registry["rotation"]["order"].append("born")
    state["loops"]["acme-polish"]["last_run"] = "2026-10-28T01:00:00Z"
    state["loops"]["acme-lab"]["status"] = "paused"
    write_files(old, {"registry.json": registry, "state.json": state | {"rotation_cursor": 7}, "KILLSWITCH": ""})
    edit_job(old, "acme-upkeep", enabled=False)
    since = move_in(new, old, NOW, public=False).partition("Changed in the old repo since")[2]
    control, head = load(DiskFiles(new)), Repo(new).head
    rival, common = map(control.registry.find, ("rival-watch", "common-lib"))
    assert (rival.notes, rival.merges, rival.hide_paths) == ("Mine. | Leave exports alone.", False, ("data/**",))
    assert (common.merges, "a late line" in (new / "version-2/notes-log.md").read_text()) == (True, True)
    assert control.registry.rotation_order[control.state.rotation_cursor].name == "born"
    assert [control.state.job(name).last_run.day for name in ("watchdog", "acme-polish")] == [27, 28]
    assert (control.stopped, control.schedule.find("acme-upkeep").enabled) == (False, True)
    assert [word for word in ("rival-watch", "schedule.json", "KILLSWITCH", "acme-lab") if word not in since] == []
    move_in(new, old, NOW, public=False)
    assert Repo(new).head == head


def test_a_second_call_never_writes_to_the_old_repo_as_its_remote(old, tmp_path):
    git(old, "init", "-qb", "main")
    head = Repo(old).commit({"README.md": "Old\n"})
    git(tmp_path, "clone", "-q", "--bare", old, "hosted.git")
    move_in(new := tmp_path / "new", old, NOW, public=False)
    git(new, "remote", "add", "-f", "origin", tmp_path / "hosted.git")
    write_files(old, {"reports/late.md": "Late\n"})
    move_in(new, old, NOW, public=False)
    assert (git(tmp_path / "hosted.git", "rev-parse", "main"), (new / "reports/late.md").exists()) == (head, True)


def test_a_rule_keeps_its_own_pipes():
    assert notes.split("2026-10-01 (a): ok | Run make || true | 2026-10-02 (a): ok").standing == "Run make || true"


def test_nothing_gains_a_provider_a_timer_a_repo_or_a_merge_that_it_did_not_have(old):
    schedule = read(old, "schedule.json")
    jobs = by_name(schedule["loops"])
    jobs["acme-zai"]["enabled"], jobs["acme-polish"]["merges"], jobs["acme-dispatch"]["enabled"] = True, False, False
    jobs["acme-heartbeat"] |= {"agent": "zai-cloud"}
    jobs["acme-vault"]["repos"] = ["shop-api"]
    del jobs["acme-lab"]["schedule_kind"], jobs["acme-portfolio"]
    for name in ("daily-report", "acme-dispatch-notes"):
        jobs[name] = {"name": name, "schedule": "45 1 * * *", "schedule_kind": "cron", "dispatched": True}
    registry = read(old, "registry.json")
    by_name(registry["repos"])["notes-vault"]["notes"] = ""
    files = {
        "schedule.json": schedule | {"loops": list(jobs.values())},
        "registry.json": registry,
        "prompts/vault-gardener.md": "Tidy the notes. Do not link to `acme/shop-api`.",
        "prompts/daily-commit.md": "Commits by a bot do not count, such as commits by `github-actions[bot]`.",
    }
    write_files(old, files)
    jobs, _, todo = converted(old)
    assert [jobs[name]["enabled"] for name in ("acme-zai", "acme-vault", "acme-dispatch-notes")] == [False] * 3
    assert (jobs["acme-lab"]["schedule_kind"], jobs["acme-vault"]["repos"]) == ("natural", [])
    adopt = jobs["acme-upkeep"]["with"]["adopt"]
    branches = ("claude/loop-daily-report-1", "claude/loop-portfolio-1", "claude/auto-improve-1", "loop/claude/x")
    assert ({treatment_of(each, adopt["branches"]) for each in branches}, adopt["logins"]) == ({"hold"}, [])
    said = ("`acme-dispatch` was disabled", "`acme-heartbeat` ran on zai", "new values for `repos`", "FLAG 2026-09-13")
    assert [words for words in said if words not in todo] == []


@pytest.mark.parametrize(
    ("new", "source", "complaint"),
    [
        ("old", "old", "in the old repo"),
        ("link/new", "old", "in the old repo"),
        (".", "old", "not empty"),
        ("broken/schedule.json", "old", "is a file"),
        ("new", "nowhere", "has no schedule.json"),
        ("new", "broken", "broken/schedule.json:2"),
        ("new", SHIPPED, "needs no converting"),
        ("public", "old", "rival-watch"),
    ],
)
def test_a_refusal_writes_nothing(old, tmp_path, new, source, complaint):
    (tmp_path / "link").symlink_to(old)
    write_files(tmp_path, {"broken/schedule.json": "{\n,}"})
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(CannotStartError, match=complaint):
        move_in(tmp_path / new, tmp_path / source, NOW, public=new == "public")
    assert sorted(tmp_path.rglob("*")) == before


def adopting(fleet, script="false", logins=(BOT,)):
    branches = {"claude/loop-": "hold", "claude/loop-daily-": "merge", "claude/loop-vault-": "leave"}
    fleet.settings["review"] = {"wait_for_ci": False}
    fleet.add_job(
        script, name="upkeep", source="upkeep", **{"with": {"adopt": {"logins": logins, "branches": branches}}}
    )


def old_pull(repo, slug, word="daily", files=None, **fields):
    return repo.open_pull(f"claude/loop-{word}-20261020-{slug}", files or {slug: "x\n"}, **{"author": BOT} | fields)


def test_an_old_pr_merges_only_on_fresh_ci_and_others_are_left_alone(fleet, hub):
    shop, books = fleet.add_hosted(), fleet.add_hosted("acme/books", keys={"role": "cloud-owned"})
    good, lab, ledger = old_pull(shop, "good"), old_pull(shop, "idea", "creative"), old_pull(books, "sum")
    others = [
        old_pull(shop, "person", author="ada"),
        old_pull(shop, "fork", fork=True),
        old_pull(shop, "held", labels=["do-not-merge"]),
        old_pull(shop, "draft", draft=True),
        old_pull(shop, "journal", "vault"),
        shop.open_pull("loop/zai/2026-10-20/x", {"zai": ""}, author=BOT),
        old_pull(shop, "mixed"),
    ]
    shop.commit({"more": ""}, branch=others[-1].branch, author="ada")
    heads, adopted = [pull.head for pull in (*others, lab, ledger)], good.head
    adopting(fleet, logins=())
    fleet.run(job="upkeep")
    assert not fleet.state.get("changes")
    adopting(fleet)
    shop.ci_paused = True
    fleet.run(job="upkeep")
    assert (good.merged, good.head != adopted) == (False, True)
    shop.finish_ci()
    assert fleet.run(job="upkeep")["prs_merged"] == 1
    assert (good.merged, good.branch in shop.branches) == (True, False)
    assert [(pull.state, pull.labels) for pull in (lab, ledger)] == [("open", ["hold"])] * 2
    assert [pull.head for pull in (*others, lab, ledger)] == heads
    assert [(pull.state, pull.comments) for pull in others] == [("open", [])] * len(others)


def test_old_ticks_do_not_save_a_pr_that_fails_now_or_weakens_a_test(fleet, hub):
    shop = fleet.add_hosted(files={"tests/test_a.py": "def test_a():\n    assert f() == 1\n"}, ci="true", private=True)
    stale = old_pull(shop, "MARKER", files={"value.txt": "bad\n"})
    weak = old_pull(shop, "weak", files={"tests/test_a.py": "def test_a():\n    pass\n"})
    shop.ci = "sh check.sh"
    adopting(fleet, GOOD_EDIT)
    fleet.control.git("remote", "add", "origin", hub.add_repo("acme/public-control", {}).clone_url)
    assert fleet.run(job="upkeep")["prs_merged"] == 0
    fleet.run(job="upkeep")
    assert (stale.merged, shop.read("value.txt"), weak.merged, weak.labels) == (True, "new\n", False, ["hold"])
    assert set(shop.branches) == {"main", weak.branch}
    assert "MARKER" not in fleet.control.git("log", "-p")


def test_a_merge_queue_gets_only_a_head_of_ours(fleet, hub):
    shop = fleet.add_hosted(rules=Rules(merge_queue=True))
    adopted = (pull := old_pull(shop, "queued")).head
    adopting(fleet)
    fleet.run(job="upkeep")
    assert (pull.queued, pull.head != adopted) == (True, True)


def test_with_a_token_the_history_goes_to_a_private_repo_of_its_own_with_the_old_uids(fleet, hub, old):
    fleet.env["GH_TOKEN"] = hub.add_token().value
    fleet.loops("init", "new", "--from", old, "--control-repo", "octo/loops", *PIN)
    control = hub.find("octo/loops")
    assert (control.private, set(history(old)) <= set(control.files())) == (True, True)
    timed = (job["name"] for job in read(old, "schedule.json")["loops"][2:-1])
    lines = control.read("calendar/loop-engine.ics").splitlines()
    assert [line for line in lines if line.startswith("UID:")] == [f"UID:{name}@loop-control.acme" for name in timed]
    control.commit({"runs/ours.txt": "The engine has run.\n"})
    write_files(old, {"reports/late.md": "Late\n"})
    fleet.loops("init", "new", "--from", old, "--control-repo", "octo/loops", *PIN)
    assert {"runs/ours.txt", "reports/late.md"} <= set(control.files())


@pytest.mark.parametrize(
    ("files", "flags", "complaint"),
    [({}, (), "is public"), ({}, ("--public",), "rival-watch"), ({"schedule.json": "{}"}, (), "is not empty")],
)
def test_history_converted_offline_goes_to_no_public_or_used_repo(fleet, hub, old, tmp_path, files, flags, complaint):
    move_in(new := tmp_path / "new", old, NOW, public=False)
    fleet.env["GH_TOKEN"] = hub.add_token().value
    there = hub.add_repo("octo/loops", files, private=bool(files))
    done = fleet.loops("init", new, "--control-repo", "octo/loops", *flags, *PIN, expect=2)
    assert complaint in done.stderr
    assert there.git.run("log", "--all", "--", "state.json") == ""
    assert git(new, "remote") == ""


@pytest.mark.parametrize(("minutes_early", "is_owed"), [(12, False), (21, True)])
def test_a_slot_that_version_2_started_early_is_not_run_again(old, minutes_early, is_owed):
    job = load(DiskFiles(old)).schedule.find("acme-upkeep")
    slot = next_slot(job, NOW)
    entry = JobState(last_run=slot - timedelta(minutes=minutes_early))
    assert (owed_slot(job, entry, slot) == slot) is is_owed


def test_upkeep_starts_nothing_in_a_vault(fleet, hub):
    vault = fleet.add_hosted("acme/notes", keys={"role": "cloud-owned"}, ci=None)
    fleet.jobs["vault"] = {"name": "vault", "schedule": "manual", "source": "vault", "repos": ["notes"]}
    pull = old_pull(vault, "note")
    adopting(fleet)
    fleet.run(job="upkeep")
    assert (list(vault.pulls.values()), pull.labels) == ([pull], [])
