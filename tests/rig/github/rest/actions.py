"""Workflows, runs, jobs and secrets."""

import base64
import io
import os
import re
import uuid
import zipfile
import zlib

from nacl.exceptions import CryptoError
from nacl.public import SealedBox

from .. import ci
from ..errors import ApiError, found
from ..merging import PASSING
from ..messages import Response
from ..shapes import stamp, workflow_id
from ..state import Run
from .routing import route


def _workflow(call, key):
    workflows = call.repo.workflows.values()
    return found(next((each for each in workflows if key in (each.file, str(workflow_id(each.file)))), None))


def _run(call, number):
    return found(next((run for run in call.repo.runs if str(run.id) == number), None))


def _job(call, number):
    return found(next(((run, job) for run in call.repo.runs for job in run.checks if str(job.id) == number), None))


@route("GET ~/actions/workflows", "actions")
def workflows(call):
    return call.page(list(call.repo.workflows.values()), call.shape.workflow, "workflows")


@route("GET ~/actions/workflows/{workflow_id}", "actions")
def workflow(call, key):
    return call.shape.workflow(_workflow(call, key))


@route("PUT ~/actions/workflows/{workflow_id}/enable", "actions", 204)
def enable(call, key):
    call.repo.workflow_states[_workflow(call, key).file] = "active"


@route("POST ~/actions/workflows/{workflow_id}/dispatches", "actions", 204)
def dispatch(call, key):
    workflow, ref, inputs = _workflow(call, key), call.body["ref"], call.body.get("inputs", {})
    if "workflow_dispatch" not in workflow.triggers:
        raise ApiError(422, "Workflow does not have 'workflow_dispatch' trigger")
    if workflow.state != "active":
        raise ApiError(422, "Cannot trigger a 'workflow_dispatch' on a disabled workflow")
    if unexpected := inputs.keys() - (workflow.triggers["workflow_dispatch"] or {}).get("inputs", {}):
        raise ApiError(422, f"Unexpected inputs provided: {sorted(unexpected)}")
    branch = ref.removeprefix("refs/heads/")
    if not (sha := call.repo.branches.get(branch)):
        raise ApiError(422, f"No ref found for: {ref}")
    tested = sha if call.repo.ci and workflow.file == ci.WORKFLOW else None
    run = Run(sha, workflow=workflow.file, event="workflow_dispatch", branch=branch, inputs=inputs, tested=tested)
    ci.start(call.repo, run)
    links = call.shape.run(run)
    details = {"workflow_run_id": run.id, "run_url": links["url"], "html_url": links["html_url"]}
    return Response(200, details) if call.body.get("return_run_details") else None


@route("GET ~/actions/runs", "actions")
@route("GET ~/actions/workflows/{workflow_id}/runs", "actions")
def runs(call, key=None):
    file = key and _workflow(call, key).file

    def wanted(run):
        facts = {
            "head_sha": [run.sha],
            "branch": [run.branch],
            "event": [run.event],
            "status": [run.status, run.conclusion],
        }
        return file in (None, run.workflow) and all(call.query[k] in facts[k] for k in facts.keys() & call.query)

    return call.page([run for run in reversed(call.repo.runs) if wanted(run)], call.shape.run, "workflow_runs")


@route("GET ~/actions/runs/{run_id}", "actions")
def get_run(call, number):
    return call.shape.run(_run(call, number))


@route("GET ~/actions/runs/{run_id}/jobs", "actions")
def jobs(call, number):
    run = _run(call, number)
    listed = run.checks if call.query.get("filter") == "all" else run.latest
    return call.page(listed, lambda job: call.shape.job(run, job), "jobs")


def _artifacts(call, run="*"):
    """As the workflow runner keeps them."""
    return {zlib.crc32(bytes(path)): path for path in sorted((call.hub.folder / "artifacts").glob(f"{run}/*"))}


