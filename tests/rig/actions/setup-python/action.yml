name: setup-python
description: Notes what was asked for, and leaves PATH as it is.
inputs:
  python-version: { default: "" }
  python-version-file: { default: "" }
  cache: { default: "" }
  cache-dependency-path: { default: "" }
  update-environment: { default: "" }
outputs:
  python-path: { value: "${{ steps.stub.outputs.python-path }}" }
runs:
  using: composite
  steps:
    - id: stub
      shell: bash
      env:
        INPUTS: ${{ toJSON(inputs) }}
      run: '"$RIG_PYTHON" -I "$RIG_ACTIONS"/note.py setup-python'
