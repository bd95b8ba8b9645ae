"""Runs the Python in the README and the docs."""

import re
from pathlib import Path

import duckdb
import lrgpu
import numpy as np
import onnxruntime
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# A block of code, and the output that the page shows right after it, if any.
BLOCK = re.compile(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
# Other tests cover what needs a GPU or several processes.
NEEDS_MORE = re.compile(r'"cuda"|mpi4py|lrgpu\.dask')


def run_page(page, names, capsys):
    blocks = BLOCK.findall((ROOT / page).read_text())
    assert blocks
    for code, output in blocks:
        if not NEEDS_MORE.search(code):
            capsys.readouterr()
            exec(code, dict(names))
            if output:
                assert capsys.readouterr().out.split() == output.split()


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_block_is_python(page):
    for code, _ in BLOCK.findall(page.read_text()):
        compile(code, page.name, "exec")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", ["README.md", "docs/examples.md"])
def test_whole_programs_print_what_the_page_shows(page, capsys):
    run_page(page, {}, capsys)


def test_the_python_page(problem, people, lr_gpu, capsys):
    X, y = problem()
    lr_gpu("--data", "people.csv", "--model", "titanic.model.json")
    people.to_csv("passengers.csv", index=False)
    names = {"X": X, "y": y, "X_new": X, "frame": pd.DataFrame(X), "numpy": np, "pandas": pd}
    names |= {"lrgpu": lrgpu, "LogisticRegression": lrgpu.LogisticRegression}
    names |= {"X_valid": X, "y_valid": y}
    run_page("docs/python.md", names, capsys)


def test_the_tables_page(people, capsys):
    frame = people.dropna().rename(columns={"debt": "distance", "town": "zone", "floor": "day"})
    frame = frame.assign(late=frame.age > 4, customer=frame.index % 40)
    run_page("docs/tables.md", {"lrgpu": lrgpu, "frame": frame, "new_frame": frame}, capsys)


def test_the_inference_page(problem, capsys):
    X, y = problem()
    w, school = np.linspace(0.5, 2, len(y)), np.arange(len(y)) % 30
    frame = pd.DataFrame(X, columns=list("abcde")).assign(w=w, school=school, smokes=y)
    names = {"lrgpu": lrgpu, "numpy": np, "frame": frame, "X": X, "y": y, "w": w, "school": school}
    run_page("docs/inference.md", names, capsys)


def test_the_formats_page(problem, capsys):
    X, y = problem()
    loans = pd.DataFrame(X, columns=list("abcde"))
    model = lrgpu.LogisticRegression().fit(loans, y)
    model.export("m.onnx")
    model.export("m.sql", format="sql")
    names = {"X": X, "loans": loans.assign(id=loans.index), "Path": Path}
    run_page("docs/formats.md", names | {"duckdb": duckdb, "onnxruntime": onnxruntime}, capsys)
