"""Which repos a job may start work in."""

from loop_engine.model.config import Job, Registry, Repo


def why_closed_to(job: Job, repo: Repo, registry: Registry) -> str | None:
    """To be read, a repo needs no role or lane. Version 2 marks its control repo as read-only."""
    reviews = job.traits.reviews and ("inspect" in job.steps or not job.writes_prs)
    if isinstance(job.repos, tuple):
        may_read = _lists(job, repo, registry) and (reviews or not job.writes_prs)
    else:
        may_read = reviews and repo.role != "read-only"
    return None if may_read and not repo.is_archived else _why_no_work(job, repo, registry)


def why_only_reviewed(job: Job, repo: Repo, registry: Registry) -> str | None:
    """For a repo that is open to the job: why it may change nothing there."""
    if job.options.get("check_docs") and repo.worked_by == "none":
        return 'its "worked_by" is "none"'
    return _why_no_work(job, repo, registry)


def _lists(job: Job, repo: Repo, registry: Registry) -> bool:
    return isinstance(job.repos, tuple) and registry.is_among(repo, job.repos)


def _why_no_work(job: Job, repo: Repo, registry: Registry) -> str | None:
    listed = _lists(job, repo, registry)
    if isinstance(job.repos, tuple) and not listed:
        return f'it is not in the "repos" of {job.name}'
    if repo.is_archived:
        return "it is archived"
    if not job.starts_new_work:
        return 'its "role" is "read-only"' if repo.role == "read-only" else None
    if repo.role in ("read-only", "maintenance-only") or (repo.role != "rotation" and not listed):
        return f'its "role" is "{repo.role}"'
    if repo.worked_by not in (job.worked_by, job.name) and not (repo.worked_by == "none" and listed):
        return f'its "worked_by" is "{repo.worked_by}"'
    return None


def candidates(job: Job, registry: Registry) -> tuple[Repo, ...]:
    """The list that the job's cursor walks. It includes repos closed to the job, so that positions stay put."""
    if isinstance(job.repos, tuple):
        return tuple(filter(None, map(registry.find, job.repos)))
    everywhere = job.repos in ("all", "public") or (job.repos is None and not job.starts_new_work)
    return registry.repos if everywhere else registry.rotation_order
