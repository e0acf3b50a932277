#!/bin/sh
# Fills the corpus with the bodies of the kept model files. The target adds the 24-byte header itself.
set -eu
cd "$(dirname "$0")"
mkdir -p corpus/model_file
for file in ../tests/models/*.rtree; do
    tail -c +25 "$file" > "corpus/model_file/$(basename "$file" .rtree)"
done
