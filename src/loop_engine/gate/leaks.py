"""What may never be pushed: secrets, and characters that make code read other than it runs."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from loop_engine.model.diff import Diff
from loop_engine.model.reason import Reason

SHORTEST_SECRET = 8  # anything shorter would be found by chance

_SHAPES = {
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{36,}|ghs_\d+_[\w.-]{100,}|github_pat_\w{60,}",
    "a model provider's key": r"sk-(?:ant|proj|svcacct|or)-[\w-]{40,}|sk-[A-Za-z0-9]{48}\b",
    "an AWS key": r"(?:AKIA|ASIA)(?![A-Z0-9]{9}EXAMPLE)[A-Z0-9]{16}\b",
    "a Google key": r"AIza[\w-]{35}",
    "a Slack token": r"xox[abeprs]-\d+-[A-Za-z0-9-]{20,}",
    "a Stripe key": r"[sr]k_live_[A-Za-z0-9]{20,}",
    "a package registry's token": r"npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{50,}",
    "a GitLab token": r"glpat-[\w-]{20,}",
    "a private key": r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\n)*(?:[\w+/=:,-]|\s|\\n){40,}",
}
_KNOWN = {name: re.compile(rf"(?<![A-Za-z0-9])(?:{shape})") for name, shape in _SHAPES.items()}
_HIDDEN = re.compile(
    "[\u00ad\u061c\u115f\u1160\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u2064\u2066-\u2069\u3164\ufeff\uffa0"
    "\U000e0000-\U000e007f]"
    # Emoji and several scripts are written with joiners.
    "|(?<![^\x00-\x7f])[\u200c\u200d]|[\u200c\u200d](?![^\x00-\x7f])"
)


def unpushable(diff: Diff, own_secrets: Iterable[str]) -> Iterator[Reason]:
    """Only what the diff adds counts. No reason quotes a secret."""
    own = own_values(own_secrets)
    patterns = _KNOWN | ({"one of this run's own secrets": re.compile("|".join(map(re.escape, own)))} if own else {})
    for path in diff.paths:
        before, after = (
            side.get(path, b"").decode(errors="replace").removeprefix("\ufeff") for side in (diff.before, diff.after)
        )
        name = redacted(path, own)
        if name != path:
            yield Reason("secret", f"The name of {name} holds a secret.", name)
        for what, pattern in patterns.items():
            if found := _first_new(pattern, before, after):
                yield Reason("secret", f"{name} would hold {what}.", name, _line(after, found))
        if "\0" not in after and (found := _first_new(_HIDDEN, before, after)):
            text = f"{name} would hold the hidden character U+{ord(found[0]):04X}. Write it as an escape."
            yield Reason("hidden-character", text, name, _line(after, found))


def own_values(secrets: Iterable[str]) -> list[str]:
    """A value of several lines, such as a key file, gives itself away by any one of them."""
    lines = (line.strip() for secret in secrets for line in secret.splitlines())
    return [line for line in lines if len(line) >= SHORTEST_SECRET and not line.startswith("-----")]


def redacted(text: str, own_secrets: Iterable[str] = ()) -> str:
    for secret in own_values(own_secrets):
        text = text.replace(secret, "***")
    for pattern in _KNOWN.values():
        text = pattern.sub("***", text)
    return text


def _first_new(pattern: re.Pattern[str], before: str, after: str) -> re.Match[str] | None:
    had = Counter(pattern.findall(before))
    for found in pattern.finditer(after):
        had[found[0]] -= 1
        if had[found[0]] < 0:
            return found
    return None


def _line(text: str, found: re.Match[str]) -> int:
    return text.count("\n", 0, found.start()) + 1
