"""The dataset source, and what it asks of GitHub."""

import json
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from loop_engine.forge.github import releases
from loop_engine.forge.github.api import Api, RateLimitError
from loop_engine.forge.github.forge import GitHubForge
from loop_engine.forge.github.host import Host
from loop_engine.forge.github.logins import TokenLogin
from loop_engine.forge.protocol import ForgeError
from loop_engine.model.config import Repo
from loop_engine.model.secrets import HANDOFF_KEY
from loop_engine.sources.dataset import database, report, sheet
from loop_engine.sources.dataset.checks import Given, run_check
from loop_engine.sources.dataset.memory import Past
from loop_engine.sources.dataset.options import DataError, Options
from rig.fleet import ACME, BACKLOG
from rig.github.rest.releases import publish

ROOT = Path(__file__).parents[1]
MONDAY = datetime(2025, 10, 20, 4, tzinfo=UTC)
RIVALS = Repo("acme", "rivals")
SECRET = "zelda@secret.example"
PEOPLE = f"""
create table people (id integer primary key, name text collate nocase, EMail text, domain as (substr(EMail, 7)));
insert into people values (1, 'Ann', '{SECRET}');
create index by_mail on people (email);
create table nobody (name);
create view everything as select * from people;
create view renamed as select "email" as x from people;
create view old_style as select name from people where name = "ann";
create virtual table search using fts5(words);
insert into search values ('{SECRET}');
analyze;
"""


def sqlite_bytes(script):
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(script)
        return db.serialize()


@pytest.fixture
def check(tmp_path):
    def run(content, kind, *, before=None, options=None, **keys):
        file = tmp_path / "odd ?#% name"
        file.write_bytes(content := content if isinstance(content, bytes) else content.encode())
        with database.opened(file, Options(path="data/items.csv", **options or {}), MONDAY) as db:
            reading = run_check({"name": "It", "kind": kind, **keys}, Given(db, MONDAY, MONDAY, before))
        assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], content)
        return reading

    return run


def said(reading):
    return reading.code or " | ".join(reading.found.values()).replace("`", "")


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select * from people", "id 1, name Ann"),
        ("select * from everything", "id 1, name Ann"),
        ("select * from old_style;", "name Ann"),
        ("select value from json_each('[\"a\"]') -- it's \"fine", "value a"),
        ("select eMAIL as x from people", "private-column"),
        ('select "email" from people', "private-column"),
        ("select name from people p where p.[Email] like 'z%'", "private-column"),
        ("select * from renamed", "private-column"),
        (f"select name from people join (select '{SECRET}' as email) using (email)", "private-column"),
        ("select domain from people", "no-such-column"),
        ("select * from search_content", "no-such-table"),
        ("select * from given.people", "no-such-table"),
        ("select * from sqlite_stat1", "no-such-table"),
        ('select 1 from people where "nmae" is null', "no-such-column"),
        ("select * from nobody", "no-rows"),
        ("select 1 from (select count(*) n from nobody) where n", "no-rows"),
        ("select * from people where id = 2", ""),
        ("delete from people returning name", "not-allowed"),
        ("attach ':memory:' as other", "not-allowed"),
        ("pragma query_only = off", "not-allowed"),
        ("select load_extension('x')", "not-allowed"),
        ("select 1; select 2", "bad-sql"),
        ("-- nothing", "bad-sql"),
        ("select zeroblob(1e9)", "bad-sql"),
    ],
)
def test_own_sql_can_only_read_and_never_what_is_private(check, sql, expected):
    reading = check(sqlite_bytes(PEOPLE), "sql", sql=sql, options={"private": ("People.email",)})
    assert said(reading) == expected
    assert "secret" not in repr(reading)


