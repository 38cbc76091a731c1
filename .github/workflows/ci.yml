name: CI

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
  PUMA_FAST_BUILD: rust
  # The runners have no ../shared, and not all of them a browser or LaTeX.
  PUMA_FAST_MAY_SKIP: "1"
  PYTHONUTF8: "1"

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11" }
          - { os: ubuntu-latest, python: "3.13" }
          - { os: ubuntu-24.04-arm, python: "3.12" }
          - { os: macos-latest, python: "3.12" }
          - { os: windows-latest, python: "3.12" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install --editable '.[dev]'
      - run: python -m pytest -n auto -rs
      - run: cargo test --manifest-path rust_core/Cargo.toml

  lint-and-installs:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          # The last is the default. The install checks look for the first.
          python-version: |
            3.10
            3.11
      - run: make lint docs demo test-installs

  benchmarks:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make bench ARGS=--quick
      - uses: actions/upload-artifact@v4
        with:
          name: benchmarks
          path: .benchmarks/quick.json
          include-hidden-files: true
          if-no-files-found: error

  rust-wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: auto
      - run: python -m pip install dist/*.whl
      - run: python .ci/installed.py rust
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.os }}
          path: dist/

  pure-wheel-and-sdist:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    env:
      PUMA_FAST_BUILD: pure
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - run: pipx run build
      - run: pipx run twine check --strict dist/*
      - run: python -m pip install dist/*.whl
      - run: python .ci/installed.py numba
      - uses: actions/upload-artifact@v4
        with:
          name: dist-pure
          path: dist/
