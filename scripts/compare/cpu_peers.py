"""The peers that run on the CPU. Each imports its library only in its own process."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any
from unittest import mock

import numpy as np
from scipy import sparse

from .cases import C_PATH, splits
from .peer import (
    BY_COLUMN,
    DTYPES,
    LAYOUTS,
    Iterations,
    Once,
    Peer,
    Run,
    Stop,
    Tolerance,
    Traced,
    Variant,
    Watch,
    Work,
    predicting,
    weights_of,
)

_NEVER = 1e-15  # a tolerance that leaves the stopping to max_iter
_ENDLESS = 10**6  # iterations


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


def _from_sklearn(work: Work, theta: Any) -> Any:
    """scikit-learn's solvers keep a column's classes together, and the intercepts last."""
    return theta.reshape(work.case.columns + 1, -1).T


def _from_intelex(work: Work, theta: Any) -> Any:
    """oneDAL keeps a class's columns together, after its intercept."""
    return np.roll(theta.reshape(-1, work.case.columns + 1), -1, axis=1)


def _lbfgs(module: str, work: Work) -> Run:
    """Both libraries call SciPy's minimiser, whose callback sees each iterate."""
    fit, optimize = _sklearn(module, "lbfgs", work), import_module("scipy.optimize")
    minimize = optimize.minimize
    # oneDAL minimises the sum over the rows, and not the mean.
    unpack, rows = (_from_sklearn, 1) if module == "sklearn" else (_from_intelex, work.case.rows)

    def run(watch: Watch) -> Callable[[], Any]:
        def callback(intermediate_result: Any) -> None:
            watch(lambda: unpack(work, intermediate_result.x), intermediate_result.fun / rows)

        def watched(*arguments: Any, **named: Any) -> Any:
            return minimize(*arguments, **(named | {"callback": callback}))

        with mock.patch.object(optimize, "minimize", watched):
            return fit(_ENDLESS)

    return run


def _newton_cg(work: Work) -> Run:
    """This solver has no callback, but asks for the Hessian once at each iterate."""
    fit = _sklearn("sklearn", "newton-cg", work)
    module = import_module("sklearn.linear_model._logistic")
    newton_cg = module._newton_cg

    def run(watch: Watch) -> Callable[[], Any]:
        def watched(grad_hess: Any, **named: Any) -> Any:
            def at_iterate(theta: Any, *arguments: Any) -> Any:
                if theta.any():
                    watch(lambda: _from_sklearn(work, theta), None)
                return grad_hess(theta, *arguments)

            return newton_cg(grad_hess=at_iterate, **named)

        with mock.patch.object(module, "_newton_cg", watched):
            return fit(_ENDLESS)

    return run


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
    # -R leaves the intercept unpenalised. The dual solver lacks it, and so comes within the target
    # only where that penalty makes no difference.
    solver = "-s 6 -R" if work.case.task == "l1" else "-s 7" if work.options["dual"] else "-s 0 -R"

    def run(tolerance: float) -> Callable[[], Any]:
        # With labels of -1 and 1, the weights score 1. The dual's tolerance is not relative.
        scaled = tolerance * 1000 if solver == "-s 7" else tolerance
        options = f"-q {solver} -c {work.case.c} -B 1 -e {scaled}"
        model = library.train(problem, library.parameter(options))
        return lambda: np.array(model.w[: work.X.shape[1] + 1], ndmin=2)

    return run


def _snapml(work: Work) -> Run:
    lasso = work.case.task == "l1"
    # The intercept is penalised as a column of this value: more means less, but slows the solver.
    scaling = work.options["scaling"]
    make = partial(
        import_module("snapml").LogisticRegression,
        regularizer=1 / work.case.c,
        penalty="l1" if lasso else "l2",
        dual=work.options["dual"] and not lasso,
        fit_intercept=True,
        intercept_scaling=scaling,
        tol=_NEVER,
        n_jobs=work.threads,
        random_state=0,
    )

    def run(iterations: int) -> Callable[[], Any]:
        model = make(max_iter=iterations)
        model.fit(work.X, work.y)
        # Its intercept_ is that column's coefficient.
        return lambda: np.append(model.coef_, scaling * model.intercept_)[None]

    return run


def _statsmodels(work: Work) -> Run:
    logit = import_module("statsmodels.discrete.discrete_model").Logit
    X = np.column_stack([work.X, np.ones(len(work.y))])

    def run(iterations: int) -> Callable[[], Any]:
        fit = logit(work.y, X, check_rank=False).fit(maxiter=iterations, disp=False)
        _ = fit.bse, fit.aic
        return lambda: fit.params[None]

    return run


def _solver(solver: str, abilities: str, stop: Stop) -> Peer:
    prepare = partial(_sklearn, "sklearn", solver)
    return Peer(f"scikit-learn {solver}", "sklearn", abilities, prepare, DTYPES, stop)


def _cv(solver: str) -> Peer:
    variants = {"float64": Variant("float64"), "jobs": Variant("float64", options={"n_jobs": -1})}
    prepare = partial(_sklearn_cv, solver)
    return Peer(f"scikit-learn {solver}", "sklearn", "cv", prepare, variants, Tolerance(1e-3))


def _predictor(title: str, module: str) -> Peer:
    return Peer(title, module, "predict", partial(_sklearn_predict, module), LAYOUTS, Once())


_SMOOTH = "ridge softmax sparse"

# The likeliest to win come first: their time limits what the others are given.
CPU_PEERS = {
    "intelex": Peer(
        "scikit-learn-intelex lbfgs",
        "sklearnex",
        "ridge softmax",
        partial(_lbfgs, "sklearnex"),
        DTYPES,
        Traced(),
    ),
    "newton-cg": Peer("scikit-learn newton-cg", "sklearn", _SMOOTH, _newton_cg, DTYPES, Traced()),
    "lbfgs": Peer(
        "scikit-learn lbfgs",
        "sklearn",
        _SMOOTH,
        partial(_lbfgs, "sklearn"),
        DTYPES,
        Traced(),
    ),
    "liblinear": Peer(
        "LIBLINEAR",
        "liblinear",
        "ridge l1 sparse",
        _liblinear,
        {name: Variant("float64", "C", {"dual": name == "dual"}) for name in ("primal", "dual")},
        Tolerance(1e-4),
    ),
    "snapml": Peer(
        "Snap ML",
        "snapml",
        "ridge l1 sparse",
        _snapml,
        {
            "dual": Variant("float32", "C", {"dual": True, "scaling": 1.0}),
            "dual-10": Variant("float32", "C", {"dual": True, "scaling": 10.0}),
            "primal": Variant("float32", "F", {"dual": False, "scaling": 100.0}),
        },
        Iterations(16),
    ),
    "newton-cholesky": _solver("newton-cholesky", "ridge softmax", Iterations(4)),
    "glum": Peer("glum", "glum", "ridge l1 summary", _glum, BY_COLUMN | DTYPES, Iterations(4)),
    "saga": _solver("saga", f"{_SMOOTH} l1", Iterations(2)),
    "statsmodels": Peer(
        "statsmodels",
        "statsmodels",
        "summary",
        _statsmodels,
        {"float64": Variant("float64")},
        Iterations(4),
    ),
    "newton-cholesky-cv": _cv("newton-cholesky"),
    "lbfgs-cv": _cv("lbfgs"),
    "glum-cv": Peer("glum", "glum", "cv", _glum_cv, DTYPES, Tolerance(1e-2)),
    "sklearn-predict": _predictor("scikit-learn", "sklearn"),
    "intelex-predict": _predictor("scikit-learn-intelex", "sklearnex"),
}
