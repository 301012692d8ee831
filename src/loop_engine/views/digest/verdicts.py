"""What the judges said: in the engine's records, and in version 2's files under experiments/."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile

from loop_engine.model.control import Control
from loop_engine.model.record import Record
from loop_engine.model.task import text_lines
from loop_engine.model.times import parse_time
from loop_engine.store.files import Files
from loop_engine.store.records import latest_records
from loop_engine.views.digest.week import Week

RUNS_LOOKED_BACK = 60  # of each job that has a judge
LONG_STREAK = 5
LONG_WITH_NO_REJECTION = 3

_ENGINES_OWN = re.compile(r"(?m)^- Run: `\d{8}T\d{6}Z-")  # its verdicts are in that run's record
_FENCED = re.compile(r"(?ms)^ *(`{3,}|~{3,}).*?^ *\1")
_WORD = r"(not[ -]+|un)?verified\b"
_VERDICT_HEADING = re.compile(r"##+ *(?:\w+ ){0,2}verdicts?\b")
_CONCLUSION = re.compile(
    rf"[-#> ]*(?:(?:\w+ )?(?:overall|verdict)[\w ]{{0,12}}?[ :=\u2013\u2014-]+{_WORD}|{_WORD}[.!]?$)"
)


@dataclass(frozen=True)
class Trial:
    job: str
    at: datetime
    repo: str | None
    title: str
    rounds: tuple[bool, ...]  # each verdict in turn; True is a pass
    url: str | None = None
    file: str | None = None


@dataclass(frozen=True)
class Streak:
    job: str
    passes: int  # pieces of work in a row that no round rejected
    last_rejection: datetime | None
    is_suspect: bool


def verdicts(control: Control, files: Files, week: Week, records: list[Record]) -> tuple[list[Trial], list[Streak]]:
    """The week's trials, and where each judge stood at its end. `records` are the week's."""
    old, ours = list(_experiments(control, files)), list(_trials(records))
    judged = {trial.job for trial in ours} | {job.name for job in control.schedule.loops if "judge" in job.steps}
    earlier = (
        record
        for job in sorted(judged)
        for record in latest_records(files, week.start, limit=RUNS_LOOKED_BACK, job=job)
        if record.ended <= week.start
    )
    history = sorted((*(each for each in old if each.at < week.end), *_trials(earlier), *ours), key=lambda t: t.at)
    history = [trial for trial in history if trial.rounds]
    streaks = [_streak(job, history) for job in dict.fromkeys(trial.job for trial in history)]
    return sorted((*(each for each in old if week.start <= each.at < week.end), *ours), key=lambda t: t.at), streaks


def _streak(job: str, history: list[Trial]) -> Streak:
    own = [trial for trial in reversed(history) if trial.job == job]
    passes = len(list(takewhile(lambda trial: all(trial.rounds), own)))
    rejected = own[passes].at if passes < len(own) else None
    return Streak(job, passes, rejected, passes >= (LONG_STREAK if rejected else LONG_WITH_NO_REJECTION))


def _trials(records: Iterable[Record]) -> Iterator[Trial]:
    for record in records:
        for task in record.tasks:
            rounds = tuple(attempt.judgement.passed for attempt in task.evidence.attempts if attempt.judgement)
            if rounds or task.evidence.frame:
                yield Trial(record.loop, record.ended, task.repo, task.title, rounds, task.url)


def _experiments(control: Control, files: Files) -> Iterator[Trial]:
    labs = (
        job.name
        for job in control.schedule.loops
        if job.options.get("report") == "experiments" or job.prompt == "prompts/creative.md"
    )
    lab, repos = next(labs, "lab"), sorted((repo.name for repo in control.registry.repos), key=len, reverse=True)
    for name in (name for name in files.names("experiments") if name.lower().endswith(".md")):
        lines = text_lines(files.read(f"experiments/{name}") or b"")[0]
        text, rest = "\n".join(line.rstrip() for line in lines).removeprefix("\ufeff"), name[11:-3]
        with suppress(ValueError):  # a file with no date is no experiment
            if not _ENGINES_OWN.search(text):
                repo = next((each for each in repos if f"{rest}-".lower().startswith(f"{each.lower()}-")), None)
                title = re.search(r"(?m)^# +(?:.*\u00b7|Idea:)?(.+)", text)
                idea = title[1].strip() if title else rest
                yield Trial(lab, parse_time(name[:10]), repo, idea, rounds_in(text), file=f"experiments/{name}")


def rounds_in(text: str) -> tuple[bool, ...]:
    """Both words also occur in prose, so only a verdict's heading counts, or else a line that concludes."""
    rounds: list[bool] = []
    is_in_verdict = is_decided = False
    for line in _FENCED.sub("", text).lower().splitlines():
        bare = " ".join(re.sub(r"\([^()]*\)|[^\w\s#>:=.!\u2013\u2014-]", "", line[:500]).replace("_", " ").split())
        if _VERDICT_HEADING.match(bare):
            said = re.findall(_WORD, bare) or re.findall(rf"\({_WORD}\)", line)
            is_in_verdict, is_decided = True, bool(said)
            rounds += (not negation for negation in said[-1:])
        elif (found := _CONCLUSION.match(bare)) and is_in_verdict and not is_decided:
            rounds.append(not (found[1] or found[2]))
        elif re.match(r"##? ", bare):
            is_in_verdict = False
    return tuple(rounds)
