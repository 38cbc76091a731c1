# Each target installs what it needs into .venv. Without Rust, that is the Numba version.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CRATE := --manifest-path rust_core/Cargo.toml
SOURCES := pyproject.toml $(wildcard build_backend/*.py rust_core/Cargo.*) \
	$(shell find rust_core/src -name '*.rs')

.PHONY: demo test test-rust test-installs lint api docs bench build
# Two installs into one environment must not overlap, nor anything with a benchmark.
.NOTPARALLEL:

demo: $(VENV)/installed
	$(BIN)/python examples/demo.py
	@echo
	$(BIN)/puma-fast report examples/synthetic_study.csv --task classification --out build/report \
		--id issue --system model --truth truth --pred answer \
		--by project --latency latency_ms --tokens tokens

# The tests already use every core, and idle BLAS threads would spin.
test: $(VENV)/installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n auto $(ARGS)

test-rust:
	cargo test $(CRATE)

test-installs: $(VENV)/installed-dev
	bash .ci/installs $(VENV)

# Rewrites the list of public names. A line that goes or changes breaks someone's code.
api: $(VENV)/installed-dev
	$(BIN)/python tests/public_api.py

# The manual as a site, in build/docs. A broken link or docstring is an error.
docs: $(VENV)/installed-dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs build/docs

lint: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	cargo fmt $(CRATE) --check
	PYO3_PYTHON="$(abspath $(BIN))/python" \
		cargo clippy $(CRATE) --all-targets --all-features -- -D warnings

# For example: make bench ARGS="--quick -k auc"
bench: $(VENV)/installed-bench
	$(BIN)/python -m benches $(ARGS)

# Rebuilds even if no source changed, as is needed after installing Rust.
build: | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable '.[report]'
	touch $(VENV)/installed

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: $(SOURCES) | $(BIN)/pip
	$(MAKE) build

$(VENV)/installed-dev: $(SOURCES) | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $(VENV)/installed $@

$(VENV)/installed-bench: $(SOURCES) | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable '.[dev,bench]'
	touch $(VENV)/installed $(VENV)/installed-dev $@
