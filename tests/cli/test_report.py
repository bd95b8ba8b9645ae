import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
from cli_support import make_table, model, run, write_table

ALWAYS = ["Loss curve", "ROC curve", "Calibration"]


class Page(HTMLParser):
    def __init__(self, options):
        super().__init__()
        self.tags, self.figures, self.text = set(), {}, ""
        run(f"{options} --model m.json --report r.html")
        self.html = Path("r.html").read_text()
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        assert not {"src", "href"} & attributes.keys()
        if "aria-label" in attributes:
            self.paths = self.figures[attributes["aria-label"]] = {}
        if tag == "path":
            assert not re.search("nan|inf", attributes["d"])
            pairs = re.findall(r"[ML](-?[\d.]+) (-?[\d.]+)", attributes["d"])
            self.paths[attributes["class"]] = np.array(pairs, dtype=float)

    def handle_data(self, data):
        self.text += data


def test_one_input_shows_the_sigmoid():
    make_table(columns=1)
    page = Page("--data d.csv")
    assert list(page.figures) == ["Data and fitted curve", *ALWAYS]
    paths = page.figures["Data and fitted curve"]
    assert len(paths["dots s0"]) + len(paths["dots s1"]) == 300
    rises = -np.diff(paths["line ink"][:, 1])
    assert np.all(rises * model()["coefficients"][0][0] >= 0) and abs(rises.sum()) > 100


def test_poly_draws_a_closed_boundary_around_the_positive_rows():
    run("generate --kind ring --rows 500 --out d.csv")
    paths = Page("--data d.csv --poly 2 --C 1").figures["Data and decision boundary"]
    ends = paths["line ink"]
    _, counts = np.unique(ends, axis=0, return_counts=True)
    assert len(ends) > 100 and np.all(counts % 2 == 0)
    low, high = ends.min(axis=0), ends.max(axis=0)
    assert np.mean(np.all((low < paths["dots s1"]) & (paths["dots s1"] < high), axis=1)) > 0.9


def test_softmax_with_cv_has_the_curve_and_the_path():
    make_table(classes=3)
    page = Page("--data d.csv --cv 3 --cv-count 5 --valid d.csv")
    assert list(page.figures) == [*ALWAYS, "Cross-validation", "Coefficient path"]
    assert len(page.figures["Cross-validation"]["dots s0"]) == 5
    assert "On the validation rows" in page.text


def test_the_page_stays_light_on_many_rows():
    run("generate --kind ring --rows 1200000 --out d.bin")
    page = Page("--data d.bin --solver gd --iters 2")
    assert len(page.html) < 100_000 and "a sample of the training rows" in page.text


def test_names_stay_text():
    x, y = make_table(columns=2)
    name, label = "<script>alert(1)</script>", '"><img src=x>&amp;'
    write_table("d.csv", [name, "b", "y"], *x.T, np.array(["no", label])[y])
    page = Page("--data d.csv --summary")
    assert not {"script", "img"} & page.tags
    assert name in page.text and label in page.text
