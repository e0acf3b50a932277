#!/usr/bin/env bash
# Installs the project with pip and with uv, beside PyPI's spatial index, and uses it outside the checkout.
# `make test-installs` runs it, once the wheel and the source archive are in dist/.
set -euo pipefail
root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# Each source takes minutes to compile, so pip builds it once, and its wheel is installed in every way.
python -m pip wheel --quiet --no-deps --wheel-dir archive "$root"/dist/*.tar.gz
python -m pip wheel --quiet --no-deps --wheel-dir git "git+file://$root"

by_pip() { python -m pip --quiet --python env "$@"; }
by_uv() { uv --quiet pip "$@" --python env; }

for package in "$root"/dist/*"$(uname -m)"*.whl archive/*.whl git/*.whl; do
    for tool in by_pip by_uv; do
        for order in "$package rtree" "rtree $package"; do
            echo "$tool: $order"
            uv venv --quiet --clear env
            for each in $order; do $tool install "$each"; done
            env/bin/python "$root/tools/smoke.py"
            env/bin/python -c "from rtree import index; index.Index()"
            if [[ $tool == by_pip ]]; then by_pip uninstall --yes rtree; else by_uv uninstall rtree; fi
            env/bin/python "$root/tools/smoke.py"
        done
    done
done
