"""Other packages, and other releases of this one."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import lrgpu
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def python(script, **environment):
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.filterwarnings("ignore")
def test_pickles_of_release_0_1_0():
    X, fits = pickle.loads((Path(__file__).parent / "fixtures/release_0_1_0.pickle").read_bytes())
    for estimator, probabilities, margins, summary in fits:
        assert_allclose(estimator.predict_proba(X), probabilities, rtol=1e-12)
        assert_allclose(estimator.decision_function(X), margins, rtol=1e-12)
        # The table has gained columns, so every earlier figure must appear among them, in order.
        figures = iter(re.findall(r"-?\d\.\d+", str(estimator.summary())))
        assert all(figure in figures for figure in re.findall(r"-?\d\.\d+", summary))
        assert clone(estimator).get_params()["device"] == "auto"


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_skl2onnx_converts_a_pipeline(problem, classes):
    skl2onnx, onnxruntime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
    X, y = problem(classes=classes, dtype=np.float32)
    for estimator in lrgpu.LogisticRegression(solver="liblinear"), lrgpu.LogisticRegressionCV(Cs=2):
        pipeline = make_pipeline(StandardScaler(), estimator).fit(X, y)
        graph = skl2onnx.to_onnx(pipeline, X[:1], options={"zipmap": False})
        session = onnxruntime.InferenceSession(graph.SerializeToString())
        labels, probabilities = session.run(None, {"X": X})
        assert_array_equal(labels, pipeline.predict(X))
        assert_allclose(probabilities, pipeline.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("order", ["lrgpu, skl2onnx", "skl2onnx, lrgpu"])
def test_skl2onnx_in_either_order_of_imports(order):
    pytest.importorskip("skl2onnx")
    python(f"import {order}; skl2onnx.get_model_alias(lrgpu.LogisticRegression)")


def test_threadpoolctl_limits_the_threads():
    script = """
import os, lrgpu, numpy, threadpoolctl
X = numpy.random.default_rng(0).normal(size=(50_000, 20))
def started():
    before = len(os.listdir("/proc/self/task"))
    lrgpu.LogisticRegression().fit(X, X[:, 0] * X[:, 1] > 0).predict(X)
    return len(os.listdir("/proc/self/task")) > before
with threadpoolctl.threadpool_limits(1):
    print(started())
print(started() or lrgpu._native.allowed_threads() == 1)
"""
    assert python(script, OPENBLAS_NUM_THREADS="1").split() == ["False", "True"]


def test_only_public_names_of_scikit_learn_are_imported():
    for path in Path(lrgpu.__file__).parent.glob("*.py"):
        for line in re.findall(r"(?:from|import) sklearn\b.*", path.read_text()):
            assert not re.search(r"\b_\w", line), f"{path.name}: {line}"
