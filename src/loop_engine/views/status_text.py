"""The status, for a terminal."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from loop_engine.model.budget import UNITS
from loop_engine.model.printable import printable_line
from loop_engine.views.account import TONES, Part, Tone
from loop_engine.views.figures import counted, dollars, span
from loop_engine.views.graph_text import drawing
from loop_engine.views.status import JobStatus, Period, Status

LINES_OF_A_NEED = 6
NEAR_A_LIMIT = 0.8


def sections(status: Status) -> Iterator[Part]:
    """Each has a heading, and those with nothing to say are left out."""
    page = _Page(status)
    needs = tuple(page.needs())
    if needs:
        yield Part(f"Needs you ({len(needs)})", needs, "warn")
    elif not status.failing:
        yield Part("Nothing needs you.", tone="good")
    for heading, parts in (
        ("Failing", page.failing()),
        (f"Jobs (times in {status.timezone})", page.jobs()),
        ("Running", page.running()),
        ("Paused", page.pauses()),
        ("Open changes", page.changes()),
        ("Roadmaps", map(drawing, status.roadmaps)),
        ("Skipped tasks (`loops unskip ID` offers one again)", page.skips()),
        ("Grants", page.grants()),
        ("Resting accounts", page.rests()),
        ("Undelivered alerts (the next run tries again)", page.undelivered()),
        ("Spend", page.spend()),
    ):
        if found := tuple(parts):
            yield Part(heading, found)


@dataclass(frozen=True)
class _Page:
    status: Status

    def when(self, moment: datetime) -> str:
        now, local = self.status.now, moment.astimezone(ZoneInfo(self.status.timezone))
        away = f"in {span(moment - now)}" if moment > now else f"{span(now - moment)} ago"
        return f"{local:%a %d %b %H:%M} ({away})"

    def age(self, since: datetime | None) -> str:
        return f", for {span(self.status.now - since)}" if since else ""

    def needs(self) -> Iterator[Part]:
        if (note := self.status.killswitch) is not None:
            yield Part("KILLSWITCH: everything is stopped", (_command("loops resume"),), "bad", quote=note)
        if names := self.status.unconverted:
            text = f'No "source" is set for {counted(len(names), "job")} of version 2, so this engine runs none of them'
            yield Part(text, (_command("loops init NEW --from ."),), "warn")
        for need in self.status.needs_you:
            first, *rest = need.text.strip().splitlines() or [""]
            about = " ".join(filter(None, (need.repo, f"[{need.code}{self.age(need.since)}]")))
            parts = (
                Part(first, quote="\n".join(rest[-LINES_OF_A_NEED:])),
                *[_command(need.command)] * bool(need.command),
            )
            yield Part(about, parts, "warn", need.url)

    def failing(self) -> Iterator[Part]:
        for each in self.status.failing:
            where, ago = " in ".join(filter(None, (each.job, each.repo))), span(self.status.now - each.seen)
            yield Part(f"{where} [{each.code}, {ago} ago]", (Part(each.text),), "bad", each.url)

    def jobs(self) -> Iterator[Part]:
        jobs = self.status.jobs
        rows = _aligned([("job", "last run", "result", "next"), *map(self._row, jobs)])
        tones: list[Tone] = ["quiet", *map(_tone_of, jobs)]
        return (Part(row, tone=tone) for row, tone in zip(rows, tones, strict=True) if jobs)

    def _row(self, job: JobStatus) -> tuple[str, ...]:
        last = job.last
        result = last.status + f" ({last.reason})" * (last.reason not in (None, "done")) if last else ""
        if run := next((run for run in self.status.running if run.job == job.name and not run.expired), None):
            upcoming = "waiting to publish" if run.put_aside else "running now"
        elif job.due:
            upcoming = f"due since {self.when(job.due)}"
        else:
            upcoming = self.when(job.next) if job.next else "paused" if job.paused else "by hand"
        return job.name, self.when(last.started) if last else "never", result, upcoming

    def running(self) -> Iterator[Part]:
        for run in self.status.running:
            fate = "; its claim has expired, so the next run of any job will finish it" * run.expired
            fate += "; GitHub did not take its work, which a later run will publish" * run.put_aside
            text = f"{run.run}: {counted(run.tasks, 'task')}{self.age(run.started)}{', halted' * run.halted}{fate}"
            yield Part(text, tone="bad" if run.expired else "plain", url=run.url)

    def pauses(self) -> Iterator[Part]:
        alike = defaultdict(list)
        for job in (job for job in self.status.jobs if job.paused):
            alike[job.paused, job.command].append(job.name)
        for (why, command), names in alike.items():
            yield Part(f"{', '.join(names)}: {why}", (_command(command),) * bool(command))

    def changes(self) -> Iterator[Part]:
        for change in self.status.changes:
            why = ", ".join(dict.fromkeys(reason.code for reason in change.reasons))
            title = printable_line(
                change.title or f"a change by {change.job if change.kind == 'agent' else change.kind}"
            )
            text = f"{change.repo}: {title} [{change.decision}{why and ': '}{why}{self.age(change.since)}]"
            yield Part(text, url=change.url)

    def skips(self) -> Iterator[Part]:
        for skip in self.status.skips:
            title = f": {printable_line(skip.title)}" if skip.title else ""
            yield Part(f"{skip.id}  {skip.repo}{title} [{skip.code}{self.age(skip.since)}]", url=skip.url)

    def grants(self) -> Iterator[Part]:
        for each in self.status.grants:
            yield Part(f"{each.job} may {each.right} in {each.repo} until {self.when(each.until)}, by {each.by}")

    def rests(self) -> Iterator[Part]:
        return (Part(f"{account} until {self.when(until)}") for account, until in self.status.resting.items())

    def undelivered(self) -> Iterator[Part]:
        yield from (Part(f"{each.kind}: {printable_line(each.title)}", tone="warn") for each in self.status.undelivered)
        for channel, error in self.status.broken_channels.items():
            yield Part(f"the {channel} channel fails: {error}", tone="bad")

    def spend(self) -> Iterator[Part]:
        spend = self.status.spend
        periods = {"today": spend.today, "this month": spend.month}
        rows = _aligned(
            [(name, *(_used(period, unit) for unit in reversed(UNITS))) for name, period in periods.items()]
        )
        yield from (Part(row, tone=_strain(period)) for row, period in zip(rows, periods.values(), strict=True))
        if reserved := [
            _amount(getattr(spend.reserved, unit), unit) for unit in UNITS if getattr(spend.reserved, unit)
        ]:
            yield Part(f"reserved by runs under way: {', '.join(reversed(reserved))}")
        if spend.month.spent.calls:
            yield Part("As the budget counts it: what an agent did not report is assumed to be high.", tone="quiet")
        elif self.status.unconverted:
            yield Part("What version 2 spent is unknown, and is not counted.", tone="quiet")


def _command(command: str | None) -> Part:
    return Part(f"$ {command}", tone="good")


def _tone_of(job: JobStatus) -> Tone:
    tone = TONES.get(job.last.status, "plain") if job.last else "plain"
    return "quiet" if job.paused else "plain" if tone == "good" else tone


def _amount(amount: float, unit: str) -> str:
    return dollars(amount) if unit == "usd" else f"{amount:,.0f} {unit}"


def _used(period: Period, unit: str) -> str:
    spent, limit = getattr(period.spent, unit), getattr(period.limit, unit)
    if limit is None:
        return f"{_amount(spent, unit)} (no limit)"
    return f"{_amount(spent, unit).removesuffix(f' {unit}')} of {_amount(limit, unit)}"


def _strain(period: Period) -> Tone:
    pairs = ((getattr(period.spent, unit), getattr(period.limit, unit)) for unit in UNITS)
    most = max((spent / limit for spent, limit in pairs if limit), default=0)
    return "bad" if most >= 1 else "warn" if most >= NEAR_A_LIMIT else "plain"


def _aligned(rows: Sequence[Sequence[str]]) -> Iterable[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
