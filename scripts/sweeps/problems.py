"""Hard problems for the solver. Each is a function of its number alone."""

import json
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse

Array = Any  # a NumPy array, or a SciPy sparse one


@dataclass
class Problem:
    kind: str
    x: Array
    y: Array
    classes: int
    weights: Array | None
    c: float  # infinite: no penalty
    l1_ratio: float
    intercept: bool

    def flags(self) -> list[str]:
        penalty = ["--l2", "0"] if np.isinf(self.c) else ["--C", f"{self.c:g}"]
        ratio = ["--l1-ratio", f"{self.l1_ratio:g}"] if self.l1_ratio else []
        return penalty + ratio + ([] if self.intercept else ["--no-intercept"])

    def describe(self) -> str:
        rows, columns = self.x.shape
        layout = " sparse" if sparse.issparse(self.x) else ""
        weighted = "" if self.weights is None else ", weighted"
        return f"{rows}x{columns}{layout} {self.x.dtype}, {self.classes} classes{weighted}"

    def to_bin(self) -> bytes:
        """The `.bin` file of docs/formats.md."""
        x, flags = self.x, 2
        if sparse.issparse(x):
            parts, flags = [x.data, x.indices.astype("<i4"), x.indptr.astype("<i8")], flags + 1
        else:
            parts = [x]
        parts.append(self.y.astype("<i4"))
        if self.weights is not None:
            parts, flags = [*parts, self.weights], flags + 4
        about = json.dumps({}).encode()
        fields = 1, *x.shape, parts[0].size, self.classes, x.dtype.itemsize, flags, len(about)
        file = bytearray(b"\x89LRGPU\r\n" + struct.pack("<8q", *fields))
        for part in *(part.tobytes() for part in parts), about:
            file += bytes(-len(file) % 4096) + part
        return bytes(file)


@dataclass
class Draw:
    """What the kinds draw their columns from."""

    random: Generator
    large: bool  # enough values to be sampled, or enough columns for a partial preconditioner
    classes: int

    def between(self, low: float, high: float) -> float:
        return float(np.exp(self.random.uniform(np.log(low), np.log(high))))

    def count(self, low: float, high: float) -> int:
        return round(self.between(low, high))

    def pick(self, *values: float) -> float:
        return values[self.random.integers(len(values))]

    def normal(self, *shape: int) -> Array:
        return self.random.standard_normal(shape)

    def tall(self) -> Array:
        """Correlated columns of about unit variance."""
        columns = self.count(24, 200 / self.classes) if self.large else self.count(3, 60)
        rows = 1_100_000 // columns if self.large else self.count(20 * columns, 5000)
        share = self.pick(0, 0.5, 0.95)
        return (1 - share) ** 0.5 * self.normal(rows, columns) + share**0.5 * self.normal(rows, 1)

    def zipf(self, rows: int, levels: int) -> Array:
        shares = np.arange(1, levels + 1) ** -self.pick(0, 0.8, 1.2)
        return self.random.choice(levels, rows, p=shares / shares.sum())

    def categorical_shape(self) -> tuple[int, int]:
        """Rows and levels. The oracle factors a matrix with a line a level and class."""
        levels = self.count(1400, 2400) if self.large else self.count(60, 500)
        return self.count(3 * levels, 8 * levels), levels // (self.classes - 1)


def one_hot(level: Array) -> Array:
    column = np.unique(level, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(level)), (np.arange(len(level)), column)))


def beside(*blocks: Array) -> Array:
    return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")


# A kind returns the columns as the solver sees them, and the tame ones that the labels follow.
Columns = tuple[Array, Array]


def correlated(draw: Draw) -> Columns:
    z = draw.tall()
    return z, z


def raw_units(draw: Draw) -> Columns:
    z = draw.tall()
    offsets = draw.normal(z.shape[1]) * 10 ** draw.random.uniform(-1, 3, z.shape[1])
    return (z + offsets) * 10 ** draw.random.uniform(-4, 5, z.shape[1]), z


