name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        # 26 is the active LTS, and 24 is in the image. 20 is past its end of life, and runs another build of uWebSockets.js.
        node: [20, 24, 26]
    # Current uWebSockets.js needs the glibc of Debian 13.
    container:
      image: node:${{ matrix.node }}-trixie
      options: --init
    steps:
      - uses: actions/checkout@v4
        with:
          # The rollout test builds the last release from the history.
          fetch-depth: 0
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
