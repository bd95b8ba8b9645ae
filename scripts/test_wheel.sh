#!/usr/bin/env bash
# Builds the wheel for $PYTHON, installs it with the packages of $ALSO in a fresh virtual environment
# outside the checkout, and runs tests/python there. Arguments go to pytest.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# With the GPUs of build/, ccache leaves only the binding to compile.
built_for=$(sed -n 's/^CMAKE_CUDA_ARCHITECTURES:[A-Z]*=//p' "$root/build/CMakeCache.txt" 2>/dev/null || true)
if [[ -n $built_for ]]; then export CUDAARCHS=${CUDAARCHS:-$built_for}; fi
WHEEL_DIR=$scratch WHEEL_PLATFORM=${WHEEL_PLATFORM:-auto} "$root/scripts/build_wheel.sh" "${PYTHON:-python3}"

cd "$scratch"
unset PYTHONPATH LR_GPU PYTHONDONTWRITEBYTECODE
"${PYTHON:-python3}" -m venv venv
wheels=(*.whl)
read -rd '' -a also <<<"${ALSO:-}" || true
venv/bin/pip install --quiet --disable-pip-version-check --no-compile "./${wheels[0]}[test]" "${also[@]}"
venv/bin/python -m pytest -q -p no:cacheprovider "$root/tests/python" "$@"
