#!/usr/bin/env bash
# Installs what is missing and runs the tests. Tests that need a GPU skip without one.
#   scripts/test.sh [release] [sanitize] [wheel]      (default: all three)
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install_dependencies.sh

install_packages "${build_packages[@]}" "${test_packages[@]}"
install_cuda  # the emulated GPU needs its headers
install_python_packages pytest numpy

# With the cache, the wheel reuses what the release build compiled.
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1 CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
cached=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_CUDA_COMPILER_LAUNCHER=ccache)

build_and_test() {
  local folder=$1
  cmake --log-level=WARNING "${cached[@]}" "${@:2}"
  cmake --build "$folder"
  ctest --test-dir "$folder" --output-on-failure --parallel "$(nproc)"
}

stages=("$@")
((${#stages[@]})) || stages=(release sanitize wheel)
for stage in "${stages[@]}"; do
  echo "== $stage, at $SECONDS s"
  case $stage in
    release) build_and_test build --preset release -DLRGPU_TESTS=ON -DLRGPU_BENCHMARKS=ON ;;
    sanitize) build_and_test build-sanitize --preset sanitize ;;
    wheel) scripts/test_wheel.sh ;;
    *) echo "unknown stage: $stage" >&2 && exit 2 ;;
  esac
done
echo "== done, at $SECONDS s"
