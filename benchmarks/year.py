"""A simulated year of the shipped schedule under an unreliable cron.

Claims, slots, recovery, the watchdog, records and alerts are the engine's own code. Git, GitHub, the clock and the
agents are replaced: the registry is empty, and a run simply lasts a while. A slot counts as reported if it shows in a
cause whose alarm has reached the stand-in for a phone.
"""

import heapq
import itertools
import random
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast
from unittest.mock import patch

import msgspec

from benchmarks.measuring import Table, met
from loop_engine.model.alerts import Alerts, Message
from loop_engine.model.config import Job
from loop_engine.model.record import Record
from loop_engine.model.slots import DAY, slots_between
from loop_engine.model.state import State
from loop_engine.model.times import iso
from loop_engine.run import finishing, jobs
from loop_engine.run.alerts import courier
from loop_engine.run.claim import start_run
from loop_engine.run.handoff import Handoff
from loop_engine.run.instructions import SHIPPED
from loop_engine.run.plan import hand_off, plan
from loop_engine.run.session import Session
from loop_engine.store.draft import _without_nulls
from loop_engine.store.files import REGISTRY, SCHEDULE, STATE
from loop_engine.store.loading import load, load_state

START = datetime(2027, 1, 4, tzinfo=UTC)
DROPPED, DOUBLED, KILLED = 0.3, 0.05, 0.05
LONGEST_DELAY = timedelta(hours=12)
MINUTE = timedelta(minutes=1)


class KilledError(BaseException):
    pass


@dataclass
class Files:
    content: dict[str, bytes]
    folders: dict[str, set[str]] = field(default_factory=dict)

    def read(self, path: str) -> bytes | None:
        return self.content.get(path)

    def names(self, folder: str) -> list[str]:
        return sorted(self.folders.get(folder, ()))

    def put(self, path: str, content: bytes) -> None:
        self.content[path] = content
        for place in (Path(path), *Path(path).parents):
            self.folders.setdefault(str(place.parent), set()).add(place.name)


@dataclass
class Draft:
    files: Files
    written: dict[str, bytes] = field(default_factory=dict)

    @cached_property
    def state(self) -> State:
        return load_state(self.files)[0]

    def put(self, path: str, content: bytes) -> None:
        self.written[path] = content


class World:
    """The control repo, GitHub and the clock, all in one."""

    def __init__(self, seed: int, folder: Path) -> None:
        prompts = {f"prompts/{path.name}": b"" for path in (SHIPPED / "prompts").glob("*.md")}
        control = {SCHEDULE: (SHIPPED / SCHEDULE).read_bytes(), REGISTRY: b'{"version": 2, "repos": []}'}
        self.files, self.folder, self.git_dir = Files(prompts | control), folder, folder
        self.jobs = {job.workflow: job for job in load(self.files).schedule.loops if job.enabled}
        self.random, self.moment, self.numbers = random.Random(seed), START, itertools.count(1)
        self.agenda: list[tuple[datetime, int, Callable[[], None]]] = []
        self.running: dict[int, Job] = {}
        self.artifacts: dict[int, Path] = {}
        self.writes_to_live: int | None = None
        self.records: list[Record] = []
        self.told: set[str] = set()  # the words of each item
        self.told_failed: set[tuple[str, datetime | None]] = set()
        self.phone: list[Message] = []
        self.api, self.name = SimpleNamespace(login=True), "acme/control"

    def now(self) -> datetime:
        return self.moment

    def at(self, moment: datetime, act: Callable[[], None]) -> None:
        heapq.heappush(self.agenda, (moment.replace(microsecond=0), next(self.numbers), act))

    def head(self) -> Files:
        return self.files

    def write(self, message: str, change: Callable[[Draft], Any]) -> Any:
        if self.writes_to_live is not None:
            self.writes_to_live -= 1
            if self.writes_to_live < 0:
                raise KilledError
        answer = change(draft := Draft(self.files))
        draft.put(STATE, msgspec.json.encode(_without_nulls(msgspec.to_builtins(draft.state))))
        self.note_what_was_heard(draft.state.alerts)
        for path, content in draft.written.items():
            self.files.put(path, content)
        return answer

    def note_what_was_heard(self, alerts: Alerts) -> None:
        for sign in (sign for sign in alerts.signs.values() if not sign.waits and sign.cause in alerts.told):
            if any(sign.cause in message.raises for message in self.phone) and not alerts.outbox:
                self.told.add(sign.text)
                self.told_failed |= {(sign.job, each.slot) for each in self.records[-20:] if each.loop == sign.job}

    def send(self, message: Message) -> None:
        self.phone.append(message)

    def workflow_states(self) -> dict[str, str]:
        return dict.fromkeys(self.jobs, "active")

    def minutes_between(self, start: datetime, end: datetime) -> int:
        return 0

    def catch_up(self, workflow: str) -> None:
        self.at(self.moment + MINUTE, partial(self.start, self.jobs[workflow]))

    def has_ended(self, run: int) -> bool:
        return run not in self.running

    def fetch_handoff(self, run: int, name: str, into: Path) -> None:
        if run in self.artifacts:
            shutil.copytree(self.artifacts[run], into, dirs_exist_ok=True)

    def start(self, job: Job) -> None:
        if job in self.running.values():  # the workflow's concurrency group
            return self.at(self.moment + 5 * MINUTE, partial(self.start, job))
        number = next(self.numbers)
        self.running[number] = job
        # It dies before one of its writes, in plan or in publish, or in the work between them.
        phase = self.random.randrange(3 if job.needs_agent else 1) if self.random.random() < KILLED else None
        return self.go_on(number, self.phases(job, number), 0, phase)

    def go_on(self, number: int, phases: Iterator[timedelta], phase: int, fatal: int | None) -> None:
        self.writes_to_live = self.random.randrange(3 if phase == 0 else 1) if phase == fatal else None
        try:
            if phase == fatal == 1:
                raise KilledError
            pause = next(phases)
            if phase != fatal:
                return self.at(self.moment + pause, partial(self.go_on, number, phases, phase + 1, fatal))
        except (KilledError, StopIteration):
            pass
        del self.running[number]
        return None

    def phases(self, job: Job, number: int) -> Iterator[timedelta]:
        url, stands_in = f"https://github.example/runs/{number}", cast(Any, self)
        session = Session(
            stands_in, stands_in, f"actions-{number}-1", self.folder, False, True, self.records.append, url
        )
        vars(session).update(home=self, control_is_public=False)
        finishing.recover(session, load(self.files))
        if (run := start_run(session, job, scheduled=True)) is None:
            return
        handoff = Handoff(self.folder / f"run-{number}")
        if not job.needs_agent:
            jobs.begin(run, None, handoff)
            return
        hand_off(run, plan(run), handoff)
        yield self.random.uniform(5, 60) * MINUTE
        self.artifacts[number] = handoff.folder
        yield MINUTE
        finishing.finish(run, handoff)


