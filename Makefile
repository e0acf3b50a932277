# Each target sets up what it needs in .venv. It takes Python 3.11 or later, and Rust.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench run-bench wheel develop

demo: $(VENV)/demo.installed develop
	$(BIN)/python examples/demo.py

test: $(VENV)/test.installed develop
	cargo test --locked
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile -q -rfEs

lint: $(VENV)/test.installed $(VENV)/lint.installed develop
	cargo fmt --check
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --locked --all-targets --features python -- -D warnings
	cargo clippy --manifest-path fuzz/Cargo.toml --target-dir target -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml rtree._core

# It has an environment of its own, since some peers hold numpy back.
bench:
	$(MAKE) VENV=$(VENV)/bench run-bench

run-bench: $(VENV)/bench.installed develop
	$(BIN)/python -m benchmarks $(SUITES)

# zig links against an old glibc, so that the wheel runs on other Linux machines.
wheel: $(VENV)/wheel.installed
	PATH="$(abspath $(BIN)):$$PATH" maturin build --release --locked --sdist --out dist \
		$(if $(filter Linux,$(shell uname -s)),--zig --compatibility manylinux2014)
	$(BIN)/twine check --strict dist/*

develop: $(VENV)/build.installed
	VIRTUAL_ENV=$(abspath $(VENV)) $(BIN)/maturin develop --release --locked

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"

$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
