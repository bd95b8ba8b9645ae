import os
import shutil
import subprocess
import sysconfig

import numpy as np
import pytest


@pytest.fixture
def problem():
    """Makes seeded rows whose classes overlap."""

    def make(rows=300, columns=5, classes=2, dtype=np.float64, seed=0):
        random = np.random.default_rng(seed)
        X = random.standard_normal((rows, columns))
        scores = X @ random.standard_normal((columns, classes)) * (2 / columns) ** 0.5
        y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
        return X.astype(dtype), y

    return make


@pytest.fixture
def lr_gpu(tmp_path):
    """Runs, in tmp_path, the program that LR_GPU names, or the one installed with the package."""
    program = os.environ.get("LR_GPU") or shutil.which("lr_gpu", path=sysconfig.get_path("scripts"))
    assert program, "the wheel did not install lr_gpu"

    def run(*arguments):
        done = subprocess.run(
            [program, *map(str, arguments)], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def people(tmp_path):
    """A table with text columns and missing values, also saved as people.csv."""
    import pandas as pd

    random = np.random.default_rng(1)
    rows = 400
    table = pd.DataFrame(
        {
            "age": random.uniform(1, 8, rows),
            "town": random.choice(["Ayr", "Ely, east", "#Rye", None], rows),
            "debt": random.standard_normal(rows),
            "floor": random.choice([1, 2, 3], rows),
        }
    )
    odds = 0.4 * table.age - 2 + table.debt + (table.town == "Ayr")
    table["paid"] = np.where(random.logistic(size=rows) < odds, "yes", "no")
    table.loc[::17, "age"] = np.nan
    table.to_csv(tmp_path / "people.csv", index=False)
    return table
