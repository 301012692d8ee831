name: checkout
description: Checks out from the stand-in.
inputs:
  repository: { default: "${{ github.repository }}" }
  token: { default: "${{ github.token }}" }
  ref: { default: "" }
  path: { default: "" }
  filter: { default: "" }
  sparse-checkout: { default: "" }
  sparse-checkout-cone-mode: { default: "true" }
  fetch-depth: { default: "1" }
  persist-credentials: { default: "true" }
outputs:
  commit: { value: "${{ steps.stub.outputs.commit }}" }
runs:
  using: composite
  steps:
    - id: stub
      shell: bash
      env:
        INPUTS: ${{ toJSON(inputs) }}
      run: '"$RIG_PYTHON" -I "$RIG_ACTIONS"/checkout.py'
