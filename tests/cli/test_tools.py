"""generate, convert, verify, bench and export."""

from pathlib import Path

import numpy as np
import pytest
from cli_support import T8, make_table, model, predictions, result, run, write, write_table
from pytest import approx


@pytest.mark.parametrize("kind", ["table-raw", "near-twins"])
def test_every_format_holds_the_same_rows(kind):
    objectives = []
    for ending in ["npy", "csv", "bin", "svm"]:
        run(f"generate --kind {kind} --rows 3e3 --cols 14 --classes 3 --seed 5 --out d.{ending}")
        objectives.append(result(f"--data d.{ending} --C 1")["objective"])
    matrix = np.load("d.npy")
    assert matrix.shape == (3000, 15) and set(matrix[:, -1]) == {0, 1, 2}
    text = np.loadtxt("d.csv", delimiter=",", skiprows=1, dtype=matrix.dtype)
    np.testing.assert_array_equal(text, matrix)
    assert objectives == approx([objectives[0]] * 4, rel=1e-7)


@pytest.mark.parametrize("out", ["d.bin", "d.svm"])
def test_generated_files_depend_on_the_seed_alone(out):
    def generate(options):
        run(f"generate --kind clicks --rows 30000 --out {out} {options}")
        return Path(out).read_bytes()

    assert generate("--threads 1") == generate("--threads 3") != generate("--seed 1")


def test_convert_keeps_names_labels_and_accuracy():
    x, y = make_table()
    colours = np.array(["red", "green", "blue"])[np.arange(300) % 3]
    labels = np.array(["no", "yes"])[y]
    write_table("d.csv", ["won", "time", "b", "colour"], labels, 1.7e9 + x[:, 0], x[:, 1], colours)
    run("convert --data d.csv --label won --out d.bin")
    run("--data d.csv --label won --model text.json")
    run("--data d.bin --model m.json")
    for key in ["classes", "features", "coefficients", "intercepts"]:
        assert model()[key] == model("text.json")[key]
    expected = predictions("--model text.json --data d.csv")
    assert predictions("--model m.json --data d.csv") == expected
    assert predictions("--model text.json --data d.bin") == expected


@pytest.mark.parametrize("data", ["--cols 30", "--cols 9 --classes 3", "--kind clicks --cols 200"])
def test_verify_passes_every_back_end(data):
    run(f"generate --rows 3000 {data} --out d.bin")
    checked = result("verify --data d.bin --C 1")
    assert checked["passed"]
    assert [backend["name"] for backend in checked["backends"]][:2] == ["reference", "cpu"]


def test_verify_fails_past_the_tolerance():
    run("generate --rows 3000 --cols 30 --out d.bin")
    text = run("verify --data d.bin --device cpu --tolerance 1e-30", 1).stdout
    assert "FAILED" in text and "gpu" not in text


def test_bench_times_each_back_end():
    make_table()
    reference, cpu = result("bench --data d.csv --device cpu")["backends"]
    assert (reference["name"], reference["speed_up"], cpu["name"]) == ("reference", 1, "cpu")
    assert cpu["objective"] == approx(reference["objective"])
    assert cpu["gb_per_second"] == approx(300 * 3 * 8 / cpu["step_seconds"] / 1e9)
    text = run("bench --data d.csv").stdout
    assert all(part in text for part in ["GB/s", "gpu cublas", "gpu single-pass"])


def test_export_picks_the_format():
    write("d.csv", T8)
    run("--data d.csv --model m.json")
    run("export --model m.json --out m.onnx")
    assert b"LinearClassifier" in Path("m.onnx").read_bytes()
    run("export --model m.json --format liblinear --out m.txt")
    assert Path("m.txt").read_text().startswith("solver_type")
