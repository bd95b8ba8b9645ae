"""LogisticRegressionCV beside scikit-learn's."""

import warnings

import lrgpu
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.model_selection import GroupKFold, ShuffleSplit, TimeSeriesSplit

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

BOOTSTRAP = [(np.arange(300) ** 2 % 300, np.arange(100)), (np.arange(200), np.arange(150, 300))]


def assert_same(ours, theirs, name):
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs), name
        ours, theirs = list(ours.values()), list(theirs.values())
    assert np.shape(ours) == np.shape(theirs), name
    assert_allclose(np.array(ours, float), np.array(theirs, float), atol=1e-5, err_msg=name)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"scoring": "neg_log_loss", "use_legacy_attributes": False, "fit_intercept": False},
        {"scoring": "neg_brier_score", "refit": False},
        {"scoring": "neg_log_loss", "class_weight": "balanced"},
        {"l1_ratios": (0.2, 0.9), "solver": "saga", "Cs": [0.1, 1]},
        {"l1_ratios": (0.2, 0.9), "solver": "saga", "Cs": [0.1, 1], "use_legacy_attributes": False},
        {"cv": ShuffleSplit(3, train_size=0.5, test_size=0.3, random_state=0)},
        {"cv": TimeSeriesSplit(2), "scoring": "neg_log_loss"},
        {"cv": BOOTSTRAP},
        {"Cs": [1, np.inf, 0.01]},
    ],
    ids=lambda parameters: ",".join(parameters),
)
def test_every_attribute_is_scikit_learns(problem, classes, parameters):
    X, y = problem(classes=classes)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    parameters = {"Cs": [3, 0.003, 0.1], "cv": 3, "solver": "newton-cg", **parameters}
    ours = lrgpu.LogisticRegressionCV(**parameters).fit(X, y, weights)
    theirs = linear_model.LogisticRegressionCV(**parameters, tol=1e-9, max_iter=9999)
    theirs.fit(X, y, weights)
    for name in [
        "Cs_",
        "scores_",
        "coefs_paths_",
        "C_",
        "l1_ratio_",
        "l1_ratios_",
        "coef_",
        "intercept_",
    ]:
        assert_same(getattr(ours, name), getattr(theirs, name), name)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-6)


def test_the_defaults_warn_as_in_scikit_learn(problem):
    def messages(module):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            module.LogisticRegressionCV().fit(*problem())
        return [(w.category, str(w.message)[:50]) for w in caught]

    assert messages(lrgpu) == messages(linear_model)


def test_groups_reach_the_splitter(problem):
    X, y = problem()
    groups = np.arange(len(y)) % 7
    with sklearn.config_context(enable_metadata_routing=True):
        routed = lrgpu.LogisticRegressionCV(cv=GroupKFold(3)).fit(X, y, groups=groups)
    listed = lrgpu.LogisticRegressionCV(cv=list(GroupKFold(3).split(X, y, groups))).fit(X, y)
    assert_same(routed.scores_, listed.scores_, "scores_")


def test_a_scorer_sees_the_held_out_offsets(problem):
    X, y = problem()

    def scores(scoring):
        search = lrgpu.LogisticRegressionCV(Cs=3, scoring=scoring)
        return search.fit(X[:, 1:], y, offset=X[:, 0]).scores_

    by_scorer = scores(lambda model, X, y: model.predict_log_proba(X)[np.arange(len(y)), y].mean())
    assert_same(by_scorer, scores("neg_log_loss"), "scores_")
