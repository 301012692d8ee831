import dataclasses
import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from loop_engine.model import config, record, state
from loop_engine.run.validate import validate
from loop_engine.store.files import DiskFiles
from loop_engine.store.loading import load
from loop_engine.store.schema import load_schema
from rig.fleet import ACME, write_files

NOW = datetime(2026, 10, 27, tzinfo=UTC)
JOB = {"name": "polish", "schedule": "45 1 * * SUN", "source": "backlog"}
SHOP = {"owner": "acme", "name": "shop"}


def files(job=None, repo=None, **others):
    return {
        "schedule.json": {"version": 2, "loops": [JOB | (job or {})]},
        "registry.json": {"version": 2, "repos": [SHOP | (repo or {})]},
    } | {f"{name.replace('_', '-')}.json": value for name, value in others.items()}


def problems_of(folder, contents, level="error"):
    write_files(folder, contents)
    return [problem for problem in validate(folder, NOW) if problem.level == level]


def test_the_version_2_sample_validates_and_its_old_records_only_warn():
    problems = validate(ACME, NOW)
    assert {problem.level for problem in problems} == {"warning"}
    assert sum("ends before it starts" in problem.message for problem in problems) == 4
    assert any("loops init" in problem.fix and "--from" in problem.fix for problem in problems)


def test_the_shipped_files_are_clean():
    assert validate(Path(__file__).parents[1], NOW) == []


@pytest.mark.parametrize(
    ("contents", "file", "path", "says"),
    [
        (files({"schedule": "61 1 * * *"}), "schedule.json", "$.loops[0].schedule", "bad minute"),
        (files({"schedule": "@daily"}), "schedule.json", "$.loops[0].schedule", "1 field, not 5"),
        (files({"schedule": "0 0 L * *"}), "schedule.json", "$.loops[0].schedule", "neither L nor #"),
        (files({"schedule": "0 3 30 2 *"}), "schedule.json", "$.loops[0].schedule", "day-of-month"),
        (files({"timezone": "Europe/Berln"}), "schedule.json", "$.loops[0].timezone", '"Europe/Berlin"?'),
        (files({"timezone": "../../etc/passwd"}), "schedule.json", "$.loops[0].timezone", "IANA"),
        (files({"paused_until": "5.1.2027"}), "schedule.json", "$.loops[0].paused_until", "2027-01-05"),
        (files({"source": "backlg"}), "schedule.json", "$.loops[0].source", '"backlog"?'),
        (files({"merges": "yes"}), "schedule.json", "$.loops[0].merges", "true or false"),
        (files({"limits": {"attempts": 0}}), "schedule.json", "$.loops[0].limits.attempts", "at least 1"),
        (files({"repos": "everything"}), "schedule.json", "$.loops[0].repos", '"all"'),
        (files({"repos": ["acme/shpo"]}), "schedule.json", "$.loops[0].repos[0]", '"acme/shop"?'),
        (files({"prompt": "prompts/gone.md"}), "schedule.json", "$.loops[0].prompt", "does not exist"),
        (files({"agent": "fixr"}), "schedule.json", "$.loops[0].agent", "no agent called"),
        (
            files({"calendar": {"dtstart": "2026-10-14T07:45", "rrule": "FREQ=DAILY;INTERVAL=0"}}),
            *("schedule.json", "$.loops[0].calendar", "INTERVAL=28"),
        ),
        (files(repo={"dir": "../other"}), "registry.json", "$.repos[0].dir", "inside the repo"),
        (files(repo={"env": {"PORT": 80}}), "registry.json", "$.repos[0].env.PORT", "a string"),
        (files(schedule={"version": 2, "loops": [JOB, JOB]}), "schedule.json", "$.loops[1]", "Duplicate job"),
        (files(schedule={"version": 2, "loops": [{"name": "a"}]}), "schedule.json", "$.loops[0].schedule", "missing"),
        (files(schedule=[]), "schedule.json", "$", "an object"),
        (
            files(registry={"version": 2, "repos": [SHOP, {"owner": "Acme", "name": "Shop"}]}),
            *("registry.json", "$.repos[1]", "Duplicate repo"),
        ),
        (
            files(registry={"version": 2, "repos": [SHOP, SHOP | {"owner": "b"}], "rotation": {"order": ["shop"]}}),
            *("registry.json", "$.rotation.order[0]", '"acme/shop" or "b/shop"'),
        ),
        (files(state={"version": 2, "rotation_cursor": 4}), "state.json", "$.rotation_cursor", "Set it to 0"),
        (
            files(loop_settings={"version": 3, "merge_policy": {"require_ci_passed": False}}),
            *("loop-settings.json", "$.merge_policy.require_ci_passed", "cannot be turned off"),
        ),
    ],
)
def test_an_error_names_the_file_the_path_and_the_fix(tmp_path, contents, file, path, says):
    [problem] = problems_of(tmp_path, contents)
    assert (problem.file, problem.path) == (file, path)
    assert says in str(problem)
    assert problem.fix


