"""The spec and hand-off steps, which write a mission's papers in place of code."""

from dataclasses import replace

from loop_engine.attempt.review import Review
from loop_engine.attempt.site import Site
from loop_engine.checks.diff import TreeFiles
from loop_engine.model import mission
from loop_engine.model.markdown import inert
from loop_engine.model.reason import Reason
from loop_engine.model.result import Frame

_SPEC_FORM = """Write these two files in {folder}/. The engine adds {goal} there, and discards any of yours.

- {spec}: each requirement stands on a line that starts with its id: R1, R2 and so on.
- {roadmap}: a checklist of at most {most} items. Every requirement is met by an item, and every item has a check. A
  check that is one code span is run as a shell command after that item is built. `needs` and `paths` are optional.

```markdown
- [ ] **M2**: What to do (needs: M1) (paths: src/rates/**, tests/rates/**)
  Meets: R1, R3
  Check: `a command`, or a sentence for the judge
```"""
_RESULTS = {True: "holds", False: "FAILS", None: "not run, as it is no command"}


def form_of(site: Site, frame: Frame | None) -> str:
    folder = site.task.papers
    if site.writing_step == "spec":
        names = {"goal": mission.GOAL, "spec": mission.SPEC, "roadmap": mission.ROADMAP}
        return _SPEC_FORM.format(folder=folder, most=mission.MOST_ITEMS, **names)
    return f"Write {folder}/{mission.HANDOFF}. The engine puts this at its end:\n\n{_findings(site, frame)}"


def completed(site: Site, frame: Frame | None, review: Review) -> Review:
    """With the engine's own part, which the agent cannot change."""
    git, task, files = site.git, site.task, TreeFiles(site.git, review.tree)
    if site.writing_step == "spec" and frame:
        path, text = f"{task.papers}/{mission.GOAL}", mission.goal_text(task.goal, frame, prose=bool(task.rubric))
        faults = list(mission.faults(files, task.papers))
    else:
        path = f"{task.papers}/{mission.HANDOFF}"
        text = f"{files.get(path, b'').decode(errors='replace').rstrip()}\n\n{_findings(site, frame)}\n"
        faults = [] if files.get(path, b"").strip() else [f"{path} is missing or empty."]
    if faults:
        return replace(review, failure=Reason("bad-papers", " ".join(faults[:10])))
    tree = git.tree_with(review.tree, {path: git.blob(text.encode(errors="replace"))})
    return replace(review, tree=tree, patch=git.patch(site.start.tree, tree))


def _findings(site: Site, frame: Frame | None) -> str:
    checks = (f"- {inert(check.text)}: {_RESULTS[check.passed_before]}" for check in frame.checks) if frame else ()
    return "\n\n".join((site.task.context, "### What counts as done", "\n".join(checks) or "Nothing is listed."))
