import base64
import os

from rig.github import Rules


def signed_in(repo, token):
    return repo.clone_url.replace("//", f"//x-access-token:{token.value}@")


def commit(git, tmp_path, path, content=b"new\n"):
    file = tmp_path / "clone" / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    git("add", "-A")
    git("commit", "-m", "Change")


def test_anyone_clones_a_public_repo_but_a_push_needs_a_token(hub, shop, git, tmp_path):
    assert git("clone", shop.clone_url, ".").returncode == 0
    commit(git, tmp_path, "big.bin", os.urandom(2_000_000))  # large enough for a chunked upload
    assert git("push").returncode
    assert "denied" in git("push", signed_in(shop, hub.add_token(contents="read"))).stderr
    assert git("push", signed_in(shop, hub.token)).returncode == 0
    assert shop.files() == ["a.txt", "big.bin"]


def test_a_private_repo_needs_a_token_that_reaches_it(hub, shop, git):
    vault = hub.add_repo("acme/vault", private=True)
    assert git("ls-remote", vault.clone_url).returncode
    assert "not found" in git("ls-remote", signed_in(vault, hub.workflow_token(shop))).stderr
    basic = base64.b64encode(f"x-access-token:{hub.token.value}".encode()).decode()
    assert (
        vault.head in git("-c", f"http.extraheader=AUTHORIZATION: basic {basic}", "ls-remote", vault.clone_url).stdout
    )


def test_a_workflow_file_needs_its_permission(hub, shop, git, tmp_path):
    git("clone", shop.clone_url, ".")
    commit(git, tmp_path, ".github/workflows/x.yml")
    refused = git("push", signed_in(shop, hub.workflow_token(shop)))
    assert "workflow `.github/workflows/x.yml` without `workflows` permission" in refused.stderr
    assert shop.files() == ["a.txt"]


def test_merging_in_the_bases_workflow_needs_no_permission(hub, shop, git):
    pull = shop.open_pull("fix", {"b.txt": "b"})
    shop.commit({".github/workflows/x.yml": "on: push"})
    git("clone", "-b", "fix", shop.clone_url, ".")
    git("merge", "origin/main")
    assert git("push", signed_in(shop, hub.add_token(workflows=None))).returncode == 0
    assert shop.git.contains(pull.head, shop.head)


def test_rules_refuse_a_direct_push(hub, shop, git, tmp_path):
    shop.rules = Rules(approvals=0)
    git("clone", signed_in(shop, hub.token), ".")
    commit(git, tmp_path, "b.txt")
    assert "GH013" in git("push").stderr
    assert git("push", "origin", "HEAD:side").returncode == 0


def test_a_pull_follows_its_branch_and_closes_with_it(hub, shop, git, tmp_path):
    shop.ci = "test -f c.txt"
    pull = shop.open_pull("fix", {"b.txt": "b"})
    git("clone", "-b", "fix", signed_in(shop, hub.token), ".")
    commit(git, tmp_path, "c.txt")
    git("push")
    assert [run.conclusion for run in shop.runs] == ["failure", "success"]
    git("push", "origin", ":fix")
    assert pull.state == "closed"
    assert git("ls-remote", "origin", "refs/pull/1/head").stdout.split()[0] == git("rev-parse", "HEAD").stdout.strip()
