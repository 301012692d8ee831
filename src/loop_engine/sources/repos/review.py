"""Code's part of a review of the docs, and its check of a change to them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from loop_engine.model.config import Repo
from loop_engine.model.diff import Diff
from loop_engine.model.reason import Reason
from loop_engine.model.result import Finding
from loop_engine.model.text import lines_of
from loop_engine.sources.repos import licence, web
from loop_engine.sources.repos.docs import Docs

MOST_LINKS = 40
DOCS = (
    *("*.md", "*.markdown", "*.rst", "README", "README.txt"),
    *("!*[Ll][Ii][Cc][Ee][Nn][CcSs][Ee]*", "!**/[Ll][Ii][Cc][Ee][Nn][CcSs][Ee][Ss]/**"),
    *("![Cc][Oo][Pp][Yy][Ii][Nn][Gg]*", "!NOTICE*"),
)
_GONE = (404, 410)
_FOR_SHOW = re.compile(r"(?i)https?://(?:localhost|(?:[\w.-]+\.)?example\.(?:com|org|net))(?:[:/]|$)|.*[{}$<]")


@dataclass(frozen=True)
class Review:
    mendable: tuple[Finding, ...] = ()
    owners: tuple[Finding, ...] = ()  # no agent may act on these
    gaps: str = ""


def review(
    repo: Repo, files: Mapping[str, bytes], most_links: int, *, public: bool, resolve: web.Resolver = web.public_address
) -> Review:
    docs = Docs(repo, files)
    links = {url: place for url, place in docs.web_links().items() if not _FOR_SHOW.match(url)}
    # To a stranger, GitHub says 404 of whatever is private.
    askable = [url for url in links if public or not re.match(r"(?i)https?://[\w.]*github(usercontent)?\.com/", url)]
    answers = web.statuses(askable[:most_links], resolve)
    gone = [
        Finding(f"Dead link: {url}", f"It answers {answers[url]}.", "verified", *links[url])
        for url in links
        if answers.get(url) in _GONE
    ]
    unknown = sum(url not in answers or answers[url] not in (*range(200, 300), *_GONE) for url in links)
    gaps = [
        *docs.gaps(),
        *[f"Web links not asked, or with no clear answer: {unknown} of {len(links)}."] * bool(unknown),
    ]
    return Review(
        tuple(map(_fit_to_show, sorted((*docs.findings(), *gone), key=lambda each: each.label != "verified"))),
        tuple(map(_fit_to_show, licence.findings(files, repo.dir, public=public))),
        " ".join(gaps),
    )


def _fit_to_show(finding: Finding) -> Finding:
    """A file's name need not be UTF-8, and an address can be of any length."""

    def short(text: str) -> str:
        return text[:300].encode(errors="replace").decode()

    return replace(
        finding, title=short(finding.title), text=short(finding.text), file=finding.file and short(finding.file)
    )


def _faults(repo: Repo, files: Mapping[str, bytes]) -> dict[tuple[str | None, str], Finding]:
    return {(each.file, each.title): each for each in map(_fit_to_show, Docs(repo, files).findings())}


def objections(repo: Repo, diff: Diff) -> Iterator[Reason]:
    before = _faults(repo, diff.before)
    for key, fault in _faults(repo, diff.after).items():
        if key not in before and fault.label == "verified":
            yield Reason("docs-broken", f"The change adds a fault. {fault.title}. {fault.text}", fault.file)
    claimed, now_claimed = (licence.claims_in(side, repo.dir) for side in (diff.before, diff.after))
    for path in (path for path, names in claimed.items() if names != now_claimed.get(path, set())):
        yield Reason("licence-changed", f"The change alters the licence that {path} names.", path)


def mended(repo: Repo, findings: list[Finding], diff: Diff) -> list[Finding]:
    """Code's own findings are looked for again. Any other counts if the line that it points to has changed."""
    before, after = _faults(repo, diff.before), _faults(repo, diff.after)

    def is_mended(finding: Finding) -> bool:
        if (key := (finding.file, finding.title)) in before:
            return key not in after
        if finding.file is None or finding.file not in diff.paths or not finding.line:
            return False
        old, new = (lines_of(side.get(finding.file, b"")) for side in (diff.before, diff.after))
        if finding.title.startswith("Dead link: "):
            return finding.title.removeprefix("Dead link: ") not in Docs(repo, diff.after).web_links()
        return finding.line <= len(old) and new.count(old[finding.line - 1]) < old.count(old[finding.line - 1])

    return list(filter(is_mended, findings))
