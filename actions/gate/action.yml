name: Loop Engine gate
description: Fails when a pull request weakens the repo's tests or checks. Check out with fetch-depth 0 first.

inputs:
  base:
    description: The branch or commit that the change is for
    default: ${{ github.event.pull_request.base.sha }}
  head:
    description: The change
    default: ${{ github.event.pull_request.head.sha }}

runs:
  using: composite
  steps:
    - shell: bash
      run: exec "$ACTION_PATH/../../scripts/loops" gate -- "$BASE" "$HEAD"
      env:
        ACTION_PATH: ${{ github.action_path }}
        BASE: ${{ inputs.base }}
        HEAD: ${{ inputs.head }}
        LOOPS_ANNOTATE: "true"
