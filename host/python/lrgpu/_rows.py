"""The caller's arrays, checked and handed to the library without a copy wherever they suit it."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from . import _native
from ._arrays import adopt, beside, cast, dtype_name, is_sparse, on_gpu, share, to_host
from ._labels import encode, renumber
from ._ranks import Ranks

T = TypeVar("T")

_HELD_BY_FLOAT32 = ("float32", "float16", "bool", "int8", "uint8", "int16", "uint16")


def check_matrix(estimator: Any, X: Any, *, reset: bool, least_rows: int = 1) -> Any:
    """X as float32 or float64, dense or CSR. The library looks for NaN on its first pass."""
    x = adopt(X)
    if not on_gpu(x):
        try:
            x = _host_matrix(estimator, x, least_rows)
        except ValueError as error:
            if "could not convert string" not in str(error):
                raise
            raise ValueError(f"{error}. lrgpu.TableClassifier takes tables with text.") from None
    elif x.ndim != 2 or x.shape[0] < least_rows or x.shape[1] == 0 or "complex" in dtype_name(x):
        raise ValueError(f"X must be a real matrix, not {dtype_name(x)} of shape {tuple(x.shape)}.")
    else:
        with beside(x):
            x = x.tocsr() if is_sparse(x) else x
            x = cast(x, "float32" if dtype_name(x) in _HELD_BY_FLOAT32 else "float64")
    named = hasattr(X, "columns") or hasattr(estimator, "feature_names_in_")
    if reset or named or x.shape[1] != getattr(estimator, "n_features_in_", None):
        table = X if hasattr(X, "columns") else x
        validate_data(estimator, table, reset=reset, skip_check_array=True)
    return x


def _host_matrix(estimator: Any, x: Any, least_rows: int) -> Any:
    kind = dtype_name(x) if hasattr(x, "dtype") else ""
    floats = kind in ("float32", "float64")
    plain = type(x) is np.ndarray or (sparse.issparse(x) and x.format == "csr")
    if not (floats and plain and x.ndim == 2 and 0 not in x.shape):
        narrow = kind in _HELD_BY_FLOAT32
        if not floats and isinstance(x, np.ndarray):
            _native.require_memory(x.size * (4 if narrow else 8), f"converting X from {kind}")
        x = check_array(
            x,
            accept_sparse="csr",
            dtype=np.float32 if narrow else [np.float64, np.float32],
            ensure_all_finite=False,
            ensure_min_samples=least_rows,
            estimator=estimator,
            input_name="X",
        )
    if is_sparse(x) or (x.flags.aligned and min(x.strides) > 0):
        return x
    _native.require_memory(x.nbytes, "a copy of X with plain strides")
    return x.copy()


def _check_weights(sample_weight: Any, rows: int) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, numbers.Real):
        return np.full(rows, sample_weight, np.float64)
    weights: NDArray[np.float64] = check_array(
        to_host(sample_weight),
        dtype=np.float64,
        order="C",
        ensure_2d=False,
        ensure_min_samples=0,
        input_name="sample_weight",
    )
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(rows,)}!")
    return weights


def check_offsets(offset: Any, rows: int, classes: int) -> NDArray[np.float64] | None:
    if offset is None:
        return None
    offsets = np.ascontiguousarray(to_host(offset), np.float64)
    shape = (rows,) if classes == 2 else (rows, classes)
    if offsets.shape != shape and not (classes == 2 and offsets.shape == (rows, 1)):
        raise ValueError(f"offset has shape {offsets.shape}, but must have shape {shape}.")
    return offsets.reshape(shape)


@dataclass
class Rows:
    x: Any
    classes: NDArray[Any]
    labels: Any = None
    weights: NDArray[np.float64] | None = None
    offsets: NDArray[np.float64] | None = None
    ranks: Ranks | None = None  # set where these are one process's share
    total_rows: int = 0  # for a fit: of all processes
    dtype: str = "float64"  # for a fit: the widest of their matrices'

    @classmethod
    def for_fit(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        sample_weight: Any,
        offset: Any,
        ranks: Ranks | None = None,
        *,
        grouped: bool = False,
    ) -> "Rows":
        """`grouped` rows have no labels: y counts their successes."""
        if y is None:
            raise ValueError(
                f"This {type(estimator).__name__} estimator requires y to be passed, but the "
                "target y is None."
            )
        x = check_matrix(estimator, X, reset=True, least_rows=0 if ranks else 1)
        count = x.shape[0]
        classes, labels = (np.arange(2), None) if grouped else encode(y)
        if labels is not None and len(labels) != count:
            raise ValueError(
                "Found input variables with inconsistent numbers of samples: "
                f"{[count, len(labels)]}"
            )
        weights = _check_weights(sample_weight, count)
        rows = cls(x, classes, labels, weights, ranks=ranks, total_rows=count, dtype=dtype_name(x))
        if ranks:
            rows._agree(ranks, list(getattr(estimator, "feature_names_in_", ())))
        if len(rows.classes) < 2:
            raise ValueError(
                "This solver needs samples of at least 2 classes in the data, but the data "
                f"contains only one class: {rows.classes[0]!r}"
            )
        rows.offsets = check_offsets(offset, count, len(rows.classes))
        return rows

    def _agree(self, ranks: Ranks, names: list[str]) -> None:
        """Takes the classes of all processes, and checks that their columns are the same."""
        own = self.total_rows, self.classes, self.dtype, names
        shares = [share for share in ranks.gather_objects(own) if share[0] > 0]
        if not shares:
            raise ValueError("No process has any rows.")
        counts, classes, dtypes, all_names = zip(*shares, strict=True)
        if len({tuple(names) for names in all_names if names}) > 1:
            raise ValueError("The processes' columns differ in their names or their order.")
        if len({array.dtype.kind in "biuf" for array in classes}) > 1:
            raise ValueError("Some processes' labels are numbers, and others' are text.")
        agreed = np.unique(np.concatenate(classes))
        self.labels, self.classes = renumber(self.labels, self.classes, agreed), agreed
        self.total_rows, self.dtype = sum(counts), max(dtypes)

    @property
    def outputs(self) -> int:
        return 1 if len(self.classes) == 2 else len(self.classes)

    def data(self) -> _native.Data:
        x, labels = self.x, self.labels
        if is_sparse(x):
            with beside(x):
                indices, starts = cast(x.indices, "int32"), cast(x.indptr, "int64")
            data = _native.Data.sparse(share(x.data), share(indices), share(starts), x.shape[1])
        else:
            data = _native.Data.dense(share(x))
        # The library wants all that is known of the rows in one kind of memory.
        others = self.weights, self.offsets
        if not on_gpu(x) or any(array is not None for array in others):
            labels = to_host(labels)
        data.describe_rows(len(self.classes), share(labels), *others)
        return data

    def pass_to(self, call: Callable[[_native.Data], T]) -> T:
        """SciPy adds up a column that a row has twice, and the library refuses it. That is too rare
        to be worth a scan beforehand, except where one process cannot try again alone."""
        if not self.ranks:
            try:
                return call(self.data())
            except ValueError:
                if not self._may_repeat_columns():
                    raise
        if self._may_repeat_columns():
            self.x = self.x.copy()
            self.x.sum_duplicates()
        return call(self.data())

    def _may_repeat_columns(self) -> bool:
        return is_sparse(self.x) and not self.x.has_canonical_format