def test_one_mistake_does_not_hide_the_next(tmp_path):
    contents = files({"schedule": "soon", "merges": 1, "timezone": "Mars/Base"}, state='{"version": 2,}')
    contents["registry.json"]["repos"] *= 2
    assert {problem.path for problem in problems_of(tmp_path, contents)} == {
        *("$.loops[0].schedule", "$.loops[0].merges", "$.loops[0].timezone", "$.repos[1]", "$")
    }


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ('{\n"version": 2,\n// the jobs\n"loops": []}', 3, "comment"),
        ('{\n"version": 2, /* two */\n"loops": []}', 2, "comment"),
        ('{"version": 2,\r\n"loops": [],\r\n\r\n}', 2, "trailing comma"),
        ('{"version": 2,\n"loops": [{"name": "a"},\n]}', 2, "trailing comma"),
        ('{"version": 2,\n"loops": [{}],\n"loops": [{}]}', 3, "also on line 2"),
        ('{"version": 2,\n\u201cloops\u201d: []}', 2, "straight double quotes"),
        ('{"version": 2\n"loops": []}', 2, "commas"),
        ('{"version": NaN}', 1, "no NaN"),
        ("", 1, "empty"),
        (b'{"version": 2,\n"a": "caf\xe9"}', 2, "UTF-8"),
        ("[" * 100_000, None, "nests deeper"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_broken_json_gets_a_message_with_its_line(tmp_path, text, line, says):
    [problem] = problems_of(tmp_path, files(schedule=text))
    assert problem.line == line
    assert says in str(problem)


def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path):
    clean = files({"repos": ["acme/shop"], "timezone": "America/New_York"})
    write_files(tmp_path / "clean", clean)
    job = {"name ": " polish", "source": "Backlog ", "repos": [" Acme/Shop "], "timezone": "america/new_york "}
    messy = {"version": 2, "loops": [job | {"schedule": " 45  1 * * sun "}]}
    write_files(
        tmp_path / "messy",
        {
            "schedule.json": "\ufeff" + json.dumps(messy, indent=1).replace("\n", "\r\n"),
            "registry.json": json.dumps({"version": 2, "repos": [{"owner": "acme ", "name": " shop"}]}).encode(
                "utf-16"
            ),
        },
    )
    assert validate(tmp_path / "messy", NOW) == []
    one, other = (load(DiskFiles(tmp_path / name)) for name in ("clean", "messy"))
    [job] = other.schedule.loops
    assert dataclasses.replace(job, schedule=JOB["schedule"], repos=("acme/shop",)) == one.schedule.loops[0]
    assert other.registry.find(job.repos[0]) == one.registry.repos[0]


def test_a_likely_typo_warns_and_an_owners_own_key_does_not(tmp_path):
    [warning] = problems_of(tmp_path, files({"hold_path": ["a"], "ticket": "OPS-1"}), "warning")
    assert (warning.path, warning.fix) == ("$.loops[0].hold_path", 'Did you mean "hold_paths"?')


@pytest.mark.parametrize(
    ("contents", "path", "says"),
    [
        (files(loop_settings={"version": 3, "auto_merge": False}), "$.auto_merge", '"merge_policy"'),
        (files(loop_settings={"version": 3, "protected_paths": ["db/"]}), "$.protected_paths", '"merge_policy"'),
        (files(loop_settings={"version": 3, "limits": {"usd": 5}}), "$.limits.usd", '"day"'),
        (
            files(loop_settings={"version": 3, "merge_policy": {"hold_paths": ["db/"]}}),
            *("$.merge_policy.hold_paths", '"protected_paths"'),
        ),
        (files({"protected_paths": ["db/"]}), "$.loops[0].protected_paths", '"hold_paths"'),
        (files({"paused": True}), "$.loops[0].paused", '"enabled": false'),
        (files({"usd": 5}), "$.loops[0].usd", '"limits"'),
        (files({"with": {"hold_paths": ["db/"]}}), "$.loops[0].with.hold_paths", "a job in schedule.json"),
        (files({"source": "watchdog", "with": {"enabled": False}}), "$.loops[0].with.enabled", "a job in"),
        (files(repo={"enabled": False}), "$.repos[0].enabled", '"role": "read-only"'),
        (files(repo={"auto_merge": False}), "$.repos[0].auto_merge", '"merges"'),
        (files(schedule={"version": 2, "loops": [JOB], "window": "01:00-05:00"}), "$.window", "loop-settings.json"),
    ],
)
def test_a_limit_in_the_wrong_place_is_pointed_to_the_right_one(tmp_path, contents, path, says):
    [warning] = problems_of(tmp_path, contents, "warning")
    assert (warning.path, "no effect" in warning.message, says in warning.fix) == (path, True, True)


