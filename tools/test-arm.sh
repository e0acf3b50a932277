#!/usr/bin/env bash
# Cross-builds the Linux aarch64 wheel, and runs it and the Rust tests under qemu. `make test-arm` runs it.
set -euo pipefail
target=aarch64-unknown-linux-gnu
work=$PWD/target/arm

export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=qemu-aarch64
export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu

# Debug builds are too slow to emulate. These still check for overflow.
CARGO_PROFILE_TEST_OPT_LEVEL=1 cargo test --locked --lib --target $target

rm -rf "$work/models" "$work/site" dist/*aarch64*.whl
env -u CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER \
    maturin build --release --locked --target $target --zig --compatibility manylinux2014 --out dist
if [[ ! -d $work/python ]]; then
    CONDA_OVERRIDE_GLIBC=2.28 micromamba create --quiet --yes --prefix "$work/python" --channel conda-forge \
        --platform linux-aarch64 --no-pyc python=3.11
fi
uv pip install --quiet --target "$work/site" --python-version 3.11 --python-platform $target dist/*aarch64*.whl

mkdir "$work/models"
python tools/smoke.py "$work/models"
PYTHONPATH=$work/site qemu-aarch64 "$work/python/bin/python3.11" tools/smoke.py "$work/models"
