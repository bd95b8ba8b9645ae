"""What a contender must provide."""

import importlib
import importlib.metadata
import importlib.util
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from .cases import Case, given_weights

# Does the timed work, given what the peer's Stop calls for. What it returns fetches the result.
Run = Callable[[Any], Callable[[], Any]]

# Takes each iterate of a run: a function that fetches it, and its objective if the peer knows it.
Watch = Callable[[Callable[[], Any], float | None], None]


@dataclass(frozen=True)
class Traced:
    """The run takes a Watch, so that one run finds the time to the target."""


@dataclass(frozen=True)
class Iterations:
    """The run takes a number of iterations."""

    first: int


@dataclass(frozen=True)
class Tolerance:
    """The run takes a tolerance, and ends with a gap that goes roughly as its `power`."""

    first: float
    power: float = 2


@dataclass(frozen=True)
class Once:
    """The run has nothing to set."""


Stop = Traced | Iterations | Tolerance | Once


@dataclass(frozen=True)
class Variant:
    dtype: str
    order: str = "C"
    options: dict[str, Any] = field(default_factory=dict)

    def copy(self, X: Any) -> Any:
        if sparse.issparse(X):
            return X.astype(self.dtype).asformat("csr" if self.order == "C" else "csc")
        return np.array(X, self.dtype, order="C" if self.order == "C" else "F")


# The usual variants, by name.
DTYPES = {"float32": Variant("float32"), "float64": Variant("float64")}
BY_COLUMN = {"float32-F": Variant("float32", "F"), "float64-F": Variant("float64", "F")}
LAYOUTS = DTYPES | BY_COLUMN


@dataclass(frozen=True)
class Work:
    """A case's data in a variant's form."""

    case: Case
    X: Any
    y: Any
    options: dict[str, Any]
    device: str
    threads: int
    scratch: Path

    def resident(self) -> tuple[Any, Any]:
        """X and y where the device wants them: on a GPU, as CuPy's arrays."""
        if self.device == "cpu":
            return self.X, self.y
        cupy = importlib.import_module("cupy")
        if self.case.sparse:
            X = importlib.import_module("cupyx.scipy.sparse").csr_matrix(self.X)
        else:
            X = cupy.asarray(self.X, order="K")
        return X, cupy.asarray(self.y)

    def wait(self) -> None:
        if self.device == "gpu":
            importlib.import_module("cupy").cuda.runtime.deviceSynchronize()


@cache
def _distributions() -> Mapping[str, list[str]]:
    return importlib.metadata.packages_distributions()


def package_version(module: str) -> str | None:
    """None if it is not installed."""
    if importlib.util.find_spec(module) is None:
        return None
    packages = _distributions().get(module)
    return importlib.metadata.version(packages[0]) if packages else ""


@dataclass(frozen=True)
class Peer:
    title: str
    module: str
    abilities: str  # the tasks that it does, and "sparse" and "softmax" if it takes such data
    prepare: Callable[[Work], Run]
    variants: dict[str, Variant]
    stop: Stop
    device: str = "cpu"
    find_version: Callable[[str], str | None] = package_version

    def takes(self, case: Case) -> bool:
        needs = {case.task} | ({"sparse"} if case.sparse else set())
        needs |= {"softmax"} if case.classes > 2 else set()
        return needs <= set(self.abilities.split())


def to_numpy(array: Any) -> Any:
    return np.asarray(array.get() if hasattr(array, "get") else array)


def weights_of(model: Any) -> Callable[[], Any]:
    """Fetches a scikit-learn-like model's coefficients, with the intercepts as a last column."""
    return lambda: np.column_stack(
        [np.atleast_2d(to_numpy(model.coef_)), np.atleast_1d(to_numpy(model.intercept_))]
    )


def predicting(model: Any, work: Work) -> Run:
    """Times predict_proba of a scikit-learn-like model that is given the case's weights."""
    weights = given_weights(work.case)
    model.coef_, model.intercept_ = (
        weights[:, :-1].astype(work.X.dtype),
        weights[:, -1].astype(work.X.dtype),
    )
    model.classes_, model.n_features_in_ = np.arange(2), work.case.columns
    X, _ = work.resident()

    def run(_: Any) -> Callable[[], Any]:
        probabilities = model.predict_proba(X)
        return lambda: to_numpy(probabilities)

    return run
