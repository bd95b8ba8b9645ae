"""Fits from arrays that lie on a GPU. They skip without one, unless LRGPU_REQUIRE_GPU is set.

The "on the host" cases need none: they send host arrays down the package's GPU branches.
"""

import contextlib
import importlib
import os

import lrgpu
import numpy as np
import pytest
from lrgpu import _arrays
from lrgpu._arrays import on_gpu, to_host
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

TO_GPU = {
    "cupy": lambda cupy, array: cupy.asarray(array),
    "torch": lambda torch, array: torch.tensor(array, device="cuda"),
    "jax": lambda jax, array: jax.device_put(array, jax.devices("gpu")[0]),
}


def gpu_library(name):
    try:
        library = importlib.import_module(name)
        TO_GPU[name](library, np.zeros(1))
    except Exception as error:
        if os.environ.get("LRGPU_REQUIRE_GPU") and name != "jax":
            raise
        pytest.skip(f"{name} has no GPU here: {error}")
    return library


def disguised_host_arrays(name, monkeypatch):
    library = pytest.importorskip(name)
    monkeypatch.setattr(_arrays, "_CUDA_DEVICE_TYPES", (1,))
    monkeypatch.setattr(_arrays, "_LEGACY_DEFAULT_STREAM", None)
    if name == "jax":
        return lambda array: library.device_put(array, library.devices("cpu")[0])
    monkeypatch.setattr(library.cuda, "device", contextlib.nullcontext)
    return library.tensor


@pytest.fixture(params=[*TO_GPU, "jax on the host", "torch on the host"])
def to_gpu(request, monkeypatch):
    name, _, on_the_host = request.param.partition(" ")
    if on_the_host:
        return disguised_host_arrays(name, monkeypatch)
    library = gpu_library(name)
    return lambda array: TO_GPU[name](library, array)


def assert_same_fit(ours, expected):
    assert ours.fit_info_["device"] == ("cpu" if 1 in _arrays._CUDA_DEVICE_TYPES else "gpu")
    assert ours.fit_info_["objective"] == pytest.approx(expected.fit_info_["objective"], rel=1e-6)
    assert_allclose(ours.coef_, expected.coef_, atol=1e-3)


def on_cpu(*data, **more):
    return lrgpu.LogisticRegression(device="cpu").fit(*data, **more)


@pytest.mark.parametrize(
    ("rows", "columns", "classes"), [(300, 5, 2), (200_000, 37, 2), (50_000, 16, 3)]
)
def test_predictions_stay_on_the_gpu(problem, to_gpu, rows, columns, classes):
    X, y = problem(rows, columns, classes, np.float32)
    y = 3 * y - 1
    gpu_x = to_gpu(X)
    model = lrgpu.LogisticRegression().fit(gpu_x, to_gpu(y))
    assert_same_fit(model, on_cpu(X, y))
    for method in (model.predict_proba, model.decision_function, model.predict):
        out = method(gpu_x)
        assert type(out) is type(gpu_x) and on_gpu(out)
        assert_allclose(to_host(out), method(X), atol=1e-6)
    assert model.score(gpu_x, to_gpu(y)) == model.score(X, y)
    assert_array_equal(to_host(gpu_x), X)


def test_strides_types_weights_and_text_labels(problem, to_gpu):
    X, y = problem(20_000, 12, dtype=np.float16)
    y, weights = np.array(["no", "yes"])[y], np.linspace(0, 2, len(y), dtype=np.float32)
    expected = on_cpu(X, y, weights, offset=weights)
    wide = X.astype(np.float32)
    for gpu_x in (to_gpu(X), to_gpu(wide.T.copy()).T, to_gpu(np.hstack([wide, wide]))[:, 12:]):
        model = lrgpu.LogisticRegression().fit(gpu_x, y, to_gpu(weights), offset=to_gpu(weights))
        assert_same_fit(model, expected)
        assert_array_equal(model.predict(gpu_x), model.predict(X))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc"])
def test_cross_validation(problem, to_gpu, scoring):
    X, y = problem(20_000, 12, dtype=np.float32)
    settings = {"Cs": 3, "l1_ratios": (0,), "scoring": scoring, "use_legacy_attributes": False}
    ours = lrgpu.LogisticRegressionCV(**settings).fit(to_gpu(X), to_gpu(y))
    expected = lrgpu.LogisticRegressionCV(**settings, device="cpu").fit(X, y)
    assert_allclose(ours.scores_, expected.scores_, atol=1e-4)


def test_nan_is_located(problem, to_gpu):
    X, y = problem(50_000, 8, dtype=np.float32)
    fitted = on_cpu(X, y)
    X[40_000, 2] = np.nan
    for call in lambda x: lrgpu.LogisticRegression().fit(x, y), fitted.predict:
        with pytest.raises(ValueError, match=r"NaN.*row 40001, column 3"):
            call(to_gpu(X))


def test_cupy_sparse(problem):
    gpu_library("cupy")
    X, y = problem(20_000, 40, dtype=np.float32)
    X = sparse.csr_matrix(np.where(abs(X) > 1, X, 0))
    gpu_x = importlib.import_module("cupyx.scipy.sparse").csr_matrix(X)
    model = lrgpu.LogisticRegression().fit(gpu_x, y)
    assert_same_fit(model, on_cpu(X, y))
    assert_allclose(model.predict_proba(gpu_x).get(), model.predict_proba(X), atol=1e-6)


def test_the_fit_waits_for_the_producers_stream(problem):
    torch = gpu_library("torch")
    X, y = problem(100_000, 20, dtype=np.float32)
    source, late = torch.tensor(X, device="cuda"), torch.zeros(X.shape, device="cuda")
    lrgpu.LogisticRegression().fit(source, y)  # start-up would otherwise hide the delay
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**9)
        late.copy_(source)
        model = lrgpu.LogisticRegression().fit(late.requires_grad_(), y)
    assert_same_fit(model, on_cpu(X, y))
