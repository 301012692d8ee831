"""The portfolio job: docs checked by code and by an agent, and mended within the docs."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from loop_engine.model.config import Registry, Repo
from loop_engine.model.diff import Diff
from loop_engine.model.paths import outside
from loop_engine.model.result import Finding, Inspection, Result
from loop_engine.sources.repos import licence, memory, review, web
from loop_engine.sources.repos.brief import Brief
from loop_engine.sources.repos.docs import Docs
from loop_engine.store.files import DiskFiles
from rig.fleet import codes, outcomes, write_files
from rig.shipped import add_shipped_job, by_step, say, told, written

SHOP = Repo("acme", "shop", hide_paths=("docs/private.md",))
MIT = "Permission is hereby granted, free of charge,\nto any person obtaining a copy of this"
TREE = {
    "docs/guide.md": "# Set `up` & go!\n\n## Über\n\n## Über\n\n<a name='Old'></a>\n\nTitle\n=====\n",
    "docs/a b.png": "",
    "docs/private.md": "[hidden](gone.md)",
    "CHANGELOG.md": "Removed `src/old.py`.",
    "src/shop/app.py": "",
    "vendor": "",
    ".gitignore": "build/\n*.db\n",
    ".github/workflows/ci.yml": "name: Tests\n",
}
BADGE = "![ci](https://github.com/{}/badge.svg?branch=main)"


def encoded(files):
    return {path: text if isinstance(text, bytes) else text.encode() for path, text in files.items()}


def faults(readme, more=None):
    return Docs(SHOP, encoded(TREE | {"README.md": readme} | (more or {}))).findings()


@pytest.mark.parametrize(
    "readme",
    [
        "[a](docs/guide.md#set-up--go) [b](./docs/guide.md#%C3%BCber-1) [c](/docs/guide.md#old)",
        "[a](docs/guide.md#title)",
        "![a](docs/a%20b.png?raw=true) ![b](<docs/a b.png>) [c](docs/) [d](.) [e](src/shop/app.py#L3)",
        "[a](../../issues) [b](mailto:a@b.c) [c](#) [d]({{ site.url }}) [e](vendor/lib/x.md) [f](docs/private.md#x)",
        "```md\n[a](gone.md)\n```\n\n`[b](gone.md)` <!-- <a href='gone.md'> -->\n\n<![odd[",
        "<h2 align='center'>My Shop</h2>\n\n[a](#my-shop)",
        "`src/shop/app.py` `shop/app.py` `src/shop/` `build/out.js` `src/x.db` `and/or` `src/*.py` `src/your_app.py`",
        "`src/NAME/app.py` `docs/report-DATE.md`",
        "```sh\ncd src\npython tools/run.py\n```",
        BADGE.format("ACME/shop/actions/workflows/ci.yml") + BADGE.format("acme/shop/workflows/Tests"),
    ],
)
def test_sound_docs_draw_no_finding(readme):
    assert faults(readme) == []


@pytest.mark.parametrize(
    ("text", "title", "evidence"),
    [
        ("[a](docs/Guide.md)", "Broken link: docs/Guide.md", "It has docs/guide.md."),
        ("[b]: gone.md\n\n[a][b]", "Broken link: gone.md", "has no gone.md"),
        ("[a](docs/guide.md#nope)", "Broken link: docs/guide.md#nope", "no heading"),
        ("[a](#nope)", "Broken link: #nope", "README.md has no heading"),
        ("<img src='logo.png'>", "Broken image: logo.png", "has no logo.png"),
        ("See `src/app.py`.", "Missing path: src/app.py", "It has src/shop/app.py."),
        ("Run `python src/main.py -v`.", "Missing path: src/main.py", "has no src/main.py"),
        (BADGE.format("other/shop/actions/workflows/ci.yml"), "Wrong badge", "workflow of other/shop"),
        (BADGE.format("acme/shop/actions/workflows/test.yml"), "Wrong badge", "There are: ci.yml."),
        ("![a](https://img.shields.io/github/actions/workflow/status/acme/shop/x.yml)", "Wrong badge", "x.yml"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_each_fault_is_found_at_its_line(text, title, evidence, encoding):
    [found] = faults(f"# Shop\nFirst\n\n{text}\n".replace("\n", "\r\n").encode(encoding))
    assert (found.title.startswith(title), evidence in found.text) == (True, True)
    assert (found.label, found.file, found.line) == ("verified", "README.md", 4)


def test_a_path_that_may_be_the_readers_own_is_unresolved_and_a_generated_site_has_its_own_links():
    more = {"docs/index.md": "[a](guide.html) [b](/api/) [d](../guide/) [c](../src/shop/app.py)"}
    assert [each.label for each in faults("Create `config/app.toml`.", more)] == ["unresolved"]


@pytest.mark.parametrize(
    ("files", "titles"),
    [
        (
            {
                "pyproject.toml": '[project]\nlicense = {text = "MIT"}',
                "README.md": "Uses Apache Kafka.\n## License\nMIT",
            },
            [],
        ),
        ({"Cargo.toml": '[package]\nlicense = "MIT OR Apache-2.0"'}, []),
        ({"package.json": "{"}, ["package.json cannot be parsed"]),
        ({"package.json": '{"license": "isc"}'}, ["package.json names another licence"]),
        ({"setup.cfg": "[metadata]\nlicense = GPLv3"}, ["setup.cfg names another licence"]),
        ({"README.md": "Licence\n-------\n\nApache 2.0"}, ["README.md names another licence"]),
        (
            {"LICENSE": "Mine.", "package.json": '{"license": "MIT"}'},
            ["The licence in package.json could not be confirmed"],
        ),
    ],
)
def test_the_licence_file_is_held_against_the_metadata_and_the_readme(files, titles):
    assert [each.title for each in licence.findings(encoded({"LICENSE": MIT} | files), ".", public=True)] == titles


def test_only_a_public_repo_needs_a_licence_file():
    assert [len(list(licence.findings({}, ".", public=public))) for public in (True, False)] == [1, 0]


@pytest.fixture
def site():
    """/NNN answers with that status, /to/URL redirects, and /shy says 404 to HEAD alone."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            server.asked.append((self.path, dict(self.headers)))
            shy = 404 if self.command == "HEAD" else 200
            onward = self.path.partition("/to/")[2] or (self.path == "/loop" and "/loop")
            self.send_response(302 if onward else shy if self.path == "/shy" else int(self.path[1:4]))
            if onward:
                self.send_header("Location", onward)
            self.end_headers()

        do_HEAD = do_GET = answer  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        server.named, server.bare = (f"http://{host}:{server.server_port}" for host in ("site.test", "127.0.0.1"))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def resolve(host):
    """The test's server passes for a public one under its name. Under its address, the real guard decides."""
    return "127.0.0.1" if host == "site.test" else web.public_address(host) if host == "127.0.0.1" else None