def fires(world: World, slot: datetime) -> list[datetime]:
    count = 0 if world.random.random() < DROPPED else 1 + (world.random.random() < DOUBLED)
    return [slot + world.random.random() * LONGEST_DELAY for _ in range(count)]


def simulate(days: int, seed: int) -> tuple[Counter[str], Counter[str]]:
    """What became of the slots with the engine, and with plain cron and the same fires."""
    end, engine, cron = START + days * DAY, Counter[str](), Counter[str]()
    with tempfile.TemporaryDirectory() as folder, patch.object(courier, "services_in") as services:
        world = World(seed, Path(folder))
        services.return_value = {"phone": world}
        fired = {
            (job.name, slot): fires(world, slot)
            for job in world.jobs.values()
            for slot in slots_between(job, START, end + 8 * DAY)  # so that the last ones have their time too
        }
        for (name, _), moments in fired.items():
            for moment in moments:
                world.at(moment, partial(world.start, world.jobs[f"loop-{name}.yml"]))
        # It reports what is missed after its first look, so the owner presses its button on the first day.
        list(world.phases(world.jobs["loop-watchdog.yml"], 0))
        while world.agenda:
            world.moment, _, act = heapq.heappop(world.agenda)
            act()
    finished = Counter((record.loop, record.slot) for record in world.records if record.status != "failed")
    paused = {r.loop: r.ended for r in world.records if any(need.code == "self-paused" for need in r.needs_you)}
    failed = {(record.loop, record.slot) for record in world.records if record.status == "failed"}
    engine["lost"] = sum(name != "watchdog" for name, _ in failed)
    engine["alarms"] = sum(bool(message.raises) for message in world.phone)
    for (name, slot), moments in fired.items():
        if slot < end and not world.jobs[f"loop-{name}.yml"].is_watchdog:
            is_told = (name, slot) in failed & world.told_failed or any(
                text.startswith(f"{name} ") and iso(slot) in text for text in world.told
            )
            _count(engine, finished[name, slot], is_told or slot >= paused.get(name, end))
            survived = sum(world.random.random() >= KILLED for _ in moments)
            _count(cron, survived, False)
            cron["lost"] += survived < len(moments)
    return engine, cron


def _count(tally: Counter[str], finishes: int, is_told: bool) -> None:
    tally.update(slots=1, finished=finishes > 0, twice=finishes > 1)
    tally["reported" if is_told else "unreported"] += not finishes


def measure(days: int = 365, seeds: tuple[int, ...] = (1, 2, 3)) -> Table:
    table: Table = [
        ("Seed", "Scheduler", "Slots", "Finished", "Twice", "Reported", "Unreported", "Lost once", "Alarms", "Met")
    ]
    for seed in seeds:
        for name, tally in zip(("the engine", "plain cron"), simulate(days, seed), strict=True):
            share = tally["finished"] / tally["slots"]
            rest = (str(tally[key]) for key in ("twice", "reported", "unreported", "lost", "alarms"))
            is_met = share >= 0.99 and not (tally["twice"] or tally["unreported"])
            table.append((str(seed), name, str(tally["slots"]), f"{share:.2%}", *rest, met(is_met)))
    return table
