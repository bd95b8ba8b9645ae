"""Compiles the C++ in the docs against the public headers."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]

# What the pages' fragments take as given.
GIVEN = """
#include <cmath>
#include <iostream>
#include <lrgpu/lrgpu.h>
#include <lrgpu/table.h>
extern const float* x;
extern const std::int32_t* y;
extern std::int64_t rows, columns;
extern const lrgpu::DataView data;
extern bool cancelled;
bool checkpoint_is_due();
void log(const std::string& line);
"""


def test_the_docs_cpp_compiles():
    includes, functions = [], []
    for page in sorted((ROOT / "docs").glob("*.md")):
        for code in re.findall(r"```cpp\n(.*?)```", page.read_text(), re.DOTALL):
            if "MPI_" not in code:  # mpi.h needs an MPI's header
                includes += re.findall(r"#include.*\n", code)
                body = re.sub(r"#include.*\n", "", code)
                functions.append(f"void {page.stem}_{len(functions)}() {{\n{body}}}\n")
    assert functions
    command = [os.environ.get("CXX", "c++"), "-std=c++20", "-fsyntax-only", f"-I{ROOT}/include"]
    source = "".join([*includes, GIVEN, *functions])
    done = subprocess.run([*command, "-xc++", "-"], input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
