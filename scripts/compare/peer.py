"""What a contender must provide."""

import importlib
import importlib.metadata
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from .cases import Case, given_weights

# Does the timed work, given an iteration count or a tolerance. What it returns fetches the result.
Run = Callable[[Any], Callable[[], Any]]


@dataclass(frozen=True)
class Variant:
    dtype: str
    order: str = "C"
    options: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        options = [f"{key}={value}" for key, value in self.options.items()]
        return ", ".join([self.dtype, f"{self.order} order", *options])


@dataclass(frozen=True)
class Work:
    """A case's data in a variant's form."""

    case: Case
    X: Any
    y: Any
    options: dict[str, Any]
    device: str
    threads: int

    @classmethod
    def of(cls, case: Case, X: Any, y: Any, variant: Variant, device: str, threads: int) -> "Work":
        if sparse.issparse(X):
            X = X.astype(variant.dtype).asformat("csr" if variant.order == "C" else "csc")
        else:
            X = np.array(X, variant.dtype, order="C" if variant.order == "C" else "F")
        return cls(case, X, np.array(y), variant.options, device, threads)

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


@dataclass(frozen=True)
class Peer:
    title: str
    module: str
    tasks: tuple[str, ...]
    prepare: Callable[[Work], Run]
    variants: tuple[Variant, ...]  # the likeliest to converge first
    tolerances: tuple[float, ...] = ()  # for a peer that an iteration count does not suit
    device: str = "cpu"

    @property
    def installed(self) -> bool:
        return importlib.util.find_spec(self.module) is not None

    @property
    def version(self) -> str:
        packages = importlib.metadata.packages_distributions().get(self.module)
        return importlib.metadata.version(packages[0]) if packages else ""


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
