import pytest

from loop_engine.gate.weakening.workflows import only_bumps_actions

WORKFLOW = b"""jobs:
  test:
    steps:
      - uses: actions/checkout@v4
      - name: Lint
        uses: "acme/tools/lint@1111111" # v1.0
      - run: |
          cat > made.yml <<END
          uses: acme/inner@v1
          END
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"@v4", b"@v5.1.0"), (b"@v4", b"@2222222 # v5"), (b'1111111" # v1.0', b'3333333" # v1.1'), (b" # v1.0", b"")],
)
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_version_and_its_comment_may_change(old, new, line_end):
    before = WORKFLOW.replace(b"\n", line_end)
    assert only_bumps_actions(before, before.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"actions/checkout", b"other/checkout"),
        (b"tools/lint", b"tools/nothing"),
        (b"@v4", b"@v4\n        if: false"),
        (b"@v4", b"@v4 # note\r        if: false"),
        (b"@v4", "@v4 # note\u2028        if: false".encode()),
        (b"@v4", b"@${{ github.head_ref }}"),
        (b"@v4", b"@../../other/repo/main"),
        (b"@v4", b"@refs/pull/1/head"),
        (b"- uses", b"# - uses"),
        (b"inner@v1", b"inner@v2"),
        (b"Lint", b"Check"),
    ],
)
def test_nothing_else_may(old, new):
    assert not only_bumps_actions(WORKFLOW, WORKFLOW.replace(old, new))
