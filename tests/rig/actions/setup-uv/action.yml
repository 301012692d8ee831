name: setup-uv
description: Notes what was asked for, and leaves PATH as it is.
inputs:
  version: { default: "" }
  version-file: { default: "" }
  python-version: { default: "" }
  enable-cache: { default: "" }
  cache-dependency-glob: { default: "" }
  cache-suffix: { default: "" }
  ignore-empty-workdir: { default: "" }
  github-token: { default: "" }
runs:
  using: composite
  steps:
    - id: stub
      shell: bash
      env:
        INPUTS: ${{ toJSON(inputs) }}
      run: '"$RIG_PYTHON" -I "$RIG_ACTIONS"/note.py setup-uv'
