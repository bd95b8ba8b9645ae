"""Threads, signals, devices and the installed package."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lrgpu
import numpy as np
import pytest
from lrgpu import _native, _training
from numpy.testing import assert_array_equal


def test_ctrl_c_from_another_thread_stops_a_long_fit(problem, request):
    """The other thread runs only if the fit has released the GIL, and the fit would take hours."""
    X, y = problem(50_000, 50)
    # A background job inherits SIGINT as ignored, and Python then installs no handler.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        lrgpu.fit_path(X, y, np.logspace(-2, 4, 100_000), l1_ratio=0.5, device="reference")


def test_fits_in_several_threads_give_the_same_bits(problem):
    X, y = problem(30_000, 20, dtype=np.float32)
    with ThreadPoolExecutor(3) as pool:
        fits = list(pool.map(lambda _: lrgpu.LogisticRegression().fit(X, y).coef_, range(3)))
    assert_array_equal(fits, [fits[0]] * 3)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_fits_after_its_parent_has(problem):
    X, y = problem(30_000, 20, dtype=np.float32)
    parent = lrgpu.LogisticRegression().fit(X, y)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        child = pool.apply_async(lrgpu.LogisticRegression().fit, (X, y)).get(timeout=60)
    assert_array_equal(child.coef_, parent.coef_)


def test_without_a_gpu_only_asking_for_one_fails():
    script = """
import lrgpu
print(lrgpu.LogisticRegression().fit([[0], [1]], [0, 1]).fit_info_["device"])
lrgpu.LogisticRegression(device="gpu").fit([[0], [1]], [0, 1])
"""
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [sys.executable, "-c", script], env=hidden, capture_output=True, text=True
    )
    assert done.stdout == "cpu\n"
    assert "RuntimeError: no GPU can be used" in done.stderr


def test_falling_back_to_the_cpu_says_why_where_there_is_a_gpu(problem, monkeypatch):
    def train_without_gpu(*arguments, train=_native.train):
        model, info = train(*arguments)
        return model, info | {"why_no_gpu": "GPU 0 is nearly full"}

    monkeypatch.setattr(_native, "train", train_without_gpu)
    monkeypatch.setattr(_training, "_has_gpu_driver", lambda: True)
    with pytest.warns(RuntimeWarning, match="^lrgpu fitted on the CPU: GPU 0 is nearly full.$"):
        lrgpu.LogisticRegression().fit(*problem())
    monkeypatch.setattr(_training, "_has_gpu_driver", lambda: False)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        lrgpu.LogisticRegression().fit(*problem())


def test_a_copy_that_cannot_fit_is_refused():
    X = np.broadcast_to(np.int64(1), (10**9, 10**4))
    with pytest.raises(MemoryError, match="converting X from int64 needs 80 TB"):
        lrgpu.LogisticRegression().fit(X, [0, 1])


@pytest.mark.skipif("LR_GPU" in os.environ, reason="this is a build folder, not the wheel")
def test_the_wheel_brings_its_libraries_and_stubs(lr_gpu):
    package = Path(lrgpu.__file__).parent
    assert (package / "py.typed").exists() and (package / "_native.pyi").exists()
    assert lrgpu.__version__ in lr_gpu("--version")
    for binary in (_native.__file__, Path(sys.prefix, "bin", "lr_gpu")):
        listing = subprocess.run(["ldd", binary], capture_output=True, text=True, check=True).stdout
        needed = [line.split() for line in listing.splitlines() if "=>" in line]
        outside = {name.split(".")[0] for name, _, path, *_ in needed if "lrgpu/libs" not in path}
        assert outside <= {"libc", "libm", "libdl", "librt", "libpthread", "libgcc_s", "libstdc++"}
        # Under its usual name, our TBB would also serve every package that is imported later.
        assert all("-lrgpu" in name for name, _, path, *_ in needed if "lrgpu/libs" in path)
    assert "Apache License" in (package / "licenses/libtbb.txt").read_text()
