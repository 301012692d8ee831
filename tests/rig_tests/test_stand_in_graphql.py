SURVEY = """fragment Survey on Repository {
  nameWithOwner visibility isPrivate isArchived isEmpty viewerPermission squashMergeAllowed
  defaultBranchRef { name target { oid ... on Commit { statusCheckRollup { state } } } }
  pullRequests(states: OPEN, first: 20) { pageInfo { hasNextPage endCursor } nodes {
    number url title body state createdAt isDraft isCrossRepository isInMergeQueue headRefName headRefOid baseRefName
    mergeable mergeStateStatus reviewDecision author { __typename login } labels(first: 20) { nodes { name } }
    commits(last: 1) { totalCount nodes { commit { oid author { user { login } } signature { isValid } } } }
    statusCheckRollup { state contexts(first: 100) { pageInfo { hasNextPage endCursor } nodes {
      ... on CheckRun { name status conclusion checkSuite { app { slug } workflowRun { workflow { name } } } }
      ... on StatusContext { context state } } } } } } }"""


def survey(*names):
    fields = (f'r{n}: repository(owner: "acme", name: "{name}") {{ ...Survey }}' for n, name in enumerate(names))
    return {"query": f"{{ rateLimit {{ cost remaining }} {' '.join(fields)} }} {SURVEY}"}


def test_a_missing_repo_costs_only_its_own_alias(shop, http):
    shop.open_pull("bump", {"b.txt": "b"}, author="dependabot[bot]")
    answer = http("POST", "/graphql", survey("shop", "gone")).json()
    (pull,) = answer["data"]["r0"]["pullRequests"]["nodes"]
    assert (pull["author"], pull["statusCheckRollup"]) == ({"__typename": "Bot", "login": "dependabot"}, None)
    assert answer["data"]["r1"] is None
    assert [(error["type"], error["path"]) for error in answer["errors"]] == [("NOT_FOUND", ["r1"])]


def test_contexts_are_paged_and_hidden_from_a_fine_grained_token(hub, shop, http):
    head = shop.open_pull("fix", {"b.txt": "b"}).head
    shop.add_run(head, {f"job-{number}": "success" for number in range(100)})
    shop.add_status(head, state="failure")
    rollup = http("POST", "/graphql", survey("shop")).json()["data"]["r0"]["pullRequests"]["nodes"][0][
        "statusCheckRollup"
    ]
    assert (rollup["state"], rollup["contexts"]["pageInfo"]["hasNextPage"]) == ("FAILURE", True)
    query = """query($after: String) { repository(owner: "acme", name: "shop") { pullRequest(number: 1) {
      statusCheckRollup { contexts(first: 100, after: $after) { nodes { __typename } } } } } }"""
    rest = http(
        "POST", "/graphql", {"query": query, "variables": {"after": rollup["contexts"]["pageInfo"]["endCursor"]}}
    )
    assert rest.text.count("__typename") == rest.text.count("StatusContext") == 1
    errors = http("POST", "/graphql", survey("shop"), hub.add_token("fine-grained")).json()["errors"]
    assert {(error["type"], error["path"][-1]) for error in errors} == {("FORBIDDEN", "statusCheckRollup")}


def test_a_fleet_stays_off_the_disk_until_it_is_changed(hub, http):
    fleet = hub.add_fleet("acme", 1000)
    data = http("POST", "/graphql", survey(*(repo.name for repo in fleet[-50:]))).json()["data"]
    assert [pull["mergeStateStatus"] for pull in data["r49"]["pullRequests"]["nodes"]] == ["CLEAN"] * 3
    assert len(list(hub.folder.iterdir())) <= 2
    assert http("PUT", "/repos/acme/repo-0007/pulls/1/merge").ok
    assert ("change-1.txt" in fleet[7].files(), "change-1.txt" in fleet[8].files()) == (True, False)
