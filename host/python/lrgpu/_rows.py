"""The caller's arrays, checked and handed to the library without a copy wherever they suit it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import _check_sample_weight, check_array, validate_data

from . import _native
from ._arrays import adopt, beside, cast, dtype_name, is_sparse, on_gpu, share, to_host
from ._labels import encode

T = TypeVar("T")

_HELD_BY_FLOAT32 = ("float32", "float16", "bool", "int8", "uint8", "int16", "uint16")


def check_matrix(estimator: Any, X: Any, *, reset: bool) -> Any:
    """X as float32 or float64, dense or CSR. The library looks for NaN on its first pass."""
    x = adopt(X)
    if not on_gpu(x):
        x = _host_matrix(estimator, x)
    elif x.ndim != 2 or 0 in x.shape or "complex" in dtype_name(x):
        raise ValueError(f"X must be a real matrix, not {dtype_name(x)} of shape {tuple(x.shape)}.")
    else:
        with beside(x):
            x = x.tocsr() if is_sparse(x) else x
            x = cast(x, "float32" if dtype_name(x) in _HELD_BY_FLOAT32 else "float64")
    validate_data(estimator, X if hasattr(X, "columns") else x, reset=reset, skip_check_array=True)
    return x


def _host_matrix(estimator: Any, X: Any) -> Any:
    narrow = hasattr(X, "dtype") and dtype_name(X) in _HELD_BY_FLOAT32
    x = check_array(
        X,
        accept_sparse="csr",
        dtype=np.float32 if narrow else [np.float64, np.float32],
        ensure_all_finite=False,
        estimator=estimator,
        input_name="X",
    )
    if is_sparse(x) or (x.flags.aligned and min(x.strides) > 0):
        return x
    return x.copy()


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
    folds: NDArray[np.uint8] | None = None

    @classmethod
    def for_fit(cls, estimator: Any, X: Any, y: Any, sample_weight: Any, offset: Any) -> "Rows":
        if y is None:
            raise ValueError(
                f"This {type(estimator).__name__} estimator requires y to be passed, but the "
                "target y is None."
            )
        x = check_matrix(estimator, X, reset=True)
        count = x.shape[0]
        classes, labels = encode(y)
        if len(labels) != count:
            raise ValueError(
                "Found input variables with inconsistent numbers of samples: "
                f"{[count, len(labels)]}"
            )
        if sample_weight is not None:
            no_columns = np.empty((count, 0))
            sample_weight = _check_sample_weight(to_host(sample_weight), no_columns, dtype="f8")
        return cls(x, classes, labels, sample_weight, check_offsets(offset, count, len(classes)))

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
        others = self.weights, self.offsets, self.folds
        if not on_gpu(x) or any(array is not None for array in others):
            labels = to_host(labels)
        data.describe_rows(len(self.classes), share(labels), *others)
        return data

    def pass_to(self, call: Callable[[_native.Data], T]) -> T:
        try:
            return call(self.data())
        except ValueError:
            # SciPy adds up a column that a row has twice, and the library refuses it. That is too
            # rare to be worth a scan beforehand.
            if not is_sparse(self.x) or self.x.has_canonical_format:
                raise
        self.x = self.x.copy()
        self.x.sum_duplicates()
        return call(self.data())
