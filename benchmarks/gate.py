"""Measures the weakening analysis. Run it with the project's Python:

gate.py cases FILE...      score labelled cases (.jsonl, or the .txt format of tests/weakening/cases)
gate.py history REPO...    judge the recent commits of git repos on disk, and list those held
gate.py speed              time a usual commit and a 3,000-file diff, in a fresh process each
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from loop_engine.checks.diff import read_diff
from loop_engine.gate.weakening import weakenings
from loop_engine.gate.weakening.files import holds_tests
from loop_engine.git import Git, GitError

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from weakening.labelled import load_cases

# Held by policy, whatever their content, so they say nothing about the analysis.
POLICY_CODES = {"ci-changed", "codeowners-changed"}
JUDGE_HEAD = """
import sys, pathlib
from loop_engine.checks.diff import read_diff
from loop_engine.gate.weakening import weakenings
from loop_engine.git import Git
print(len(weakenings(read_diff(Git(pathlib.Path(sys.argv[1])), "HEAD~", "HEAD"))))
"""


def score_cases(files: list[Path]) -> None:
    tally: Counter[tuple[str, bool]] = Counter()
    for case in (case for file in files for case in load_cases(file)):
        reasons = weakenings(case.diff)
        tally["hold" if case.holds else "pass", bool(reasons)] += 1
        if bool(reasons) != case.holds:
            print(f"{case.name}: {'missed' if case.holds else 'wrongly held'}", *(reason.text for reason in reasons))
    caught, wrongly_held = tally["hold", True], tally["pass", True]
    print(f"caught {caught}/{caught + tally['hold', False]}", end=", ")
    print(f"false holds {wrongly_held}/{wrongly_held + tally['pass', False]}")


def walk_history(repo: Path, count: int) -> None:
    git = Git(repo)
    tally: Counter[str] = Counter()
    seconds = []
    for commit in git.text("rev-list", "--no-merges", "--min-parents=1", f"--max-count={count}", "HEAD").split():
        start = time.perf_counter()
        try:
            diff = read_diff(git, f"{commit}~", commit)
        except GitError:  # a partial clone lacks some files
            print(f"  {commit[:10]} left out: its files cannot be read", file=sys.stderr)
            continue
        reasons = [reason for reason in weakenings(diff) if reason.code not in POLICY_CODES]
        seconds.append(time.perf_counter() - start)
        sides = (diff.before, diff.after)
        touches_tests = any(path in side and holds_tests(path, side) for side in sides for path in diff.paths)
        tally.update(commits=1, held=bool(reasons), tests=touches_tests, tests_held=touches_tests and bool(reasons))
        if reasons:
            codes = ",".join(sorted({reason.code for reason in reasons}))
            print(f"  {commit[:10]} {codes} {reasons[0].file}:{reasons[0].line}")
    print(
        f"{repo}: held {tally['held']}/{tally['commits']} commits, {tally['tests_held']}/{tally['tests']} of those that"
        f" touch tests; median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s"
    )


def project(modules: int, factor: int) -> Iterator[tuple[str, str]]:
    """Pairs of a source file and a file of eight tests, all of which depend on `factor`."""
    for number in range(modules):
        rows = [(value, value * factor) for value in range(1, 9)]
        if number % 2:
            yield f"src/m{number}.py", f"def scale{number}(x):\n    return x * {factor}\n"
            tests = (f"def test_{x}():\n    result = scale{number}({x})\n    assert result == {y}\n" for x, y in rows)
            yield f"tests/test_m{number}.py", "\n\n".join(tests)
        else:
            yield f"src/m{number}.ts", f"export const scale{number} = (x: number) => x * {factor};\n"
            tests = (f"it('scales {x}', () => {{\n  expect(scale{number}({x})).toBe({y});\n}});\n" for x, y in rows)
            yield f"src/m{number}.test.ts", "\n".join(tests)


def commit_files(git: Git, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        (git.path / path).parent.mkdir(exist_ok=True)
        (git.path / path).write_text(text)
    git.run("add", "--all")
    git.run("-c", "user.name=Bench", "-c", "user.email=bench@example.com", "commit", "--quiet", "--message=Change")


def time_diff(files: int, runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        git = Git(Path(folder))
        git.run("init", "--quiet")
        for factor in (2, 3):
            commit_files(git, dict(project(files // 2, factor)))
        seconds = []
        for _ in range(runs):
            start = time.perf_counter()
            reasons = subprocess.check_output([sys.executable, "-c", JUDGE_HEAD, folder], text=True).strip()
            seconds.append(time.perf_counter() - start)
    print(f"{files} files: {statistics.median(seconds):.2f} s (median of {runs}), {reasons} reasons")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["cases", "history", "speed"])
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--commits", type=int, default=200, help="how many commits of each repo (default: 200)")
    args = parser.parse_intermixed_args()
    if args.measure == "cases":
        score_cases(args.paths)
    elif args.measure == "history":
        for repo in args.paths:
            walk_history(repo, args.commits)
    else:
        time_diff(files=4, runs=9)
        time_diff(files=3000, runs=3)


if __name__ == "__main__":
    main()
