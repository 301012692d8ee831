"""A stand-in for GitHub: REST, GraphQL and git over HTTP, on loopback, over real bare repos.

    with StandIn(tmp_path) as hub:
        repo = hub.add_repo("acme/shop", {"app.py": "..."}, ci="python3 -m unittest")
        pull = repo.open_pull("fix", {"app.py": "fixed"})
        client = Github(base_url=hub.url, auth=Auth.Token(hub.token.value))

Shapes come from GitHub's published schemas; behaviour is our reading of its documentation. `scripts/stand-in` starts
one by hand. Leaving the block fails the test if `hub.violations` is not empty: a request or response that breaks the
schema (unknown keys and query parameters too), a GraphQL query over GitHub's limits, or an endpoint or field that the
stand-in lacks. Add an endpoint with `@route` in `rest/`, and a field in `graph_nodes.py`.

The hub
    url                       the API's base, `/graphql`, and git at `repo.clone_url`
    requests                  every Request so far, git's too: method, path, query, headers, body, token, status
    add_repo(name, files=None, **fields)    a README by default; `{}` leaves it empty. Fields are those of Repo
    add_fleet(owner, count, pulls=3)        repo-0000 and on, each with green open PRs; on disk only once git needs it
    find(name), rename(repo, name)          an old name answers 301 to reads and 307 to writes. Transfers too
    delete(repo)              its names answer 404, until `add_repo` makes another of that name
    users                     logins of people; any other owner is an organisation

Identities. Each has every permission that its kind can have, less what you take away: `contents="read"`,
`workflows=None`. The others are pull_requests, issues, checks, statuses, actions, secrets and administration. A missing
one is refused on public repos too, which is stricter than GitHub. Git takes Basic auth, in the URL or an extraheader.
    token                     the classic token of the user `octo`. Send `token.value`; `token.expire()` brings 401
    add_token(kind="classic" | "fine-grained", login=, repos=[names], owner=, expires_at=, **permissions)
    workflow_token(repo, **permissions)     GITHUB_TOKEN: its pushes start no CI, its PRs' runs are action_required
    add_app(*owners, slug=, **permissions)  .id .client_id .pem .login .manifest_code .tokens
                                            .install(owner, repos=None) .expire_tokens()
    repo.roles[login]         "read", "write", or None for no access; "admin" if absent. For an App or a workflow,
                              REST's `permissions` are all false and GraphQL's `viewerPermission` is null

A repo. Set any field at any time: private, archived, merge_methods, delete_branch_on_merge, rules, ci, ci_paused.
    commit(files, message=, branch=, author=, verified=) -> sha
                              a file is text, bytes, a Path, or None to delete it; `#!` makes it executable
    open_pull(branch, files=None, author=, message=, verified=, title=, body=, labels=, draft=, fork=) -> Pull
                              `author="dependabot[bot]"` is a bot. `pull.computing = True` makes `mergeable` null
    review(pull, author=, state="APPROVED"), merge(pull), delete_branch(name), open_issue(title)
    rename_default_branch(name)
    head, branches, read(path, ref=), files(ref=), log(ref=) (oldest first), verified (a set of shas)
    pulls, issues (by number), open_pulls, runs (dispatches too, with .inputs), secrets (unsealed), workflows
    workflow_states["loop.yml"] = "disabled_inactivity"
    rules = Rules(approvals=, checks=, strict=, merge_queue=, signatures=, dismiss_stale_reviews=, merge_methods=)
                              for the default branch, enforced on merges; any rule refuses a direct push with GH013
    run_merge_queue()         lands each queued PR, or drops it if `ci` fails. merge-async answers 202 `pending`,
                              and its first poll has the result
    git.path                  the bare repo; after changing it directly, call `sync()`

CI, by hand. A conclusion of None is still running; set `check.conclusion` later.
    add_check(sha, name, conclusion, app=), add_status(sha, context, state), add_suite(sha, app) (empty and queued)
    add_run(sha, {"test": "failure"}, log=, workflow="ci.yml", event=, branch=) -> Run, with a check per job
    add_run(sha, {}, outcome="action_required")

CI, by itself. `repo.ci` is a shell command, or a function of the checkout's path that returns a bool or a conclusion,
or a pair of that and a log. It reports as the job `test` of `ci.yml`, whether or not that file exists, when a PR is
opened or pushed, the default branch moves, or that workflow is re-run or dispatched. As on GitHub, a PR is tested
merged with its base, one in conflict gets no run, and a re-run tests the old tree. It has finished when the request
that started it returns, unless `ci_paused` is set: then runs stay queued until `finish_ci()`. Requests are served
one at a time, so CI must not call the stand-in over HTTP.

Faults. Each takes a method (or "*"), a glob over the path, and `times=1` (None is always). The first match applies.
    hub.faults.fail("POST", "*/pulls", 502, after=True)     `after`: the call takes effect first. Any status, 401 too
    hub.faults.drop("PUT", "*/merge", after=False, hang=0)  no answer, after `hang` seconds
    hub.faults.rate_limit("*", "*", secondary=False, status=403 | 429, seconds=1)
                              a primary limit on /graphql is a 200 with errors; secondary with `seconds=None` has no
                              Retry-After
    hub.faults.before("PUT", "*/merge", lambda: repo.commit(...))
    hub.faults.latency = 0.05; hub.faults.clear()           a push is `POST */git-receive-pack`

GraphQL has `rateLimit`, `viewer` and `repository`, with `defaultBranchRef`, `ref`, `object`, `pullRequest` and
`pullRequests` under it, and no mutations. Bots' logins lack `[bot]`, a rollup with no checks is null, and a check run
leads to `checkSuite { app workflowRun { event file workflow } }`.
"""

from .hub import StandIn
from .identities import App, Token
from .repo import Repo
from .state import Check, Comment, Issue, Pull, Review, Rules, Run

__all__ = ["App", "Check", "Comment", "Issue", "Pull", "Repo", "Review", "Rules", "Run", "StandIn", "Token"]