def test_two_entries_for_one_folder_draw_a_warning(tmp_path):
    (tmp_path / "shop").mkdir()
    repos = [SHOP | {"path": "shop", "merges": False}, {"owner": "acme", "name": "store", "path": "./shop/"}]
    [warning] = problems_of(tmp_path, files(registry={"version": 2, "repos": repos}), "warning")
    assert (warning.path, "acme/shop is the same folder" in warning.message) == ("$.repos[1].path", True)


@pytest.mark.parametrize(("name", "warned"), [("polish", False), ("old-polish", True)])
def test_a_pause_that_a_renamed_job_has_left_behind_draws_a_warning(tmp_path, name, warned):
    state = {"version": 2, "rotation_cursor": 0, "loops": {name: {"status": "paused"}}}
    assert ["renamed" in each.message for each in problems_of(tmp_path, files(state=state), "warning")] == [
        True
    ] * warned


def test_a_tool_version_that_would_be_passed_over_warns(tmp_path):
    contents = files(repo={"tools": {"python": "3.12+", "node": "lts/*", "go": "1.24"}})
    write_files(tmp_path, contents)
    [warning] = validate(tmp_path, NOW)
    assert "3.12+ is no version of python" in warning.message


def test_restricting_both_day_fields_warns_that_they_are_ored(tmp_path):
    [warning] = problems_of(tmp_path, files({"schedule": "0 10 1-7 * MON"}), "warning")
    assert "ORed" in warning.message


@pytest.mark.parametrize(("role", "warned"), [("rotation", 1), ("cloud-owned", 0)])
def test_a_vault_that_other_jobs_may_change_draws_a_warning(tmp_path, role, warned):
    assert (
        len(problems_of(tmp_path, files({"source": "vault", "repos": ["shop"]}, {"role": role}), "warning")) == warned
    )


def test_an_unreadable_record_is_only_a_warning(tmp_path):
    contents = files() | {"runs/a.json": "{", "runs/2026/10/b.json": {"loop": "polish", "status": "fine"}}
    assert problems_of(tmp_path, contents) == []
    assert {problem.file for problem in validate(tmp_path, NOW)} == {"runs/a.json", "runs/2026/10/b.json"}


def test_the_command_needs_no_git_repo_and_exits_1_on_an_error(fleet):
    shutil.rmtree(fleet.folder / ".git")
    write_files(fleet.folder, files())
    assert fleet.loops("validate").stdout == "VALID (errors: 0, warnings: 0)\n"
    write_files(fleet.folder, files({"schedule": "daily"}))
    answer = json.loads(fleet.loops("validate", "--json", expect=1).stdout)
    assert (answer["ok"], answer["errors"][0]["line"]) == (False, 6)


@pytest.mark.parametrize(
    ("kind", "definition", "model"),
    [
        ("schedule", "job", config.Job),
        ("registry", "repo", config.Repo),
        ("settings", None, config.Settings),
        ("state", None, state.State),
        ("state", "job", state.JobState),
        ("state", "claim", state.Claim),
        ("state", "change", state.Change),
        ("record", None, record.Record),
        ("record", "task", record.TaskRecord),
    ],
)
def test_the_schemas_define_every_field_and_agree_on_defaults(kind, definition, model):
    schema = load_schema(kind)
    Draft202012Validator.check_schema(schema)
    properties = (schema["$defs"][definition] if definition else schema)["properties"]
    for field in dataclasses.fields(model):
        defined = properties["with" if field.name == "options" else field.name]
        if "default" in defined:
            assert defined["default"] == json.loads(json.dumps(field.default))
