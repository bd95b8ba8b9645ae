#!/usr/bin/env bash
# Checks the format and runs the linters on all the code. It needs the build/ of scripts/test.sh.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install_dependencies.sh

install_packages clang-format-22 clang-tidy-22
install_python_packages ruff mypy numpy nanobind

sources() { git ls-files --cached --others --exclude-standard "$@"; }
sources '*.h' '*.cpp' '*.cuh' '*.cu' | xargs clang-format-22 --dry-run --Werror
python scripts/cpp_names.py check-types
ruff format --check --quiet
ruff check --quiet
mypy
echo "== clang-tidy, at $SECONDS s"
python scripts/tidy.py
echo "== done, at $SECONDS s"
