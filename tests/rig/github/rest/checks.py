"""Check runs, check suites and commit statuses."""

from .routing import route


@route("GET ~/commits/{ref}/check-runs", "checks")
def check_runs(call, ref):
    pairs = [
        (suite, check)
        for suite in call.repo.suites_on(call.commit(ref))
        # `latest` dedupes only within a suite.
        for check in (suite.checks if call.query.get("filter") == "all" else suite.latest)
        if call.query.get("check_name", check.name) == check.name
        and call.query.get("status", check.status) == check.status
    ]
    return call.page(pairs[::-1], lambda pair: call.shape.check(*pair), "check_runs")


@route("GET ~/commits/{ref}/check-suites", "checks")
def check_suites(call, ref):
    def shape(suite):
        return {
            **call.shape.links(f"check-suites/{suite.suite_id}", ""),
            "id": suite.suite_id,
            "head_sha": suite.sha,
            "status": suite.status,
            "conclusion": suite.conclusion,
            "app": call.shape.app(suite.app),
            "latest_check_runs_count": len(suite.latest),
            "repository": call.shape.repository(call.repo),
        }

    return call.page(call.repo.suites_on(call.commit(ref)), shape, "check_suites")


@route("GET ~/commits/{ref}/status", "statuses")
def combined_status(call, ref):
    sha = call.commit(ref)
    statuses = call.repo.statuses_on(sha)
    states = {status.state for status in statuses}
    # With no statuses at all, GitHub says pending.
    state = "failure" if states & {"failure", "error"} else "success" if states == {"success"} else "pending"
    return call.page(statuses, vars, "statuses") | {
        "state": state,
        "sha": sha,
        "repository": call.shape.repository(call.repo),
    }
