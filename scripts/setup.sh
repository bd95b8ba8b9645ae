#!/usr/bin/env bash
# Installs what is missing, builds build/lr_gpu, generates big.bin and trains on it.
# At 1 GB, that is about the least data for which the program starts a GPU.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install_dependencies.sh

install_packages "${build_packages[@]}"
if command -v nvidia-smi >/dev/null; then install_cuda; fi
cmake --preset release
cmake --build build --target lr_gpu
[[ -e big.bin ]] || build/lr_gpu generate --rows 2500000 --cols 100 --out big.bin
build/lr_gpu --data big.bin --iters 5000
