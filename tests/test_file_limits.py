"""Past a limit comes a refusal that names it, and a file at the limit is read."""

import json
from datetime import UTC, datetime

import pytest

from loop_engine.model import checklist
from loop_engine.run.validate import validate
from loop_engine.store.document import MAX_BYTES, MAX_DEPTH, MAX_VALUES
from loop_engine.store.problem import MOST_PROBLEMS
from rig.fleet import write_files

NOW = datetime(2026, 10, 27, tzinfo=UTC)
JOB = {"name": "polish", "schedule": "45 1 * * *", "source": "backlog"}


def schedule(*jobs):
    return {"schedule.json": {"version": 2, "loops": [JOB | job for job in jobs]}}


def jobs(count):
    return schedule(*({"name": f"job-{number}"} for number in range(count)))


def repos(count, **keys):
    listed = [{"owner": "acme", "name": f"repo-{number}"} for number in range(count)]
    return {"registry.json": {"version": 2, "repos": listed} | keys}


def rule(text, dtstart="2026-01-04T02:30"):
    return schedule({"calendar": {"dtstart": dtstart, "rrule": text}})


def own_key(text):
    return {"loop-settings.json": f'{{"version": 3, "mine": {text}}}'}


def problems_of(folder, contents):
    write_files(folder, schedule({}) | repos(1) | contents)
    return [str(problem) for problem in validate(folder, NOW)]


HOURS = ",".join(map(str, range(24)))
AT_THE_LIMIT = {
    "jobs": lambda: jobs(200),
    "repos, all listed": lambda: repos(5000) | schedule({"repos": [f"repo-{number}" for number in range(5000)]}),
    "tasks": lambda: schedule({"limits": {"tasks": 256}}),
    "depth": lambda: own_key("[" * MAX_DEPTH + "]" * MAX_DEPTH),
    "a long id": lambda: own_key("9" * 30),
    "a pause without end": lambda: schedule({"paused_until": "9999-12-31", "timezone": "America/Adak"}),
    "times of day": lambda: rule(f"FREQ=DAILY;COUNT=9999;BYHOUR={HOURS};"),
    "a rare day": lambda: rule("FREQ=DAILY;BYMONTH=2;BYMONTHDAY=29;BYDAY=MO", "2016-03-01T00:00"),
    "a leap day": lambda: rule("FREQ=YEARLY;INTERVAL=4", "2028-02-29T00:00"),
    "stars": lambda: schedule({"hold_paths": ["**/a/**/b/**/*c*d*.*/**"]}),
}


@pytest.mark.parametrize("case", AT_THE_LIMIT)
def test_a_file_at_a_limit_is_valid(tmp_path, case):
    assert problems_of(tmp_path, AT_THE_LIMIT[case]()) == []


