"""A repo with no CI gets a first workflow, from our template and its own verify commands."""

from dataclasses import replace

from loop_engine.checks.recipe import recipe_for
from loop_engine.checks.tools import tools_for
from loop_engine.gate.workflows import workflows_in
from loop_engine.model.task import Task, fingerprint
from loop_engine.sources import ci_workflow
from loop_engine.sources.upkeep.visit import SOURCE, Visit

_GOAL = (
    "No workflow runs on pull requests here, so nothing can be merged as green. This one runs the repo's own checks."
)


def add(visit: Visit) -> None:
    target = visit.target
    repo, facts = target.repo, target.facts
    task = Task(fingerprint(repo.key, "first workflow"), SOURCE, repo, "Add a first CI workflow", _GOAL, facts.head)
    if repo.path or repo.checks.trust_verify or facts.rollup in ("passed", "failed", "pending"):
        return
    files = target.files()
    workflows = list(workflows_in(files))
    if any("pull_request" in each.triggers or each.starts_for(facts.branch, "loop/any", []) for each in workflows):
        return
    if facts.rollup is None and (checks := target.forge.checks(repo, None, facts.head, facts.head)) and checks.reported:
        return
    recipe = recipe_for(repo, files)
    text = ci_workflow.render(recipe, tools_for(repo, files), facts.branch)
    # Detected commands quote the repo's manifests, which must not reach an expression.
    if not recipe.verify or "${{" in text:
        visit.proposal.remark(repo, "it has no CI, and no verify command to make a workflow from")
        return
    path = ".github/workflows/loop-ci.yml" if ci_workflow.USUAL_PATH in files else ci_workflow.USUAL_PATH
    if path not in files and visit.wants(task := replace(task, is_template=True, writes={path: text.encode()})):
        visit.proposal.tasks.append(task)
