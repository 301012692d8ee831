"""Files as people save them give the clean file's result, or a message that names the cause."""

import json
from dataclasses import replace
from datetime import UTC, date, datetime

import pytest

from loop_engine.errors import LoopError
from loop_engine.run.instructions import instructions_for
from loop_engine.run.validate import validate
from loop_engine.store.files import SCHEMA_OF, DiskFiles
from loop_engine.store.loading import load
from loop_engine.store.records import read_record
from loop_engine.store.repo import Store
from rig.fleet import Repo, write_files

NOW = datetime(2026, 6, 1, tzinfo=UTC)
RECORD, PROMPT = "runs/20260530T014500Z-polish.json", "prompts/polish.md"
JOB = {"name": "polish", "schedule": "45 1 * * *", "source": "backlog", "title": "Café", "prompt": PROMPT}
GRANT = {"job": "polish", "right": "merge", "repo": "acme/shop", "by": "ada", "ticket": "OPS-1"}
GRANT |= {"since": "2026-05-01T00:00:00Z", "until": "2026-07-01T02:00:00+02:00"}
CLEAN = {
    "schedule.json": {"version": 2, "loops": [JOB | {"paused_until": "2026-07-01"}]},
    "registry.json": {"version": 2, "repos": [{"owner": "acme", "name": "shop", "notes": "Café"}]},
    "loop-settings.json": {"version": 3, "limits": {"day": {"usd": 12.5}}},
    "state.json": {"version": 2, "loops": {"polish": {"status": "paused"}}, "grants": [GRANT], "mine": [None, 10**30]},
    RECORD: {"loop": "polish", "started": "2026-05-30T01:45:00Z", "ended": "2026-05-30T01:55:00Z", "status": "success"},
    PROMPT: "Keep the café tidy.\nSmall steps.\n",
}
WAYS = {
    "Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "old Mac": lambda text: text.replace("\n", "\r").encode(),
    "stray space": lambda text: f"\n{text}\n\n".replace("\n", " \t\n").encode(),
}


def saved(way):
    texts = {name: json.dumps(value, indent=2, ensure_ascii=False) for name, value in CLEAN.items()}
    return {name: WAYS[way](text) for name, text in (texts | {PROMPT: CLEAN[PROMPT]}).items()}


def problems_of(folder, contents):
    write_files(folder, CLEAN | contents)
    return [f"{problem.level}: {problem}" for problem in validate(folder, NOW)]


@pytest.mark.parametrize("way", WAYS)
def test_every_file_reads_the_same_however_it_is_saved(tmp_path, way):
    assert problems_of(tmp_path, saved(way) | {"KILLSWITCH": WAYS[way]("")}) == []
    files = DiskFiles(tmp_path)
    control = load(files)
    [job], [repo] = control.schedule.loops, control.registry.repos
    assert (job.title, job.paused_until, repo.notes) == ("Café", date(2026, 7, 1), "Café")
    assert (control.settings.limits.day.usd, control.state.job("polish").is_paused, control.stopped) == (
        12.5,
        True,
        True,
    )
    assert instructions_for(job, files, "build").endswith("\n\nKeep the café tidy.\nSmall steps.")
    assert read_record(files, RECORD).ended == datetime(2026, 5, 30, 1, 55, tzinfo=UTC)


@pytest.mark.parametrize("name", [" polish ", "Polish", "polish."])
def test_an_old_record_counts_for_its_job_however_the_name_is_typed(tmp_path, name):
    write_files(tmp_path, {RECORD: CLEAN[RECORD] | {"loop": name}})
    assert read_record(DiskFiles(tmp_path), RECORD).loop == "polish"


def test_a_whole_number_with_a_point_is_a_whole_number(tmp_path):
    assert problems_of(tmp_path, {"schedule.json": {"version": 2, "loops": [JOB | {"with": {"refill": 3.0}}]}}) == []
    assert repr(load(DiskFiles(tmp_path)).schedule.loops[0].options["refill"]) == "3"


@pytest.mark.parametrize(
    ("contents", "says"),
    [
        ({"KILLSWITCH.txt": ""}, "error: KILLSWITCH.txt: $: Only a file named exactly KILLSWITCH counts."),
        ({"kill-switch": ""}, "error: kill-switch: $: Only a file named exactly KILLSWITCH"),
        ({"KILLSWITCH/why.md": ""}, "Only a file named exactly KILLSWITCH"),
        ({PROMPT: "One\ncafé".encode("cp1252")}, f"warning: {PROMPT}:2: $: This is not UTF-8"),
        ({"state.json": '```json\n{"version": 2}\n```'}, "Line 1 has a Markdown code fence"),
        ({"state.json": {"rotation_cursor": "0"}}, '"0" is not a whole number. Remove the quotes.'),
        ({"state.json": {"loops": {"polish": {"status": None}}}}, 'null is not allowed here. Use one of "idle"'),
        ({"state.json": '{"a": 1, "a": 1}'}, 'Duplicate key "a"'),
    ],
)
def test_the_message_names_the_cause(tmp_path, contents, says):
    [problem] = problems_of(tmp_path, contents)
    assert says in problem


def test_settings_under_a_name_that_is_nearly_right_are_not_passed_over(tmp_path):
    assert problems_of(tmp_path, {"loop_settings.json": "{}", "KILLSWITCH.md": "How to stop it"}) == []
    (tmp_path / "loop-settings.json").unlink()
    [problem] = validate(tmp_path, NOW)
    assert (problem.level, problem.file) == ("error", "loop_settings.json")


def test_a_stop_under_the_wrong_name_is_not_committed_as_if_it_worked(fleet):
    fleet.add_job()
    head = fleet.control.head
    write_files(fleet.folder, {"KILLSWITCH.txt": "Stop"})
    assert "named exactly KILLSWITCH" in fleet.loops("commit-state", "-m", "Stop", expect=1).stderr
    assert fleet.control.head == head


@pytest.mark.parametrize("way", WAYS)
def test_a_write_keeps_the_state_valid_and_loses_nothing_of_the_owners(tmp_path, way):
    control = Repo.create(tmp_path / "control", saved(way), bare=False)
    Store(control.path).write(
        "grant", lambda draft: draft.state.grants.insert(0, replace(draft.state.grants[0], by="bo"))
    )
    state = json.loads(control.read("state.json"))
    assert state["grants"].pop(0)["by"] == "bo"
    assert (state, validate(control.path, NOW)) == (CLEAN["state.json"], [])
    assert all((control.path / name).read_bytes() == saved(way)[name] for name in SCHEMA_OF if name != "state.json")


def test_a_state_that_could_not_be_read_again_is_not_written(tmp_path):
    control = Repo.create(tmp_path / "control", CLEAN, bare=False)
    head = control.head
    with pytest.raises(LoopError, match=r"was not written.*rotation_cursor"):
        Store(control.path).write("move", lambda draft: setattr(draft.state, "rotation_cursor", -1))
    assert control.head == head
