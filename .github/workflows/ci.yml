name: ci

# Only changes to the engine itself: an owner's edits to the control files should not cost a test run.
on:
  pull_request:
    paths: ["src/**", "tests/**", "scripts/**", "benchmarks/**", "docs/**", "*.md", ".ci/**", "pyproject.toml",
            "requirements*.txt"]
  workflow_dispatch:

permissions: {}

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 # for the sandbox
      # Dependabot cannot run the generator. After the merge, the configure workflow does.
      - if: github.event.pull_request.user.login == 'dependabot[bot]'
        run: scripts/generate
      - run: .ci/run
