name: wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  PYTHONUTF8: "1"

# With CI set, the tests fail for want of Graphviz, PostgreSQL or Chromium, which .ci/run installs. Here they skip.
jobs:
  wheel:
    # Each is built on its own architecture, so that the tests run the very file that is kept.
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: "2014"
      - name: Install OpenMP for LightGBM and XGBoost
        if: runner.os == 'macOS'
        run: brew install libomp
      - name: Let the runner's Chromium start its sandbox
        if: runner.os == 'Linux'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Test on the oldest Python
        run: |
          python -m pip install --upgrade pip
          python -m pip install --group test twine dist/*-cp311-abi3-*.whl
          python -m twine check --strict dist/*
          CI= python -m pytest -n auto --dist loadfile
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - name: Test the same wheel on the newest Python
        run: |
          python -m pip install --upgrade pip
          python -m pip install --group test dist/*-cp311-abi3-*.whl
          CI= python -m pytest -n auto --dist loadfile
      - uses: actions/upload-artifact@v5
        with:
          name: wheel-${{ matrix.runner }}
          path: dist/*.whl
          if-no-files-found: error

  sdist:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - name: Build from it and test
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          python -m pip install --upgrade pip
          python -m pip install --group test twine dist/*.tar.gz
          python -m twine check --strict dist/*
          CI= python -m pytest -n auto --dist loadfile
      - uses: actions/upload-artifact@v5
        with:
          name: sdist
          path: dist/*.tar.gz
          if-no-files-found: error
