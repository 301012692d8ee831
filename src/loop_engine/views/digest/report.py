"""The digest as Markdown. Text from repos, agents and old records appears only in code spans."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from loop_engine.model.markdown import inert
from loop_engine.views.digest import Digest, Spent
from loop_engine.views.digest.verdicts import Streak, Trial
from loop_engine.views.figures import counted, dollars, span, start_of
from loop_engine.views.outcomes import SlotOutcome

MOST_SHIPPED, MOST_LISTED, MOST_TIMES = 100, 20, 7
LONGEST_TEXT = 300
_COLUMNS = ("ran", "skipped", "failed", "missed")


def report(digest: Digest) -> str:
    page, week = _Page(digest), digest.week
    blocks = (
        f"# Weekly summary {week.name}",
        f"From {page.when(week.start)} until {page.when(week.end)}, {week.timezone} time.",
        f"## Shipped ({counted(digest.merged, 'PR')} merged, {digest.opened} opened)",
        _bullets(page.shipped(), MOST_SHIPPED) or "Nothing was merged.",
        "## Broken or stuck",
        _bullets(page.stuck()) or f"Nothing is on record as stuck on {page.when(digest.status.now)}.",
        *(["Runs that went wrong:", troubles] if (troubles := _bullets(page.troubles())) else []),
        f"## Slots ({slot_counts(digest.slots)})",
        "\n".join(page.slots()) if digest.slots else "No job had a slot.",
        "## Lab verdicts",
        _bullets(page.trials()) or "No work was judged.",
        *map(page.streak, digest.streaks),
        "## Spend",
        "\n".join(page.spend()),
        "## Next",
        _bullets(page.upcoming(), MOST_SHIPPED) or "No job is scheduled.",
    )
    return "\n\n".join(filter(None, blocks)) + "\n"


def slot_counts(slots: list[SlotOutcome]) -> str:
    counts = Counter[str](slot.outcome for slot in slots)
    kinds = (*_COLUMNS, *(kind for kind in ("due", "upcoming") if counts[kind]))
    return f"{len(slots)}: " + ", ".join(f"{counts[kind]} {kind}" for kind in kinds)


def verdict_of(trial: Trial) -> str:
    return ", then ".join("VERIFIED" if passed else "NOT VERIFIED" for passed in trial.rounds) or "no verdict"


def cost_of(spent: Spent) -> str:
    return _known_part(dollars(spent.usd), spent.usd, spent.usd_unknown_in, spent.runs)


@dataclass(frozen=True)
class _Page:
    digest: Digest

    def when(self, moment: datetime, form: str = "%a %d %b %H:%M") -> str:
        return moment.astimezone(ZoneInfo(self.digest.week.timezone)).strftime(form)

    def day(self, moment: datetime) -> str:
        return self.when(moment, "%a %d %b")

    def age(self, since: datetime | None) -> str:
        return f", for {span(self.digest.status.now - since)}" if since else ""

    def shipped(self) -> Iterator[str]:
        yield from (f"A new repo: {_name(repo)}" for repo in self.digest.created)
        for each in self.digest.shipped:
            what = _text(each.title) or "a change with no title on record"
            several = f"{each.merges} merged by " * (each.merges > 1)
            about = f"({several}{_name(each.job)}, {self.day(each.at)})"
            yield _joined(", ".join(map(_name, each.repos)) + ":" * bool(each.repos), what, about, _link(each.url))

    def stuck(self) -> Iterator[str]:
        status = self.digest.status
        if status.killswitch is not None:
            yield _joined("**Everything is stopped** by KILLSWITCH, until `loops resume`.", _text(status.killswitch))
        titles = {change.url: change.title for change in status.changes if change.url}
        for need in status.needs_you:
            about = _joined(
                _name(need.repo or ""),
                _text(titles.get(need.url or "")),
                f"({_name(need.code)}{self.age(need.since)}):",
            )
            command = need.command and f"Run {inert(need.command)}."
            yield _joined("**Needs you**", about, _text(need.text.partition("\n")[0]), command, _link(need.url))
        told = {need.url for need in status.needs_you if need.url}
        for change in (change for change in status.changes if change.url not in told):
            why = _text(" ".join(reason.text or reason.code for reason in change.reasons))
            about = f"({change.kind}'s change, open{self.age(change.since)}){':' * bool(why)}"
            yield _joined(_name(change.repo), _text(change.title), about, why, _link(change.url))
        yield from (f"{_name(job.name)} is paused, until {inert(job.command)}." for job in status.jobs if job.command)
        for skip in status.skips:
            about = f"is skipped ({_name(skip.code)}{self.age(skip.since)}), until {inert(skip.command)}."
            yield _joined(_name(skip.repo), _text(skip.title) or "A task", about, _link(skip.url))

    def troubles(self) -> Iterator[str]:
        for each in self.digest.troubles:
            how = "failed" if each.status == "failed" else "had errors"
            when = f"in {each.runs} runs since" if each.runs > 1 else "on"
            yield _joined(
                f"{_name(each.job)} {how} {when} {self.day(each.first)}:", _text(each.text) or "no reason given"
            )

    def slots(self) -> Iterator[str]:
        yield "| Job | Slots | Ran | Skipped | Failed | Missed | Which |\n|---|--:|--:|--:|--:|--:|---|"
        by_job = defaultdict(list)
        for slot in self.digest.slots:
            by_job[slot.job].append(slot)
        for job, slots in by_job.items():
            counts = Counter[str](slot.outcome for slot in slots)
            which = "; ".join(self._which(slots, kind) for kind in ("missed", "failed", "due") if counts[kind])
            yield _row(_name(job), str(len(slots)), *(str(counts[kind]) for kind in _COLUMNS), which)

    def _which(self, slots: list[SlotOutcome], kind: str) -> str:
        times = [slot.at for slot in slots if slot.outcome == kind]
        if len(times) > MOST_TIMES:
            return f"{kind} " + ", ".join(f"{count} on {day}" for day, count in Counter(map(self.day, times)).items())
        is_daily = len({self.day(slot.at) for slot in slots}) == len(slots)
        return f"{kind} {', '.join(map(self.day if is_daily else self.when, times))}"

    def trials(self) -> Iterator[str]:
        for each in self.digest.trials:
            # An old experiment has a date and no time, so it belongs to no zone.
            about = f"({_name(each.job)}, {f'{each.at:%a %d %b}' if each.file else self.day(each.at)}):"
            yield _joined(_name(each.repo or ""), _text(each.title), about, f"**{verdict_of(each)}**", _link(each.url))

    def streak(self, streak: Streak) -> str:
        judge, rejected = f"The judge of {_name(streak.job)}", streak.last_rejection
        last = f"Its last rejection, in any round, was on {rejected:%Y-%m-%d}." if rejected else ""
        run = f"{judge} has passed {streak.passes} in a row at the first round"
        if streak.is_suspect:
            fix = "A judge that never rejects may be too soft: read what it passed."
            return f"**Warning:** {run}{'. ' + last if last else ', and has rejected none of them.'} {fix}"
        return _joined(f"{run}." if streak.passes else f"{judge} does reject work.", last)

    def spend(self) -> Iterator[str]:
        def minutes(kind: str) -> Callable[[Spent], str]:
            return lambda spent: (
                f"{getattr(spent.actions_minutes, kind):,}" if spent.actions_minutes else "not measured"
            )

        rows: dict[str, Callable[[Spent], str]] = {
            "Runs": lambda spent: f"{spent.runs:,}",
            "Cost": cost_of,
            "Tokens": lambda spent: _known_part(f"{spent.tokens:,}", spent.tokens, spent.tokens_unknown_in, spent.runs),
            "Actions minutes, the engine's own": minutes("own"),
            "Actions minutes, CI that our PRs set off in targets": minutes("targets"),
            "Of both, in private repos": minutes("billed"),
        }
        yield "| | These 7 days | The 7 before |\n|---|--:|--:|"
        yield from (_row(name, cell(self.digest.spent), cell(self.digest.spent_before)) for name, cell in rows.items())

    def upcoming(self) -> Iterator[str]:
        status = self.digest.status
        if self.digest.next_repos:
            yield f"Next in the rotation: {', then '.join(map(_name, self.digest.next_repos))}."
        times = sorted((job.next, job.name) for job in status.jobs if job.next)
        if times:
            yield f"Next runs: {'; '.join(f'{_name(job)} {self.when(at)}' for at, job in times)}."
        for each in status.grants:
            yield f"The right of {_name(each.job)} to {each.right} in {_name(each.repo)} ends {self.when(each.until)}."


def _known_part(figure: str, amount: float, unknown: int, runs: int) -> str:
    if not unknown:
        return figure
    return f"{figure} known; " * bool(amount or unknown < runs) + f"unknown for {unknown} of {counted(runs, 'run')}"


def _text(text: str | None) -> str:
    line = "".join(letter if letter.isprintable() else "?" for letter in start_of(text or "", LONGEST_TEXT))
    return line and inert(line)


def _name(name: str) -> str:
    return name if re.fullmatch(r"(?!www\.)[A-Za-z][A-Za-z0-9./-]*", name) else _text(name)


def _link(url: str | None) -> str:
    return f"<{url}>" if url and re.fullmatch(r"https?://[\w./:%#?=&+~-]+", url, re.ASCII) else _text(url)


def _joined(*parts: str | None) -> str:
    return " ".join(filter(None, parts))


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _bullets(items: Iterable[str], most: int = MOST_LISTED) -> str:
    listed = list(items)
    more = [f"And {len(listed) - most} more, which `loops digest --json` lists."] * (len(listed) > most)
    return "\n".join(f"- {item}" for item in (*listed[:most], *more))
