"""The peers that run on the CPU. Each imports its library only in its own process."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from .cases import C_PATH, splits
from .peer import Peer, Run, Variant, Work, predicting, weights_of

_NEVER = 1e-15  # a tolerance that leaves the stopping to max_iter
_DTYPES = Variant("float64"), Variant("float32")
_LAYOUTS = (*_DTYPES, Variant("float32", "F"), Variant("float64", "F"))
_PATH_TOLERANCES = (1e-3, 1e-4, 1e-5, 1e-6, 1e-8)


def _sklearn(module: str, solver: str, work: Work) -> Run:
    make = partial(
        import_module(f"{module}.linear_model").LogisticRegression,
        solver=solver,
        C=work.case.c,
        l1_ratio=float(work.case.task == "l1"),
        tol=_NEVER,
        random_state=0,
    )
    return lambda iterations: weights_of(make(max_iter=iterations).fit(work.X, work.y))


def _sklearn_predict(module: str, work: Work) -> Run:
    model = import_module(f"{module}.linear_model").LogisticRegression(max_iter=1)
    return predicting(model.fit(work.X[:1000], work.y[:1000]), work)


def cross_validating(estimator: Any, work: Work, **parameters: Any) -> Run:
    """Times a LogisticRegressionCV, and fetches the first fold's path."""
    X, y = work.resident()
    parameters |= {"Cs": C_PATH, "cv": splits(len(y)), "scoring": "neg_log_loss"}
    parameters |= {"l1_ratios": (0,), "use_legacy_attributes": False}

    def run(tolerance: float) -> Callable[[], Any]:
        model = estimator(tol=tolerance, **parameters).fit(X, y)
        return lambda: model.coefs_paths_[0, 0, :, 0]

    return run


def _sklearn_cv(solver: str, work: Work) -> Run:
    estimator = import_module("sklearn.linear_model").LogisticRegressionCV
    return cross_validating(estimator, work, solver=solver, max_iter=1000, **work.options)


def _glum(work: Work) -> Run:
    case = work.case
    make = partial(
        import_module("glum").GeneralizedLinearRegressor,
        family="binomial",
        alpha=0 if case.task == "summary" else 1 / (case.c * case.rows),
        l1_ratio=float(case.task == "l1"),
        gradient_tol=1e-9,
    )

    def run(iterations: int) -> Callable[[], Any]:
        model = make(max_iter=iterations).fit(work.X, work.y)
        if case.task == "summary":
            model.std_errors(work.X, work.y, robust=False, dispersion=1)
        return weights_of(model)

    return run


def _glum_cv(work: Work) -> Run:
    estimator, folds = import_module("glum").GeneralizedLinearRegressorCV, splits(len(work.y))
    alphas = 1 / (C_PATH * len(folds[0][0]))

    def run(tolerance: float) -> Callable[[], Any]:
        model = estimator(family="binomial", alphas=alphas, cv=folds, gradient_tol=tolerance)
        model.fit(work.X, work.y)
        return lambda: np.column_stack([model.coef_path_[0, 0], model.intercept_path_[0, 0]])

    return run


def _liblinear(work: Work) -> Run:
    library = import_module("liblinear.liblinearutil")
    problem = library.problem(2.0 * work.y - 1, sparse.csr_matrix(work.X), bias=1)
    solver = 6 if work.case.task == "l1" else 0

    def run(tolerance: float) -> Callable[[], Any]:
        # -R leaves the intercept unpenalised. With labels of -1 and 1, the weights score 1.
        options = f"-q -s {solver} -c {work.case.c} -B 1 -R -e {tolerance}"
        model = library.train(problem, library.parameter(options))
        return lambda: np.array(model.w[: work.X.shape[1] + 1], ndmin=2)

    return run


def _snapml(work: Work) -> Run:
    lasso = work.case.task == "l1"
    make = partial(
        import_module("snapml").LogisticRegression,
        regularizer=1 / work.case.c,
        penalty="l1" if lasso else "l2",
        dual=work.options["dual"] and not lasso,
        fit_intercept=True,
        # Snap ML penalises the intercept as a column of this value, so more means less.
        intercept_scaling=1.0 if work.options["dual"] and not lasso else 100.0,
        tol=_NEVER,
        n_jobs=work.threads,
        random_state=0,
    )

    def run(iterations: int) -> Callable[[], Any]:
        model = make(max_iter=iterations)
        model.fit(work.X, work.y)
        return weights_of(model)

    return run


def _statsmodels(work: Work) -> Run:
    logit = import_module("statsmodels.discrete.discrete_model").Logit
    X = np.column_stack([work.X, np.ones(len(work.y))])

    def run(iterations: int) -> Callable[[], Any]:
        fit = logit(work.y, X, check_rank=False).fit(maxiter=iterations, disp=False)
        _ = fit.bse, fit.aic
        return lambda: fit.params[None]

    return run


def _solver(title: str, module: str, solver: str, *tasks: str) -> Peer:
    return Peer(f"{title} {solver}", module, tasks, partial(_sklearn, module, solver), _DTYPES)


def _path(solver: str) -> Peer:
    variants = Variant("float64"), Variant("float64", options={"n_jobs": -1})
    prepare = partial(_sklearn_cv, solver)
    return Peer(f"scikit-learn {solver}", "sklearn", ("cv",), prepare, variants, _PATH_TOLERANCES)


# The likeliest to win come first: their time limits what the others are given.
CPU_PEERS = {
    "newton-cholesky": _solver("scikit-learn", "sklearn", "newton-cholesky", "ridge", "softmax"),
    "intelex": _solver("scikit-learn-intelex", "sklearnex", "lbfgs", "ridge", "softmax"),
    "newton-cg": _solver("scikit-learn", "sklearn", "newton-cg", "ridge", "softmax", "sparse"),
    "lbfgs": _solver("scikit-learn", "sklearn", "lbfgs", "ridge", "softmax", "sparse"),
    "glum": Peer("glum", "glum", ("ridge", "l1", "summary"), _glum, _LAYOUTS),
    "liblinear": Peer(
        "LIBLINEAR",
        "liblinear",
        ("ridge", "sparse", "l1"),
        _liblinear,
        (Variant("float64"),),
        (1e-2, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 1e-6, 1e-7, 1e-8, 1e-10),
    ),
    "snapml": Peer(
        "Snap ML",
        "snapml",
        ("ridge", "sparse", "l1"),
        _snapml,
        (Variant("float32", "C", {"dual": True}), Variant("float32", "F", {"dual": False})),
    ),
    "saga": _solver("scikit-learn", "sklearn", "saga", "ridge", "softmax", "sparse", "l1"),
    "statsmodels": Peer("statsmodels", "statsmodels", ("summary",), _statsmodels, _DTYPES[:1]),
    "newton-cholesky-cv": _path("newton-cholesky"),
    "lbfgs-cv": _path("lbfgs"),
    "glum-cv": Peer("glum", "glum", ("cv",), _glum_cv, _DTYPES, (1, 1e-2, 1e-4)),
    "sklearn-predict": Peer(
        "scikit-learn",
        "sklearn",
        ("predict",),
        partial(_sklearn_predict, "sklearn"),
        _LAYOUTS,
        (0,),
    ),
    "intelex-predict": Peer(
        "scikit-learn-intelex",
        "sklearnex",
        ("predict",),
        partial(_sklearn_predict, "sklearnex"),
        _DTYPES,
        (0,),
    ),
}
