"""LogisticRegressionCV beside scikit-learn's."""

import warnings

import lrgpu
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.metrics import accuracy_score, make_scorer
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
    if "multi_class" in linear_model.LogisticRegressionCV().get_params():  # before 1.8
        if "use_legacy_attributes" in parameters or parameters.get("refit") is False:
            pytest.skip("scikit-learn 1.8 brought these attributes")
        if "l1_ratios" in parameters:
            parameters["penalty"] = "elasticnet"
        if "class_weight" in parameters:
            weights = None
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
        return [(w.category, str(w.message)[:50]) for w in caught if w.category is FutureWarning]

    assert messages(lrgpu) == messages(linear_model)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("scoring", ["f1", "neg_brier_score", make_scorer(accuracy_score)])
def test_scorers_take_text_labels_and_a_fold_that_lacks_a_class(problem, scoring):
    X, y = problem()
    splits = [(np.arange(100, 300), np.flatnonzero(y[:100]))]
    search = lrgpu.LogisticRegressionCV(Cs=[1.0], cv=splits, scoring=scoring)
    search.set_params(use_legacy_attributes=False).fit(X, np.array(["no", "yes"])[y])
    p = lrgpu.LogisticRegression().fit(X[100:], y[100:]).predict_proba(X[splits[0][1]])[:, 1]
    right = (p > 0.5).mean()
    expected = {"f1": 2 * right / (1 + right), "neg_brier_score": -((1 - p) ** 2).mean()}
    assert search.scores_.item() == pytest.approx(expected.get(scoring, right), rel=1e-4)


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
