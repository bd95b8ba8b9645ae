import gzip
import math
import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cli_support import (
    ENDLESS,
    T8,
    command,
    error,
    log_loss,
    make_table,
    model,
    newton,
    result,
    run,
    theta_of,
    write,
    write_table,
)
from pytest import approx

FIT = "--data d.csv --model m.json"


@pytest.mark.parametrize("device", ["auto", "cpu", "reference"])
def test_json_describes_the_saved_optimum(device):
    x, y = make_table()
    fit = result(f"train {FIT} --C 0.5 --device {device}")
    assert theta_of(model()) == approx(newton(x, y, 2 / 300)[0], abs=1e-6)
    assert (fit["status"], fit["rows"], fit["columns"]) == ("converged", 300, 3)
    assert fit["device"] == device.replace("auto", "cpu")
    assert (fit["l1"], fit["l2"]) == (0, approx(2 / 300))
    assert fit["log_loss"] == approx(log_loss(model(), x, y), rel=1e-12)
    assert fit["objective"] == approx(
        fit["log_loss"] + np.sum(np.square(model()["coefficients"])) / 300
    )
    assert fit["seconds"]["total"] >= fit["seconds"]["load"] + fit["seconds"]["fit"] > 0
    assert fit["passes"] >= fit["iterations"] == fit["history"][-1]["iteration"]
    assert {"kernel", "solver", "accuracy", "separation", "reading"} <= fit.keys()


def test_summary_says_how_the_file_was_read():
    x, y = make_table(columns=2)
    write_table("d.csv", ["a", "b", "won"], *x.T, np.array(["no", "yes"])[y])
    text = run("--data d.csv").stdout
    a, b, c = theta_of(model("d.model.json"))
    for part in ["300 rows, 2 features", "won: the positive class is yes", "converged", "repay"]:
        assert part in text
    assert f"b = {-c / b:.6g} {'-' if a / b > 0 else '+'} {abs(a / b):.6g} * a" in text


def test_many_coefficients_are_shortened():
    run("generate --rows 2000 --cols 200 --kind independent --out d.bin")
    text = run("--data d.bin").stdout
    assert "largest of 200 features" in text and text.count("\n") < 45


def test_default_model_name_and_standard_input():
    Path("t8.csv.gz").write_bytes(gzip.compress(T8.encode()))
    done = run("--data t8.csv.gz --quiet")
    assert done.stdout == done.stderr == ""
    run("--data -", input=T8)
    assert theta_of(model("t8.model.json")) == approx([2 * math.log(3), -math.log(3)])
    assert theta_of(model("stdin.model.json")) == theta_of(model("t8.model.json"))


def test_gd_takes_textbook_steps_and_prints_its_loss():
    x, y = make_table()
    done = run(f"{FIT} --solver gd --lr 0.5 --init ones --iters 40")
    u, theta = np.column_stack([x, np.ones(300)]), np.ones(4)
    for _ in range(40):
        theta -= 0.5 * u.T @ (1 / (1 + np.exp(-u @ theta)) - y) / 300
    assert theta_of(model()) == approx(theta, rel=1e-9)
    assert "steps_done" in done.stdout
    steps = [line.split() for line in done.stderr.splitlines()]
    assert len(steps) > 1 and steps[-1][1] == "40"
    assert float(steps[-1][3]) == approx(log_loss(model(), x, y))


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("--iters 1", "iteration_limit"),
        ("--tol 1e-300", "precision_limit"),
        ("--solver gd --lr 500 --iters 9", "diverged"),
    ],
)
def test_a_fit_short_of_the_optimum_exits_3_with_its_model(options, status):
    make_table()
    assert result(f"{FIT} {options}", 3)["status"] == model()["status"] == status


def test_separation_is_explained_in_one_line():
    write("d.csv", "x,y\n-2,0\n-1,0\n1,1\n2,1\n")
    done = run(FIT)
    (line,) = [line for line in (done.stdout + done.stderr).splitlines() if "separable" in line]
    assert "C = 1" in line and "by x" in line
    for no_penalty in "--l2 0", "--l1 0":
        fit = result(f"{FIT} {no_penalty}", 3)
        assert fit["status"] == "separated"
        assert fit["separation"] == {"kind": "complete", "columns": ["x"]}