@route("GET ~/actions/runs/{run_id}/artifacts", "actions")
def artifacts(call, number):
    listed = list(_artifacts(call, _run(call, number).id).items())
    return call.page(listed, lambda each: {"id": each[0], "name": each[1].name, "expired": False}, "artifacts")


@route("GET ~/actions/artifacts/{artifact_id}/{archive_format}", "actions")
def artifact_zip(call, number, _):
    folder, packed, path = found(_artifacts(call).get(int(number))), io.BytesIO(), f"/_downloads/{uuid.uuid4()}"
    with zipfile.ZipFile(packed, "w") as archive:
        for file in folder.rglob("*"):
            archive.write(file, file.relative_to(folder))
    call.hub.downloads[path] = packed.getvalue()
    return Response(302, None, {"Location": call.hub.url + path})


@route("GET ~/actions/jobs/{job_id}", "actions")
def get_job(call, number):
    return call.shape.job(*_job(call, number))


@route("GET ~/actions/jobs/{job_id}/logs", "actions")
def job_log(call, number):
    _, job = _job(call, number)
    path, time = f"/_downloads/{uuid.uuid4()}", stamp(job.started_at).replace("Z", ".0000000Z")
    call.hub.downloads[path] = os.fsencode("".join(f"{time} {line}\n" for line in job.log.splitlines()))
    return Response(302, None, {"Location": call.hub.url + path})


@route("GET ~/check-runs/{check_run_id}/annotations", "checks")
def annotations(call, number):
    _, job = _job(call, number)
    unsaid = dict.fromkeys(("start_column", "end_column", "title", "raw_details"))
    where = {"path": ".github", "start_line": 1, "end_line": 1, "blob_href": call.hub.url}
    said = [job.annotation] if job.annotation else []
    return call.page(said, lambda message: {"annotation_level": "failure", "message": message} | where | unsaid)


@route("POST ~/actions/runs/{run_id}/rerun-failed-jobs", "actions", 201)
def rerun_failed(call, number):
    run = _run(call, number)
    failed = [job.name for job in run.latest if job.conclusion not in PASSING]
    if run.status != "completed" or not failed:
        raise ApiError(
            403, "This workflow run cannot be retried" if run.conclusion else "This workflow is already running"
        )
    run.attempt, run.outcome = run.attempt + 1, None
    ci.queue(call.repo, run, failed)
    return {}


@route("POST ~/actions/runs/{run_id}/cancel", "actions", 202)
def cancel(call, number):
    run = _run(call, number)
    if run.conclusion:
        raise ApiError(409, "Cannot cancel a workflow run that is completed.")
    run.outcome = "cancelled"
    for job in run.latest:
        job.conclusion = job.conclusion or "cancelled"
    return {}


@route("GET ~/actions/secrets", "secrets")
def secrets(call):
    return call.page(sorted(call.repo.secrets), lambda name: {"name": name}, "secrets")


@route("GET ~/actions/secrets/public-key", "secrets")
def public_key(call):
    return {"key_id": str(call.repo.id), "key": base64.b64encode(bytes(call.repo.secrets_key.public_key)).decode()}


@route("GET ~/actions/secrets/{secret_name}", "secrets")
def secret(call, name):
    found(call.repo.secrets.get(name.upper()))
    return {"name": name.upper()}


@route("PUT ~/actions/secrets/{secret_name}", "secrets")
def put_secret(call, name):
    repo, name = call.repo, name.upper()
    if not re.fullmatch(r"(?!GITHUB_)[A-Z_][A-Z0-9_]*", name):
        raise ApiError(
            422, "Secret names can only contain letters, digits and underscores, and not start with GITHUB_."
        )
    try:
        value = SealedBox(repo.secrets_key).decrypt(base64.b64decode(call.body["encrypted_value"])).decode()
    except (CryptoError, ValueError):
        value = None
    if value is None or call.body["key_id"] != str(repo.id):
        raise ApiError(422, "Bad request: the secret is not sealed with this repository's key.")
    response = Response(204) if name in repo.secrets else Response(201, {})
    repo.secrets[name] = value
    return response
