"""Two processes under real launchers. ranks_job.py has the checks."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

JOB = str(Path(__file__).with_name("ranks_job.py"))

# On this machine alone: shared memory between the ranks, and loopback for the launcher.
LOCAL = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "GLOO_SOCKET_IFNAME": "lo",
}


@pytest.fixture(params=["mpi", "torch"])
def launch(request):
    if request.param == "mpi":
        if not (find_spec("mpi4py") and shutil.which("mpirun")):
            pytest.skip("needs mpi4py and Open MPI")
        words = ["mpirun", "--oversubscribe", "--allow-run-as-root", "-n", "2", sys.executable]
    else:
        if not find_spec("torch"):
            pytest.skip("needs PyTorch")
        words = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
        words += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
        words += ["--local-addr", "127.0.0.1"]

    def run(*more):
        command = [*words, JOB, request.param, *more]
        return subprocess.run(
            command, env=os.environ | LOCAL, capture_output=True, text=True, timeout=100
        )

    return run


def test_fits_and_faults_are_the_same_on_every_rank(launch):
    done = launch()
    assert done.returncode == 0 and done.stdout.count("passed") == 2, done.stderr


def test_a_dead_process_ends_the_job(launch):
    done = launch("die")
    assert done.returncode != 0 and "passed" not in done.stdout
    assert "code:    9" in done.stderr or "exitcode  : 9" in done.stderr
