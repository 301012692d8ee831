"""What a repo's rules, reviewers and habits ask of a PR."""

from functools import cached_property
from typing import Any
from urllib.parse import quote

from loop_engine.forge.github.api import Api, GitHubError
from loop_engine.forge.github.checks import read_checks
from loop_engine.model.hosting import Checks, Demands, Pull, RepoFacts


def _listed(api: Api, path: str, key: str | None = None, *, excuse: str) -> list[Any]:
    """Empty if GitHub refuses with `excuse` in its answer."""
    try:
        return list(api.pages(path, key))
    except GitHubError as error:
        if error.status != 404 and not (error.status == 403 and excuse in error.said.lower()):
            raise
    return []


def branch_rules(api: Api, name: str, branch: str) -> list[Any]:
    # A private repo on the free plan has no rules, and is told to upgrade.
    return _listed(api, f"/repos/{name}/rules/branches/{quote(branch, safe='')}", excuse="upgrade")


class RepoDemands:
    """What is the same for every PR is read once in a run."""

    def __init__(self, api: Api, name: str, facts: RepoFacts) -> None:
        self._api, self._name, self._facts = api, name, facts

    @cached_property
    def _rules(self) -> list[Any]:
        return branch_rules(self._api, self._name, self._facts.branch)

    def _parameters(self, kind: str) -> list[dict[str, Any]]:
        return [rule.get("parameters") or {} for rule in self._rules if rule["type"] == kind]

    @cached_property
    def _disabled_workflows(self) -> tuple[str, ...]:
        workflows = _listed(self._api, f"/repos/{self._name}/actions/workflows", "workflows", excuse="not accessible")
        return tuple(each["path"].rpartition("/")[2] for each in workflows if each["state"] == "disabled_manually")

    @cached_property
    def _usual_checks(self) -> tuple[str, ...]:
        """Other apps' checks that both the default branch and the last merged PR have. No file tells of those."""

        def of_other_apps(commit: str) -> set[str]:
            checks = read_checks(self._api, self._name, commit) or Checks()
            return {check.name for check in checks.reported if check.workflow is None}

        if not (on_base := of_other_apps(self._facts.head)):
            return ()
        closed = self._api.get(f"/repos/{self._name}/pulls", state="closed", sort="updated", direction="desc")
        merged = next((each["head"]["sha"] for each in closed if each["merged_at"]), None)
        return tuple(sorted(on_base & of_other_apps(merged))) if merged else ()

    def of(self, pull: Pull) -> Demands:
        # A comment does not change a reviewer's stand. These are read whatever it takes: unknown is not approved.
        reviews = self._api.pages(f"/repos/{self._name}/pulls/{pull.number}/reviews")
        stands = {
            (each["user"] or {}).get("login"): each["state"]
            for each in reviews
            if each["state"] not in ("COMMENTED", "PENDING")
        }
        approvals, review_rules = list(stands.values()).count("APPROVED"), self._parameters("pull_request")
        required = max((each.get("required_approving_review_count", 0) for each in review_rules), default=0)
        # Classic protection cannot be read without an admin's rights, so it is taken to dismiss.
        dismisses = any(
            each.get("dismiss_stale_reviews_on_push") or each.get("require_last_push_approval") for each in review_rules
        )
        methods = [set(each["allowed_merge_methods"]) for each in review_rules if each.get("allowed_merge_methods")]
        checks = (each["required_status_checks"] for each in self._parameters("required_status_checks"))
        return Demands(
            checks=tuple(check["context"] for each in checks for check in each),
            usual_checks=self._usual_checks,
            disabled_workflows=self._disabled_workflows,
            needs_review=approvals < required or pull.review == "REVIEW_REQUIRED",
            changes_requested="CHANGES_REQUESTED" in (pull.review, *stands.values()),
            update_would_dismiss=approvals > 0 and (dismisses or (pull.review is not None and not review_rules)),
            merge_queue=bool(self._parameters("merge_queue")),
            merge_methods=tuple(set.intersection(*methods)) if methods else (),
        )
