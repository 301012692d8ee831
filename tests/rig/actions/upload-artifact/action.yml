name: upload-artifact
description: Copies files to the folder of this run.
inputs:
  name: { default: "artifact" }
  path: { default: "" }
  retention-days: { default: "" }
  compression-level: { default: "" }
  if-no-files-found: { default: "warn" }
  overwrite: { default: "false" }
  include-hidden-files: { default: "false" }
runs:
  using: composite
  steps:
    - id: stub
      shell: bash
      env:
        INPUTS: ${{ toJSON(inputs) }}
      run: '"$RIG_PYTHON" -I "$RIG_ACTIONS"/artifacts.py upload'