@pytest.mark.parametrize(("limit", "code"), [("SECONDS_A_QUERY", "too-slow"), ("MOST_ROWS", "too-large")])
def test_an_endless_view_is_cut_off(check, monkeypatch, limit, code):
    monkeypatch.setattr(database, limit, 0)
    view = "create view v as with recursive n(i) as (select 1 union all select i + 1 from n) select i from n"
    assert check(sqlite_bytes(view), "outliers", column="i").code == code


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (sqlite_bytes(PEOPLE), "private-unknown"),
        (f"Ann,{SECRET}\n", "private-unknown"),
        (sqlite_bytes(PEOPLE)[:5000], "unreadable"),
        (b"PK\3\4\0\0", "unreadable"),
        (f'name,emial\n"Ann,{SECRET}\n', "unreadable"),
        ("", "no-rows"),
    ],
    ids=range(6),
)
def test_no_check_runs_on_a_bad_file_or_with_a_mistyped_private_name(check, content, code):
    with pytest.raises(DataError) as raised:
        check(content, "count", options={"private": ("emial",)})
    assert (raised.value.code, "secret" in str(raised.value)) == (code, False)


@pytest.mark.parametrize(
    ("keys", "meant"),
    [
        ({"kind": "count", "table": "itmes"}, "items"),
        ({"kind": "count", "wehre": "1"}, "where"),
        ({"kind": "count", "where": '"prcie" = 0', "max": 0}, "price"),
        ({"kind": "empties", "columns": "prcie"}, "price"),
        ({"kind": "sql", "sql": "select price from items", "key": "prcie"}, "price"),
    ],
)
def test_a_typo_is_an_error_with_a_suggestion(check, keys, meant):
    reading = check("name,price\na,1\n", **keys)
    assert reading.fails
    assert f"Did you mean `{meant}`?" in reading.detail


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "count"},
        {"kind": "count", "where": "price = 0", "max": 0},
        {"kind": "fresh", "column": "price", "days": 1},
        {"kind": "empties", "columns": "price"},
        {"kind": "outliers", "column": "price"},
        {"kind": "moves", "column": "price", "key": "name", "percent": 1},
        {"kind": "sql", "sql": "select * from items"},
    ],
)
def test_no_rows_is_no_pass_unless_allowed(check, keys):
    assert check("name,price\n", **keys).fails
    assert not check("name,price\n", allow_empty=True, **keys).fails


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffname,sku,price\r\nCafé,007,1.5\r\n\r\n,,\r\nTea,12\r\n".encode(),
        "sep=;\nPrices, by shop;;\nname;sku;price\nCafé;007;1,5\nTea;12;;\n".encode("cp1252"),
        'name\tsku\tprice\r"Café"\t007\t 1,5 \rTea\t12\t'.encode("utf-16"),
    ],
)
def test_a_csv_file_reads_the_same_however_it_was_saved(check, content):
    options = {"decimal_comma": b"1.5" not in content}
    reading = check(content, "sql", sql="select name, sku, price * 2 as p from items", options=options)
    assert said(reading) == "name Café, sku 007, p 3 | name Tea, sku 12, p (empty)"


def test_a_private_cell_cannot_slip_into_another_column(check):
    lines = f"name,email,town,Email \nAnn,{SECRET},Ulm,{SECRET}\nLee, Bo,{SECRET},Rom,\n{SECRET},Rom,\n"
    assert said(check(lines, "sql", sql="select * from items", options={"private": ("EMAIL",)})) == "name Ann, town Ulm"


def test_outliers_are_judged_within_their_group_and_odd_numbers_are_shown(check):
    rows = {"pins": (1, 1, 1, 1, 1, 900, "€ 5", "1 200"), "cars": (880, 900, 910, 950, 990), "few": (1, 9999)}
    lines = "kind,price\n" + "".join(f"{kind},{price}\n" for kind in rows for price in rows[kind])
    assert said(check(lines, "outliers", column="price", group="kind")) == (
        "Left out as no plain number, like 1234.5: € 5, 1 200 (2 in all). | pins: 900, where the median is 1"
    )


