"""The polish job from end to end, on the local forge."""

import pytest

from loop_engine.model.times import parse_time
from loop_engine.run.validate import validate
from rig.fleet import BACKLOG, GOOD_EDIT, codes, outcomes

THREE_ITEMS = {BACKLOG: "- [ ] First\n- [ ] Second\n- [ ] Third\n"}
ONE_FILE_EACH = "touch $(grep -xE 'First|Second|Third').txt"


def test_an_item_becomes_one_verified_merged_recorded_commit(fleet):
    shop = fleet.add_repo(files={BACKLOG: "# List\r\n\r\n1. [X] Old\r\n2. [ ] Renew the value\r\n3. [ ] Later\r\n"})
    fleet.add_job(f"{GOOD_EDIT}; printf 'def test_a(): ...\\n' > test_a.py; echo I did it", timezone="Asia/Tokyo")
    remote = fleet.add_remote()
    record = fleet.run(now="2026-06-01T20:00Z")

    assert shop.subjects() == ["Renew the value", "The owner's edit"]
    assert (shop.read("value.txt"), shop.branches) == ("new\n", [])
    assert (
        shop.read(BACKLOG) == "# List\r\n\r\n1. [X] Old\r\n2. [x] Renew the value (done 2026-06-02)\r\n3. [ ] Later\r\n"
    )
    counts = [record[key] for key in ("status", "prs_opened", "prs_merged", "tests_added", "repos_touched")]
    assert counts == ["success", 1, 1, 1, ["shop"]]
    assert record["usage"] == {"agent_calls": 1, "tokens": 0, "usd": 0}
    assert record["started"].startswith("2026-06-01T20:00")
    assert "run_url" not in record
    [task] = record["tasks"]
    assert (task["text"], task["evidence"]["verified"]) == ("I did it", True)
    assert fleet.records == [record]
    assert (remote.head, fleet.control.git("status", "-s")) == (fleet.control.head, "")
    assert not fleet.state["changes"]
    assert "claim" not in fleet.state["loops"]["polish"]
    assert validate(fleet.folder, parse_time("2026-06-02")) == []
    assert list((fleet.root / "tmp").iterdir()) == []


def test_an_idle_run_calls_no_agent_and_is_recorded_with_the_reason(fleet):
    fleet.add_repo("done", {BACKLOG: "- [x] Done\n"})
    fleet.add_repo("bare", {BACKLOG: None})
    fleet.add_job()
    lines = fleet.loops("run", "polish").stdout.splitlines()
    [record] = fleet.records
    assert (record["status"], record["reason"], record["usage"]["agent_calls"]) == ("skipped", "idle", 0)
    assert record["summary"] == f"acme/done: {BACKLOG} has no open item. acme/bare: it has no {BACKLOG}."
    assert lines[-1].startswith("polish: 0/0 tasks done, duration ")
    assert lines[-1].endswith("errors 0, skipped 0, result skipped (idle)")


def test_two_runs_in_one_second_keep_two_records(fleet):
    fleet.add_job()
    assert len({fleet.run(now="2026-06-01T20:00Z")["id"] for _ in range(2)}) == len(fleet.records) == 2


def test_the_cursor_walks_the_rotation_and_passes_over_repos_with_no_work(fleet):
    for name in "abcd":
        fleet.add_repo(name, {BACKLOG: ""} if name == "b" else THREE_ITEMS)
    fleet.registry["rotation"] = {"order": ["A", "b", "Acme/c", "d"]}
    fleet.add_job(ONE_FILE_EACH)
    fleet.add_job(ONE_FILE_EACH, name="second", limits={"tasks": 1})
    assert (outcomes(fleet.run()), fleet.state["rotation_cursor"]) == ([("a", "merged"), ("c", "merged")], 3)
    assert (outcomes(fleet.run()), fleet.state["rotation_cursor"]) == ([("d", "merged"), ("a", "merged")], 1)
    assert outcomes(fleet.run("--repo", "ACME/D")) == [("d", "merged")]
    assert outcomes(fleet.run(job="second")) == [("a", "merged")]
    assert (fleet.state["rotation_cursor"], fleet.state["loops"]["second"]["cursor"]) == (1, 1)


