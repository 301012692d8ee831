"""What is wrong in a repo's docs that its own files can show: links, anchors, images, paths and badges."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import PurePosixPath
from urllib.parse import unquote

from loop_engine.model.config import Repo
from loop_engine.model.paths import inside
from loop_engine.model.result import Finding
from loop_engine.model.text import lines_of
from loop_engine.sources.repos.pages import MARKDOWN, Page, read_page

MOST_PAGES = 200
LARGEST_PAGE = 500_000  # bytes

_PAGE = re.compile(r"(?i)(?:(?:\.github/)?[^/]+|docs?/.+)\.(?:md|markdown|rst)|readme(?:\.txt)?")
# These speak of what was, or of what is yet to be.
_NOT_THE_PRESENT = re.compile(r"(?i)(?:^|/)(?:change(?:log|s)|history|news|releases?|improvements|todo|roadmap)\b")
_BADGES = (
    re.compile(r"https?://github\.com/([^/]+/[^/]+)/(?:actions/)?workflows/([^/]+)/badge\.svg"),
    re.compile(r"https?://img\.shields\.io/github/actions/workflow/status/([^/]+/[^/]+)/([^/?]+\.ya?ml)"),
)
_PLAIN_PATH = re.compile(r"(?:\./)?(?:[\w.-]+/)+[\w.-]*|\./[\w.-]+")
_MADE_UP = re.compile(r"(?i)path/to|\.\.|(?<![a-z])(?:your|my|foo|x{3}|y{4})|^[\w-]+\.[a-z]+/")
_PLACEHOLDER = re.compile(r"[A-Z]{3}/|[a-z][-_][A-Z]{3}")  # as in jobs/NAME/ and report-DATE.md


class Docs:
    def __init__(self, repo: Repo, files: Mapping[str, bytes]) -> None:
        self._repo, self._files = repo, files
        self._pages: dict[str, Page | None] = {}
        own_readme = posixpath.normpath(f"{repo.dir}/readme.md").lower()
        pages = (path for path in files if _PAGE.fullmatch(path) or path.lower() == own_readme)
        current = (path for path in pages if not _NOT_THE_PRESENT.search(path) and not self._is_hidden(path))
        self.paths = sorted(current, key=lambda path: (path.count("/"), "readme" not in path.lower(), path))

    def findings(self) -> list[Finding]:
        """A broken link or badge weighs more than a mention."""
        found = [each for path, page in self._read() for each in self._broken(path, page)]
        if not any(posixpath.basename(path).lower().startswith("readme") for path in self._files):
            found.insert(0, Finding("There is no README", "No file has that name.", "verified", remedy="Write one."))
        return found + [each for path, page in self._read() for each in self._missing(path, page)]

    def web_links(self) -> dict[str, tuple[str, int]]:
        """Each address, and where it first stands."""
        found: dict[str, tuple[str, int]] = {}
        for path, page in self._read():
            for url, line in (page.links | page.images).items():
                if url.lower().startswith(("http://", "https://")) and not _badge(url):
                    found.setdefault(url.partition("#")[0], (path, line))
        return found

    def gaps(self) -> Iterator[str]:
        read = [path for path, _ in self._read()]
        if unread := len(self.paths) - len(read):
            yield f"Pages not read, as they are too many or too large: {unread}."
        if others := sum(not path.lower().endswith(MARKDOWN) for path in read):
            yield f"Pages that are not Markdown, in which only web links were checked: {others}."

    def _read(self) -> Iterator[tuple[str, Page]]:
        return ((path, page) for path in self.paths[:MOST_PAGES] if (page := self._page(path)))

    def _page(self, path: str) -> Page | None:
        if path not in self._pages:
            readable = not self._is_hidden(path) and len(self._files[path]) <= LARGEST_PAGE
            self._pages[path] = read_page(path, self._files[path]) if readable else None
        return self._pages[path]

    def _is_hidden(self, path: str) -> bool:
        return bool(inside([path], self._repo.hide_paths))

    @cached_property
    def _known(self) -> set[str]:
        """Files and folders."""
        return {*self._files, *(str(folder) for path in self._files for folder in PurePosixPath(path).parents)}

    def _exists(self, path: str) -> bool:
        # Below a submodule or a symbolic link nothing can be seen.
        return path in self._known or any(str(folder) in self._files for folder in PurePosixPath(path).parents)

    def _broken(self, path: str, page: Page) -> Iterator[Finding]:
        for kind, addresses in (("link", page.links), ("image", page.images)):
            for address, line in addresses.items():
                badge = _badge(address)
                if fault := self._badge_fault(*badge) if badge else self._link_fault(path, address):
                    title = f"Wrong badge: {address}" if badge else f"Broken {kind}: {address}"
                    yield Finding(title, fault, "verified", path, line)

    def _link_fault(self, page: str, address: str) -> str | None:
        if re.match(r"(?i)[a-z][a-z0-9+.-]*:|//", address) or re.search(r"[{}$<]", address):
            return None
        place, _, anchor = address.partition("#")
        place, in_a_site = unquote(place.partition("?")[0]), page.lower().startswith(("doc/", "docs/"))
        start = "" if place.startswith("/") else posixpath.dirname(page)
        target = posixpath.normpath(f"./{start}/{place}") if place else page
        # Above the root lie GitHub's own pages, such as ../../issues. A generated site has a root of its own.
        if target.partition("/")[0] == ".." or (in_a_site and place.startswith("/")):
            return None
        if not self._exists(target):
            # A site may serve each page as a folder of its own.
            stems = (target.removesuffix(".html"), posixpath.normpath(f"{page}/{place}"))
            generated = in_a_site and any(self._exists(stem + end) for stem in stems for end in (".md", ".mdx", ".rst"))
            return None if generated else f"The commit has no {target}.{self._hint(target)}"
        linked = self._page(target) if target in self._files and target.lower().endswith(MARKDOWN) else None
        wanted = unquote(anchor).lower().removeprefix("user-content-").replace("\ufe0f", "")
        if linked is None or wanted in linked.anchors or re.fullmatch(r"|top|readme|l\d+(-l\d+)?", wanted):
            return None
        return f"{target} has no heading or anchor #{anchor}."

    def _badge_fault(self, repo: str, workflow: str) -> str | None:
        if repo.lower() != self._repo.key:
            return f"It shows a workflow of {repo}, and this is {self._repo.full_name}."
        paths = [path for path in self._files if path.startswith(".github/workflows/")]
        # An older badge goes by the workflow's name.
        named = re.compile(rf"(?i)name:\s*['\"]?{re.escape(workflow)}['\"]?\s*(#.*)?")
        if f".github/workflows/{workflow}" in paths or workflow in (*paths, "CodeQL"):
            return None
        if any(named.fullmatch(line) for path in paths for line in lines_of(self._files[path])):
            return None
        return f"There is no workflow {workflow}. There are: {', '.join(map(posixpath.basename, paths)) or 'none'}."

    def _missing(self, path: str, page: Page) -> Iterator[Finding]:
        for mention, line in page.mentions.items():
            if not _PLAIN_PATH.fullmatch(mention) or _MADE_UP.search(mention) or _PLACEHOLDER.search(mention):
                continue
            name = posixpath.normpath(mention)
            places = [posixpath.normpath(f"{start or '.'}/{name}") for start in ("", posixpath.dirname(path))]
            if any(map(self._exists, places)) or any(known.endswith(f"/{name}") for known in self._known):
                continue
            in_known_folder = "/" in name and name.partition("/")[0] in self._known
            is_file = re.search(r"\w\.[a-z]{1,5}$", name)
            if (in_known_folder or is_file) and not self._is_ignored(name):
                text = f"The commit has no {name}, and git does not ignore it.{self._hint(name)}"
                # In a folder that the repo lacks, it may be a path in the reader's own project.
                yield Finding(
                    f"Missing path: {mention}", text, "verified" if in_known_folder else "unresolved", path, line
                )

    def _is_ignored(self, path: str) -> bool:
        """A build or the reader makes it, then."""
        rules = tuple(lines_of(self._files.get(".gitignore", b"")))
        try:
            return bool(inside([path, f"{path}/"], rules))
        except (ValueError, re.error):  # git passes over a line that it cannot read
            return True

    def _hint(self, path: str) -> str:
        name = posixpath.basename(path).lower()
        alike = [each for each in self._files if posixpath.basename(each).lower() == name and not self._is_hidden(each)]
        return f" It has {alike[0]}." if len(alike) == 1 else ""


def _badge(url: str) -> tuple[str, str] | None:
    """The repo and the workflow that it shows."""
    return next(((found[1], unquote(found[2])) for pattern in _BADGES if (found := pattern.match(url))), None)
