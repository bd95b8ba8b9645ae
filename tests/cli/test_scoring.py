"""predict and evaluate."""

from pathlib import Path

import numpy as np
import pytest
from cli_support import (
    T8,
    error,
    log_loss,
    make_table,
    model,
    predictions,
    probabilities,
    result,
    run,
    write,
    write_table,
)
from pytest import approx

FILES = "--model m.json --data d.csv"


@pytest.mark.parametrize("classes", [2, 4])
def test_predictions_keep_row_order_on_any_number_of_threads(classes):
    make_table(classes=classes)
    run(FILES)
    x = np.random.default_rng(1).standard_normal((90_000, 3))
    np.save("x.npy", x)
    run("predict --model m.json --data x.npy --out p.csv --threads 3")
    text = Path("p.csv").read_text()
    assert text == run("predict --model m.json --data x.npy --threads 1").stdout
    assert text.startswith("label," + ",".join(f"p_{k}" for k in range(classes)) + "\n")
    table, expected = np.loadtxt("p.csv", delimiter=",", skiprows=1), probabilities(model(), x)
    np.testing.assert_allclose(table[:, 1:], expected, rtol=1e-12)
    np.testing.assert_array_equal(table[:, 0], expected.argmax(axis=1))


def test_columns_are_matched_by_name():
    x, _ = make_table()
    run(FILES)
    expected = predictions(FILES)
    write_table("d.csv", ["c", "extra", "a", "b"], x[:, 2], range(300), x[:, 0], x[:, 1])
    assert predictions(FILES) == expected
    write_table("d.csv", ["a", "c"], x[:, 0], x[:, 2])
    write("p.csv", "earlier")
    assert '"b"' in error(f"predict {FILES} --out p.csv")
    assert Path("p.csv").read_text() == "earlier"


def test_one_half_is_positive_and_the_threshold_moves():
    write("d.csv", T8)
    run(f"{FILES} --solver gd --iters 0")
    assert predictions(FILES)[1] == ["1", "0.5", "0.5"]
    assert result(f"evaluate {FILES}")["recall"] == 1
    assert predictions(f"{FILES} --threshold 0.51")[1][0] == "0"
    assert result(f"evaluate {FILES} --threshold 0.51")["recall"] == 0


def test_a_dropped_row_keeps_its_line():
    write("d.csv", T8)
    run(f"{FILES} --missing drop")
    write("d.csv", "x,y\nNA,1\n1,1\n?,0\n0,0\n")
    assert [row[0] for row in predictions(FILES)] == ["label", "", "1", "", "0"]
    assert predictions(FILES)[1] == ["", "", ""]
    assert result(f"evaluate {FILES}")["rows"] == 2


@pytest.mark.parametrize(
    ("labels", "written"),
    [
        (["-1", "1"], ["-1", "1"]),
        (["+", "-"], ["+", "-"]),
        (["=1+1", "@SUM(A1)"], ["'=1+1", "'@SUM(A1)"]),
        (['a "b"', "c,d"], ['a "b"', "c,d"]),
    ],
)
def test_labels_stay_text(labels, written):
    write_table("d.csv", ["x", "y"], [0] * 4 + [1] * 4, np.array(labels)[[0, 0, 0, 1, 0, 1, 1, 1]])
    run(FILES)
    rows = predictions(FILES)
    assert [rows[1][0], rows[8][0]] == written
    assert rows[0][1:] == [f"p_{label}" for label in labels]


def test_evaluate_matches_numpy():
    x, y = make_table()
    run(FILES)
    scores = result(f"evaluate {FILES}")
    p = probabilities(model(), x)[:, 1]
    confusion = np.bincount(2 * y + (p >= 0.5)).reshape(2, 2)
    assert scores["confusion_matrix"] == confusion.tolist()
    assert scores["log_loss"] == approx(log_loss(model(), x, y), rel=1e-12)
    assert scores["auc"] == approx(np.mean(p[y == 1, None] > p[y == 0]), rel=1e-12)
    assert scores["accuracy"] == approx(np.trace(confusion) / 300)
    assert scores["precision"] == approx(confusion[1, 1] / confusion[:, 1].sum())
    assert scores["recall"] == approx(confusion[1, 1] / confusion[1].sum())
    assert f"{scores['auc']:.4f}" in run(f"evaluate {FILES}").stdout


def test_evaluate_replays_features_weights_and_offsets():
    x, y = make_table()
    colours = np.array(["red", "green", "blue"])[np.arange(300) % 3]
    header = ["a", "b", "shift", "colour", "count", "y"]
    write_table("d.csv", header, *x.T, colours, 1 + np.arange(300) % 4, y)
    fit = result(f"{FILES} --poly 2 --offset shift --weight count --C 1")
    scores = result(f"evaluate {FILES}")
    assert (scores["log_loss"], scores["accuracy"]) == approx((fit["log_loss"], fit["accuracy"]))
    assert scores["total_weight"] == 750


def test_one_class_has_no_auc():
    write("d.csv", T8)
    run(FILES)
    write("d.csv", "x,y\n0,1\n1,1\n")
    assert result(f"evaluate {FILES}")["auc"] is None
