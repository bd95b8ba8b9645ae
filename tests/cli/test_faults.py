"""Each fault is caused for real, and must leave the earlier model as it was."""

import os
import resource
import signal
from pathlib import Path

import pytest
from cli_support import ENDLESS, command, error, finish, model, result, run, wait_for, write

FIT = "--data d.bin --model m.json"
CHECKPOINT = "m.json.checkpoint"


@pytest.fixture(autouse=True)
def data_and_earlier_model(own_folder):
    run("generate --rows 40000 --cols 20 --kind narrow --out d.bin")
    write("m.json", "earlier")


def assert_intact():
    assert Path("m.json").read_text() == "earlier"
    assert set(os.listdir()) <= {"d.bin", "m.json", CHECKPOINT}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_saves_the_best_model(start, number):
    process = start(command(f"{FIT} {ENDLESS}"))
    wait_for(CHECKPOINT, process)
    process.send_signal(number)
    code, stderr = finish(process)
    assert (code, model()["status"]) == (130, "interrupted") and "--init m.json" in stderr
    assert not Path(CHECKPOINT).exists()
    reached = result("evaluate --data d.bin --model m.json")["log_loss"]
    resumed = result(f"{FIT} --init m.json --solver gd --iters 1")
    assert resumed["history"][0]["objective"] == pytest.approx(reached) and reached < 0.693


def test_an_interrupt_while_reading_writes_nothing(start):
    os.mkfifo("pipe")
    process = start(command("--data pipe --model m.json"))
    with open("pipe", "w"):
        process.send_signal(signal.SIGINT)
        assert finish(process)[0] == 130
    os.remove("pipe")
    assert_intact()


def test_a_killed_run_resumes_from_its_checkpoint(start):
    process = start(command(f"{FIT} {ENDLESS}"))
    wait_for(CHECKPOINT, process)
    process.kill()
    finish(process)
    assert Path("m.json").read_text() == "earlier"
    assert model(CHECKPOINT)["status"] == "interrupted"
    resumed = result(f"{FIT} --init {CHECKPOINT}")
    assert resumed["status"] == "converged" and resumed["history"][0]["objective"] < 0.693
    assert not Path(CHECKPOINT).exists()


@pytest.mark.parametrize("limit", ["", "--memory-limit 1M"], ids=["mapped", "streamed"])
def test_a_file_cut_short_in_mid_run(start, limit):
    process = start(command(f"{FIT} {ENDLESS} {limit}"))
    wait_for(CHECKPOINT, process)
    os.truncate("d.bin", 100_000)
    code, stderr = finish(process)
    assert code == 1 and "d.bin" in stderr and "cut short" in stderr
    assert_intact()


@pytest.mark.parametrize(
    "line",
    [FIT, f"{FIT} {ENDLESS}", f"{FIT} --report r.html", "generate --rows 1000 --out d.bin"],
    ids=["model", "checkpoint", "report", "data"],
)
def test_no_room_for_a_file(line):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    size = os.path.getsize("d.bin")
    assert "File too large" in error(line, preexec_fn=limit_file_size)
    assert_intact()
    assert os.path.getsize("d.bin") == size


def test_a_full_device():
    assert "No space left" in error(f"{FIT} --report /dev/full")
    assert_intact()
    run(FIT)
    with open("/dev/full", "w") as full:
        for name in ["predict", "evaluate"]:
            assert "No space left" in error(f"{name} {FIT}", stdout=full)


def test_a_long_fit_outlives_a_late_fault():
    message = error(f"{FIT} --valid - --checkpoint-every 0", input="not,the\nright,columns\n")
    assert f"kept in {CHECKPOINT}" in message and model(CHECKPOINT)["status"] == "converged"
    assert_intact()