def test_moves_need_a_past_and_a_key_that_holds(check):
    keys = {"kind": "moves", "column": "price", "key": "id", "percent": 30}
    first = check("id,price\n1,1.00\n2,10\n3,0\n", **keys)
    assert (first.fails, first.judged) == (False, False)
    later = check("id,price\n1,1.30\n2,6\n3,4\n4,9\n", before=first.values, **keys)
    assert said(later) == "3: 0 to 4 (from zero) | 2: 10 to 6 (-40%)"
    assert "No key is the same" in said(check("id,price\n7,1\n", before=first.values, **keys))
    assert "several values" in said(check("id,price\n1,1\n1,2\n", before=first.values, **keys))


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ("2025-10-19 23:00:00+02:00", ""),
        ("1760900000\n1760900000000", ""),
        ("19.10.2025\n3 Oct 2025", ""),
        ("2025-10-17", "It is over 2 days old."),
        ("2025-10-01\n2099-01-01", "It is over 2 days old."),
        ("10/11/2025", "(1 in all)."),
    ],
)
def test_freshness_trusts_only_times_that_are_clear_and_past(check, cells, words):
    reading = check(f"at\n{cells}\n", "fresh", column="at", days=2)
    assert (reading.fails, words in said(reading)) == (bool(words), True)


def test_values_are_inert_and_new_findings_are_not_crowded_out(check):
    lines = "a\n" + "".join(f"{number}\n" for number in range(30))
    known = check(lines, "sql", sql="select a from items").found
    reading = check(lines + '"` ![x](//x) <b>\n## Run: @bob"\n', "sql", sql="select a from items")
    text = report.section("2025-10-21", (), [report.Outcome("It", "sql", reading, Past(True, known))], False)
    page = MarkdownIt().render(text)
    assert "31 found *(1 new, 30 persisting, 0 gone)*" in text
    assert "<code>` ![x](//x) &lt;b&gt; ## Run: @bob</code> <em>(new)</em>" in page
    assert (page.count("<h2>"), page.count("<li>")) == (1, 22)


def test_the_intro_the_owners_sections_and_six_runs_are_kept():
    text = "# Mine\r\n\r\nIntro.\r\n\r\n## Run: 0\r\n\r\n---\r\n\r\n## Notes\r\nKeep.\r\n"
    for day in (1, 2, 3, 4, 5, 6, 7, 7):
        text = report.with_section(text, f"## Run: {day}\n", "job", replacing=True)
    assert text == "# Mine\n\nIntro.\n\n" + "".join(f"## Run: {n}\n\n" for n in range(7, 1, -1)) + "## Notes\nKeep.\n"


def add_shipped_job(fleet, keys):
    shipped = next(
        job for job in json.loads((ROOT / "schedule.json").read_text())["loops"] if job["source"] == "dataset"
    )
    fleet.jobs[shipped["name"]] = shipped | keys
    fleet.control.commit({shipped["prompt"]: (ROOT / shipped["prompt"]).read_text()})
    fleet.save()


def rivals(at, faults=""):
    shops = {"north": 101, "south": 102}
    products = ", ".join(f"('{s}', '/{s}/{n}', {100 + n}, 'tea', 'Nice')" for s in shops for n in range(shops[s]))
    return sqlite_bytes(f"""
        create table competitors (name, active, site, contact_name, phone, email);
        create table products (shop, url, price real, category, description);
        insert into products values {products};
        insert into competitors select distinct shop, 1, 'site', 'Zelda', '555', '{SECRET}' from products;
        create table scrape_log as select name as shop, '{at.isoformat()}' as at from competitors;
        create table price_history as select url, price from products;
        {faults}""")


FAULTS = """
    insert into competitors values ('west', 1, 'site', '', '', '');
    delete from products where price >= 200;
    update products set price = 150, category = null where shop = 'south' and price between 140 and 160;
    update products set price = 0, url = '/blog/hello' where url = '/north/1';
    update products set price = 9000 where url = '/north/2';
"""


def newest_run(fleet, path="findings/market-watch.md"):
    return fleet.control.read(path).split("## Run: ")[1].replace("`", "")


def failing(section):
    return set(re.findall(r"### (.*): (?:fails|error)", section))


