"""Exported models, run by the programs that they are for."""

import subprocess

import lrgpu
import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file


def run_onnx(path, **inputs):
    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path).run(["label", "probabilities"], inputs)


@pytest.mark.parametrize("labels", [[0, 1], ["no", "yes"], [-1, 5, 10], list("abcd")], ids=str)
@pytest.mark.parametrize("intercept", [True, False])
def test_onnxruntime_reproduces_our_predictions(problem, tmp_path, labels, intercept):
    X, y = problem(classes=len(labels), dtype=np.float32)
    model = lrgpu.LogisticRegression(fit_intercept=intercept).fit(X, np.array(labels)[y])
    model.export(tmp_path / "m.onnx")
    predicted, probabilities = run_onnx(tmp_path / "m.onnx", X=X)
    assert_array_equal(predicted, model.predict(X))
    assert_allclose(probabilities, model.predict_proba(X), atol=1e-6)


def test_onnx_replays_a_tables_features(people, lr_gpu, tmp_path):
    lr_gpu("--data", "people.csv", "--model", "m.json", "--C", 1, "--poly", 3, "--sqrt", "age")
    lr_gpu("export", "--model", "m.json", "--out", "m.onnx")
    people.loc[3, "town"] = "never seen"
    predicted, probabilities = run_onnx(
        tmp_path / "m.onnx",
        X=people[["age", "debt", "floor"]].to_numpy(np.float32),
        categories=people[["town"]].fillna("").to_numpy(object),
    )
    model = lrgpu.load(tmp_path / "m.json")
    assert_array_equal(predicted, model.predict(people))
    assert_allclose(probabilities, model.predict_proba(people), atol=1e-5)


@pytest.mark.parametrize("labels", [[-1, 1], [0, 1], [2, 5, 10]], ids=str)
@pytest.mark.parametrize("fitted_by", ["python", "program", "program --no-intercept"])
def test_liblinear_reproduces_our_predictions(problem, lr_gpu, tmp_path, labels, fitted_by):
    X, y = problem(classes=len(labels))
    X[:, 1], y = 0, np.array(labels)[y]
    dump_svmlight_file(X, y, str(tmp_path / "x.svm"), zero_based=False)
    model = lrgpu.LogisticRegression(fit_intercept="--no" not in fitted_by).fit(X, y)
    if fitted_by == "python":
        model.export(tmp_path / "m.txt", "liblinear")
    else:
        lr_gpu("--data", "x.svm", "--model", "m.json", "--C", 1, *fitted_by.split()[1:])
        lr_gpu("export", "--model", "m.json", "--out", "m.txt", "--format", "liblinear")
    command = ["liblinear-predict", "-q", "-b", "1", "x.svm", "m.txt", "out.txt"]
    subprocess.run(command, cwd=tmp_path, check=True)
    out = np.loadtxt(tmp_path / "out.txt", skiprows=1)
    assert_array_equal(out[:, 0], model.predict(X))
    if len(labels) == 2:
        assert_allclose(out[:, 1:], model.predict_proba(X), atol=1e-6)
