"""What a new project must have. The commands tell the agent while it can still mend it, and `unmet` decides."""

import shlex
from collections.abc import Iterator, Sequence

from loop_engine.checks.recipe import recipe_for
from loop_engine.gate.weakening.paths import Role, role_of
from loop_engine.model import checklist
from loop_engine.model.config import Repo
from loop_engine.model.diff import Diff
from loop_engine.model.reason import Reason
from loop_engine.model.task import Task
from loop_engine.sources.genesis import boilerplate, naming
from loop_engine.sources.proposals import BACKLOG

BACKLOG_ITEMS = (5, 10)
MOST_STEMS_TOLD = 1000  # a command's length has a limit

_BAD_NAME = Reason("bad-name", "README.md must open with `# NAME`, in 3 to 50 small letters, digits and hyphens.")
_NEAR_NAME = Reason("near-name", "The name is too like that of an existing repo. Choose another project or name.")
_NO_README = Reason("no-readme", "README.md must say what the project is, below its title.")
_NO_TESTS = Reason("no-tests", "The project has no test file.")
_BAD_BACKLOG = Reason("bad-backlog", "{} must have {} to {} open items.".format(BACKLOG, *BACKLOG_ITEMS))


def commands(repo: Repo, taken: Sequence[str]) -> tuple[str, ...]:
    title, (least, most) = "head -n 1 README.md", BACKLOG_ITEMS
    stems = "|".join(sorted({naming.stem(name) for name in taken[-MOST_STEMS_TOLD:]}))
    names = {
        f"{title} | LC_ALL=C grep -qxE '# {naming.NAME}[[:space:]]*'": _BAD_NAME.text,
        f"! {title} | LC_ALL=C sed -E 's/{naming.NOT_OF_THE_STEM}//g' | grep -qxE '{stems}'": _NEAR_NAME.text,
    }
    tests = {
        **(names if repo.name == naming.UNNAMED else {}),
        "tail -n +2 README.md | grep -q '[[:alnum:]]'": _NO_README.text,
        "git ls-files | grep -qiE 'test|spec' || git grep -qF '#[test]'": _NO_TESTS.text,
        rf'n=$(grep -cE "^([-*+]|[0-9]+[.)]) +\[ \] +[^ ]" {BACKLOG}) && [ $n -ge {least} ] && [ $n -le {most} ]': (
            _BAD_BACKLOG.text
        ),
        r"! git ls-files | grep -qiE '^.?\.github(/|$)'": "Remove .github/. The engine writes the workflow.",
    }
    return tuple(f"{test} || {{ echo {shlex.quote(complaint)}; exit 1; }}" for test, complaint in tests.items())


def unmet(task: Task, diff: Diff) -> Iterator[Reason]:
    files, (least, most) = diff.after, BACKLOG_ITEMS
    if task.repo.name == naming.UNNAMED:
        if (name := naming.name_in(files)) is None:
            yield _BAD_NAME
        elif naming.stem(name) in map(naming.stem, task.memo["taken"]):
            yield _NEAR_NAME
    if not files.get("README.md", b"").partition(b"\n")[2].strip():
        yield _NO_README
    has_tests = any(
        role_of(path) is Role.TEST or (path.endswith(".rs") and b"#[test]" in files[path]) for path in files
    )
    if not (has_tests and recipe_for(task.repo, files).verify):
        yield _NO_TESTS
    if not least <= sum(not item.done for item in checklist.parse(files.get(BACKLOG, b""))) <= most:
        yield _BAD_BACKLOG
    # The commands quote the agent's manifests.
    if "${{" in boilerplate.workflow(task.repo, files):
        yield Reason("unsafe-workflow", "Its manifests would put an expression into the CI workflow.")