def test_the_documented_market_watch_over_four_weeks(fleet, hub):
    example = json.loads(re.search(r"```json\n(.*?)```", (ROOT / "docs/dataset.md").read_text(), re.DOTALL)[1])
    path = example["with"]["findings"] = "findings/rival-data-quality.md"
    files = {".github/workflows/crawl.yml": "on: schedule\n"}
    repo = fleet.add_hosted("acme/rivals", files, {"role": "cloud-owned", "worked_by": "none"}, private=True, ci=None)
    fleet.control.commit({path: (old := (ACME / path).read_text())})
    add_shipped_job(fleet, example)

    def week(number, faults=None):
        at = MONDAY + timedelta(weeks=number)
        crawl = {"crawl": "failure" if faults is None else "success"}
        repo.add_run(repo.head, crawl, workflow="crawl.yml", event="schedule", created_at=at)
        if faults is not None:
            publish(repo, "data", "rivals.db", rivals(at, faults), at)
        record = fleet.run(job="market-watch", now=(at + timedelta(days=1, hours=1)).isoformat())
        assert (record["status"], record["usage"]["agent_calls"]) == ("success", 0)
        return newest_run(fleet, path)

    first = week(0, "")
    assert (failing(first), fleet.needs) == (set(), [])
    assert "Price moves: not judged" in first
    assert fleet.control.read(path).startswith(old.partition("## Run")[0] + "## Run: 2025-10-21")

    second = week(1, FAULTS)
    broken = {"No products", "Not scraped", "Gaps", "Zero prices", "Odd prices", "One price", "Not products"}
    assert failing(second) == {*broken, "Broken paging", "Price moves"}
    assert "- north /north/2: 102 to 9000 (+8724%) *(new)*" in second
    assert "200 rows (was 203, -1%)" in second
    assert "shop south, price 150, items 21 *(new)*" in second

    stale = week(2)
    assert "- north /north/2: 102 to 9000 (+8724%) *(persisting)*" in stale
    assert failing(stale) - failing(second) == {"Release", "Newest scrape", "The workflow"}
    assert [need["url"].rpartition("/")[2] for need in fleet.needs] == [str(repo.runs[-1].id)]

    mended = week(3, "update products set url = '/new' where url = '/north/2'")
    assert (failing(mended), fleet.needs) == (set(), [])
    assert "- ~~name west~~ *(gone)*" in mended
    assert fleet.control.read(path).count("## Run: ") == 6
    assert "zelda" not in fleet.control.git("log", "-p").lower()
    assert list((fleet.root / "tmp").iterdir()) == []
    assert {each.method for each in hub.requests if each.path != "/graphql"} == {"GET"}


MOVES = {"name": "Moves", "kind": "moves", "column": "price", "key": "name", "percent": 30}


def test_a_public_control_repo_compares_a_private_target_in_figures_alone(fleet, hub):
    repo, control = fleet.add_hosted("acme/rivals", private=True, ci=None), hub.add_repo("acme/control", {})
    checks = [MOVES, {"name": "Typo", "kind": "empties", "columns": "margin"}]
    options = {"release": "data", "asset": "p.csv", "checks": checks}
    add_shipped_job(fleet, {"enabled": True, "repos": ["rivals"], "with": options})
    fleet.control.git("push", "-q", control.git.path, "main")
    fleet.control.git("remote", "add", "origin", control.clone_url)
    control.sync()
    fleet.env[HANDOFF_KEY], logs = "a long random key", ""
    for price in (1234.5, None, 4321.5):
        publish(repo, "data", "p.csv", f"name,price,margins\noolong,{price},1\n".encode() if price else b"\0", MONDAY)
        done = fleet.loops("run", "market-watch")
        logs += done.stdout + done.stderr
    text = control.read("findings/market-watch.md")
    assert "1 of 1 moved over 30%" in text
    assert "error (no-such-column)" in text
    del fleet.env[HANDOFF_KEY]
    assert "cannot be compared" in fleet.run(job="market-watch")["summary"]
    assert not re.search(r"oolong|margins|1234\.5|4321\.5", logs + control.git.run("log", "-p", "main"))


