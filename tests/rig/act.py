"""Runs a workflow of a repo in the stand-in under act, on this machine, with no container.

    outcome = run_workflow(hub, repo, "loop-polish.yml", "schedule")
    assert outcome.results == {"plan": "success", "work (a)": "success", "publish": "success"}, outcome.log

run_workflow(hub, repo, file, event="workflow_dispatch", ...)
    inputs, cron      for a dispatch; for a schedule (the workflow's first cron by default)
    secrets, variables, env      secrets are added to `repo.secrets`
    path              folders put first on PATH, for fake programs and agent CLIs
    actions           {"owner/name": folder}, for a stub of the test's own
    run_id, attempt, sha         a run id seen before is a re-run, on its old commit
    timeout           seconds

Outcome: ok, results, job(id), legs(id), jobs, log, artifacts ({name: {path: bytes}}), run (as in `repo.runs`, where
it is in progress while it runs). Job: id, matrix, ran, result (success, failure or skipped), log, summary, and asked:
the (action, inputs) of each set-up or cache stub, such as ("setup-node", {"node-version": "22"}).

Each job and matrix leg has its own empty workspace and HOME. GITHUB_TOKEN has the running job's `permissions`, so jobs
run one at a time, and it expires with the run. The environment is empty, a package index's settings included. PATH is
the system's folders plus the PROGRAMS below. `sudo` only logs its arguments, `npm install -g` goes to a scratch folder,
and pip needs a venv.

`uses:` finds a stub in `actions/`, or a repo in the stand-in. Any other action, or an input that it does not declare,
raises LookupError. The stubs keep the real quirks: checkout without `ref` takes the trigger's commit; an upload leaves
out hidden files and modes, and refuses a repeated name; a download of one artifact makes no folder for it. Set-up
stubs install nothing, and the cache always misses. An empty matrix fails, as on GitHub.

Not modelled: `concurrency`, cancelling, reusable workflows, `uses: $/`, and outputs dropped for holding a secret.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from . import act_workflow
from .act_results import Outcome, read_log
from .github import Check
from .github.bare import GIT_ENV
from .github.identities import NEVER_GRANTED, PERMISSIONS
from .tools import require

# Linked one by one, since the rest of PATH may hold an agent CLI that is signed in to someone's account.
PROGRAMS = ("bash", "bwrap", "git", "jq", "node", "npm", "npx", "uv", "uvx")


def run_workflow(
    hub,
    repo,
    file,
    event="workflow_dispatch",
    *,
    inputs=None,
    cron=None,
    secrets=None,
    variables=None,
    env=None,
    path=(),
    actions=None,
    run_id=None,
    attempt=1,
    sha=None,
    timeout=120,
):
    act, scratch = require("act"), Path(tempfile.mkdtemp(prefix="act-", dir=hub.folder))
    earlier = next((run for run in repo.runs if run.id == run_id), None)
    sha = sha or (earlier.sha if earlier else repo.head)
    checkout = _export(repo, sha, scratch / "repo")
    workflow = act_workflow.load(checkout / ".github/workflows" / Path(file).name)
    (scratch / "workflow.yml").write_text(act_workflow.patched({"name": file} | workflow))
    (scratch / "event.json").write_text(json.dumps(_event(repo, workflow, event, inputs or {}, cron)))

    def export(name, ref):
        hosted = hub.find(name)
        return (actions or {}).get(name) or (hosted and _export(hosted, ref, Path(tempfile.mkdtemp(dir=scratch))))

    folders = act_workflow.action_folders(workflow, checkout, export)
    run = earlier or repo.add_run(sha, {}, workflow=Path(file).name, event=event, branch=repo.default_branch)
    run.id, run.attempt, run.outcome, run.checks = run_id or run.id, attempt, None, [Check("act", None)]
    artifacts = hub.folder / "artifacts" / str(run.id)
    shutil.rmtree(artifacts, ignore_errors=True)
    token = hub.workflow_token(repo)
    token.permissions = JobPermissions(workflow, scratch / "current-job")
    command = [act, event, "-C", checkout, "-W", scratch / "workflow.yml", "-e", scratch / "event.json"]
    command += _options("--local-repository", folders)
    command += _options("--secret", repo.secrets | (secrets or {}) | {"GITHUB_TOKEN": token.value})
    command += _options("--var", variables or {})
    command += _options("--env", _runner_env(hub, repo, run, scratch) | (env or {}))
    try:
        ok, text = _act(command, scratch, path, timeout)
    finally:
        token.expire()
    jobs, log = read_log(text, workflow["jobs"])
    run.checks = [Check(job.name, job.result, job.log, attempt=attempt) for job in jobs]
    run.outcome = "success" if ok else "failure"
    return Outcome(ok, jobs, {each.name: _contents(each) for each in artifacts.glob("*")}, log, run)


class JobPermissions:
    """act has one token for a whole run. This gives it the permissions of the job that started last."""

    def __init__(self, workflow, current_job):
        self.workflow, self.current_job = workflow, current_job

    def get(self, name):
        job = self.workflow["jobs"][self.current_job.read_text()]
        granted = job.get("permissions", self.workflow.get("permissions", {"contents": "read"}))
        if isinstance(granted, str):
            grantable = PERMISSIONS.keys() - NEVER_GRANTED["workflow"]
            return granted.removesuffix("-all") if name in grantable else None
        level = granted.get(name.replace("_", "-"))
        return None if level == "none" else level


def _export(repo, ref, folder):
    for args in (
        ["clone", "-q", "--no-checkout", repo.git.path, folder],
        ["-C", folder, "checkout", "-q", "-B", repo.default_branch, repo.git.resolve(ref) or ref],
        ["-C", folder, "remote", "set-url", "origin", repo.clone_url],
    ):
        subprocess.run(["git", *args], env=GIT_ENV, check=True)
    return folder


def _event(repo, workflow, event, inputs, cron):
    on = workflow["on"]
    on = on if isinstance(on, dict) else dict.fromkeys([on] if isinstance(on, str) else on)
    if event not in on:
        raise LookupError(f"the workflow has no {event} trigger")
    about = {"full_name": repo.full_name, "name": repo.name, "owner": {"login": repo.owner}}
    about |= {"default_branch": repo.default_branch, "private": repo.private, "fork": repo.fork}
    payload = {"repository": about, "ref": f"refs/heads/{repo.default_branch}"}
    if event == "schedule":
        return payload | {"schedule": cron or on[event][0]["cron"]}
    declared = (on[event] or {}).get("inputs", {})
    if unknown := inputs.keys() - declared.keys():
        raise LookupError(f"the workflow takes no input {sorted(unknown)}")
    given = {name: each["default"] for name, each in declared.items() if "default" in each} | inputs
    return payload | {"inputs": {k: v if isinstance(v, str) else json.dumps(v) for k, v in given.items()}}


def _runner_env(hub, repo, run, scratch):
    ref = f"refs/heads/{repo.default_branch}"
    return {
        "GITHUB_API_URL": hub.url,
        "GITHUB_SERVER_URL": hub.url,
        "GITHUB_GRAPHQL_URL": f"{hub.url}/graphql",
        "GITHUB_REPOSITORY": repo.full_name,
        "GITHUB_REF": ref,
        "GITHUB_RUN_ID": run.id,
        "GITHUB_RUN_ATTEMPT": run.attempt,
        "GITHUB_WORKFLOW_REF": f"{repo.full_name}/.github/workflows/{run.workflow}@{ref}",
        # A job must not install anything on the machine.
        "NPM_CONFIG_PREFIX": scratch,
        "PIP_REQUIRE_VIRTUALENV": "1",
        "RIG_ACTIONS": act_workflow.STUBS,
        "RIG_ARTIFACTS": hub.folder / "artifacts",
        "RIG_CURRENT_JOB": scratch / "current-job",
        "RIG_PYTHON": sys.executable,
    }


def _options(flag, values):
    return [word for name, value in values.items() for word in (flag, f"{name}={value}")]


def _programs(folder):
    folder.mkdir()
    python = Path(sys.executable).resolve()
    for name, target in (
        {name: shutil.which(name) for name in PROGRAMS} | {"python": python, "python3": python}
    ).items():
        if target:
            (folder / name).symlink_to(target)
    (folder / "sudo").write_text('#!/bin/sh\necho "not run: sudo $*"\n')
    (folder / "sudo").chmod(0o755)
    return folder


def _act(command, scratch, path, timeout):
    command = [*command, "--json", "--actor", "octo", "--concurrent-jobs", "1", "--no-skip-checkout"]
    command += ["-P", f"{act_workflow.RUNNER}=-self-hosted", "--container-daemon-socket", "-"]
    command += ["--action-offline-mode", "--no-cache-server"]
    command += [f"--{kind}-file={os.devnull}" for kind in ("env", "secret", "var", "input")]
    folders = os.pathsep.join(map(str, [*path, _programs(scratch / "bin"), os.defpath]))
    env = {"PATH": folders, "HOME": str(scratch), "LANG": "C.UTF-8", "ACT_DISABLE_VERSION_CHECK": "1"}
    log = scratch / "act.log"
    with log.open("w") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(command, cwd=scratch, env=env, start_new_session=True, **streams)
    try:
        return process.wait(timeout) == 0, log.read_text()
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"act took over {timeout} s:\n{read_log(log.read_text(), [])[1]}") from None
    finally:
        _stop(process)


def _stop(process):
    # Each step has its own session, so act must end it: a first signal cancels the run, a second cuts it short.
    for stop in (signal.SIGINT, signal.SIGINT, signal.SIGKILL):
        process.send_signal(stop)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(1)


def _contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
