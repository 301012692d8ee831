"""What the owner is told about the one open change."""

from collections.abc import Collection, Iterator, Sequence

from loop_engine.model import effects
from loop_engine.model.config import Repo
from loop_engine.model.effects import Effect
from loop_engine.model.markdown import inert
from loop_engine.model.state import Change, Need
from loop_engine.sources.vault.scan import Scan

CODE = "vault-review"
MOST_LISTED = 100
_COUNTED = ("Notes", "Untyped notes", "Orphans", "Unwritten targets")


def account(before: Sequence[int], after: Scan, files: Collection[str]) -> str:
    """`before` are the counts where the change left the default branch."""
    rows = "".join(
        f"| {name} | {old} | {new} |\n" for name, old, new in zip(_COUNTED, before, after.counts, strict=True)
    )
    lists = {"Files": files, "Still untyped": after.untyped, "In no hub": after.orphans}
    parts = (f"**{heading}**\n\n{_listed(paths)}" for heading, paths in lists.items() if paths)
    return "\n".join([f"| | Before | After |\n| --- | --- | --- |\n{rows}", *parts])


def _listed(paths: Collection[str]) -> str:
    lines = [inert(path.encode(errors="replace").decode()[:150]) for path in sorted(paths)[:MOST_LISTED]]
    more = [f"and {len(paths) - MOST_LISTED} more"] * (len(paths) > MOST_LISTED)
    return "".join(f"- {line}\n" for line in (*lines, *more))


def comment(repo: Repo, change: Change, text: str) -> Effect:
    return effects.Comment(repo, change, "vault", f"The whole change, as it stands:\n\n{text}")


def asking(change: Change, standing: Collection[str], *, taken_over: bool = False) -> Iterator[Effect]:
    """One item for one change: where the gate has raised its own, that says more."""
    text = "The vault has a change for you to read and merge."
    if taken_over:
        text = "You have taken over the vault's change, so nothing is added to it. Merge or close it."
    if change.need_key in standing:
        yield effects.Clear(change.review_key)
    else:
        yield effects.Raise(Need(change.review_key, CODE, text, change.repo, change.url))
