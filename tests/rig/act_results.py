"""What a workflow did, read from act's JSON log."""

import json
from dataclasses import dataclass, field

from .github import Run


@dataclass
class Job:
    id: str
    matrix: dict = field(default_factory=dict)
    result: str = "skipped"
    log: str = field(default="", repr=False)
    summary: str = ""
    summary_depth: int = field(default=0, repr=False)
    asked: list = field(default_factory=list)

    @property
    def ran(self):
        return self.result != "skipped"

    @property
    def name(self):
        return f"{self.id} ({', '.join(map(str, self.matrix.values()))})" if self.matrix else self.id


@dataclass
class Outcome:
    ok: bool
    jobs: list[Job]
    artifacts: dict = field(repr=False)
    log: str = field(repr=False)
    run: Run = field(repr=False)

    @property
    def results(self):
        return {job.name: job.result for job in self.jobs}

    def legs(self, job_id):
        return [job for job in self.jobs if job.id == job_id and job.ran]

    def job(self, job_id):
        (job,) = (job for job in self.jobs if job.id == job_id)
        return job


def read_log(text, job_ids):
    """(jobs, the whole log)"""
    jobs, lines = {}, []
    for line in filter(None, text.split("\n")):
        entry = json.loads(line) if line.startswith('{"') else {"msg": line}
        message = entry["msg"].rstrip("\n")
        lines.append(f"[{entry.get('job', 'act').strip()}] {message}")
        if "jobID" in entry and ("step" in entry or "jobResult" in entry):
            _note(
                jobs.setdefault(entry["job"], Job(entry["jobID"], entry.get("matrix") or {}, "failure")), entry, message
            )
    ran = sorted(jobs.values(), key=lambda job: job.name)
    ordered = [job for name in job_ids for job in [each for each in ran if each.id == name] or [Job(name)]]
    return ordered, "\n".join(lines)


def _note(job, entry, message):
    word, _, rest = message.partition(" ")
    if entry.get("command") == "summary":
        depth, content = len(entry["stepID"]), entry["content"]
        # A composite action repeats the summary of its last step.
        if not (depth < job.summary_depth and job.summary.endswith(content)):
            job.summary += content
        job.summary_depth = depth
    elif word == "rig-result":
        job.result = rest
    elif word == "rig-asked":
        job.asked.append(tuple(json.loads(rest)))
    else:
        job.log += f"{message}\n"
