import os
import re
from pathlib import Path

import pytest
from cli_support import ENDLESS, T8, error, result, run, write

COMMANDS = ["train", "predict", "evaluate", "generate", "convert", "verify", "bench", "export"]


def test_help_has_every_command_with_examples():
    overview = run("--help").stdout
    for name in COMMANDS:
        assert f"\n  {name} " in overview
        assert "Examples:\n  lr_gpu " in run(f"{name} --help").stdout
    assert re.fullmatch(r"lr_gpu \d+\.\d+\.\d+\n", run("--version").stdout)


def test_the_manual_has_every_option():
    docs = Path(__file__).parents[2] / "docs"
    manual = "".join((docs / f"{page}.md").read_text() for page in ("cli", "input", "tables"))
    for name in COMMANDS:
        for option in re.findall(r"^  (?:-\w,)?(--[\w-]+)", run(f"{name} --help").stdout, re.M):
            assert re.search(rf"{option}(?![\w-])", manual), option


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "--data"),
        ("fit --data d.csv", "no command 'fit'"),
        ("train", "--data"),
        ("--data d.csv --bogus", "--bogus"),
        ("--data d.csv --l2 -1", "--l2"),
        ("--data d.csv --l2 nan", "--l2"),
        ("--data d.csv --iters 1.5", "--iters"),
        ("--data d.csv --iters 99999999999999999999", "--iters"),
        ("--data d.csv --device tpu", "auto|gpu|cpu|reference"),
        ("--data d.csv --memory-limit lots", "--memory-limit"),
        ("--data d.csv --model ''", "--model"),
        ("--data d.csv --cv 1", "--cv"),
        ("--data d.csv --C 1 --l2 1", "C"),
        ("--data d.csv --class-weight 2", "--class-weight"),
        ("--data - --valid -", "only once"),
        ("generate --rows 5 --out d.xlsx", ".bin"),
        ("generate --rows 5 --kind spirals --out d.bin", "table-raw"),
        ("generate --rows 5 --kind clicks --out d.npy", "sparse"),
        ("convert --data d.csv --out e.csv", "only .bin"),
        ("export --model m.json --out m.pmml", ".onnx"),
    ],
)
def test_bad_usage_exits_2_and_writes_nothing(line, cause):
    write("d.csv", T8)
    assert cause in error(line, 2)
    assert os.listdir() == ["d.csv"]


@pytest.mark.parametrize(
    "line",
    [
        "--data d.csv --model d.csv",
        "--data d.csv --model link.bin",
        "--data d.csv --report ./d.csv",
        "--data d.csv --init m.json --report m.json",
        "--data d.csv --model new --report ./new",
        "--data d.csv --model - --json",
        "predict --model m.json --data d.csv --out d.csv",
        "predict --model m.json --data d.csv --out m.json",
        "convert --data d.csv --out link.bin",
        "export --model m.json --format onnx --out m.json",
    ],
)
def test_an_output_never_replaces_an_input(line):
    write("d.csv", T8)
    write("m.json", "earlier")
    os.symlink("d.csv", "link.bin")
    assert "written" in error(line, 2)
    assert (Path("d.csv").read_text(), Path("m.json").read_text()) == (T8, "earlier")


@pytest.mark.parametrize("output", ["--model absent/m.json", "--report absent/r.html", "--model ."])
def test_an_unwritable_output_is_found_before_the_fit(output):
    write("d.csv", T8)
    assert "cannot" in error(f"--data d.csv {output} {ENDLESS}")


@pytest.mark.parametrize("text", ["", "x,y\n1,1\n2,1\n", "x,y\n1,0\n2,1,3\n"])
def test_bad_input_exits_1_and_keeps_the_earlier_model(text):
    write("d.csv", text)
    write("m.json", "earlier")
    assert error("--data d.csv --model m.json --json").startswith("lr_gpu: error: ")
    assert Path("m.json").read_text() == "earlier"


def test_asking_for_a_gpu_that_is_not_there_is_an_error():
    write("d.csv", T8)
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    assert re.search("GPU|CUDA|driver", error("--data d.csv --device gpu", env=hidden))
    assert result("--data d.csv", env=hidden)["device"] == "cpu"