def test_only_404_and_410_are_findings_and_the_unclear_is_not_covered(site):
    ends = ["200", "404", "410", "403", "503", "shy", "loop", "to//404/moved"]
    readme = "\n".join(f"(see {site.named}/{end})." for end in ends)
    found = review.review(SHOP, encoded({"README.md": readme}), 40, public=True, resolve=resolve)
    assert [each.line for each in found.mendable] == [2, 3, 8]
    assert found.gaps == "Web links not asked, or with no clear answer: 3 of 8."


def test_no_request_reaches_an_address_that_is_not_public_or_carries_a_login(site):
    urls = [f"{site.bare}/404", f"{site.named}/to/{site.bare}/404", site.named.replace("//", "//me:pw@") + "/404"]
    assert web.statuses(urls, resolve) == {}
    assert web.statuses(urls[:1]) == {}
    [(path, headers)] = site.asked
    assert (path[:4], set(headers)) == ("/to/", {"Host", "User-Agent", "Accept", "Accept-Encoding"})


def test_the_number_of_links_is_capped(site):
    readme = " ".join(f"{site.named}/200/{number}" for number in range(9))
    found = review.review(SHOP, encoded({"README.md": readme}), 4, public=True, resolve=resolve)
    assert (len(site.asked), found.gaps.endswith("5 of 9.")) == (4, True)


def test_a_change_may_touch_no_licence_and_break_no_link():
    paths = ["README.md", "docs/a.rst", "LICENSE.md", "docs/licence.md", "LICENSES/MIT.md", "COPYING.md", "app.py"]
    assert outside(paths, [review.DOCS]) == paths[2:]
    before, after = (
        {"README.md": b"[old](gone.md)\n" + end} for end in (b"# License\nMIT", b"[a](b.md)\n# License\nISC")
    )
    assert [each.code for each in review.objections(SHOP, Diff((), before, after))] == [
        "docs-broken",
        "licence-changed",
    ]
    assert list(review.objections(SHOP, Diff((), before, before))) == []


def test_codes_findings_and_the_agents_share_one_cap():
    by_code = tuple(Finding(f"Link {number}", "", "verified") for number in range(6))
    result = Result("1", "done", inspection=Inspection((Finding("Claim", ""),), ""))
    merged = Brief("0", most_findings=3, review=review.Review(by_code)).with_findings(result).inspection
    assert [each.title for each in merged.findings] == ["Link 0", "Link 1", "Claim"]
    assert merged.text == "Findings over the cap, not listed: 4."


def test_version_2s_reports_say_what_was_reviewed_when(tmp_path):
    reports = {
        "portfolio-2026-W42.md": "**Reviewed:**\n\n- `acme/shop` at `1111111` (2026-09-14)\n- Web.js (2222222)\n",
        "portfolio-2026-W42-run2.md": "**Reviewed:** shop @ 3333333, shop-api @ 4444444.\n\nNext: blog\n- blog",
        "portfolio-2026-W9.md": "## shop\n\n## wiki (5555555)\n| links to blog |\n\n## Needs the owner: blog",
        "portfolio-2026-W99.md": "Reviewed: blog",
    }
    write_files(tmp_path / "reports", reports)
    registry = Registry(tuple(Repo("acme", name) for name in ("shop", "shop-api", "Web.js", "wiki", "blog")))
    seen = memory.reviewed_in_version_2(DiskFiles(tmp_path), registry)
    oldest_first = [(key[5:], seen[key].revision[0]) for key in sorted(seen, key=lambda key: seen[key].at)]
    assert oldest_first == [("wiki", "5"), ("web.js", "2"), ("shop", "3"), ("shop-api", "4")]


