#!/usr/bin/env bash
# Installs Apache Arrow's C++ libraries, which Debian 12 lacks, as part of pyarrow. cmake/arrow.cmake
# finds them in .venv. install_dependencies.sh sources this file.

install_arrow() { install_python_packages pyarrow; }
