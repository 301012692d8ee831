"""The findings file: an intro, then a section for each run, the newest first."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from loop_engine.sources.dataset.checks import Reading
from loop_engine.sources.dataset.memory import MOST_SHOWN, Past
from loop_engine.sources.dataset.options import shown

KEPT_RUNS = 6
RUN = "## Run: "
CAUSES = "### Causes, by an agent"


@dataclass(frozen=True)
class Outcome:
    name: str
    kind: str
    reading: Reading
    past: Past | None


def headline(outcomes: Sequence[Outcome]) -> str:
    failing = [each for each in outcomes if each.reading.fails]
    waiting = sum(not each.reading.fails and not each.reading.judged for each in outcomes)
    names = ", ".join(shown(each.name) + f" ({each.reading.code})" * bool(each.reading.code) for each in failing)
    text = (
        f"{len(failing)} of {len(outcomes)} checks fail: {names}"
        if failing
        else f"None of {len(outcomes)} checks fails"
    )
    return text + f"; {waiting} had too little to go on" * bool(waiting)


def section(day: str, lead: Sequence[str], outcomes: Sequence[Outcome], figures_only: bool) -> str:
    blocks = [f"{RUN}{day}", f"{headline(outcomes)}.", *lead]
    for outcome in outcomes:
        blocks += [f"### {shown(outcome.name)}: {_verdict(outcome)}", "\n".join(_lines(outcome, figures_only))]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _verdict(outcome: Outcome) -> str:
    reading, failed = outcome.reading, bool(outcome.past and outcome.past.failed)
    if reading.fails:
        word = f"error ({reading.code})" if reading.code else "fails"
        return f"{word} *({'persisting' if failed else 'new'})*"
    return "passes" + " *(failed last time)*" * failed if reading.judged else "not judged"


def _lines(outcome: Outcome, figures_only: bool) -> Iterator[str]:
    reading, known = outcome.reading, outcome.past.found if outcome.past else {}
    if reading.figures:
        yield f"- {reading.figures}"
    gone = [text for key, text in (known or {}).items() if key not in reading.found and not reading.code]
    if figures_only or len(reading.found) > MOST_SHOWN or len(gone) > MOST_SHOWN or not all(gone):
        new = sum(key not in (known or {}) for key in reading.found)
        marks = f" *({new:,} new, {len(reading.found) - new:,} persisting, {len(gone):,} gone)*"
        if reading.found or gone:
            yield f"- {len(reading.found):,} found{marks * (known is not None)}"
    if figures_only:
        return
    if reading.detail:
        yield f"- {reading.detail}"
    # What is new comes first, so that a long list of known faults cannot hide it.
    for key in sorted(reading.found, key=lambda key: key in (known or {}))[:MOST_SHOWN]:
        mark = "" if known is None else " *(persisting)*" if key in known else " *(new)*"
        yield f"- {reading.found[key]}{mark}"
    yield from (f"- ~~{text}~~ *(gone)*" for text in islice(filter(None, gone), MOST_SHOWN))


def with_section(old: str, new: str, job: str, *, replacing: bool) -> str:
    """Sections of the owner's own stay where they are."""
    old = old.replace("\r\n", "\n").strip() or f"# Findings of {job}\n\nThe newest run comes first."
    parts = re.split(r"(?m)^(?=## )", old)
    runs = [index for index, part in enumerate(parts) if part.startswith(RUN)]
    first = runs[0] if runs else len(parts)
    is_again = replacing and bool(runs) and parts[first].partition("\n")[0] == new.partition("\n")[0]
    if is_again:  # they will not be asked for a second time
        new += "".join(parts[first].partition(f"\n{CAUSES}")[1:])
    dropped = {first, *runs[KEPT_RUNS:]} if is_again else set(runs[KEPT_RUNS - 1 :])
    kept = [*parts[:first], new, *(part for index, part in enumerate(parts) if index >= first and index not in dropped)]
    return "\n\n".join(filter(None, map(str.strip, kept))) + "\n"


def with_addition(text: str, addition: str) -> str:
    """At the end of the newest run's section."""
    return re.sub(rf"(?ms)^{RUN}.*?(?=\n+^## |\n*\Z)", lambda run: f"{run[0]}\n\n{addition}", text, count=1)
