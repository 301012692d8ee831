name: download-artifact
description: Copies files from the folder of a run.
inputs:
  name: { default: "" }
  path: { default: "" }
  pattern: { default: "" }
  github-token: { default: "" }
  merge-multiple: { default: "false" }
  run-id: { default: "${{ github.run_id }}" }
outputs:
  download-path: { value: "${{ steps.stub.outputs.download-path }}" }
runs:
  using: composite
  steps:
    - id: stub
      shell: bash
      env:
        INPUTS: ${{ toJSON(inputs) }}
      run: '"$RIG_PYTHON" -I "$RIG_ACTIONS"/artifacts.py download'