README = "# Shop\n\nRead [the guide](guide.md).\n\nIt listens on port 8000.\n\n## License\n\nApache 2.0\n"
PUBLIC = {"README.md": README, "docs/guide.md": "# Guide\n", "LICENSE": MIT}
SOUND = {"README.md": "# Sound\n", "LICENSE": MIT}
CLAIM = {"title": "The port is 9000", "evidence": "See app.py.", "file": "README.md", "quote": "listens on port 8000"}
INSPECT = f"""if grep -q 8000 README.md; then {say({"findings": [CLAIM], "not_covered": "Windows."})}
else {say({"findings": [], "not_covered": ""})}; fi"""


def test_three_repos_are_reviewed_oldest_first_mended_where_allowed_and_left_alone_until_they_change(fleet):
    fleet.add_repo("books", PUBLIC)
    old = fleet.add_repo("old", SOUND, visibility="public")
    shop = fleet.add_repo("shop", PUBLIC, visibility="public")
    parked = fleet.add_repo("parked", PUBLIC, visibility="public", role="maintenance-only", worked_by="none")
    sound = fleet.add_repo("sound", SOUND, visibility="public", verify=None)
    fleet.repos.insert(0, {"owner": "acme", "name": "own", "path": ".", "visibility": "public"})
    fleet.control.commit({"reports/portfolio-2025-W02.md": f"**Reviewed:**\n- old, {old.head[:7]}, 2025-01-12\n"})
    mend = "sed -i 's|(guide|(docs/guide|; s|8000|9000|' README.md; echo Correct the port and a link."
    build = f"{told('Broken link: guide.md', 'The port is 9000', 'as a stranger')}; {mend}"
    add_shipped_job(fleet, "portfolio", by_step(inspect=INSPECT, build=build))
    read = shop.head

    record = fleet.run(job="portfolio", now="2025-03-02T02:30:00Z")
    assert outcomes(record) == [("shop", "merged"), ("parked", "delivered"), ("sound", "delivered")]
    assert (record["usage"]["agent_calls"], parked.read("README.md"), parked.branches) == (4, README, [])
    reports = written(fleet, "reports")
    top, fixed, left, gaps, _ = reports["portfolio-2025-W09-shop.md"].split("\n## ")
    assert (read in top, "Windows." in gaps, fixed.count("**verified**"), left.count("- **")) == (True, True, 2, 1)
    assert "README.md names another licence" in left
    assert reports["portfolio-2025-W09-parked.md"].partition("Left to the owner")[2].count("**verified**") == 3

    idle = fleet.run(job="portfolio")
    assert (idle["reason"], idle["summary"].count("no new commit")) == ("idle", 4)
    for repo in (sound, old):
        repo.commit({"value.txt": "newer\n"})
    assert outcomes(fleet.run(job="portfolio")) == [("old", "delivered"), ("sound", "delivered")]
    assert shop.subjects()[0] == "Correct the port and a link"


def test_a_commit_that_came_in_just_before_the_jobs_own_fix_is_still_news(fleet, hub):
    shop = fleet.add_hosted(files=PUBLIC)
    build = "sed -i 's|(guide|(docs/guide|; s|8000|9000|' README.md"
    add_shipped_job(fleet, "portfolio", by_step(inspect=INSPECT, build=build))
    shop.ci_paused = True
    fleet.settings["review"] = {"wait_for_ci": False}
    fleet.save()
    assert outcomes(fleet.run(job="portfolio")) == [("shop", "waiting")]
    assert "Fixed, once the change merges" in "".join(written(fleet, "reports").values())
    shop.commit({"value.txt": "newer\n"})
    shop.merge(shop.pulls[1])
    assert outcomes(fleet.run(job="portfolio")) == [("shop", "delivered")]


@pytest.mark.parametrize(
    ("build", "code"),
    [
        ("echo new > value.txt", "path-not-allowed"),
        ("echo Mine > LICENSE.md", "path-not-allowed"),
        ("sed -i s/Apache/MIT/ README.md", "licence-changed"),
    ],
)
def test_what_is_the_owners_is_not_pushed_and_the_findings_are_still_reported(fleet, build, code):
    shop = fleet.add_repo("shop", PUBLIC, visibility="public")
    add_shipped_job(fleet, "portfolio", by_step(inspect=INSPECT, build=build))
    assert (codes(fleet.run(job="portfolio", expect=1)), shop.branches) == ([code], [])
    [text] = written(fleet, "reports").values()
    assert ("## Fixed" in text, text.count("**verified**")) == (False, 3)
