"""Whether a pull request may merge, and the merge itself."""

from . import ci
from .errors import ApiError
from .state import Rules

PASSING = ("success", "neutral", "skipped")


def rules_for(repo, branch):
    return repo.rules if branch == repo.default_branch else Rules()


def commits(repo, pull):
    return repo.git.log(f"{pull.base_sha}..{pull.head}")


def mergeable(repo, pull):
    if pull.computing or pull.state != "open":
        return None
    return not repo.git.conflicts(pull.base_sha, pull.head)


def review_decision(repo, pull):
    last = {review.author: review.state for review in pull.reviews if review.state != "COMMENTED"}
    needed = rules_for(repo, pull.base).approvals
    if "CHANGES_REQUESTED" in last.values():
        return "CHANGES_REQUESTED"
    if not needed:
        return None
    return "APPROVED" if list(last.values()).count("APPROVED") >= needed else "REVIEW_REQUIRED"


def _results(repo, sha):
    checks = {check.name: check.conclusion for suite in repo.suites_on(sha) for check in suite.latest}
    return checks | {status.context: status.state for status in repo.statuses_on(sha)}


def _behind(repo, pull):
    rules = rules_for(repo, pull.base)
    return rules.checks and rules.strict and not repo.git.contains(pull.head, pull.base_sha)


def broken_rules(repo, pull):
    rules, results = rules_for(repo, pull.base), _results(repo, pull.head)
    broken = [
        f'Required status check "{name}" is {"failing" if results.get(name) else "expected"}.'
        for name in rules.checks
        if results.get(name) not in PASSING or _behind(repo, pull)
    ]
    if rules.approvals is not None and review_decision(repo, pull) not in (None, "APPROVED"):
        broken.append(f"At least {rules.approvals} approving review is required by reviewers with write access.")
    if rules.signatures and any(commit.sha not in repo.verified for commit in commits(repo, pull)):
        broken.append("Commits must have verified signatures.")
    return broken


def merge_state(repo, pull):
    if not (can := mergeable(repo, pull)):
        return "unknown" if can is None else "dirty"
    if pull.draft:
        return "draft"
    if broken_rules(repo, pull):
        return "behind" if _behind(repo, pull) else "blocked"
    return "clean" if all(result in PASSING for result in _results(repo, pull.head).values()) else "unstable"


def check(repo, pull, token, sha, method):
    """Raise what GitHub would answer. No method means by the merge queue."""
    rules = rules_for(repo, pull.base)
    if pull.state != "open" or repo.git.conflicts(pull.base_sha, pull.head):
        raise ApiError(405, "Pull Request is not mergeable")
    if sha not in (None, pull.head):
        raise ApiError(409, "Head branch was modified. Review and try the merge again.")
    if pull.draft:
        raise ApiError(405, "Pull Request is still a draft")
    if method and not (method in repo.merge_methods and method in rules.merge_methods):
        what = "Merge commits" if method == "merge" else f"{method.title()} merges"
        raise ApiError(405, f"{what} are not allowed on this repository.")
    broken = broken_rules(repo, pull)
    if method and rules.merge_queue:
        broken.append("Changes must be made through the merge queue")
    if broken:
        raise ApiError(405, "\n\n".join(["Repository rule violations found", *broken, ""]))
    touched = repo.git.ask("diff", "--name-only", f"{pull.base_sha}...{pull.head}", "--", ".github/workflows")
    if touched and not token.has("workflows", "write"):
        raise ApiError(403, token.workflow_refusal(touched.splitlines()[0]))


def land(repo, pull, method, by, title=None, message=None, token=None):
    sha = _rebase(repo, pull) if method == "rebase" else _merge_commit(repo, pull, method, by, title, message)
    repo.git.set_ref(f"refs/heads/{pull.base}", sha)
    pull.close()
    pull.merge_sha, pull.merged_by, pull.queued = sha, by, False
    if repo.delete_branch_on_merge and not pull.fork:
        repo.git.run("update-ref", "-d", f"refs/heads/{pull.branch}")
    repo.sync(token)
    return sha


def _merge_commit(repo, pull, method, by, title, message):
    if method == "squash":
        parents, author, subject = [pull.base_sha], pull.author, f"{pull.title} (#{pull.number})"
        body = "\n\n".join(f"* {commit.message}" for commit in commits(repo, pull))
    else:
        parents, author, body = [pull.base_sha, pull.head], by, pull.title
        subject = f"Merge pull request #{pull.number} from {repo.owner}/{pull.branch}"
    text = f"{title or subject}\n\n{body if message is None else message}"
    sha = repo.git.commit_tree(repo.git.merged_tree(pull.base_sha, pull.head), parents, text, author)
    repo.verified.add(sha)
    return sha


def _rebase(repo, pull):
    git, tip = repo.git, pull.base_sha
    for commit in commits(repo, pull):
        if len(commit.parents) > 1:
            continue
        # A cherry-pick with no work tree: the tip's tree, on the commit's parent, makes that parent the merge base.
        ours = git.commit_tree(f"{tip}^{{tree}}", commit.parents, "scratch", "GitHub")
        if not (tree := git.merged_tree(ours, commit.sha)):
            raise ApiError(405, "This branch can't be rebased")
        tip = git.commit_tree(tree, [tip], commit.message, commit.name, commit.email)
    return tip


def run_queue(repo):
    for pull in repo.open_pulls:
        if pull.queued:
            pull.queued = False
            tree = repo.git.merged_tree(pull.base_sha, pull.head)
            if tree and (not repo.ci or ci.execute(repo, tree)[0] in PASSING):
                land(repo, pull, "squash", "github-merge-queue[bot]")
