"""A message as each channel shows it. Nothing in it mentions, links or renders, except a bullet's own URL."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from loop_engine.model.alerts import MOST_BULLETS, Bullet, Message
from loop_engine.model.markdown import inert
from loop_engine.model.printable import printable_line

LONGEST_BULLET = 400
MOST_LISTED = 50

# Many services render what they are given as plain text, each in its own way, so no one escape would do.
_LOOKALIKES = str.maketrans(
    "@<>[]", "\N{FULLWIDTH COMMERCIAL AT}\N{FULLWIDTH LESS-THAN SIGN}\N{FULLWIDTH GREATER-THAN SIGN}()"
)
_LINKING = re.compile(r"(?i)(?:#|\bgh-|\bwww\.)(?=\w)|:(?=//)|&(?=#?\w+;)")
_LINK = re.compile(r"https?://[\w.:-]+(?:/[\w./%#?=&~+-]*)?", re.ASCII)


def one_line(text: str, most: int = LONGEST_BULLET) -> str:
    """The middle goes first, since the end says what to do."""
    line = printable_line(text)
    half = (most - 5) // 2
    return line if len(line) <= most else f"{line[:half]} ... {line[-half:]}"


def defused(text: str, most: int = 2 * LONGEST_BULLET) -> str:
    return _LINKING.sub(r"\g<0> ", one_line(text, most).translate(_LOOKALIKES))


def headline(message: Message) -> str:
    return f"{message.kind}: {defused(message.title, 150)}"


def plain_body(message: Message, room: int = 10_000) -> str:
    """To fit a service's limit, the bullets' texts give way before their links and the advice."""
    for most in (LONGEST_BULLET, 240, 160, 100, 60, 40):
        body = _body(message, partial(defused, most=most))
        if len(body) <= room:
            break
    return body[:room]


def markdown(message: Message) -> str:
    return f"{headline(message)}\n\n{_body(message, _code_span)}".strip()


def markdown_list(bullets: Sequence[Bullet]) -> str:
    return "\n\n".join(_listed(bullets, MOST_LISTED, 0, _code_span)) or "Nothing."


def _code_span(text: str) -> str:
    return inert(one_line(text))


def _body(message: Message, quote: Callable[[str], str]) -> str:
    parts = (*_listed(message.bullets, MOST_BULLETS, message.more, quote), defused(message.advice))
    return "\n\n".join(filter(None, parts))


def _listed(bullets: Sequence[Bullet], most: int, more: int, quote: Callable[[str], str]) -> Iterator[str]:
    def line(bullet: Bullet) -> str:
        # For a repo on disk, a branch or a path stands in for the link.
        link = bullet.url and (bullet.url if _LINK.fullmatch(bullet.url) else quote(bullet.url))
        return f"- {quote(bullet.text)} {link or ''}".rstrip()

    if bullets:
        yield "\n".join(map(line, bullets[:most]))
    if left_out := more + len(bullets[most:]):
        yield f"And {left_out} more: see `loops status`."
