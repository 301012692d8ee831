"""Repository rules, from rulesets and classic protection, in one spelling."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from loop_engine.forge.github.api import GitHubError
from loop_engine.forge.github.demands import branch_rules
from loop_engine.setup.hosted import HostedRepo

_NEVER_MET = {
    "required_signatures": "signed commits",
    "update": "a bypass to update the branch",
    "required_deployments": "a deployment",
}
_STOP_A_PUSH = frozenset(
    {*_NEVER_MET, "merge_queue", "pull_request", "required_status_checks", "workflows", "code_scanning"}
)


@dataclass(frozen=True)
class BranchRules:
    rules: list[tuple[str, Any]]  # the type and its parameters
    complete: bool = True  # False: there is classic protection that we may not read

    @property
    def stop_a_push(self) -> list[str]:
        return sorted({kind for kind, _ in self.rules} & _STOP_A_PUSH)

    @property
    def required_checks(self) -> set[str]:
        lists = (each["required_status_checks"] for kind, each in self.rules if kind == "required_status_checks")
        return {check["context"] for checks in lists for check in checks}

    @property
    def never_met(self) -> list[str]:
        """What a merge needs that the engine cannot bring."""
        review = ("required_approving_review_count", "require_code_owner_review", "require_code_owner_reviews")
        reviewed = any(kind == "pull_request" and any(map(each.get, review)) for kind, each in self.rules)
        return ["an approving review"] * reviewed + sorted({_NEVER_MET[k] for k, _ in self.rules if k in _NEVER_MET})


def read_rules(repo: HostedRepo, branch: str) -> BranchRules:
    api, name = repo.api, quote(branch)
    listed = branch_rules(api, repo.name, branch)
    rules = [(each["type"], each.get("parameters", {})) for each in listed]
    if not (api.find(f"{repo.path}/branches/{name}") or {}).get("protected"):
        return BranchRules(rules)
    try:
        return BranchRules([*rules, *_classic(api.find(f"{repo.path}/branches/{name}/protection") or {})])
    except GitHubError as error:
        if error.status != 403:
            raise
    return BranchRules(rules, complete=False)


def _classic(protection: Any) -> Iterator[tuple[str, Any]]:
    if reviews := protection.get("required_pull_request_reviews"):
        yield "pull_request", reviews
    if contexts := protection.get("required_status_checks", {}).get("contexts"):
        yield "required_status_checks", {"required_status_checks": [{"context": each} for each in contexts]}
    for key, kind in (("required_signatures", "required_signatures"), ("lock_branch", "update")):
        if protection.get(key, {}).get("enabled"):
            yield kind, {}