def test_a_new_failure_is_explained_once_by_an_agent_that_cannot_see_the_data(fleet, bwrap):
    data = "data/p[1].csv"
    repo = fleet.add_repo("rivals", dict.fromkeys((data, "data/copy"), f"name,price,email\ntea,,{SECRET}\n"))
    finding = {"title": "Parse prices with a currency sign", "evidence": "SEEN", "remedy": "Strip it", "file": "a.py"}
    answer = json.dumps({"findings": [finding], "not_covered": "Logs"})
    seen = "(cat; cat data/*; git log -p) 2>/dev/null | grep -o -e zelda -e 'is empty in 1 rows' | tr -d '\\n'"
    fleet.settings["agents"]["why"] = {"command": ["sh", "-c", f"s=$( {seen}); echo '{answer}' | sed \"s/SEEN/$s/\""]}
    checks = [{"name": "Gaps", "kind": "empties", "columns": "price"}]
    options = {"path": f"./{data}", "private": ["email"], "checks": checks, "diagnose": True}
    add_shipped_job(fleet, {"enabled": True, "repos": ["rivals"], "with": options, "agent": "why", "writes_prs": True})
    assert [fleet.run(job="market-watch", now=MONDAY.isoformat())["usage"]["agent_calls"] for _ in range(2)] == [1, 0]
    assert "File: a.py. Cause: is empty in 1 rows. Fix: Strip it." in newest_run(fleet)
    (branch,) = repo.branches
    assert "- [ ] Parse prices with a currency sign" in repo.read(BACKLOG, branch)
    assert repo.git("diff", "--name-only", "main", branch) == BACKLOG


def test_a_file_over_the_limit_is_refused_with_the_way_out(fleet):
    fleet.add_repo("rivals", {"p.csv": b"\n" * (sheet.MOST_BYTES + 1)})
    add_shipped_job(fleet, {"enabled": True, "repos": ["rivals"], "with": {"path": "p.csv", "checks": [MOVES]}})
    fleet.run(job="market-watch")
    assert "may have 104,857,600 bytes. Publish it as a release asset." in newest_run(fleet)


def test_a_mistyped_setting_stops_the_job_before_anything_is_read(fleet):
    fleet.add_repo("rivals", {"p.csv": f"name,price\n{SECRET},1\n"})
    options = {"path": "p.csv", "privat": ["name"], "checks": [MOVES]}
    add_shipped_job(fleet, {"enabled": True, "repos": ["rivals"], "with": options})
    assert "Did you mean `private`?" in fleet.run(job="market-watch", expect=1)["errors"][0]
    assert not (fleet.folder / "findings").exists()


def test_an_asset_comes_whole_or_not_at_all_and_storage_never_sees_the_token(hub, tmp_path):
    repo, into = hub.add_repo("acme/rivals", private=True), tmp_path / "download"
    forge = GitHubForge(Api(Host.of({"GITHUB_API_URL": hub.url}), TokenLogin(hub.token.value)), [RIVALS], tmp_path)
    assert forge.download_asset(RIVALS, "latest", "a.db", into) is None
    asset = publish(repo, "data/v1", "a.db", b"12345", MONDAY)
    assert forge.download_asset(RIVALS, "data/v1", "b.db", into) is None
    hub.faults.fail("GET", "/_downloads/*", 503)
    for tag in ("data/v1", "latest"):
        assert (forge.download_asset(RIVALS, tag, "a.db", into), into.read_bytes()) == (MONDAY, b"12345")
    stored = [each for each in hub.requests if each.path.startswith("/_downloads/")]
    assert ["Authorization" in each.headers for each in stored] == [False] * 3
    hub.faults.rate_limit("GET", "*/releases/assets/*", seconds=3600)
    with pytest.raises(RateLimitError):
        forge.download_asset(RIVALS, "data/v1", "a.db", into)
    for asset.size, words in ((4, "another size"), (6, "another size"), (releases.MOST_BYTES + 1, "smaller extract")):
        with pytest.raises(ForgeError, match=words):
            forge.download_asset(RIVALS, "data/v1", "a.db", into)
        assert not into.exists()
    asset.state = "open"
    assert forge.download_asset(RIVALS, "data/v1", "a.db", into) is None
    assert forge.workflow_runs(RIVALS, "absent.yml", 5) == []
