# Copy this to .github/workflows/nightly.yml, and edit the lines marked "yours". See docs/guide/nightly.md.
name: nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
    inputs:
      new-baseline:
        description: Compare with nothing, as after removing tests or GPUs on purpose
        type: boolean
        default: false

permissions: {}

concurrency: nightly-${{ github.ref }}

defaults:
  run:
    shell: bash

jobs:
  build:
    # The binary needs a glibc at least as new as this image's.
    runs-on: ubuntu-22.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: cargo build --release --locked -p harness
      - uses: actions/upload-artifact@v5
        with:
          name: harness
          path: target/release/harness
          overwrite: true

  test:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        gpu: [t4, a100] # yours: the runners have labels such as gpu-t4
        shard: [1/2, 2/2] # yours
    runs-on: [self-hosted, linux, "gpu-${{ matrix.gpu }}"]
    timeout-minutes: 260
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v6
        with:
          name: harness
          path: ${{ runner.temp }}
      # The merge gives the verdict, since it knows the known failures and that a shard may be empty.
      - name: Run a shard
        continue-on-error: true
        env:
          SHARD: ${{ matrix.shard }}
        run: |
          chmod +x "$RUNNER_TEMP/harness"
          mkdir "$RUNNER_TEMP/run"
          timeout --kill-after=5m 4h "$RUNNER_TEMP/harness" run cases \
            --shard "$SHARD" --require gpus --report-dir "$RUNNER_TEMP/run"
      - uses: actions/upload-artifact@v5
        if: always()
        with:
          name: run-${{ matrix.gpu }}-${{ strategy.job-index }}
          path: ${{ runner.temp }}/run
          if-no-files-found: error
          overwrite: true
          retention-days: 7

  merge:
    needs: [build, test]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-24.04
    permissions:
      actions: read # for the last good night
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v6
        with:
          name: harness
          path: ${{ runner.temp }}
      - uses: actions/download-artifact@v6
        with:
          pattern: run-*
          path: ${{ runner.temp }}/runs

      - name: Fetch the last good night
        if: ${{ !cancelled() && !inputs.new-baseline }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          good=$(gh run list --workflow "$GITHUB_WORKFLOW" --branch "$GITHUB_REF_NAME" --status success \
            --limit 1 --json databaseId --jq '.[].databaseId')
          if [[ $good ]] && ! gh run download "$good" --name night --dir "$RUNNER_TEMP/last-good"; then
            echo "::error::Cannot fetch the reports of run $good. If they have expired, start a run with new-baseline."
            exit 1
          fi

      - name: Merge
        if: ${{ !cancelled() }}
        env:
          REQUIRE: T4>=1,A100>=1,cudnn # yours: each model of the matrix
        run: |
          chmod +x "$RUNNER_TEMP/harness"
          flags=(--require "$REQUIRE")
          if [[ -e known-failures.yaml ]]; then flags+=(--known-failures known-failures.yaml); fi
          if [[ -d $RUNNER_TEMP/last-good ]]; then flags+=(--baseline "$RUNNER_TEMP/last-good"); fi
          "$RUNNER_TEMP/harness" merge "$RUNNER_TEMP/runs" --report-dir night "${flags[@]}"

      - name: Say what changed
        if: ${{ !cancelled() }}
        run: |
          if [[ -e night/changes.md ]]; then
            cat night/changes.md
          else
            echo "This night was compared with no earlier one."
          fi >>"$GITHUB_STEP_SUMMARY"

      # Annotations and a table in the summary, which need no permission to write.
      - name: Publish JUnit
        uses: mikepenz/action-junit-report@v6
        if: ${{ !cancelled() }}
        with:
          report_paths: night/junit*.xml
          annotate_only: true
          require_tests: true
          fail_on_parse_error: true

      - name: Keep the page
        uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: page
          path: night/index.html
          if-no-files-found: error
          overwrite: true
      - name: Keep all reports, which a later night compares with
        uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: night
          path: night
          if-no-files-found: error
          overwrite: true
