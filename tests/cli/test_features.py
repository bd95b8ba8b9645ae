"""The column options, against design matrices that are built here."""

import json
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from cli_support import (
    T8,
    error,
    model,
    newton,
    predictions,
    result,
    run,
    theta_of,
    write,
    write_table,
)
from numpy.testing import assert_allclose
from pytest import approx

FILES = "--data d.csv --model m.json"
ROWS = 1500


def scores(line):
    return np.array([row[1:] for row in predictions(f"--model m.json {line}")[1:]], float)


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    x, z = random.normal(size=ROWS).round(3), random.uniform(1, 9, ROWS).round(2)
    g, h = random.choice(list("abc"), ROWS, p=[0.6, 0.3, 0.1]), random.choice(["u", "v"], ROWS)
    margin = np.sin(z) + x * (g == "b") + (g == "c") * (h == "v") - (g == "a")
    y = (random.logistic(size=ROWS) < margin) * 1
    write_table("d.csv", ["x", "g", "z", "h", "y"], x, g, z, h, y)
    return x, g, z, h, y


def test_columns_chooses_the_features(table):
    run(f"{FILES} --columns z,x")
    assert model()["features"] == ["x", "z"]
    assert 'column "y" is not a feature' in error(f"{FILES} --columns x,y --label y", 2)


def test_numeric_levels_sort_as_numbers():
    write("d.csv", "x,y\n" + "10,0\n9,1\n-1,0\n100,1\n" * 2)
    run(f"{FILES} --categorical x --C 1")
    assert model()["features"] == ["x=-1", "x=9", "x=10", "x=100"]


def test_interactions(table):
    x, g, z, h, y = table
    run(f"{FILES} --interact x:g,g:h,x:z --tol 1e-13")
    b, c, v = g == "b", g == "c", h == "v"
    theta, _ = newton(np.column_stack([x, b, c, z, v, x * b, x * c, b * v, c * v, x * z]), y)
    saved = model()
    kept = [name not in saved["aliased"] for name in saved["features"]] + [True]
    assert_allclose(np.array(theta_of(saved))[kept], theta, atol=1e-5)
    assert saved["features"][7:11] == ["x:g=a", "x:g=b", "x:g=c", "g=a:h=u"]
    assert saved["format_version"] == 2


def test_a_spline_is_harrells(table):
    _, _, z, _, y = table
    run(f"{FILES} --columns z --spline z --tol 1e-13")
    t = np.quantile(z, [0.05, 0.275, 0.5, 0.725, 0.95], method="inverted_cdf")
    assert model()["schema"]["columns"][2]["knots"] == list(t)

    def basis(x):
        cubes = np.maximum(x[:, None] - t, 0) ** 3
        ends = cubes[:, 3:4] * (t[4] - t[:3]) - cubes[:, 4:] * (t[3] - t[:3])
        return np.column_stack([x, (cubes[:, :3] - ends / (t[4] - t[3])) / (t[4] - t[0]) ** 2])

    theta, _ = newton(basis(z), y)
    assert_allclose(theta_of(model()), theta, rtol=1e-4)
    far = np.array([-50.0, 5, 80])
    write_table("new.csv", ["z"], far)
    expected = basis(far) @ theta[:-1] + theta[-1]
    assert_allclose(scores("--data new.csv --margins")[:, 0], expected, rtol=1e-4)


def test_knots_count_weights_and_do_not_depend_on_memory():
    values = np.arange(-20.0, 20)
    weights, labels = 1 + np.arange(40) % 7 * (values > 0), np.arange(40) % 2
    write_table("d.csv", ["x", "w", "y"], values, weights, labels)
    expected = np.quantile(values.repeat(weights), [0.05, 0.5, 0.95], method="inverted_cdf")
    for limit in "", "--memory-limit 200":
        run(f"convert --data d.csv --weight w --spline x --spline-knots 3 --out d.bin {limit}")
        run("--data d.bin --model m.json --C 1")
        assert model()["schema"]["columns"][0]["knots"] == list(expected)


