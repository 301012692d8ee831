name: setup-node
description: Notes what was asked for, and leaves PATH as it is.
inputs:
  node-version: { default: "" }
  node-version-file: { default: "" }
  cache: { default: "" }
  cache-dependency-path: { default: "" }
  package-manager-cache: { default: "" }
runs:
  using: composite
  steps:
    - id: stub
      shell: bash
      env:
        INPUTS: ${{ toJSON(inputs) }}
      run: '"$RIG_PYTHON" -I "$RIG_ACTIONS"/note.py setup-node'
