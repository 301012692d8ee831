"""Which generated files differ from what they should be. A file without our mark is never touched."""

import difflib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from loop_engine.errors import LoopError
from loop_engine.generate.calendar import render_calendar
from loop_engine.generate.workflows import MARK, render_workflows
from loop_engine.model.control import Control
from loop_engine.store.files import Files

CALENDAR = "calendar/loop-engine.ics"
WORKFLOWS = ".github/workflows"


def pending(files: Files, control: Control) -> dict[str, bytes | None]:
    """None is a file to remove."""
    wanted = dict(render_workflows(control))
    for path in wanted:
        if (content := files.read(path)) is not None and not _is_ours(content):
            raise LoopError(f"{path} is hand-written, so nothing was generated. Rename or remove it, and try again.")
    # Version 2's generator wrote the calendar to the same place, without a mark.
    wanted[CALENDAR] = render_calendar(control.schedule, _own_name(control))
    present = [f"{WORKFLOWS}/{name}" for name in files.names(WORKFLOWS)]
    present += [f"actions/{name}/action.yml" for name in files.names("actions")]
    orphans = [path for path in present if path not in wanted and _is_ours(files.read(path) or b"")]
    stale = {path: content for path, content in wanted.items() if _lines(files.read(path)) != _lines(content)}
    return {**stale, **dict.fromkeys(orphans)}


def apply(folder: Path, changes: Mapping[str, bytes | None]) -> None:
    for name, content in changes.items():
        path = folder / name
        if content is None:
            path.unlink()
            with suppress(OSError):  # it holds something of the owner's
                path.parent.rmdir()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def differences(files: Files, changes: Mapping[str, bytes | None]) -> Iterator[str]:
    for path, content in changes.items():
        yield from difflib.unified_diff(
            _lines(files.read(path)), _lines(content), f"a/{path}", f"b/{path}", lineterm=""
        )


def _lines(content: bytes | None) -> list[str]:
    """Without their endings, which git may have converted."""
    return (content or b"").decode(errors="replace").splitlines()


def _is_ours(content: bytes) -> bool:
    return MARK.encode() in content.partition(b"\n")[0]


def _own_name(control: Control) -> str | None:
    """A version-2 control repo lists itself as its one read-only repo."""
    listed = [repo.full_name for repo in control.registry.repos if repo.role == "read-only"]
    return control.schedule.control_repo or (listed[0] if len(listed) == 1 else None)
