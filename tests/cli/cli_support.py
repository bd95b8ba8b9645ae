"""Runs the program, makes data for it, and computes answers without it."""

import csv
import json
import os
import shlex
import subprocess
import time
from pathlib import Path

import numpy as np

PROGRAM = Path(os.environ.get("LR_GPU", Path(__file__).parents[2] / "build/lr_gpu")).resolve()
TIMEOUT = 120

# A 2 x 2 table with counts 3, 1, 1, 3: the slope is 2 ln 3 and the intercept -ln 3.
T8 = "x,y\n0,0\n0,0\n0,0\n0,1\n1,0\n1,1\n1,1\n1,1\n"
# A fit that runs until something stops it, and writes a checkpoint as soon as it is under way.
ENDLESS = "--solver gd --iters 2000000000 --checkpoint-every 0.05 --device cpu --threads 1 --quiet"


def command(line, launcher=()):
    return [*launcher, str(PROGRAM), *shlex.split(line)]


def run(line, code=0, launcher=(), env=None, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    environment = os.environ | (env or {})
    done = subprocess.run(command(line, launcher), timeout=TIMEOUT, env=environment, **options)
    assert done.returncode == code, done.stderr
    # A sanitizer's exit code is also 1.
    assert "Sanitizer" not in (done.stderr or "") and "runtime error" not in (done.stderr or "")
    return done


def result(line, code=0, **options):
    return json.loads(run(f"{line} --json", code, **options).stdout)


def error(line, code=1, **options):
    done = run(line, code, **options)
    assert not done.stdout
    return done.stderr


def predictions(line, **options):
    return list(csv.reader(run(f"predict {line}", **options).stdout.splitlines(keepends=True)))


def model(path="m.json"):
    return json.loads(Path(path).read_text())


def write(path, text):
    Path(path).write_text(text)


def write_table(path, header, *columns):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([header, *zip(*columns, strict=True)])


def make_table(path="d.csv", rows=300, columns=3, classes=2, seed=0):
    """Writes columns a, b, ... and the label y, and returns them."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, columns))
    scores = x @ np.random.default_rng(99).standard_normal((columns, classes))
    y = np.argmax(scores + random.gumbel(size=scores.shape), axis=1)
    write_table(path, [*"abcdefgh"[:columns], "y"], *x.T, y)
    return x, y


def probabilities(saved, x):
    z = x @ np.array(saved["coefficients"]).T + saved["intercepts"]
    if z.shape[1] == 1:
        z = np.column_stack([np.zeros(len(z)), z])
    p = np.exp(z - z.max(axis=1, keepdims=True))
    return p / p.sum(axis=1, keepdims=True)


def log_loss(saved, x, y):
    return -np.log(probabilities(saved, x)[np.arange(len(y)), y]).mean()


def newton(x, y, l2=0.0, weights=1.0):
    """The two-class optimum with the intercept last, and the Hessian of the summed loss."""
    u = np.column_stack([x, np.ones(len(x))])
    weights = weights * np.ones(len(x))
    ridge = np.diag([l2 * weights.sum()] * x.shape[1] + [0])
    theta = np.zeros(u.shape[1])
    for _ in range(30):
        p = 1 / (1 + np.exp(-u @ theta))
        hessian = (u.T * weights * p * (1 - p)) @ u + ridge
        theta -= np.linalg.solve(hessian, u.T @ (weights * (p - y)) + ridge @ theta)
    return theta, hessian


def theta_of(saved):
    return [*saved["coefficients"][0], saved["intercepts"][0]]


def wait_for(path, process):
    wait_until(Path(path).exists, process)


def wait_until(holds, process):
    deadline = time.monotonic() + TIMEOUT
    while not holds():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def finish(process):
    _, stderr = process.communicate(timeout=TIMEOUT)
    return process.returncode, stderr
