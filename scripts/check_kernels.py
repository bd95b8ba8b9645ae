"""Fails if a compiled kernel spills, has lost its 128-bit loads, or has lost occupancy.

    check_kernels.py [--table] OBJECT_FILE...

It needs no GPU. Without cuobjdump and nvdisasm it exits with 77, which CTest shows as skipped.
"""

import argparse
import re
import sys
from collections.abc import Callable, Iterator

import sass

Code = list[sass.Instruction]

# Resident blocks and loop instructions of the tilings <lanes, packs, rows> of a prototype of the
# single pass, which was timed on an H200 (sm_90, nvcc 13.0).
TIMED = {
    (1, 1, 4): (4, 387),
    (2, 2, 2): (4, 239),
    (4, 2, 2): (4, 243),
    (8, 3, 2): (3, 281),
    (8, 4, 2): (2, 331),
    (16, 4, 2): (2, 335),
    (64, 3, 2): (3, 309),
    (128, 4, 2): (2, 367),
    (256, 4, 2): (2, 375),
    (256, 8, 1): (2, 262),
    (512, 8, 1): (1, 272),
}
SLACK = 1.2
FEWEST_BYTES_IN_FLIGHT = 48 << 10  # a multiprocessor; the least of the timed tilings
MOST_INSTRUCTIONS_PER_KIB = 166  # an H200 issues 730e9 warp instructions a second, and reads 4.5 TB
MOST_FLOAT64_PER_KIB = 6  # at 2 a clock a multiprocessor, a T4 has time for 12
MOST_STACK_BYTES = 32  # float64's exp and division keep a few words there
# The sparse kernels' dynamic shared memory leaves them this much.
MOST_SPARSE_SHARED_BYTES = 4096


def main_path(code: Code) -> Code:
    """The usual path through the innermost loop that has the most 128-bit loads."""
    loops = sass.loops(code) or [[]]
    return sass.usual_path(
        max(loops, key=lambda loop: (sum(step.is_wide_load for step in loop), -len(loop)))
    )


def check_stream(kernel: sass.Kernel, path: Code, loads: int, threads: int) -> Iterator[str]:
    """A loop in which each thread must have that many 128-bit loads in flight."""
    if (found := sum(step.is_wide_load for step in path)) < loads:
        yield f"{found} 128-bit loads, not {loads}"
    elif (issued := sass.loads_in_flight(path)) < loads:
        yield f"waits after {issued} of {loads} loads"
    if spills := sum(step.name.startswith(("LDL", "STL")) for step in path):
        yield f"{spills} spill instructions in the loop"
    blocks = kernel.resident_blocks(threads)
    if (held := blocks * threads * loads * 16) < FEWEST_BYTES_IN_FLIGHT:
        yield f"{held >> 10} KiB in flight ({kernel.registers} registers, {blocks} blocks)"


def check_single_pass(kernel: sass.Kernel, code: Code) -> Iterator[str]:
    lanes, packs, rows = tiling = tuple(map(int, re.findall(r"\d+", kernel.name)))
    path, threads, kib = main_path(code), max(lanes, 256), packs * rows / 2
    yield from check_stream(kernel, path, packs * rows, threads)
    plain = kernel.name.endswith("true>")
    if plain and (float64 := sum(step.is_float64 for step in path) / kib) > MOST_FLOAT64_PER_KIB:
        yield f"{float64:.0f} float64 instructions a KiB"
    if plain and kernel.architecture == 90 and tiling in TIMED:
        timed_blocks, timed_length = TIMED[lanes, packs, rows]
        if (blocks := kernel.resident_blocks(threads)) < timed_blocks:
            yield f"{blocks} blocks resident; the prototype had {timed_blocks}"
        if len(path) > SLACK * timed_length:
            yield f"{len(path)} instructions; the prototype had {timed_length}"


def check_strips(kernel: sass.Kernel, code: Code) -> Iterator[str]:
    """The survey, margins and gather hold two packs of each of four rows: 4 KiB a warp."""
    path = main_path(code)
    yield from check_stream(kernel, path, 8, 256)
    if len(path) / 4 > MOST_INSTRUCTIONS_PER_KIB:
        yield f"{len(path) / 4:.0f} instructions a KiB"


def check_sparse_pass(_: sass.Kernel, code: Code) -> Iterator[str]:
    kept = 5  # entries that a lane holds
    gathers = [step for step in code if step.name.startswith("LDG.E.64.CONSTANT")]
    if len(gathers) < kept:
        yield f"{len(gathers)} 64-bit gathers of a column's coefficient and scale, not {kept}"


# The kernels whose machine code is read, by the start of their names.
RULES: dict[str, Callable[[sass.Kernel, Code], Iterator[str]]] = {
    "single_pass_kernel<float, float,": check_single_pass,
    "row_sums_kernel<float, float, true, Distance": check_strips,
    "row_sums_kernel<float, double, true, Products<1": check_strips,
    "row_sums_kernel<float, float, true, Products<1": check_strips,
    "gather_kernel<float, float, true>": check_strips,
    "sparse_pass_kernel<float, float>": check_sparse_pass,
}


def check_resources(kernel: sass.Kernel) -> Iterator[str]:
    if kernel.stack_bytes > MOST_STACK_BYTES:
        yield f"{kernel.stack_bytes} bytes of stack"
    sparse = kernel.name.startswith(("sparse_pass_kernel", "scatter_kernel"))
    if sparse and kernel.shared_bytes > MOST_SPARSE_SHARED_BYTES:
        yield f"{kernel.shared_bytes} bytes of static shared memory"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", action="store_true", help="show what each hot kernel uses")
    parser.add_argument("objects", nargs="+")
    arguments = parser.parse_args()
    if not sass.tools_are_installed():
        print("skipped: it needs `pip install nvidia-cuda-cuobjdump nvidia-cuda-nvdisasm`")
        return 77

    faults, count, unmatched = [], 0, set(RULES)
    for path in (path for path in arguments.objects if path.endswith(".cu.o")):
        kernels = sass.read_kernels(path)
        code = sass.read_code(path, [one for one in kernels if one.name.startswith(tuple(RULES))])
        count += len(kernels)
        for kernel in kernels:
            title, found = f"sm_{kernel.architecture} {kernel.name}", list(check_resources(kernel))
            for start in filter(kernel.name.startswith, RULES):
                unmatched.discard(start)
                found += RULES[start](kernel, code[kernel])
                if arguments.table:
                    length = len(main_path(code[kernel]))
                    print(f"{title}: {kernel.registers} registers, {length} loop instructions")
            faults += [f"{title}: {fault}" for fault in found]
    faults += [f"no kernel is named {start}" for start in sorted(unmatched)]
    print(*faults, f"{count} kernels, {len(faults)} faults", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
