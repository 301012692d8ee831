"""Each old job becomes the shipped job of its kind, under its own name, times and rights."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from loop_engine.model.config import VERSION_2_AGENTS
from loop_engine.model.cron import Cron
from loop_engine.model.markdown import inert
from loop_engine.run.instructions import SHIPPED
from loop_engine.setup.moving.checklist import Checklist, listed
from loop_engine.setup.moving.details import agents_login, details_of
from loop_engine.setup.moving.kinds import DISPATCHER, SECOND_AGENT, kind_of, organisations
from loop_engine.setup.moving.old import ASIDE, Json, Old
from loop_engine.store.document import parse
from loop_engine.store.files import SCHEDULE, SETTINGS

# What the shipped entry says of these is for a fresh repo. Where the old job says nothing, nothing is said.
_THE_OWNERS = ("name", "title", "schedule", "schedule_kind", "timezone", "calendar", "enabled", "paused_until")
_CONVERTED = ("prompt", "agent", "writes_prs", "merges", "with", "limits")
_BRANCHES = {
    "upkeep": ("claude/loop-maintenance-",),
    "polish": ("claude/loop-improvements-", "claude/auto-improve-", "loop/claude/"),
    "heartbeat": ("claude/loop-daily-",),
    "portfolio": ("claude/loop-portfolio-",),
}
_OTHER_BRANCHES = {
    "claude/loop-": "hold",  # the lab's, the ledger's, and those of the owner's own jobs
    "exp/": "hold",
    "claude/loop-vault-": "leave",
}

Recognised = list[tuple[str | None, Json]]


def convert_schedule(old: Old, todo: Checklist, now: datetime) -> Json:
    shipped = {job["name"]: job for job in parse(SCHEDULE, (SHIPPED / SCHEDULE).read_bytes()).value["loops"]}
    orgs = organisations(old.jobs, {repo.owner for repo in old.registry.repos})
    recognised = [(kind_of(job, orgs), job) for job in old.jobs]
    schedule, jobs = old.written(SCHEDULE), []
    for (kind, job), written in zip(recognised, schedule["loops"], strict=True):
        if kind != DISPATCHER:
            entry = _as_shipped(kind, shipped[kind], job, old, todo) if kind else _set_aside(job, todo)
            if kind == "upkeep":
                entry["with"] = entry.get("with", {}) | {"adopt": _adoption(job, recognised, old, todo)}
            jobs.append(_over(written, entry | _timing(job, todo)))
    jobs += _new_jobs(shipped, old, todo, now)
    todo.timers += _timers(old.jobs)
    if dispatchers := [job["name"] for kind, job in recognised if kind == DISPATCHER]:
        todo.changed.append(
            f"Each job has its own workflow, so these are gone: {listed(dispatchers)}. Jobs with the same time now "
            "start side by side, not in the schedule's order. To keep upkeep first, give it an earlier time."
        )
    if off := [job["name"] for kind, job in recognised if kind == DISPATCHER and not job.get("enabled", True)]:
        todo.fill_in.append(
            f"{listed(off)} was disabled, which no longer stops any job. Disable those that should rest."
        )
    if not old.calendar_domain:
        todo.fill_in.append(
            "To keep the calendar's UIDs, set `calendar_domain` in schedule.json to what follows their @."
        )
    return schedule | {"loops": jobs} | ({"calendar_domain": old.calendar_domain} if old.calendar_domain else {})


def _over(written: Json, entry: Json) -> Json:
    """In the old order of keys. The old prompt and the old `agent`, which said where a job ran, do not stay."""
    gone = {"prompt", *["agent"] * (str(written.get("agent")).strip().lower() in VERSION_2_AGENTS)} - entry.keys()
    return {key: value for key, value in (written | entry).items() if key not in gone}


def _as_shipped(kind: str, shipped: Json, job: Json, old: Old, todo: Checklist) -> Json:
    name, details = inert(job["name"]), details_of(kind, job, old)
    entry = {
        key: value for key, value in shipped.items() if key not in (*_THE_OWNERS, *job.keys() & {"purpose", "details"})
    }
    lines = old.tidied(SETTINGS).get("merge_policy", {}).get("max_pr_diff_lines")
    if lines and kind != "genesis" and shipped.get("writes_prs", True):
        entry["limits"] = entry.get("limits", {}) | {"diff_lines": lines}
    for keys in (details.keys, {key: job[key] for key in ("with", "limits") if key in job}):
        entry |= {key: entry.get(key, {}) | value if isinstance(value, dict) else value for key, value in keys.items()}
    # The old schema was open, so the owner's keys may bear names that now mean something.
    if clashes := [key for key in entry if key in job and key not in _CONVERTED and job[key] != entry[key]]:
        todo.fill_in.append(f"{name} has new values for {listed(clashes)}. Yours are in `{ASIDE}/{SCHEDULE}`.")
    entry["writes_prs"] = job.get("writes_prs", True) and shipped.get("writes_prs", True)
    entry["merges"] = job.get("merges", False) and shipped.get("merges", False)
    if "merges" not in job and shipped.get("merges"):
        todo.fill_in.append(f'{name} did not say whether it merges, so it does not. `"merges": true` lets it.')
    if details.missing:
        entry["enabled"] = False
        todo.fill_in.append(
            f"{name} is disabled. In schedule.json give it {'; '.join(details.missing)}. Then enable it."
        )
    if kind != SECOND_AGENT and str(job.get("agent")).startswith("zai"):
        todo.fill_in.append(
            f"{name} ran on zai, and now runs on your default agent. Set its `agent` to choose another."
        )
    if details.advice:
        todo.fill_in.append(f"{name}: {details.advice}")
    return entry


def _set_aside(job: Json, todo: Checklist) -> Json:
    prompt = f" Its old prompt is {inert(ASIDE + '/' + job['prompt'])}." if "prompt" in job else ""
    todo.fill_in.append(
        f"{inert(job['name'])} is no kind of job that version 2 came with, so it is disabled. Give it a `source` and "
        f"a `prompt` that only describes the work, then enable it.{prompt}"
    )
    return {"enabled": False}


def _timing(job: Json, todo: Checklist) -> Json:
    if job.get("dispatched") and "schedule_kind" not in job:
        todo.fill_in.append(
            f"{inert(job['name'])} runs only by hand: with no `schedule_kind` it was never dispatched. For set times, "
            'make that "cron".'
        )
        return {"schedule_kind": "natural"}
    if job.get("schedule_kind") != "natural" and job["schedule"].lower() != "manual":
        try:
            Cron.parse(job["schedule"])
        except ValueError:
            fix = "For set times, write a cron line and remove `schedule_kind`."
            todo.fill_in.append(
                f"{inert(job['name'])} runs only by hand: {inert(job['schedule'])} is no cron line. {fix}"
            )
            return {"schedule_kind": "natural"}
    return {}


def _adoption(upkeep: Json, recognised: Recognised, old: Old, todo: Checklist) -> Json:
    branches = dict(_OTHER_BRANCHES)
    for kind, prefixes in _BRANCHES.items():
        merge = {bool(job.get("merges")) for each, job in recognised if each == kind} == {True}
        branches |= dict.fromkeys(prefixes, "merge" if merge else "hold")
    # Every job by name, or one called "daily-report" would pass for the heartbeat.
    for each, job in recognised:
        if each not in (DISPATCHER, SECOND_AGENT):
            merge = each in _BRANCHES and bool(job.get("merges"))
            branches[f"claude/loop-{job['name']}-"] = "leave" if each == "vault" else "merge" if merge else "hold"
    login = agents_login(" ".join(old.prompt_of(job) for kind, job in recognised if kind == "heartbeat"))
    start = f"Check that {inert(login)} is the old agent's account, in" if login else "Put the old agent's login in"
    todo.fill_in.append(
        f"{start} `with.adopt.logins` of {inert(upkeep['name'])}. An old PR is adopted only if its author and the "
        "author of each commit are listed there. If that account is your own, label `hold` any PR of yours on a branch "
        "that `with.adopt.branches` names."
    )
    return {"logins": [login] if login else [], "branches": branches}


def _new_jobs(shipped: Json, old: Old, todo: Checklist, now: datetime) -> Iterator[Json]:
    """Of what version 2 lacked, those that start no work unasked."""
    for name, job in shipped.items():
        if name != "watchdog" and job["schedule"] != "manual":
            continue
        if any(each["name"] == name for each in old.jobs):
            todo.fill_in.append(f"A job of yours has the name of the shipped `{name}`. Add that one under another.")
        elif name == "watchdog":
            yield _watchdog(job, old, todo, now)
        else:
            todo.changed.append(f'`{name}` is new, and runs only by hand. It merges once it has `"merges": true`.')
            yield job | {"merges": False}


def _watchdog(shipped: Json, old: Old, todo: Checklist, now: datetime) -> Json:
    """Without a first day it would seem to have missed every slot of the old repo's time."""
    first = now.astimezone(ZoneInfo(old.tidied(SCHEDULE).get("timezone_default", "UTC"))).date() + timedelta(days=1)
    todo.changed.append(f"`watchdog` is new. It starts on {first}, after which its `paused_until` can go.")
    return shipped | {"paused_until": first.isoformat()}


def _timers(jobs: list[Json]) -> Iterator[str]:
    """Those of disabled jobs too: only a dispatcher read that key."""
    for trigger in dict.fromkeys(filter(None, (job.get("trigger_id") for job in jobs))):
        names = listed(job["name"] for job in jobs if job.get("trigger_id") == trigger)
        yield f"The hosted routine {inert(trigger)}, which starts {names}."
    for job in jobs:
        if not (job.get("trigger_id") or job.get("dispatched") or job["schedule"].lower() == "manual"):
            where = "The task on your laptop" if job.get("agent") == "claude-laptop" else "The timer"
            yield f"{where} that starts {inert(job['name'])} ({inert(job['schedule'])})."
