name: setup-go
description: Notes what was asked for, and leaves PATH as it is.
inputs:
  go-version: { default: "" }
  go-version-file: { default: "" }
  cache: { default: "" }
runs:
  using: composite
  steps:
    - id: stub
      shell: bash
      env:
        INPUTS: ${{ toJSON(inputs) }}
      run: '"$RIG_PYTHON" -I "$RIG_ACTIONS"/note.py setup-go'
