#!/bin/bash
# Builds the Python binding against a copied liblrgpu.a, and tests fits from GPU arrays.
#
#   scripts/gpu_check_python.sh PATH/TO/liblrgpu.a FOLDER_OF_SHARED_LIBRARIES [pytest arguments]
#
# Pack these beside it, at their places in the checkout:
#   host/python/, include/, every host/*/*.h, kernels/gpu.h, tests/python/
# The folder holds the shared libraries that lr_gpu loads, but for the C and C++ runtimes.
#
# The host needs no network and none of our build's packages. It needs g++, the CUDA Toolkit's
# libcudart_static.a (or a copy in the folder), and a python3 (or $PYTHON) with its headers,
# nanobind, scikit-learn 1.8 or later, pytest, CuPy and PyTorch. JAX is tested if it is there.
# Without a GPU the tests fail; with LRGPU_REQUIRE_GPU= (empty) they skip.
set -euo pipefail
if (($# < 2)); then
  sed -n '2,13s/^# \?//p' "$0" >&2
  exit 2
fi
root=$(cd "$(dirname "$0")/.." && pwd)
archive=$(realpath "$1")
libraries=$(realpath "$2")
python=${PYTHON:-python3}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

nanobind=$("$python" -c 'import nanobind; print(nanobind.__path__[0])')
headers=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
cuda=${CUDA_HOME:-/usr/local/cuda}
if nvcc=$(command -v nvcc); then cuda=$(dirname "$(dirname "$(realpath "$nvcc")")"); fi

cp -r "$root/host/python/lrgpu" "$scratch"
cd "$scratch"
printf '%s\0' "$root"/host/python/*.cpp "$nanobind/src/nb_combined.cpp" |
  xargs -0 -n 1 -P "$(nproc)" "${CXX:-g++}" -c -std=c++20 -O1 -DNDEBUG -fPIC -fvisibility=hidden \
    -fno-strict-aliasing -I"$root" -I"$root/include" -I"$headers" -I"$nanobind/include" \
    -I"$nanobind/ext/robin_map/include"
"${CXX:-g++}" -shared -o lrgpu/_native.so ./*.o "$archive" -Wl,--exclude-libs,ALL,--as-needed \
  "$libraries"/*.so* -Wl,--disable-new-dtags,-rpath,"$libraries" \
  -L"$libraries" -L"$cuda/lib64" -L"$cuda/lib" -lcudart_static -pthread -ldl -lrt

export LRGPU_REQUIRE_GPU=${LRGPU_REQUIRE_GPU-1} XLA_PYTHON_CLIENT_PREALLOCATE=false
"$python" -c 'import lrgpu; lrgpu.LogisticRegression(device="cpu").fit([[0], [1]], [0, 1])'
"$python" -m pytest -q -ra -p no:cacheprovider "$root/tests/python/test_gpu_arrays.py" "${@:3}"
