#!/bin/bash
# Packs what scripts/gpu_check.sh needs on a GPU host, from a build with tests and benchmarks.
#
#   scripts/pack_gpu_check.sh [BUILD_FOLDER [ARCHIVE]]    (build-dev, lr_gpu_check.tar.gz in it)
#
# The build must hold code for the host's GPU: the dev preset has compute capability 9.0 alone.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(realpath "${1:-$root/build-dev}")
archive=$(realpath "${2:-$build/lr_gpu_check.tar.gz}")
programs=(lr_gpu backend_tests solvers_tests lr_gpu_bench)
limit_mib=50

cmake --build "$build" --target lrgpu "${programs[@]}"
if [[ $(nm "$build/liblrgpu.a" 2>/dev/null | grep -c ' U cudaMalloc$') == 0 ]]; then
  echo "$build has no GPU back end: configure it with a CUDA Toolkit" >&2
  exit 1
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
pack=$scratch/lr_gpu_check
mkdir -p "$pack"/{bin,lib}
for program in "${programs[@]}"; do strip -o "$pack/bin/$program" "$build/$program"; done
strip --strip-debug -o "$pack/liblrgpu.a" "$build/liblrgpu.a"

# The C and C++ runtimes are the host's own, and so are the driver and NVIDIA's libraries.
(cd "$build" && ldd "${programs[@]}") | awk '$2 == "=>" { print $3 }' | sort -u |
  grep -Ev '/lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so' | xargs cp -L -t "$pack/lib"

cd "$root"
git ls-files -z 'scripts/gpu_check*.sh' include host/python tests/python 'host/*.h' kernels/gpu.h |
  xargs -0 cp --parents -t "$pack"

tar -czf "$archive" -C "$scratch" lr_gpu_check
mib=$((($(stat -c %s "$archive") >> 20) + 1))
if ((mib > limit_mib)); then
  echo "$archive takes $mib MiB, more than $limit_mib" >&2
  exit 1
fi
echo "$archive: $mib MiB. On the GPU host:"
echo "  tar -xzf $(basename "$archive") && lr_gpu_check/scripts/gpu_check.sh"