@pytest.mark.parametrize("options", ["--drop h", "--poly 2", ""])
def test_a_converted_file_keeps_splines_and_interactions(table, options):
    terms = "--spline z --interact x:g"
    run(f"convert --data d.csv {terms} --out d.bin")
    run(f"{FILES} {terms} {options} --C 1")
    expected = scores("--data d.csv")
    assert_allclose(scores("--data d.bin"), expected, rtol=1e-12)
    run(f"--data d.bin --model m.json {options} --C 1")
    assert_allclose(scores("--data d.csv"), expected, rtol=1e-6)


def test_one_class_against_the_rest():
    write("d.csv", "x,y\n0,a\n0,b\n0,c\n0,a\n1,b\n1,c\n1,d\n1,a\n")
    assert result(f"{FILES} --positive b,c,d")["classes"] == ["not b|c|d", "b|c|d"]
    assert scores("--data d.csv")[3:5, 1] == approx([0.5, 0.75], rel=1e-4)
    assert result(f"evaluate {FILES}")["per_class"][1]["weight"] == 5
    write("d.svm", "1 1:1\n2 1:1\n3 1:2\n3 1:1\n1 1:2\n")
    run("--data d.svm --model m.json --positive 3")
    assert result("evaluate --data d.svm --model m.json")["per_class"][0]["weight"] == 3


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("options", ["", "--reference g=c", "--interact x:g,g:h"])
def test_an_unseen_level_has_the_mean_effect(table, options, classes):
    x, g, z, h, y = table
    y = y if classes == 2 else y + (np.arange(ROWS) % 3 == 0)
    write_table("d.csv", ["x", "g", "z", "h", "y"], x, g, z, h, y)
    run(f"{FILES} {options}")
    write(
        "new.csv", "x,g,z,h\n" + "".join(f"2,{level},3,v\n" for level in ["a", "b", "c", "d", ""])
    )
    margins = scores("--data new.csv --margins")
    mean = [(g == level).mean() for level in "abc"] @ margins[:3]
    assert_allclose(margins[3:], [mean, mean], atol=1e-12)
    warnings = run("predict --model m.json --data new.csv --quiet").stderr
    assert 'warning: g: 1 row with a level that training never saw, such as "d"' in warnings


def test_an_unseen_level_has_no_effect_under_a_penalty_or_in_an_old_model(table):
    write("new.csv", "g\nd\n")
    run(f"{FILES} --columns g --C 1")
    assert model()["format_version"] == 1
    assert scores("--data new.csv --margins")[0, 0] == model()["intercepts"][0]
    run(f"{FILES} --columns g")
    old = model() | {"format_version": 1}
    del old["schema"]["columns"][1]["level_weights"]
    write("m.json", json.dumps(old))
    assert scores("--data new.csv --margins")[0, 0] == old["intercepts"][0]


def test_a_bin_from_before_level_weights_gets_them(table):
    run("convert --data d.csv --out d.bin")
    Path("old.bin").write_bytes(Path("d.bin").read_bytes().replace(b"level_weights", b"x" * 13))
    run("--data old.bin d.bin --model m.json")
    expected = [2 * (table[1] == level).sum() for level in "abc"]
    assert model()["schema"]["columns"][1]["level_weights"] == expected


def test_keep_copies_columns_as_written():
    write("d.csv", T8)
    run(f"{FILES} --missing drop")
    write("new.csv", 'id,x,note\n007,1.00,"a, b"\n008,,=1+1\n')
    rows = predictions("--model m.json --data new.csv --keep note,id,x --margins")
    assert rows[0] == ["note", "id", "x", "label", "margin"]
    assert rows[1][:4] == ["a, b", "007", "1.00", "1"]
    assert float(rows[1][4]) == approx(np.log(3), rel=1e-4)
    assert rows[2] == ["'=1+1", "008", "", "", ""]


