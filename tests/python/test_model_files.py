"""Files that pass between Python and the program."""

import io
import pickle
import re
from pathlib import Path

import lrgpu
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

DOCS = Path(__file__).parents[2] / "docs"


def program_predicts(lr_gpu, data):
    return pd.read_csv(io.StringIO(lr_gpu("predict", "--model", "m.json", "--data", data)))


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [0.0, 1.0], [-1, 5, 10]], ids=str)
def test_a_saved_model_serves_the_program_and_loads_again(problem, lr_gpu, tmp_path, labels):
    X, y = problem(classes=len(labels))
    table, y = pd.DataFrame(X, columns=list("abcde")), np.array(labels)[y]
    fitted = lrgpu.LogisticRegression().fit(table, y)
    fitted.save(tmp_path / "m.json")
    table[list("edcba")].assign(y=y).to_csv(tmp_path / "x.csv", index=False)
    predicted = program_predicts(lr_gpu, "x.csv")
    assert_array_equal(predicted.iloc[:, 0], fitted.predict(table))
    assert_allclose(predicted.iloc[:, 1:], fitted.predict_proba(table), atol=1e-6)

    loaded = lrgpu.load(tmp_path / "m.json")
    assert_array_equal(loaded.classes_, labels)
    assert_array_equal(loaded.feature_names_in_, list("abcde"))
    assert_array_equal(loaded.predict_proba(table), fitted.predict_proba(table))


@pytest.mark.parametrize(
    "options",
    [
        "--drop town",
        "--drop town --positive no --offset debt",
        "--categorical floor",
        "--poly 2 --sqrt age --positive no --offset debt",
    ],
)
def test_the_programs_model_predicts_the_same_in_python(people, lr_gpu, tmp_path, options):
    lr_gpu("--data", "people.csv", "--model", "m.json", "--C", 1, *options.split())
    expected = program_predicts(lr_gpu, "people.csv")
    model = pickle.loads(pickle.dumps(lrgpu.load(tmp_path / "m.json")))
    flipped = "--positive" in options
    offset = -people.debt if flipped else None
    assert list(model.classes_) == ["no", "yes"]
    for X in (people[people.columns[::-1]], pa.table(people)):
        assert_array_equal(model.predict(X, offset=offset), expected.iloc[:, 0])
        yes = model.predict_proba(X, offset=offset)[:, 1]
        assert_allclose(yes, expected.iloc[:, 1 if flipped else 2], atol=1e-6)
    with pytest.raises(ValueError, match=r"lacks.*age"):
        model.predict(people.drop(columns="age"))


def test_file_errors(problem, tmp_path):
    with pytest.raises(FileNotFoundError):
        lrgpu.load(tmp_path / "absent.json")
    (tmp_path / "cut.json").write_text('{"format_version": 1, "clas')
    with pytest.raises(ValueError, match=r"cut\.json: this is not a sound"):
        lrgpu.load(tmp_path / "cut.json")
    with pytest.raises(OSError, match="No such file"):
        lrgpu.LogisticRegression().fit(*problem()).save(tmp_path / "absent" / "m.json")


def test_the_documented_recipe_writes_a_bin(problem, lr_gpu, tmp_path):
    recipe = {}
    exec(re.search(r"```python\n(.*?)```", (DOCS / "formats.md").read_text(), re.S)[1], recipe)
    X, y = problem(dtype=np.float32)
    y = np.array(["cat", "dog"])[y]
    recipe["save_bin"](tmp_path / "x.bin", X, y, list("abcde"))
    lr_gpu("--data", "x.bin", "--model", "m.json", "--C", 1)
    model = lrgpu.load(tmp_path / "m.json")
    assert (list(model.classes_), list(model.feature_names_in_)) == (["cat", "dog"], list("abcde"))
    assert_allclose(model.coef_, lrgpu.LogisticRegression().fit(X, y).coef_, rtol=1e-6)


def test_npy_files_pass_both_ways(lr_gpu, tmp_path):
    lr_gpu("generate", "--rows", 500, "--cols", 7, "--kind", "independent", "--out", "all.npy")
    table = np.load(tmp_path / "all.npy")
    X, y = table[:, :-1].astype(np.float16), np.array(["né", "yes"])[table[:, -1].astype(int)]
    np.save(tmp_path / "X.npy", np.asfortranarray(X))
    np.save(tmp_path / "y.npy", y)
    lr_gpu("--data", "X.npy", "--labels", "y.npy", "--model", "m.json", "--C", 1)
    model = lrgpu.load(tmp_path / "m.json")
    assert list(model.classes_) == ["né", "yes"]
    assert_allclose(model.coef_, lrgpu.LogisticRegression().fit(X, y).coef_, rtol=1e-6)
