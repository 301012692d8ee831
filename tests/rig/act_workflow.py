"""Makes a workflow fit to run under act: a patched copy of it, and a folder for each action that it uses."""

from pathlib import Path

import yaml

STUBS = Path(__file__).with_name("actions")
RUNNER = "rig"
FIRST_STEP = {
    "name": "Start the job",
    "run": """
        mkdir -p "$RUNNER_TEMP/home"
        echo "HOME=$RUNNER_TEMP/home" >> "$GITHUB_ENV"
        echo -n "$GITHUB_JOB" > "$RIG_CURRENT_JOB"
    """,
}
# act would run one leg with blank values.
EMPTY_MATRIX_STEP = {
    "if": "toJSON(matrix) == '{}' || toJSON(matrix) == 'null'",
    "run": "echo '::error::Matrix vector does not contain any values'; exit 1",
}
# Once a leg has failed, act reports every later leg as failed too.
LAST_STEP = {"if": "always()", "run": "echo rig-result ${{ job.status }}"}


def load(path):
    document = yaml.safe_load(path.read_text())
    return {"on" if key is True else key: value for key, value in document.items()}


def patched(workflow):
    def without_concurrency(node):
        """act ignores it, and refuses a file that has its `queue`."""
        return {key: value for key, value in node.items() if key != "concurrency"}

    def ours(step):
        return step | {"shell": "bash", "working-directory": "."}  # whatever the workflow's defaults

    def patch(job):
        guard = [EMPTY_MATRIX_STEP] if "matrix" in job.get("strategy", {}) else []
        steps = [*map(ours, [FIRST_STEP, *guard]), *job["steps"], ours(LAST_STEP)]
        # A label that act does not know would skip the job and pass.
        return without_concurrency(job) | {"runs-on": RUNNER, "steps": steps}

    jobs = {name: patch(job) for name, job in workflow["jobs"].items()}
    return yaml.safe_dump(without_concurrency(workflow) | {"jobs": jobs}, sort_keys=False, width=10_000)


def action_folders(workflow, checkout, export):
    """{"owner/name@ref": folder}. `export(name, ref)` gives the folder of an action that has no stub, or None."""
    folders = {}
    steps = [step for job in workflow["jobs"].values() for step in job["steps"]]
    seen = set()
    while steps:
        step = steps.pop()
        if not (uses := step.get("uses")):
            continue
        if uses.startswith("./"):
            folder = _local(checkout, uses)
        else:
            path, _, ref = uses.partition("@")
            owner, name, *inside = path.split("/")
            key = f"{owner}/{name}@{ref}"
            folders[key] = folders.get(key) or export(f"{owner}/{name}", ref) or _stub(owner, name)
            folder = folders[key].joinpath(*inside)
        file = next(folder.glob("action.y*ml"), None)
        if file is None:
            raise LookupError(f"no stub or action.yml for {uses}")
        action = load(file)
        # act would let a misspelt input pass.
        if unknown := step.get("with", {}).keys() - action.get("inputs", {}).keys():
            raise LookupError(f"{uses} takes no input {sorted(unknown)}; if the real one does, add it to the stub")
        if file not in seen:
            seen.add(file)
            steps += action["runs"].get("steps", ())
    return folders


def _stub(owner, name):
    if owner != ("astral-sh" if name == "setup-uv" else "actions") or not (STUBS / name).is_dir():
        raise LookupError(f"no stub for {owner}/{name} in {STUBS}")
    return STUBS / name


def _local(checkout, uses):
    """The job may have checked the repo out into a folder, which then leads the path."""
    parts = Path(uses).parts
    return next(filter(Path.is_dir, (checkout.joinpath(*parts[n:]) for n in range(len(parts) + 1))))
