name: Sample
on:
  schedule:
    - cron: 17 3 * * 1
      timezone: Europe/Berlin
  workflow_dispatch:
    inputs:
      tasks: { type: string, default: '["a"]' }
      dry: { type: boolean, default: false }
concurrency: { group: sample, queue: max }
permissions: { contents: read }
jobs:
  plan:
    runs-on: ubuntu-slim
    outputs:
      tasks: ${{ steps.plan.outputs.tasks }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1
      - id: plan
        uses: ./actions/plan
        with:
          tasks: ${{ inputs.tasks || '["a", "bad", "c"]' }}
  work:
    needs: plan
    if: needs.plan.outputs.tasks != '[]'
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        task: ${{ fromJSON(needs.plan.outputs.tasks) }}
    steps:
      - env:
          TASK: ${{ matrix.task }}
          KEY: ${{ secrets.KEY }}
        run: |
          test -z "$(ls -A)$(ls -A ~)"
          touch ~/mark
          echo "key $KEY"
          test "$TASK" != bad
          mkdir out
          echo "$TASK" | tee out/result.txt > out/.hidden
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a
        with:
          name: result-${{ matrix.task }}
          path: out
  publish:
    needs: [plan, work]
    if: always() && needs.work.result != 'skipped' && !inputs.dry
    runs-on: ubuntu-24.04
    permissions: { contents: write }
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1
        with: { ref: main }
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c
        with: { pattern: result-*, path: results }
      - run: |
          git add results
          git -c user.name=Loop -c user.email=loop@example.com commit -qm "Run $GITHUB_RUN_ID.$GITHUB_RUN_ATTEMPT"
          git push
