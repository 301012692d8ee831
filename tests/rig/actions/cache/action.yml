name: cache
description: Notes what was asked for, and always misses.
inputs:
  path: { default: "" }
  key: { default: "" }
  restore-keys: { default: "" }
outputs:
  cache-hit: { value: "${{ steps.stub.outputs.cache-hit }}" }
runs:
  using: composite
  steps:
    - id: stub
      shell: bash
      env:
        INPUTS: ${{ toJSON(inputs) }}
      run: '"$RIG_PYTHON" -I "$RIG_ACTIONS"/note.py cache'
