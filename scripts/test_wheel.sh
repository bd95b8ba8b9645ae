#!/bin/bash
# Builds the wheel, installs it in a fresh virtual environment outside the checkout, and runs
# tests/python there. Arguments go to pytest. It needs python3-venv, python3-dev and liblinear-tools.
#
# The wheel takes build/'s compiler, launcher and GPU architectures. So if build/ was made through
# ccache, only the binding is compiled. The wheel is left in build-wheel/dist/.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

settings=(--config-settings "build-dir=$root/build-wheel")
for name in CMAKE_CXX_COMPILER CMAKE_{CXX,CUDA}_COMPILER_LAUNCHER CMAKE_CUDA_ARCHITECTURES LRGPU_CUDA; do
  value=$(sed -n "s/^$name:[A-Z]*=//p" "$root/build/CMakeCache.txt" 2>/dev/null || true)
  if [[ -n $value ]]; then settings+=(--config-settings "cmake.define.$name=$value"); fi
done

"${PYTHON:-python3}" -m venv "$scratch/venv"
python=$scratch/venv/bin/python
export PIP_DISABLE_PIP_VERSION_CHECK=1
rm -rf "$root/build-wheel/dist"
"$python" -m pip wheel --quiet --no-deps "${settings[@]}" --wheel-dir "$root/build-wheel/dist" "$root"
wheels=("$root"/build-wheel/dist/*.whl)
"$python" -m pip install --quiet --no-compile "${wheels[0]}[test]"

cd "$scratch"
"$python" -m pytest -q -p no:cacheprovider "$root/tests/python" "$@"
