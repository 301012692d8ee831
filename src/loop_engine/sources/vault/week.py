"""What the journal says about one week, from the records and the state."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import get_args
from urllib.parse import quote

from loop_engine.model.markdown import inert
from loop_engine.model.paths import inside
from loop_engine.model.printable import printable
from loop_engine.model.record import Record, Status
from loop_engine.sources.source import Scene
from loop_engine.sources.vault.layout import Layout
from loop_engine.store.records import records_between

TITLES_FROM = timedelta(weeks=4)  # a change may have been opened this long before the week in which it merged

# Even in a code span these would mislead a map script, or be run by a plugin such as Dataview or Templater.
_LOOKALIKES = str.maketrans({sign: chr(ord(sign) + 0xFEE0) for sign in "[]#%<>$=|"})
_URL = re.compile(r"https?://[\w.:/-]+")


def label_of(monday: date) -> str:
    return f"{monday:%G-W%V}"


def plain(text: str) -> str:
    """Makes no link, embed, tag or comment."""
    shown = printable(text[:300])
    return inert(shown.translate(_LOOKALIKES)) if shown.strip() else ""


@dataclass(frozen=True)
class Week:
    """It leaves out the vault's own affairs, or each run would give the next one something to write."""

    scene: Scene
    layout: Layout
    vault: str  # the repo's key
    may_quote: Callable[[str | None], bool]  # free text about a repo
    monday: date

    @cached_property
    def _lately(self) -> list[Record]:
        start, end = (
            self.scene.midnight(self.monday - TITLES_FROM),
            self.scene.midnight(self.monday + timedelta(weeks=1)),
        )
        found = (each for each in records_between(self.scene.files, start, end) if start <= each.started < end)
        return sorted((each for each in found if each.started <= self.scene.now), key=lambda each: each.started)

    @cached_property
    def _records(self) -> list[Record]:
        start = self.scene.midnight(self.monday)
        return [record for record in self._lately if record.started >= start]

    @cached_property
    def runs(self) -> list[Record]:
        own = {job.name for job in self.scene.control.schedule.loops if job.source == self.scene.job.source}
        return [record for record in self._records if record.loop not in own]

    def work(self) -> str:
        words, statuses = self.layout.words, get_args(Status)
        tally = Counter((record.loop, record.status) for record in self.runs)
        rows = [[words.job, words.runs, *(getattr(words, status) for status in statuses)], ["---"] * 6]
        for job, total in sorted(Counter(record.loop for record in self.runs).items()):
            rows.append([plain(job), str(total), *(str(tally[job, status]) for status in statuses)])
        parts = [f"## {words.runs}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)]
        parts.append(self._listed(words.merged, list(self._merged())))
        if reports := list(self._reports()):
            parts.append(self._listed(words.portfolio, reports))
        return "\n".join(parts)

    def needs(self) -> str:
        lines = [
            _line(plain(need.repo or ""), plain(need.text if self.may_quote(need.repo) else need.code), _link(need.url))
            for key, need in sorted(self.scene.control.state.needs_you.items())
            if need.repo != self.vault and not key.endswith(f":{self.scene.job.name}")
        ]
        return self._listed(self.layout.words.needs_you, lines)

    def _listed(self, heading: str, lines: Sequence[str]) -> str:
        return f"## {heading}\n\n" + ("".join(f"- {line}\n" for line in lines) or f"{self.layout.words.none}\n")

    def _merged(self) -> Iterator[str]:
        # The first is the change's own title; later ones are those of its fixes.
        titles = {task.url: task.title for record in reversed(self._lately) for task in record.tasks if task.url}
        for record in self._records:
            for event in record.events:
                if event.kind == "merged" and event.repo != self.vault:
                    title = titles.get(event.url or "", "") if self.may_quote(event.repo) else ""
                    yield _line(plain(event.repo or ""), plain(title), _link(event.url))
            if record.prs_merged and not record.engine:
                # Version 2 kept how many were merged, and not which.
                links = list(filter(None, map(_link, record.pr_urls)))
                share = f"{record.prs_merged}/{len(links)}" if len(links) > record.prs_merged else record.prs_merged
                yield _line(plain(record.loop), f"({share})", *links)

    def _reports(self) -> Iterator[str]:
        """Those written in the week, or named after it."""
        written = (event.key or "" for record in self._records for event in record.events if event.kind == "reported")
        named = (f"reports/{name}" for name in self.scene.files.names("reports") if label_of(self.monday) in name)
        homes = (re.fullmatch(r"(.+)/actions/runs/.+", record.run_url or "") for record in reversed(self.runs))
        home = next((found[1] for found in homes if found and _URL.fullmatch(found[1])), None)
        for path in sorted(inside({*written, *named}, (self.layout.report,))):
            yield f"[{plain(path)}]({home}/blob/HEAD/{quote(path, errors='replace')})" if home else plain(path)


def _link(url: str | None) -> str:
    """On disk a change's address is its branch, whose name is free text."""
    return f"<{url}>" if url and _URL.fullmatch(url) else ""


def _line(*parts: str) -> str:
    return " ".join(filter(None, parts))