def test_the_prompt_has_the_skill_the_job_and_the_item_but_no_other_item(fleet):
    backlog = "- [ ] **A1**: Top\n  Its detail\n- [ ] Other item\n"
    shop = fleet.add_repo(files={BACKLOG: backlog, "AGENTS.md": "Use tabs"}, notes="Never call the bank")
    fleet.control.commit({"prompts/polish.md": "Be brief"})
    fleet.add_job("cat > prompt.txt", prompt="prompts/polish.md")
    fleet.run()
    prompt = shop.read("prompt.txt")
    assert prompt.startswith("# Build one change")
    for wanted in ("Be brief", "A1: Top", "Its detail", "sh check.sh", "Use tabs", "Never call the bank"):
        assert wanted in prompt
    assert "Other item" not in prompt


def test_an_item_with_an_open_change_gets_no_second_one_from_any_job(fleet):
    shop = fleet.add_repo(files={BACKLOG: "- [ ] **A1**: Renew\n"})
    fleet.add_job(merges=False)
    fleet.add_job(name="other")
    assert outcomes(fleet.run()) == [("shop", "open")]
    shop.commit({BACKLOG: "- [ ] **A1**: Renew, in other words\n"})
    assert fleet.run()["tasks"] == fleet.run(job="other")["tasks"] == []
    assert len(shop.branches) == 1


def test_an_item_whose_change_was_closed_is_offered_again_only_once_reworded(fleet):
    shop = fleet.add_repo()
    fleet.add_job(merges=False)
    fleet.run()
    shop.git("branch", "-D", *shop.branches)
    record = fleet.run()
    assert (record["prs_closed"], record["tasks"], fleet.run()["tasks"]) == (1, [], [])
    shop.commit({BACKLOG: "- [ ] Renew the value\n  but with care\n"})
    assert outcomes(fleet.run()) == [("shop", "open")]
    assert fleet.state["skips"] == {}


def test_an_item_that_used_up_its_attempts_lets_the_queue_move_on(fleet):
    shop = fleet.add_repo(files=THREE_ITEMS)
    fleet.add_job("if grep -qx First; then echo bad; else echo new; fi > value.txt")
    assert outcomes(fleet.run(expect=1)) == [("shop", "failed")]
    assert fleet.state["loops"]["polish"]["consecutive_failures"] == 1
    assert [task["title"] for task in fleet.run()["tasks"]] == ["Second"]
    assert shop.read(BACKLOG).startswith("- [ ] First\n- [x] Second")


def test_open_changes_count_toward_the_limit(fleet):
    shop = fleet.add_repo(files=THREE_ITEMS)
    fleet.add_job(ONE_FILE_EACH, merges=False, limits={"open_prs": 2})
    assert [len(fleet.run()["tasks"]) for _ in range(3)] == [1, 1, 0]
    assert (len(shop.branches), [need["code"] for need in fleet.needs]) == (2, ["open-prs"])


@pytest.mark.parametrize(
    ("backlog", "says"),
    [
        ("- [ ] **A1**: One (needs: A9)\n- [ ] Free\n", "needs A9"),
        ("- [ ] **A1**: One (needs: A2)\n- [ ] **A2**: Two (needs: a1)\n- [ ] Free\n", "A1 -> A2 -> A1"),
    ],
)
def test_needs_that_can_never_be_met_are_named_and_block_nothing_else(fleet, backlog, says):
    fleet.add_repo(files={BACKLOG: backlog})
    fleet.add_job()
    record = fleet.run()
    assert [task["title"] for task in record["tasks"]] == ["Free"]
    assert says in record["needs_you"][0]["text"]


def test_an_item_waits_for_those_it_needs(fleet):
    fleet.add_repo(files={BACKLOG: "- [ ] **A2**: Two (needs: A1)\n- [ ] **A1**: One\n"})
    fleet.add_job("date +%N > value.txt")
    assert [fleet.run()["tasks"][0]["title"] for _ in range(2)] == ["A1: One", "A2: Two"]


@pytest.mark.parametrize(
    ("job", "worked"),
    [
        ({}, ["plain", "public"]),
        ({"repos": "public"}, ["public"]),
        ({"worked_by": "zai"}, ["zai"]),
        ({"repos": ["none", "owned", "zai", "frozen", "upkeep", "archived"]}, ["none", "owned"]),
    ],
)
def test_roles_and_lanes_are_enforced(fleet, job, worked):
    for name, keys in {
        "plain": {},
        "public": {"visibility": "public", "worked_by": "Claude"},
        "none": {"worked_by": "none"},
        "zai": {"worked_by": "zai"},
        "owned": {"role": "cloud-owned"},
        "frozen": {"role": "read-only"},
        "upkeep": {"role": "maintenance-only"},
        "archived": {"is_archived": True},
    }.items():
        fleet.add_repo(name, **keys)
    fleet.add_job(limits={"tasks": 10}, **job)
    assert [task["repo"] for task in fleet.run("--dry-run")["tasks"]] == [f"acme/{name}" for name in worked]
    assert "may not work in acme/frozen" in fleet.loops("run", "polish", "--repo", "frozen", expect=2).stderr


