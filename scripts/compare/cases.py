"""The problems. `lr_gpu generate` makes each from its seed."""

import struct
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

FOLDS = 5
C_PATH = np.logspace(-4, 2, 20)


@dataclass(frozen=True)
class Case:
    name: str
    kind: str
    rows: int
    columns: int
    task: str = "ridge"  # or softmax, sparse, l1, cv, summary, predict
    classes: int = 2
    c: float = 1.0  # summary has no penalty, and cv has C_PATH
    seed: int = 0

    @property
    def sparse(self) -> bool:
        return self.task == "sparse"

    @property
    def small(self) -> bool:
        return self.name.startswith("small")


# Each case with its rows on a GPU. The first six are the dense problems.
_CASES = [
    (Case("independent", "independent", 1_000_000, 100), 10_000_000),
    (Case("narrow", "narrow", 1_000_000, 28), 11_000_000),
    (Case("table-raw", "table-raw", 500_000, 100), 10_000_000),
    (Case("table-scaled", "table-scaled", 500_000, 100), 10_000_000),
    (Case("embeddings", "embeddings", 100_000, 768), 2_000_000),
    (Case("wide", "wide", 100_000, 2000), 400_000),
    (Case("small-200", "independent", 200, 5), 200),
    (Case("small-5000", "table-raw", 5000, 31), 5000),
    (Case("sparse", "clicks", 300_000, 100_000, "sparse"), 10_000_000),
    (Case("softmax", "embeddings", 100_000, 128, "softmax", classes=10), 2_000_000),
    (Case("l1", "table-scaled", 300_000, 100, "l1", c=0.002), 10_000_000),
    (Case("cv", "narrow", 100_000, 28, "cv"), 2_000_000),
    (Case("summary", "narrow", 500_000, 28, "summary"), 11_000_000),
    (Case("predict", "table-scaled", 1_000_000, 100, "predict"), 10_000_000),
]
NAMES = [case.name for case, _ in _CASES]
DENSE = NAMES[:6]


def catalogue(device: str) -> list[Case]:
    if device == "cpu":
        return [case for case, _ in _CASES]
    wider = {"softmax": 768, "sparse": 1_000_000}
    return [
        replace(case, rows=rows, columns=wider.get(case.name, case.columns))
        for case, rows in _CASES
    ]


def generate(case: Case, program: str, path: Path) -> None:
    options = {"rows": case.rows, "cols": case.columns, "kind": case.kind}
    options |= {"classes": case.classes, "seed": case.seed, "out": str(path)}
    words = [word for key, value in options.items() for word in (f"--{key}", str(value))]
    subprocess.run([program, "generate", "--quiet", *words], check=True, stdout=subprocess.DEVNULL)


def load(path: Path) -> tuple[Any, Any]:
    """X and y of a generated .bin, mapped. docs/formats.md gives the layout."""
    with path.open("rb") as file:
        rows, columns, entries, _, item, flags = struct.unpack("<16x6q", file.read(64))
    offset = 4096

    def section(dtype: str, count: int) -> Any:
        nonlocal offset
        array = np.asarray(np.memmap(path, dtype, "r", offset, count))
        offset += array.nbytes + -array.nbytes % 4096
        return array

    values = section(f"f{item}", entries)
    if flags & 1:
        parts = values, section("i4", entries), section("i8", rows + 1)
        return sparse.csr_matrix(parts, shape=(rows, columns)), section("i4", rows)
    return values.reshape(rows, columns), section("i4", rows)


def splits(rows: int) -> list[tuple[Any, Any]]:
    fold = np.arange(rows) % FOLDS
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(FOLDS)]


def given_weights(case: Case) -> Any:
    """The model that the predict case applies: coefficients, then the intercept."""
    return np.random.default_rng(case.seed).standard_normal((1, case.columns + 1)) * 0.1
