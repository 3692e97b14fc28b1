# This workflow has passed actionlint, and has never run. See docs/platforms.md.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      # Ubuntu denies user namespaces by default, and the tests of confinement need them.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # As .ci/run, but for Wine: the next job has Windows itself.
      - run: scripts/install-programs && scripts/test

  # The other tests take Linux for granted: its shell, its signals, fork and namespaces.
  elsewhere:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: python scripts/demo
      - run: python scripts/test tests/platforms

  packages:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: python -m pip install build && python -m build --wheel
      - run: npm ci && npm run package
        working-directory: client-vscode
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: |
            dist/*.whl
            client-vscode/greenloop.vsix
