"""Streamed fits, and fits on several ranks under a real mpirun, against the fit in memory."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cli_support import (
    ENDLESS,
    PROGRAM,
    T8,
    command,
    error,
    finish,
    make_table,
    model,
    result,
    run,
    wait_for,
    write,
    write_table,
)
from pytest import approx

PLUGINS = [PROGRAM.parent / "lr_gpu_mpi.so", *PROGRAM.parents[1].glob("lib*/lrgpu/lr_gpu_mpi.so")]
needs_mpi = pytest.mark.skipif(
    not (shutil.which("mpirun") and any(path.exists() for path in PLUGINS)),
    reason="needs Open MPI's mpirun, and a build with MPI",
)

PROBLEMS = {
    "dense": ("--rows 60000 --cols 30", "--C 1"),
    "sparse": ("--rows 30000 --kind clicks --cols 6000", "--C 0.05"),
    "softmax": ("--rows 40000 --kind correlated --cols 20 --classes 4", "--C 1"),
    "l1": ("--rows 60000 --kind table-scaled --cols 30", "--l1 0.005"),
}


def mpirun(ranks):
    """On this machine alone: shared memory between the ranks, and loopback for the launcher."""
    settings = {
        "pml": "ob1",
        "btl": "self,vader",
        "btl_vader_single_copy_mechanism": "none",
        "oob_tcp_if_include": "lo",
        "mpi_yield_when_idle": "1",
        "odls_base_sigkill_timeout": "0",
    }
    words = ["mpirun", "--oversubscribe", "--allow-run-as-root", "--bind-to", "none"]
    words += [word for pair in settings.items() for word in ("--mca", *pair)]
    # Open MPI never frees some of its memory.
    return [*words, "-x", "ASAN_OPTIONS=detect_leaks=0", "-n", str(ranks)]


def ranks_of(launcher):
    lists = Path(f"/proc/{launcher.pid}/task").glob("*/children")
    return sorted(int(pid) for path in lists for pid in path.read_text().split())


@pytest.fixture(scope="module", params=PROBLEMS)
def problem(request, tmp_path_factory):
    data, penalty = PROBLEMS[request.param]
    path = tmp_path_factory.mktemp("problem") / "d.bin"
    run(f"generate {data} --out {path}")
    line = f"--data {path} {penalty} --device cpu"
    return line, result(f"{line} --model {path}.json")


def assert_same_fit(fit, in_memory):
    assert (fit["status"], fit["rows"]) == ("converged", in_memory["rows"])
    assert fit["objective"] == approx(in_memory["objective"], rel=1e-7)
    assert fit["passes"] <= in_memory["passes"] + 2


def test_streamed(problem):
    line, in_memory = problem
    fit = result(f"{line} --memory-limit 3M")
    assert fit["streamed"] and not in_memory["streamed"]
    assert_same_fit(fit, in_memory)


@pytest.mark.parametrize("ending", ["npy", "csv"])
def test_other_formats_stream_too(ending):
    run(f"generate --rows 40000 --cols 30 --out d.{ending}")
    fit = result(f"--data d.{ending} --C 1 --memory-limit 3M")
    assert fit["streamed"]
    assert_same_fit(fit, result(f"--data d.{ending} --C 1"))


@needs_mpi
@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_ranks(problem, ranks):
    line, in_memory = problem
    fit = result(line, launcher=mpirun(ranks))
    assert fit["ranks"] == ranks
    assert_same_fit(fit, in_memory)


@needs_mpi
def test_ranks_stream_and_repeat_their_bits():
    run("generate --rows 60000 --cols 30 --out d.bin")
    line = "--data d.bin --C 1 --memory-limit 2M"
    fit = result(f"{line} --model m.json", launcher=mpirun(3))
    run(f"{line} --model again.json --threads 2", launcher=mpirun(3))
    assert fit["streamed"] and model() == model("again.json")
    assert_same_fit(fit, result("--data d.bin --C 1"))


@needs_mpi
def test_a_rank_with_no_rows():
    write("d.csv", "x,y\n0,0\n1,1\n")
    run("convert --data d.csv --out d.bin")
    for line in ["--data d.csv --C 1", "--data d.bin --C 1 --report r.html"]:
        assert_same_fit(result(line, launcher=mpirun(3)), result(line))


@needs_mpi
def test_shards_that_each_hold_one_class():
    x, y = make_table(classes=3)
    for k in range(3):
        own = x[y == k]
        colours = [["red", "green", "blue", "NA"][(k + i % 2)] for i in range(len(own))]
        first = np.where(np.arange(len(own)) == k, "", own[:, 0].astype(str))
        write_table(f"{k}.csv", ["a", "b", "colour", "y"], first, own[:, 1], colours, y[y == k])
    line = "--data 0.csv 1.csv 2.csv --C 1 --standardize"
    fit = result(f"{line} --model m.json --report r.html", launcher=mpirun(3))
    assert_same_fit(fit, result(f"{line} --model one.json"))
    assert model()["features"] == model("one.json")["features"]
    assert "<dd>300</dd>" in Path("r.html").read_text()


@needs_mpi
def test_a_fault_on_every_rank_is_printed_once():
    assert error("--data d.csv --l2 x", 2, launcher=mpirun(3)).count("lr_gpu: error") == 1


@needs_mpi
def test_a_bad_row_on_one_rank_ends_all():
    x, y = make_table()
    x[250, 1] = np.inf
    np.save("d.npy", np.column_stack([x, y]))
    write("m.json", "earlier")
    message = error("--data d.npy --model m.json", launcher=mpirun(3))
    assert "d.npy" in message and "row 251" in message and "c2" in message
    assert Path("m.json").read_text() == "earlier"


@needs_mpi
@pytest.mark.parametrize("fault", ["dead rank", "cut file", "interrupt"])
def test_a_fault_in_mid_run_ends_every_rank(start, fault):
    run("generate --rows 20000 --cols 20 --out d.bin")
    write("m.json", "earlier")
    launcher = start(command(f"--data d.bin --model m.json {ENDLESS}", mpirun(2)))
    wait_for("m.json.checkpoint", launcher)
    if fault == "cut file":
        os.truncate("d.bin", 100_000)
    else:
        os.kill(ranks_of(launcher)[1], signal.SIGKILL if fault == "dead rank" else signal.SIGTERM)
    code, stderr = finish(launcher)
    if fault == "interrupt":
        assert (code, model("m.json.checkpoint")["status"]) == (130, "interrupted")
    else:
        assert code != 0 and ("signal 9" if fault == "dead rank" else "cut short") in stderr
    assert Path("m.json").read_text() == "earlier"


@pytest.mark.parametrize(
    "variables",
    [
        "OMPI_COMM_WORLD_SIZE=4",
        "PMI_SIZE=4",
        "SLURM_STEP_NUM_TASKS=4 PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.7.0",
        "SLURM_STEP_NUM_TASKS=1 PMIX_RANK=1 PMIX_NAMESPACE=prterun-host-7@1",
        "PMI_ID=1",
        "PALS_RANKID=1",
    ],
)
def test_without_the_plugin_one_of_several_ranks_refuses(variables):
    write("d.csv", T8)
    words = [shutil.copy(PROGRAM, Path.cwd()), "--data", "d.csv"]
    environment = os.environ | dict(pair.split("=") for pair in variables.split())
    done = subprocess.run(words, env=environment, capture_output=True, text=True)
    assert done.returncode == 1 and re.search("one of (4|several) ranks", done.stderr)
    assert not Path("d.model.json").exists()
    subprocess.run(words, env=environment | {"LRGPU_NO_MPI": "1"}, capture_output=True, check=True)


@needs_mpi
def test_a_launcher_that_gives_no_size():
    write("d.csv", T8)
    launcher = [*mpirun(2), "env", "-u", "OMPI_COMM_WORLD_SIZE", "-u", "OMPI_COMM_WORLD_RANK"]
    assert result("--data d.csv", launcher=launcher)["ranks"] == 2


def test_a_slurm_step_without_pmix_gives_help_and_a_remedy():
    step = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"}
    assert "Commands:" in run("--help", env=step).stdout
    assert run("--help", env=step | {"SLURM_PROCID": "1"}).stdout == ""
    assert "srun --mpi=pmix. To run separate copies" in error("--data d.csv", env=step)
