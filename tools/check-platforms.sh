#!/usr/bin/env bash
# What one machine can show of the wheel workflow: each job's dependencies resolve to wheels, and the code
# compiles for its target. `make check-platforms` runs it.
set -euo pipefail
export MACOSX_DEPLOYMENT_TARGET=15.0

for target in "$@"; do
    for python in 3.11 3.15; do
        echo "$target, Python $python"
        echo twine | uv pip compile --quiet --only-binary :all: --group test - \
            --python-version $python --python-platform "$target" >/dev/null
    done
    PYO3_NO_PYTHON=1 PYO3_BUILD_EXTENSION_MODULE=1 cargo check --quiet --locked --all-targets --features python --target "$target"
done
