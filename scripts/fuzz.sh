#!/usr/bin/env bash
# Fuzzes the parsers under AddressSanitizer and UBSan.
#   scripts/fuzz.sh [SECONDS [TARGET...]]
# SECONDS is for each target (600; 0 only builds). The targets are delimited, libsvm, npy, bin and
# model. Inputs that fail are kept in build-fuzz/findings/; build-fuzz/fuzz_TARGET FILE runs one.
# It needs Clang with libFuzzer (clang-22 and libclang-rt-22-dev), or set CXX.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-600}
targets=("${@:2}")
((${#targets[@]})) || targets=(delimited libsvm npy bin model)

build=build-fuzz
[[ -f $build/build.ninja ]] || CXX=${CXX:-clang++-22} cmake -S tests/fuzz -B $build -G Ninja
ninja -C $build -j"$(nproc)"
mkdir -p $build/findings
$build/make_seeds $build/corpus
((seconds > 0)) || exit 0

for target in "${targets[@]}"; do
  "$build/fuzz_$target" "$build/corpus/$target" -max_total_time="$seconds" -max_len="$([[ $target == bin ]] && echo 32768 || echo 2048)" \
    -timeout=60 -print_funcs=0 -print_final_stats=1 -artifact_prefix="$build/findings/$target-"
done
