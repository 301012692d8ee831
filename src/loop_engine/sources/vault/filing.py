"""Which notes an agent is asked about, and what it is told."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence

from loop_engine.model.state import Seen
from loop_engine.model.task import fingerprint
from loop_engine.sources.vault.journal import hub_of
from loop_engine.sources.vault.scan import Scan

MOST_HUBS_LISTED = 300
_UNLINKABLE = re.compile(r"[#^|\[\]\n]|^\s|\s$")


def hubs_of(scan: Scan) -> list[str]:
    """The journal's hub is the engine's."""
    journal = hub_of(scan)
    return [path for path in scan.hubs if _can_be_named(path) and (path != journal or path == scan.layout.index)]


def prefix_of(repo: str) -> str:
    return f"asked:{repo}:"


def key_of(repo: str, path: str) -> str:
    return prefix_of(repo) + fingerprint(path)


def question(scan: Scan, path: str, hubs: Sequence[str]) -> str:
    """The same note among the same hubs would get the same answer."""
    return fingerprint(scan.notes[path].text, *hubs, *scan.layout.valid_types)


def wanting(scan: Scan, repo: str, asked: Mapping[str, Seen]) -> list[str]:
    hubs = hubs_of(scan)
    return [
        path
        for path in sorted(scan.untyped | scan.orphans)
        if _can_be_named(path)
        and (_can_be_typed(scan, path) or _can_be_filed(scan, path, hubs))
        and not ((seen := asked.get(key_of(repo, path))) and seen.revision == question(scan, path, hubs))
    ]


def _can_be_named(path: str) -> bool:
    """In a prompt, which has no way to spell bytes that are not UTF-8."""
    return not re.search("[\\udc80-\\udcff]", path)


def _can_be_typed(scan: Scan, path: str) -> bool:
    """Mending broken front matter would be rewriting it."""
    return path in scan.untyped and scan.notes[path].properties is not None


def _can_be_filed(scan: Scan, path: str, hubs: Sequence[str]) -> bool:
    return path in scan.orphans and any(hub != path for hub in hubs) and not _UNLINKABLE.search(scan.name_for(path))


def brief(scan: Scan, batch: Sequence[str]) -> str:
    """The rules are here, and not in the job's prompt, since the owner may replace that."""
    hubs, types = hubs_of(scan), ", ".join(scan.layout.valid_types)
    lists = {
        f"Untyped notes. Add one line `type: <type>` to each one's front matter, or front matter with only that line. "
        f"The types are {types}; a hub is {scan.layout.hub_type}.": [
            _quoted(path) for path in batch if _can_be_typed(scan, path)
        ],
        "Orphans. Add each to one hub, as a line `- [[Name]]`, with a few plain words after it if you like.": [
            f"{_quoted(path)}, as [[{scan.name_for(path)}]]" for path in batch if _can_be_filed(scan, path, hubs)
        ],
        "The hubs.": list(map(_quoted, hubs[:MOST_HUBS_LISTED])),
    }
    return "\n\n".join([*_sections(lists), "Any other edit, a changed line ending included, discards all your work."])


def _sections(lists: Mapping[str, list[str]]) -> Iterator[str]:
    return ("\n- ".join([f"{heading}\n", *lines]) for heading, lines in lists.items() if lines)


def _quoted(path: str) -> str:
    return json.dumps(path, ensure_ascii=False)
