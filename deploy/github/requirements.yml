# Copy to .github/workflows/ in the repository that holds the requirements, and set two of its variables:
# HOMEOSTAT_GIT_URL, where your copy of Homeostat is, and HOMEOSTAT_GIT_REV, the commit to build.
name: Requirements
on:
  pull_request:
  # Pull requests share only a cache that the default branch has saved. These runs do nothing else.
  push:
    branches: [main, master]
  workflow_dispatch:
permissions:
  contents: read
defaults:
  run:
    # Naming the shell turns on pipefail, without which tee would hide the gate's exit code.
    shell: bash
env:
  HOMEOSTAT_REQUIREMENTS: nfr

jobs:
  requirements:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # `check --since` reads the base commit.
          persist-credentials: false

      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/homeostat
          key: homeostat-${{ runner.os }}-${{ runner.arch }}-${{ vars.HOMEOSTAT_GIT_REV }}

      - name: Install
        if: steps.cache.outputs.cache-hit != 'true'
        env:
          URL: ${{ vars.HOMEOSTAT_GIT_URL }}
          REV: ${{ vars.HOMEOSTAT_GIT_REV }}
        run: |
          : "${URL:?set the variable HOMEOSTAT_GIT_URL}" "${REV:?set the variable HOMEOSTAT_GIT_REV}"
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --git "$URL" --rev "$REV" homeostat

      - name: Check
        if: github.event_name == 'pull_request'
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: homeostat check --since "$BASE"

      # PLACEHOLDER: start your service and test it, as with `k6 run --out json=recording.gz load.js`.
      - name: Record
        if: github.event_name == 'pull_request'
        run: ./load-test recording.gz

      # Every requirement must get a verdict. If the test covers only some, add --requirements with their folder.
      - name: Gate
        if: github.event_name == 'pull_request'
        run: homeostat replay --format markdown recording.gz | tee -a "$GITHUB_STEP_SUMMARY"
