# Each target sets up what it needs in .venv. It takes Python 3.11 or later, and Rust.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

PYTEST := -m pytest -n auto --maxprocesses 4 --dist loadfile -q -rfEs
# Other targets' standard libraries, and the newest Python, come from conda-forge.
CONDA := micromamba create --quiet --yes --channel conda-forge --prefix
CROSS := target/cross
TARGETS := x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu x86_64-apple-darwin aarch64-apple-darwin \
	x86_64-pc-windows-msvc

.PHONY: demo test lint docs bench run-bench wheel develop
.PHONY: test-versions test-oldest test-newest test-installs test-arm check-platforms

demo: $(VENV)/demo.installed develop
	$(BIN)/python examples/demo.py

test: $(VENV)/test.installed develop
	cargo test --locked
	$(BIN)/python $(PYTEST)

lint: $(VENV)/test.installed $(VENV)/lint.installed develop
	cargo fmt --check
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --locked --all-targets --features python -- -D warnings
	cargo clippy --manifest-path fuzz/Cargo.toml --target-dir target -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml rtree._core

docs: $(VENV)/docs.installed develop
	$(BIN)/python -m sphinx -qW docs/reference dist/reference
	@echo "Open dist/reference/index.html"

# It has an environment of its own, since some peers hold numpy back.
bench:
	$(MAKE) VENV=$(VENV)/bench run-bench

run-bench: $(VENV)/bench.installed develop
	$(BIN)/python -m benchmarks $(SUITES)

# zig links against an old glibc, so that the wheel runs on other Linux machines.
wheel: $(VENV)/wheel.installed
	PATH="$(abspath $(BIN)):$$PATH" maturin build --release --locked --sdist --out dist \
		$(if $(filter Linux,$(shell uname -s)),--zig --compatibility manylinux2014)
	$(BIN)/twine check --strict dist/*.whl dist/*.tar.gz

test-versions: test-oldest test-newest

# One build serves every Python, so these two find it by its path.
test-oldest: $(VENV)/wheel.installed develop
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/oldest
	$(BIN)/python tools/lower_bounds.py | $(BIN)/uv pip install --quiet --python $(VENV)/oldest --group oldest -r -
	PYTHONPATH=$(abspath python) $(VENV)/oldest/bin/python $(PYTEST)
	$(BIN)/uv pip install --quiet --python $(VENV)/oldest scikit-learn==1.3.0 "scipy<1.12"
	PYTHONPATH=$(abspath python) $(VENV)/oldest/bin/python tools/smoke.py

# The pattern leaves out free-threaded builds, which cannot load an abi3 module.
test-newest: $(VENV)/wheel.installed develop
	$(CONDA) $(abspath $(VENV))/newest "python[build='^.*_cp[0-9]+$$']"
	$(BIN)/uv pip install --quiet --python $(VENV)/newest --group test
	PYTHONPATH=$(abspath python) $(VENV)/newest/bin/python $(PYTEST)

test-installs: wheel
	PATH="$(abspath $(BIN)):$$PATH" tools/test-installs.sh

test-arm: $(VENV)/wheel.installed develop $(CROSS)
	PATH="$(abspath $(BIN)):$(abspath $(CROSS))/bin:$$PATH" tools/test-arm.sh

check-platforms: $(VENV)/wheel.installed $(CROSS)
	PATH="$(abspath $(BIN)):$(abspath $(CROSS))/bin:$$PATH" tools/check-platforms.sh $(TARGETS)

$(CROSS):
	$(CONDA) $(abspath $@) rust $(addprefix rust-std-,$(TARGETS))

develop: $(VENV)/build.installed
	VIRTUAL_ENV=$(abspath $(VENV)) $(BIN)/maturin develop --release --locked

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"

$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