PAST_IT = [
    (lambda: jobs(201), "$.loops: The list has more than 200 items"),
    (lambda: repos(5001), "$.repos: The list has more than 5,000 items"),
    (lambda: schedule({"limits": {"tasks": 257}}), "at most 256"),
    (lambda: own_key('"' + "x" * MAX_BYTES + '"'), "larger than 20 MB"),
    (lambda: own_key("[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1)), "deeper than 50"),
    (lambda: own_key(json.dumps([""] * MAX_VALUES)), "more than 500,000 values"),
    (lambda: own_key("1e999"), "$.mine: The number is too large"),
    (lambda: own_key("9" * 5000), "thousands of digits"),
    (lambda: {"loop-settings.json": {"version": 3, "merge_policy": {"stale_pr_days": 10**12}}}, "at most 36500"),
    (lambda: schedule({"paused_until": "0001-01-01", "timezone": "Asia/Tokyo"}), "is not a date"),
    (lambda: schedule({"prompt": f"prompts/{'a' * 300}.md"}), "longer than 200 characters"),
    (lambda: schedule({"title": "\ud800"}), "U+D800"),
    (lambda: schedule({"verify": ["make\0"]}), "$.loops[0].verify[0]: The text holds U+0000"),
    (lambda: schedule({"hold_paths": ["*a" * 10]}), "more than 4 * in one name"),
    (lambda: schedule({"hold_paths": ["**/a/" * 5]}), "more than 4 **"),
    (lambda: schedule({"hold_paths": ["[z-a]"]}), "is not a glob"),
    (lambda: schedule({"hold_paths": ["db\\migrations"]}), "separated by /"),
    (lambda: schedule({"hold_paths": ["*.{sql,env}"]}), "a glob for each"),
    (lambda: schedule({"hold_paths": ["db/, infra/"]}), "its own entry"),
    (lambda: schedule({"hold_paths": ["../db"]}), "inside the repo"),
    (lambda: schedule({"hide_paths": [".env"]}), "Move it to the repo's entry"),
    (lambda: rule("FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30"), "no day fits it"),
    (lambda: rule("FREQ=DAILY;INTERVAL=7;BYDAY=MO"), "no day fits it"),
    (lambda: rule("FREQ=DAILY;COUNT=999999999"), "COUNT=999999999 is unknown or out of range"),
    (lambda: rule("FREQ=DAILY;INTERVAL=+0"), "INTERVAL=+0"),
    (lambda: rule("FREQ=MONTHLY;BYDAY=9MO"), "BYDAY=9MO"),
    (lambda: rule("FREQ=DAILY;FREQ=SECONDLY"), "daily or less often"),
    (lambda: rule("FREQ=DAILY;UNTIL=20269999"), "cannot be used"),
    (lambda: rule("FREQ=DAILY\nEXDATE:20260504T023000"), "does not match"),
    (lambda: rule("FREQ=DAILY", "2026-01-04T02:30+02:00"), "does not match"),
    (lambda: rule(f"FREQ=DAILY;BYHOUR={HOURS};BYMINUTE=0,30"), "more than 24 times of day"),
    (lambda: rule("FREQ=DAILY;BYHOUR=1,2,3;BYSETPOS=1,2"), "monthly or yearly"),
]


@pytest.mark.parametrize(("contents", "says"), PAST_IT, ids=[says for _, says in PAST_IT])
def test_past_a_limit_the_refusal_names_it(tmp_path, contents, says):
    assert says in "\n".join(problems_of(tmp_path, contents()))


@pytest.mark.parametrize(
    "contents",
    [
        lambda: schedule({"steps": [{"step": number} for number in range(5000)]}),
        lambda: repos(1, rotation={"order": [f"gone-{number}" for number in range(5000)]}),
        lambda: own_key("[" + "NaN," * 100_000 + "0]"),
    ],
)
def test_a_file_that_is_wrong_throughout_gets_a_short_list(tmp_path, contents):
    problems = problems_of(tmp_path, contents())
    assert len(problems) == MOST_PROBLEMS + 1
    assert "There are more problems" in problems[-1]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("- [ ] One\n" * checklist.MAX_ITEMS, None),
        ("- [ ] One\n" * (checklist.MAX_ITEMS + 1), "TODO.md has more than 5,000 items"),
        ("x" * (checklist.MAX_BYTES + 1), "TODO.md is larger than 2 MB"),
        ("- [ ] One\n- [ ] Two (paths: src/**, [z-a])", "line 2, one of the paths is no glob"),
        ("- [ ] One (paths: *a*a*a*a*a*b)", "more than 4 *"),
        ("- [x] One (paths: [z-a])", None),
        ("- [ ] One (paths: src/*.{ts,tsx})", "a glob for each"),
        ("- [ ] One (paths: src\\**)", "separated by /"),
        ("- [ ] One (paths: {{name}}/**, app/\\[id\\]/*)", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_backlog_past_a_limit_says_why(text, says):
    found = checklist.why_unusable(text.encode(), "TODO.md")
    assert says in found if says else found is None


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("    - [ ] a\n" * 20_000, 20_000),
        ("- [ ] a" + " " * 10**6 + "b", 1),
        ("- [" + " " * 10**6 + "b", 0),
        ("<!--" * 250_000 + "-->\n- [ ] a", 1),
    ],
    ids=["indented", "spaces", "an open box", "comments"],
)
def test_no_backlog_makes_the_parser_go_back_over_it(text, items):
    """Each of these would take from minutes to hours."""
    assert len(checklist.parse(text.encode())) == items
