#!/usr/bin/env python3
"""Times lr_gpu's text readers beside pyarrow.csv and scikit-learn's svmlight reader.

    scripts/compare_readers.py build/lr_gpu [--megabytes 100 1000] [--repeats 3]

Each reader runs in a process of its own, on a file in the page cache, with every core. The time is
the best of the repeats, for loading alone; the memory is the whole process's peak, which for lr_gpu
includes one step of gradient descent. It needs numpy, pyarrow and scikit-learn.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

COLUMNS = 50
PATTERN_ROWS = 10_000
PYARROW = "from pyarrow.csv import read_csv as read"
SKLEARN = "from sklearn.datasets import load_svmlight_file as read"
TIMED = """
import json, sys, time
start = time.perf_counter()
data = read(sys.argv[1])
print(json.dumps({"seconds": {"load": time.perf_counter() - start}}))
"""
# A child starts with its parent's peak, so a small process stands in between.
METERED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""

Row = Callable[[np.random.Generator], str]


@dataclass
class Kind:
    name: str
    peer: str
    peer_import: str
    row: Row
    row_bytes: int  # in lr_gpu's matrix, with the label
    header: str = ""


def table(name: str, cells: Row, value_bytes: int) -> Kind:
    header = "".join(f"x{j}," for j in range(COLUMNS)) + "y\n"
    return Kind(
        name,
        "pyarrow",
        PYARROW,
        lambda random: f"{cells(random)},{random.integers(2)}\n",
        COLUMNS * value_bytes + 4,
        header,
    )


def decimals(spelling: str) -> Row:
    return lambda random: ",".join(format(x, spelling) for x in random.normal(size=COLUMNS))


def libsvm_row(random: np.random.Generator) -> str:
    indices = np.cumsum(random.integers(1, 2000, COLUMNS))
    entries = (f"{j}:{x:.6g}" for j, x in zip(indices, random.random(COLUMNS), strict=True))
    return f"{random.choice(['+1', '-1'])} {' '.join(entries)}\n"


KINDS = [
    table("CSV, 6 decimals", decimals(".6f"), 8),
    table("CSV, 17 digits", decimals(".17g"), 8),
    table("CSV, integers", lambda r: ",".join(map(str, r.integers(1000, size=COLUMNS))), 4),
    Kind("LIBSVM", "scikit-learn", SKLEARN, libsvm_row, COLUMNS * 12 + 12),
]


def write(kind: Kind, path: Path, size: int) -> int:
    """Returns the number of rows. The pattern is far too long for a branch predictor to learn."""
    random = np.random.default_rng(0)
    pattern = "".join(kind.row(random) for _ in range(PATTERN_ROWS))
    copies = max(1, round(size / len(pattern)))
    with path.open("w") as file:
        file.write(kind.header)
        file.writelines([pattern] * copies)
    return copies * PATTERN_ROWS


def measure(command: list[str], repeats: int) -> tuple[float, int]:
    """Seconds to load, and peak bytes."""
    runs = []
    for _ in range(repeats):
        output = subprocess.check_output([sys.executable, "-c", METERED, *command], text=True)
        result, peak = output.rstrip().rsplit("\n", 1)
        runs.append((json.loads(result)["seconds"]["load"], int(peak)))
    return min(seconds for seconds, _ in runs), max(peak for _, peak in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("lr_gpu")
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="the kinds of file whose name holds this")
    arguments = parser.parse_args()

    print("| File | MB | lr_gpu, s | Peer | Peer, s | Ratio | Matrix, MB | Peak, MB | Peer's, MB |")
    print("|---" * 9 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data")
        fit = [arguments.lr_gpu, "--data", str(path), "--model", str(Path(folder, "model.json"))]
        fit += ["--device", "cpu", "--solver", "gd", "--lr", "1e-9", "--iters", "1"]
        for kind in (kind for kind in KINDS if arguments.only in kind.name):
            for megabytes in arguments.megabytes:
                rows = write(kind, path, megabytes * 10**6)
                ours, our_peak = measure([*fit, "--json", "--quiet"], arguments.repeats)
                peer = [sys.executable, "-c", kind.peer_import + TIMED, str(path)]
                theirs, their_peak = measure(peer, arguments.repeats)
                print(
                    f"| {kind.name} | {path.stat().st_size / 1e6:.0f} | {ours:.3f} | {kind.peer}"
                    f" | {theirs:.3f} | {theirs / ours:.1f} | {rows * kind.row_bytes / 1e6:.0f}"
                    f" | {our_peak / 1e6:.0f} | {their_peak / 1e6:.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
