"""Every kind of X and y gives the fit that plain arrays give."""

import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from lrgpu import LogisticRegression
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def with_repeated_entries(X):
    half = sparse.csr_array(X / 2)
    parts = half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr
    return sparse.csr_array(parts, shape=X.shape)


def with_64_bit_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def unaligned(X):
    return np.frombuffer(b"." + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


FORMS = {
    "fortran": np.asfortranarray,
    "padded rows": lambda X: np.hstack([X, X])[:, : X.shape[1]],
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "unaligned": unaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "float16": lambda X: X.astype(np.float16),
    "int8": lambda X: X.astype(np.int8),
    "int64": lambda X: X.astype(np.int64),
    "lists": np.ndarray.tolist,
    "dlpack": OnlyDlpack,
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "coo of integers": lambda X: sparse.coo_array(X.astype(int)),
    "repeated entries": with_repeated_entries,
    "64-bit indices": with_64_bit_indices,
    "pandas": lambda X: pd.DataFrame(X, columns=list("abcde")).astype({"b": "Int32"}),
    "arrow": lambda X: pa.table(dict(zip("abcde", X.T, strict=True))),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_x(problem, form):
    X, y = problem()
    X = X.round()
    plain = LogisticRegression().fit(X, y)
    estimator = LogisticRegression().fit(FORMS[form](X), y)
    assert_allclose(estimator.coef_, plain.coef_, rtol=1e-6)
    assert_allclose(estimator.predict_proba(FORMS[form](X)), plain.predict_proba(X), rtol=1e-6)
    named = form in ("pandas", "arrow")
    assert list(getattr(estimator, "feature_names_in_", [])) == (list("abcde") if named else [])


@pytest.mark.parametrize(
    "labels",
    [
        [False, True],
        [-1, 1],
        [0.0, 1.0],
        ["no", "yes"],
        [2**62, 2**62 + 1],
        np.uint8([1, 2, 255]),
        np.int8([-100, 0, 100]),
        np.float32([1, 2, 3]),
        [-5, 0, 10**12],
        np.array(["a", "b", "é"], object),
    ],
    ids=str,
)
@pytest.mark.parametrize("container", [np.asarray, pd.Series, pd.Categorical, pa.array])
def test_forms_of_y(problem, labels, container):
    X, y = problem(classes=len(labels))
    labels = np.asarray(labels)
    plain, estimator = (
        LogisticRegression().fit(X, y),
        LogisticRegression().fit(X, container(labels[y])),
    )
    assert_array_equal(estimator.classes_, labels)
    assert_array_equal(estimator.coef_, plain.coef_)
    assert_array_equal(estimator.predict(X), labels[plain.predict(X)])


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        ([1, 1, 1, 1], "only one class"),
        ([0, 0.5, 1, 1], "continuous"),
        ([0, np.nan, 1, 1], "NaN"),
        (pd.Series(["a", None, "b", "b"]), "NaN"),
        ([0, 1], "inconsistent numbers"),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_bad_labels(y, cause):
    with pytest.raises(ValueError, match=cause):
        LogisticRegression().fit(np.eye(4), y)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("value", "cause"), [(np.nan, "NaN"), (-np.inf, "infinity"), (np.inf, "infinity")]
)
def test_a_bad_value_is_located(problem, form, value, cause):
    X, y = problem()
    fitted = LogisticRegression().fit(X, y)
    X[6, 2] = value
    for call in (lambda X: LogisticRegression().fit(X, y), fitted.predict, fitted.predict_proba):
        with pytest.raises(ValueError, match=f"contains {cause}.*row 7, column 3"):
            call(form(X))


def test_a_read_only_memmap_is_used_where_it_lies(problem, tmp_path):
    X, y = problem(20_000, 100, dtype=np.float32)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    estimator = LogisticRegression().fit(mapped, y)
    probabilities = estimator.predict_proba(mapped)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < X.nbytes / 8
    assert estimator.coef_.dtype == probabilities.dtype == np.float32
    assert_array_equal(estimator.coef_, LogisticRegression().fit(X, y).coef_)
