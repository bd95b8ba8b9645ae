#!/usr/bin/env bash
# Installs a build, and builds and runs a plain C++ program against it, outside the checkout.
#   tests/install/run.sh BUILD_FOLDER
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cmake --install "$1" --prefix "$scratch/prefix"
cp -r "$(dirname "$0")/consumer" "$scratch"
cd "$scratch"
cmake -S consumer -B build -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix"
cmake --build build
build/consumer
prefix/bin/lr_gpu predict --model model.json --data - <<<1 | grep '^1,0.2'
