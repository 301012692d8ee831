"""Checks a SQLite or CSV file against the owner's rules, in plan and with no model, and keeps a findings file."""

import os
from collections import Counter
from pathlib import PurePosixPath

from loop_engine.errors import LoopError
from loop_engine.model import effects
from loop_engine.model.config import Job
from loop_engine.model.secrets import HANDOFF_KEY
from loop_engine.model.state import Need
from loop_engine.model.text import decoded
from loop_engine.sources.dataset import diagnosis, memory, report
from loop_engine.sources.dataset.memory import Memory, Trace
from loop_engine.sources.dataset.options import Options, declared
from loop_engine.sources.dataset.settings import SETTINGS
from loop_engine.sources.dataset.survey import FILE, WORKFLOW, Survey, survey
from loop_engine.sources.source import Proposal, Scene, Source, Target, raised_if

_LOST = "What was kept last time could not be read, so the comparison starts again"
_NO_KEY = f"Moves and single findings cannot be compared with last time: only figures are kept without {HANDOFF_KEY}"


def plan(scene: Scene) -> Proposal:
    options, proposal = _options(scene.job), Proposal()
    with scene.visit(scene.repos[0]) as target:
        if target:
            _watch(scene, target, options, proposal)
    return proposal


def _options(job: Job) -> Options:
    options = declared(job.options, Options)
    names = Counter([FILE, WORKFLOW, *(entry["name"] for entry in options.checks)])
    if not isinstance(job.repos, tuple) or len(job.repos) != 1:
        problem = 'Name the one repo that has the data in "repos"'
    elif (bool(options.release), bool(options.asset)) != (not options.path,) * 2:
        problem = 'Give "with" either a "path", or a "release" and an "asset"'
    elif not options.checks:
        problem = 'Declare some "checks" in "with"'
    elif repeated := [name for name, count in names.items() if count > 1]:
        problem = f'Two checks are called "{repeated[0]}". Rename one'
    else:
        return options
    raise LoopError(f"{job.name} cannot run. {problem}. docs/dataset.md has an example.")


def _watch(scene: Scene, target: Target, options: Options, proposal: Proposal) -> None:
    job, repo, figures_only = scene.job, target.repo, target.secret
    path, key = options.findings or f"findings/{job.name}.md", os.environ.get(HANDOFF_KEY, "").strip()
    memory_path, day = str(PurePosixPath(path).with_suffix(".json")), str(scene.today)
    recalled = memory.recall(scene.files.read(memory_path), key)
    kept = recalled or Memory()
    done = survey(target, options, scene.now, lambda entry, data: kept.trace_of(entry, options).baseline(data))
    is_again, is_bare = (kept.day, kept.data) == (day, done.data), figures_only and not key
    outcomes, checks = _compared(done, kept, options, is_again=is_again, is_bare=is_bare)
    notes = [_LOST] * (recalled is None) + [_NO_KEY] * is_bare
    notes += ["The data is the same as last time, and is compared with the data before it"] * bool(
        done.data and done.data == kept.data and not is_again
    )
    run = done.failed_run
    cause = [f"The data is stale or missing, and [the run of {run.started:%Y-%m-%d}]({run.url}) failed."] if run else []
    section = report.section(day, [*cause, *(f"{note}." for note in notes)], outcomes, figures_only)
    text = report.with_section(decoded(scene.files.read(path)), section, job.name, replacing=is_again)
    quoted = None if figures_only else repo.key
    findings = effects.WriteReport(path, text, quoted)
    remembered = memory.written(Memory(day, done.data, checks), key if figures_only else None)
    headline, need = report.headline(outcomes), scene.own_key("dataset")
    failing = Need(need, "data-checks", f"{headline}. Read {path}.", repo.key, run.url if run else None)
    proposal.effects += [
        findings,
        effects.WriteReport(memory_path, remembered, quoted),
        raised_if(any(each.reading.fails for each in outcomes), failing),
    ]
    counts = (
        f"{each.name}: {each.reading.figures}" for each in outcomes if each.kind == "count" and not each.reading.code
    )
    proposal.remarks += [f"{repo.full_name}: {headline}", *counts, *notes]
    if options.diagnose:
        diagnosis.ask(scene, target, options, outcomes, None if figures_only else findings, proposal)


def _compared(
    done: Survey, kept: Memory, options: Options, *, is_again: bool, is_bare: bool
) -> tuple[list[report.Outcome], dict[str, Trace]]:
    """Each reading beside its past, and what to keep of each check, made or not."""
    outcomes, traces = [], {entry["name"]: (dict(entry), kept.trace_of(entry, options)) for entry in options.checks}
    for entry, reading in done.readings:
        trace = kept.trace_of(entry, options)
        past = trace.earlier if is_again else trace.last
        outcomes.append(report.Outcome(entry["name"], entry["kind"], reading, past))
        traces[entry["name"]] = dict(entry), trace.after(reading, done.data, past)
    return outcomes, {
        memory.trace_key(entry, options.private): (
            memory.without_findings(trace, keeps_values=entry["kind"] != "moves") if is_bare else trace
        )
        for entry, trace in traces.values()
    }


SOURCE = Source(plan, finish=diagnosis.finish, sequel=diagnosis.sequel, settings=SETTINGS)