def test_inference_matches_the_inverse_hessian():
    x, y = make_table()
    write_table("d.csv", ["a", "b", "c", "twice_a", "y"], *x.T, 2 * x[:, 0], y)
    fit = result(f"{FIT} --summary")
    errors = np.sqrt(np.diag(np.linalg.inv(newton(x, y)[1])))
    assert model()["standard_errors"][0] == approx([*errors[:3], 0], rel=1e-5)
    assert fit["aliased"] == ["twice_a"]
    assert fit["inference"]["aic"] == approx(600 * fit["log_loss"] + 8)
    assert "Pr(>|z|)" in run(f"{FIT} --summary").stdout
    assert "do not apply to a penalised fit" in run(f"{FIT} --summary --C 1").stdout


def test_class_weights_go_by_label():
    x, y = make_table()
    write_table("d.csv", [*"abc", "y"], *x.T, np.array(["<=50K", ">50K"])[y])
    run(f"{FIT} --class-weight '<=50K=3'")
    assert theta_of(model()) == approx(newton(x, y, weights=3 - 2 * y)[0], abs=1e-6)
    run(f"{FIT} --class-weight balanced")
    assert theta_of(model()) == approx(newton(x, y, weights=1 / np.bincount(y)[y])[0], abs=1e-6)
    assert 'no class "rich"' in error(f"{FIT} --class-weight rich=2", 2)


def test_init_is_matched_by_name():
    x, y = make_table()
    run("--data d.csv --model first.json")
    a, _, c, intercept = theta_of(model("first.json"))
    write_table("d.csv", ["c", "new", "a", "y"], x[:, 2], x[:, 1], x[:, 0], y)
    done = run(f"{FIT} --init first.json --positive 0 --solver gd --iters 0")
    assert theta_of(model()) == approx([-c, 0, -a, -intercept])
    assert "has 2 of the data's 3 features" in done.stdout
    make_table(classes=3)
    assert "its classes are 0, 1" in error(f"{FIT} --init first.json")


def test_cv_chooses_the_least_held_out_loss():
    make_table(rows=120, columns=8)
    fit = result(f"{FIT} --cv 4 --cv-values 0.001,1,1000")
    path = fit["cv"]["path"]
    assert [point["C"] for point in path] == [0.001, 1, 1000]
    assert fit["cv"]["best_C"] == min(path, key=lambda point: np.mean(point["log_loss"]))["C"]
    assert fit["l2"] == approx(1 / (120 * fit["cv"]["best_C"]))


def test_valid_scores_held_out_rows():
    make_table(classes=3)
    x, y = make_table("v.csv", classes=3, seed=1)
    assert result(f"{FIT} --valid v.csv")["valid"]["log_loss"] == approx(log_loss(model(), x, y))
    assert "Confusion matrix" in run(f"{FIT} --valid v.csv").stdout


def test_a_bad_validation_file_is_found_before_the_fit():
    make_table()
    make_table("v.csv", columns=2)
    assert "v.csv" in error(f"{FIT} --valid v.csv {ENDLESS}")


@pytest.mark.parametrize("value", [np.inf, 1e200])
def test_a_bad_value_is_located(value):
    x, y = make_table()
    x[41, 1] = value
    np.save("x.npy", x)
    np.save("y.npy", y)
    message = error("--data x.npy --labels y.npy")
    assert "x.npy" in message and "row 42" in message and "c2" in message


def test_names_cannot_steer_the_terminal():
    write("d.csv", T8.replace("x,", "\x1b[2Jx,"))
    for options in ["", "--summary", "--json"]:
        done = run(f"{FIT} {options}")
        assert "\x1b" not in done.stdout + done.stderr
    assert "\x1b" not in error(f"{FIT} --label other")


def test_progress_bar_shows_only_on_a_terminal():
    make_table()
    reader, terminal = pty.openpty()
    words = command(f"{FIT} {ENDLESS.replace('--quiet', '')}")
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        try:
            while b"%  iteration" not in shown:
                shown += os.read(reader, 4096)
        finally:
            process.kill()
            os.close(reader)
    assert b"\r[" in shown
    assert run(FIT).stderr == ""


def test_a_nan_at_the_end_of_a_large_npy_is_filled_in():
    random = np.random.default_rng(0)
    x = random.standard_normal((300_000, 4))
    np.save("y.npy", x[:, 0] > random.logistic(size=len(x)))
    x[-1, 0] = x[:-1, 0].mean()
    np.save("whole.npy", x)
    x[-1, 0] = np.nan
    np.save("gap.npy", x)
    whole, gap = (result(f"--data {name}.npy --labels y.npy") for name in ["whole", "gap"])
    assert gap["objective"] == pytest.approx(whole["objective"], rel=1e-12)