def wide(draw: Draw) -> Columns:
    rows = draw.count(200, 500) if draw.large else draw.count(30, 150)
    columns = draw.count(2500, 5000) if draw.large else draw.count(200, 1500)
    rank = draw.count(3, 60)
    z = (draw.normal(rows, rank) / np.arange(1, rank + 1) ** 0.5) @ draw.normal(rank, columns)
    z += draw.pick(0.02, 0.1, 1) * draw.normal(rows, columns)
    return np.maximum(z, 0) if draw.pick(0, 1) else z, z


def nested(draw: Draw) -> Columns:
    rows, levels = draw.categorical_shape()
    town = draw.zipf(rows, levels)
    county = town // draw.count(4, 12)
    x = beside(*map(one_hot, (county // 5, county, town, draw.zipf(rows, 7))))
    return x, x


def hashed(draw: Draw) -> Columns:
    rows, columns = draw.categorical_shape()
    fields = draw.count(4, 16)
    buckets = [
        draw.random.integers(columns, size=levels)[draw.zipf(rows, levels)]
        for levels in (draw.count(3, 2 * columns) for _ in range(fields))
    ]
    where = np.tile(np.arange(rows), fields), np.concatenate(buckets)
    x = sparse.csr_array((np.ones(rows * fields), where), shape=(rows, columns))
    return x, x


def words(draw: Draw) -> Columns:
    rows, columns = draw.categorical_shape()
    rows //= draw.count(1, 8)
    row = np.repeat(np.arange(rows), draw.random.geometric(1 / 15, rows))
    where = row, draw.zipf(len(row), columns)
    x = sparse.csr_array((np.ones(len(row)), where), shape=(rows, columns))
    if draw.pick(0, 1):
        x = sparse.csr_array(x / np.sqrt((x * x).sum(axis=1))[:, None])
    return x, x


def numbers_and_levels(draw: Draw) -> Columns:
    rows, levels = draw.categorical_shape()
    z, flags = draw.normal(rows, 4), one_hot(draw.zipf(rows, levels))
    income, year = np.round(4e4 * np.exp(z[:, 0])), np.round(2000 + 8 * z[:, 1])
    numbers = np.c_[income, year, 1e-4 * z[:, 2], np.round(1.7e9 + 1e7 * z[:, 3])]
    return beside(numbers, flags), beside(z / 2, flags)


def start_and_end(draw: Draw, rows: int) -> Columns:
    unit = draw.pick(1, 1000)  # seconds or milliseconds
    when, wait = draw.random.random(rows), draw.random.exponential(size=rows)
    start = np.round(unit * (1.7e9 + 3.15e7 * when))
    return np.c_[start, start + np.round(draw.between(200, 1e5) * wait)], np.c_[when, wait]


def times_and_levels(draw: Draw) -> Columns:
    rows, levels = draw.categorical_shape()
    flags, (times, z) = one_hot(draw.zipf(rows, levels)), start_and_end(draw, rows)
    return beside(flags, times), beside(flags, z)


def timestamps(draw: Draw) -> Columns:
    others = draw.tall()
    times, z = start_and_end(draw, len(others))
    return np.c_[others, times], np.c_[others, 3 * z]


def near_twins(draw: Draw) -> Columns:
    z = draw.tall()
    x = z.copy()
    for j in range(1, min(z.shape[1], 2 * draw.count(1, 12)), 2):
        x[:, j] = x[:, j - 1] + draw.between(1e-5, 1e-2) * z[:, j]
    return x, z


def sentinels(draw: Draw) -> Columns:
    z = draw.tall()
    share = np.zeros(z.shape[1])
    share[: draw.count(1, z.shape[1])] = draw.between(1, 30) / len(z)
    value = draw.pick(999_999, 2**31 - 1, -9999)
    return np.where(draw.random.random(z.shape) < share, value, z), z


def heavy_tails(draw: Draw) -> Columns:
    z = draw.tall()
    if draw.pick(0, 1):
        return np.exp(draw.pick(2, 3, 4) * z), z
    x = z / np.abs(draw.normal(*z.shape))  # Cauchy
    return x, np.clip(x, -10, 10)


KINDS: dict[str, Callable[[Draw], Columns]] = {
    "correlated": correlated,
    "raw-units": raw_units,
    "wide": wide,
    "nested": nested,
    "hashed": hashed,
    "words": words,
    "numbers-and-levels": numbers_and_levels,
    "times-and-levels": times_and_levels,
    "timestamps": timestamps,
    "near-twins": near_twins,
    "sentinels": sentinels,
    "heavy-tails": heavy_tails,
    "nearly-separable": correlated,
    "rare-classes": correlated,
}
NEED_FLOAT64 = {"times-and-levels", "timestamps"}
ROUNDS = 32
COUNT = ROUNDS * len(KINDS)


def kind_of(number: int) -> str:
    return list(KINDS)[number % len(KINDS)]


def draw_labels(draw: Draw, kind: str, z: Array) -> Array:
    rows, random = z.shape[0], draw.random
    margins = z @ draw.normal(z.shape[1], draw.classes)
    margins = (margins - margins.mean(axis=0)) / margins.std(axis=0) * draw.pick(0.5, 1, 2)
    if kind == "nearly-separable":
        y = margins.argmax(axis=1)
        wrong = random.integers(rows, size=draw.count(1, 20))
        y[wrong] = (y[wrong] + 1) % draw.classes
    else:
        if kind == "rare-classes":
            margins[:, -1] += np.log(draw.between(3, 50) / rows) - 1
        y = (margins + random.gumbel(size=margins.shape)).argmax(axis=1)
    y[: draw.classes] = np.arange(draw.classes)
    return y


def with_overlap(draw: Draw, x: Array, y: Array) -> tuple[Array, Array]:
    """Repeats a row of each sparse column with every label, so that no level separates."""
    columns = x.tocsc()
    rows = np.unique(columns.indices[columns.indptr[:-1][np.diff(columns.indptr) > 0]])
    others = [(y[rows] + k) % draw.classes for k in range(1, draw.classes)]
    return sparse.vstack([x] + [x[rows]] * len(others), format="csr"), np.concatenate([y, *others])


def make_problem(number: int) -> Problem:
    random, kind = np.random.default_rng(number), kind_of(number)
    classes = int(random.choice([2, 3, 4, 7], p=[0.64, 0.18, 0.12, 0.06]))
    draw = Draw(random, large=number // len(KINDS) % 4 == 3, classes=classes)
    x, z = KINDS[kind](draw)
    y = draw_labels(draw, kind, z)

    penalty = random.choice(["l2", "l1", "both", "none"], p=[0.55, 0.17, 0.1, 0.18])
    c = 10.0 ** draw.pick(-8, -4, -2, -1, 0, 0, 0, 1, 2, 4, 6, 8)
    if penalty in ("l1", "both"):
        c = 10.0 ** draw.pick(-8, -2, -1, -1, 0, 0, 0, 1, 2, 4)
    elif penalty == "none" and kind not in ("wide", "words"):
        c = np.inf
        if sparse.issparse(x):
            x, y = with_overlap(draw, x, y)

    weights = None
    if random.random() < 0.25:
        counts = random.integers(0 if c < np.inf else 1, 5, len(y)).astype(float)
        weights = counts if draw.pick(0, 1) else np.exp(2 * draw.normal(len(y)))
        weights[:classes] = 1
    single = kind not in NEED_FLOAT64 and random.random() < 0.5
    return Problem(
        kind=kind,
        x=x.astype(np.float32 if single else np.float64),
        y=y,
        classes=classes,
        weights=weights,
        c=c,
        l1_ratio={"l1": 1.0, "both": 0.5}.get(penalty, 0.0),
        intercept=random.random() > 0.12,
    )