def test_a_job_that_may_not_write_calls_no_agent(fleet):
    shop = fleet.add_repo()
    fleet.add_job(writes_prs=False)
    record = fleet.run()
    assert (record["usage"]["agent_calls"], shop.branches) == (0, [])
    assert "writes_prs" in record["summary"]


def test_a_dry_run_shows_effects_and_tasks_and_writes_nothing(fleet):
    shop = fleet.add_repo(files=THREE_ITEMS)
    fleet.add_job(ONE_FILE_EACH, merges=False)
    fleet.run()
    fleet.add_job(ONE_FILE_EACH, merges=True)
    before = fleet.control.head, shop.git("show-ref")
    shown = fleet.run("--dry-run")
    assert ([effect["kind"] for effect in shown["effects"]], shown["tasks"][0]["title"]) == (["merge"], "Second")
    assert (fleet.control.head, shop.git("show-ref")) == before


def test_an_unreadable_repo_costs_only_itself_and_is_raised_once(fleet):
    fleet.add_repo("empty", dict.fromkeys(["value.txt", "check.sh", BACKLOG]))
    fleet.add_repo("trunk", default_branch="trunk")
    fleet.repos.append({"owner": "acme", "name": "gone", "path": "../nowhere"})
    fleet.add_job()
    record = fleet.run()
    assert (record["status"], outcomes(record), len(record["errors"])) == ("partial", [("trunk", "merged")], 2)
    assert (len(record["needs_you"]), fleet.run()["needs_you"], len(fleet.needs)) == (2, [], 2)
    del fleet.repos[2]
    fleet.save()
    fleet.run()
    assert [need["repo"] for need in fleet.needs] == ["acme/empty"]


@pytest.mark.parametrize("committed", [True, False])
def test_a_killswitch_stops_everything_but_the_record(fleet, committed):
    shop = fleet.add_repo()
    fleet.add_job()
    fleet.add_remote().commit({"KILLSWITCH": ""}) if committed else (fleet.folder / "KILLSWITCH").touch()
    record = fleet.run()
    assert (record["status"], record["reason"], record["tasks"], shop.branches) == ("skipped", "halted", [], [])


def test_runs_use_the_committed_files_and_say_so(fleet):
    fleet.add_repo()
    fleet.add_job(merges=False)
    path = fleet.folder / "schedule.json"
    path.write_text(path.read_text().replace('"merges": false', '"merges": true'))
    assert "commit-state" in fleet.loops("run", "polish").stderr
    assert codes(fleet.records[0]) == ["no-merge-right"]


@pytest.mark.parametrize(
    ("keys", "name", "says"),
    [
        ({}, "polsh", "Did you mean polish?"),
        ({"steps": ["inspect", "judge"]}, "polish", "nothing to judge"),
        ({"schedule": "soon"}, "polish", "$.loops[0].schedule"),
    ],
)
def test_a_run_that_cannot_start_exits_2_with_the_cause(fleet, keys, name, says):
    fleet.add_job(**keys)
    done = fleet.loops("run", name, "--json", expect=2)
    assert (done.stdout, fleet.records) == ("", [])
    assert says in done.stderr


def test_a_job_without_a_source_says_how_to_convert(fleet):
    fleet.jobs["old"] = {"name": "old", "schedule": "45 1 * * *", "agent": "claude-cloud"}
    fleet.save()
    assert "loops init --from" in fleet.loops("run", "old", expect=2).stderr
    assert "loops init --from" in fleet.loops("tick").stderr
    assert fleet.records == []


def test_text_from_a_repo_stays_text(fleet):
    title = "$(touch pwned) `id` \x1b[2J ##[error]x"
    shop = fleet.add_repo(files={BACKLOG: f"- [ ] {title}\n"})
    fleet.add_job()
    done = fleet.loops("run", "polish")
    assert shop.subjects()[0].startswith("$(touch pwned) `id`")
    assert not list(fleet.root.rglob("pwned"))
    assert "\x1b" not in done.stdout + done.stderr
    assert "##[" not in done.stdout + done.stderr