def test_groups_stay_in_one_fold():
    # The group's level predicts its label perfectly, but only to a fold that has seen the group.
    group = np.arange(600) % 60
    write_table("d.csv", ["g", "same", "y"], group, [f"s{g}" for g in group], group % 2)
    options = f"{FILES} --cv 5 --cv-values 10"
    assert result(f"{options} --drop g")["cv"]["best_log_loss"] < 0.1
    for more in "", "--categorical g":
        fit = result(f"{options} --cv-groups g {more}")
        assert fit["cv"]["path"][0]["log_loss"] == approx([np.log(2)] * 5, rel=1e-3)
    assert "--cv-groups needs --cv" in error(f"{FILES} --cv-groups g", 2)
    assert "as many groups" in error(f"{FILES} --cv 61 --cv-groups g")


@pytest.mark.parametrize("limit", ["", "--memory-limit 20K"])
def test_c_may_be_chosen_on_the_validation_rows(table, limit):
    lines = Path("d.csv").read_text().splitlines(keepends=True)
    write("d.csv", "".join(lines[:60]))
    write("v.csv", "".join(lines[:1] + lines[60:] * 4))
    options = f"{FILES} --valid v.csv --poly 3"
    losses = [result(f"{options} --C {c}")["valid"]["log_loss"] for c in (1e-5, 0.01, 100)]
    fit = result(f"{options} --cv valid --cv-values 1e-5,0.01,100 --report r.html {limit}")
    assert [point["mean_log_loss"] for point in fit["cv"]["path"]] == approx(losses, rel=1e-3)
    assert fit["valid"]["log_loss"] == approx(min(losses), rel=1e-3)
    assert "nan" not in Path("r.html").read_text()
    assert "needs --valid" in error(f"{FILES} --cv valid", 2)


def test_a_mostly_zero_model_is_stored_sparsely():
    write("d.svm", "0 3:1\n1 3:1\n0 3:1\n1 500000:1\n0 500000:1\n1 500000:1\n")
    run("--data d.svm --model m.json --C 10")
    assert Path("m.json").stat().st_size < 1000
    saved = model()
    assert saved["features"] == {"prefix": "", "first": 1, "count": 500000}
    row = saved["coefficients"][0]
    assert row["indices"] == [2, 499999]
    margins = scores("--data d.svm --margins")[2:4, 0]
    assert_allclose(margins, np.array(row["values"]) + saved["intercepts"], rtol=1e-12)
    row["indices"][1] = 500000
    write("m.json", json.dumps(saved))
    assert "positions among its features" in error("predict --model m.json --data d.svm")


def in_sqlite(header, rows):
    database = sqlite3.connect(":memory:")
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in header)
    database.execute(f"CREATE TABLE t ({names})")
    database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(header))})", rows)
    run("export --model m.json --out m.sql")
    return np.array(database.execute(f"SELECT {Path('m.sql').read_text()} FROM t").fetchall())


def test_names_and_levels_stay_text_in_sql():
    name, levels = 'a"; DROP TABLE t; --', ["it's", "x' OR '1'='1", "02139"]
    cells, labels = levels * 4, [0, 0, 1, 0, 1, 1, 0, 0, 1, 1, 1, 0]
    write_table("d.csv", [name, "y"], cells, labels)
    run(FILES)
    assert in_sqlite([name], [(levels[0],), (levels[1],), (2139,)])[:, 0] == approx(
        [0.25, 0.5, 0.75], rel=1e-4
    )


def test_sql_for_a_wide_model_is_not_too_deep():
    x = np.random.default_rng(0).normal(size=(20, 1500))
    np.save("d.npy", np.column_stack([x, np.arange(20) % 2]))
    run("--data d.npy --model m.json --C 0.01")
    got = in_sqlite([f"c{j + 1}" for j in range(1500)], x.tolist())
    assert_allclose(got, scores("--data d.npy")[:, 1:], rtol=1e-9)
