"""The dashboard as one page of HTML, which loads nothing and runs nothing."""

import base64
import hashlib
import re
import shlex
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from importlib.resources import files
from urllib.parse import quote
from zoneinfo import ZoneInfo

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from loop_engine.model.record import Record
from loop_engine.views.account import account
from loop_engine.views.dashboard import Dashboard
from loop_engine.views.figures import counted, dollars, span, start_of
from loop_engine.views.outcomes import OUTCOME_OF

MOST_STORIES = 1000
ROOM_FOR_STORIES = 2_000_000  # characters
LONGEST_STORY = 200_000
_STEERING = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def render(board: Dashboard) -> str:
    templates, style = _templates(ZoneInfo(board.timezone)), (files(__package__) / "style.css").read_text("utf-8")
    stories = _stories(templates, board.records)
    page = templates.get_template("page.html.j2").render(
        board=board,
        stories=stories,
        outcomes=Counter(slot.outcome for slot in board.slots),
        marked={mark.slot.run for row in board.grid for cell in row.cells for mark in cell},
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )
    return _STEERING.sub("?", page)


def _templates(zone: ZoneInfo) -> Environment:
    def when(moment: datetime, form: str = "%a %d %b %H:%M") -> str:
        return moment.astimezone(zone).strftime(form)

    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    templates.filters |= {"when": when, "counted": counted, "dollars": dollars, "start_of": start_of, "span": span}
    templates.filters |= {"anchor": lambda run: quote(run, safe="", errors="replace"), "outcome": OUTCOME_OF.get}
    templates.filters["shell"] = shlex.quote
    templates.tests["web"] = lambda url: bool(re.fullmatch(r"https?://[^\s/\\]\S{0,2000}", url or ""))
    # In an old record a model may have written anything where a code belongs.
    templates.tests["code"] = lambda word: bool(re.fullmatch(r"[a-z][a-z0-9-]{0,39}", word or ""))
    return templates


def _stories(templates: Environment, newest_first: Iterable[Record]) -> dict[str | None, Markup]:
    """Idle runs are the first to go when there is no room for all."""
    template, room = templates.get_template("story.html.j2"), ROOM_FOR_STORIES
    told: dict[str | None, Markup] = {}
    for record in sorted(newest_first, key=lambda record: record.reason == "idle")[:MOST_STORIES]:
        story = template.render(story=account(record))
        if len(story) > LONGEST_STORY:
            story = "<p>This story is too long for the page.</p>"
        if (room := room - len(story)) < 0:
            break
        told.setdefault(record.id, Markup(story))
    return told
