"""The replacement for scikit-learn's LogisticRegressionCV."""

import numbers
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn import get_config, linear_model
from sklearn.model_selection import check_cv
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metadata_routing import process_routing

from ._arrays import on_gpu, to_host
from ._fitted import model_of
from ._parameters import Installed, is_word, warn
from ._rows import Rows
from ._scoring import Search, Split
from ._training import Training

if TYPE_CHECKING:
    from typing_extensions import Self

_SKLEARN = Installed(linear_model.LogisticRegressionCV)


class _PlainAttribute:
    """Hides a property of the base class, as `C_` is from 1.10, so that it can be assigned."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, estimator: Any, owner: type) -> Any:
        # Release 0.1.0 stored it under this name beside scikit-learn 1.10.
        return self if estimator is None else getattr(estimator, f"_{self._name}")


class LogisticRegressionCV(Training, linear_model.LogisticRegressionCV):
    """Logistic regression with C, and the L1 ratio, chosen by cross-validation.

    The parameters, methods and attributes are those of
    :class:`sklearn.linear_model.LogisticRegressionCV`, with `device`, `offset` and `fit_info_` as
    in :class:`lrgpu.LogisticRegression`. The folds share one copy of X and each pass over it.
    """

    C_: Any = _PlainAttribute()
    Cs_: Any = _PlainAttribute()

    def __init__(
        self,
        *,
        alphas: Any = 10,
        Cs: Any = _SKLEARN.defaults["Cs"],
        l1_ratios: Any = _SKLEARN.defaults["l1_ratios"],
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = _SKLEARN.defaults["dual"],
        penalty: str = "deprecated",
        scoring: Any = _SKLEARN.defaults["scoring"],
        solver: str = _SKLEARN.defaults["solver"],
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = _SKLEARN.defaults["intercept_scaling"],
        random_state: Any = None,
        use_legacy_attributes: bool | str = _SKLEARN.defaults["use_legacy_attributes"],
        multi_class: str = "deprecated",
        device: str = "auto",
    ) -> None:
        self.alphas = alphas
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.multi_class = multi_class
        self.device = device

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, **params: Any
    ) -> "Self":
        """Fits every penalty on every split, and then the best one on all the rows.

        With metadata routing enabled, `params` go to the splitter and the scorer.
        """
        routing = get_config()["enable_metadata_routing"]
        if params and not routing:
            raise ValueError(
                f"Passing extra keyword arguments to {type(self).__name__}.fit is only supported "
                f"if enable_metadata_routing=True. They are: {set(params)}"
            )
        _SKLEARN.check(self)
        self._warn_of_changing_defaults()
        listed_ratios = None if is_word(self.l1_ratios, "warn") else self.l1_ratios
        l1_ratios = self._l1_ratios(listed_ratios)
        c_values = self._c_values()
        rows = Rows.for_fit(self, X, y, sample_weight, offset)

        score_weights = rows.weights
        if _SKLEARN.has("alphas") and self.class_weight is not None:  # from 1.10, they count too
            labels = to_host(rows.labels)
            by_class = compute_class_weight(
                self.class_weight,
                classes=rows.classes,
                y=rows.classes[labels],
                sample_weight=rows.weights,
            )[labels]
            score_weights = by_class if rows.weights is None else by_class * rows.weights
        split_params, score_params = {}, {}
        if routing:
            routed = process_routing(self, "fit", sample_weight=score_weights, **params)
            split_params, score_params = routed.splitter.split, routed.scorer.score
        elif score_weights is not None:
            score_params = {"sample_weight": score_weights}
        scoring = (
            "accuracy" if self.scoring is None or is_word(self.scoring, "warn") else self.scoring
        )
        splits = self._splits(rows, split_params)
        search = Search(self, rows, splits, c_values, l1_ratios, scoring, dict(score_params))
        options = self._options(rows)
        search.plan(options, bool(self.refit))
        model, info = self._train(rows, options)

        best_c, best_ratio = search.best(for_each_split=not self.refit)
        if self.refit:
            c, l1_ratio = c_values[best_c[0]], l1_ratios[best_ratio[0]]
            self._keep_fit(rows, model, info)
        else:
            c, l1_ratio = c_values[best_c].mean(), np.take(l1_ratios, best_ratio).mean()
            if _SKLEARN.uses_alpha(self, "alphas", "Cs"):
                with np.errstate(divide="ignore"):
                    c = 1 / (1 / c_values[best_c]).mean()
            weights = search.weights[np.arange(len(splits)), best_ratio, best_c].mean(axis=0)
            coef, intercept = weights[:, :-1].copy(), weights[:, -1].copy()
            self._keep(
                self._named(model_of(rows.classes, coef, intercept)), rows.classes, coef, intercept
            )
            self.fit_info_ = {}
        self._keep_strengths(c_values, float(c), rows.outputs)
        self._keep_paths(search, float(l1_ratio), listed_ratios)
        return self

    def score(self, X: Any, y: Any, *, sample_weight: Any = None, **score_params: Any) -> float:
        """The `scoring` of the model on those rows."""
        if sample_weight is not None:
            score_params["sample_weight"] = to_host(sample_weight)
        return float(super().score(to_host(X) if on_gpu(X) else X, to_host(y), **score_params))

    def _warn_of_changing_defaults(self) -> None:
        if is_word(self.l1_ratios, "warn"):
            warn("The default value for l1_ratios will change from None to (0.0,) in version 1.10.")
        elif (
            self.l1_ratios is None and self.penalty == "deprecated" and _SKLEARN.deprecates_penalty
        ):
            warn("'l1_ratios=None' was deprecated in version 1.8. Use l1_ratios=(0,).")
        if is_word(self.scoring, "warn"):
            warn(
                "The default value of the parameter 'scoring' will change from None, i.e. "
                "accuracy, to 'neg_log_loss' in version 1.11. Set it to silence this warning."
            )
        if is_word(self.use_legacy_attributes, "warn"):
            warn(
                f"The fitted attributes of {type(self).__name__} will be simplified in "
                "scikit-learn 1.10. The default value of use_legacy_attributes will change from "
                "True to False. Set it to silence this warning."
            )

    def _l1_ratios(self, listed: Any) -> list[float]:
        if self.penalty in ("l1", "l2"):
            if listed is not None:
                warn(
                    "l1_ratios parameter is only used when penalty is 'elasticnet'. "
                    f"Got (penalty={self.penalty})",
                    UserWarning,
                )
            return [float(self.penalty == "l1")] * (1 if listed is None else len(listed))
        if listed is None and self.penalty == "deprecated":
            return [0.0]
        ratios = [] if listed is None else list(listed)
        if not ratios or not all(
            isinstance(r, numbers.Real) and 0 <= float(r) <= 1 for r in ratios
        ):
            raise ValueError(
                "l1_ratios must be an array-like of numbers between 0 and 1; "
                f"got (l1_ratios={listed!r})"
            )
        return [float(ratio) for ratio in ratios]

    def _c_values(self) -> Any:
        name = "alphas" if _SKLEARN.uses_alpha(self, "alphas", "Cs") else "Cs"
        given = getattr(self, name)
        if isinstance(given, numbers.Integral):
            return np.logspace(-4, 4, int(given))
        values = np.array(given, np.float64)
        with np.errstate(divide="ignore"):
            values = 1 / values if name == "alphas" else values
        if values.ndim != 1 or len(values) == 0 or not (values > 0).all():
            raise ValueError(f"{name} must be a count or a list of positive numbers; got {given!r}")
        return values

    def _splits(self, rows: Rows, params: dict[str, Any]) -> list[Split]:
        y = rows.classes[to_host(rows.labels)]
        x = np.empty((len(y), 0)) if on_gpu(rows.x) else rows.x

        row = np.arange(len(y))  # indexing it takes masks and negative positions too
        cv = self.cv
        if cv is None:  # five folds, unless no class has five rows
            cv = int(np.clip(np.bincount(to_host(rows.labels)).max(), 2, 5))
        splits = check_cv(cv, y, classifier=True).split(x, y, **params)
        return [(row[train], row[test]) for train, test in splits]

    def _legacy_attributes(self) -> bool:
        return bool(self.use_legacy_attributes) and self.use_legacy_attributes != "deprecated"

    def _keep_strengths(self, c_values: Any, best: float, outputs: int) -> None:
        c: Any = np.full(outputs, best) if self._legacy_attributes() else best
        self.alphas_, self.alpha_ = 1 / c_values, 1 / c
        self.Cs_, self.C_ = c_values, c

    def _keep_paths(self, paths: Search, l1_ratio: float, listed_ratios: Any) -> None:
        weights = paths.weights if self.fit_intercept else paths.weights[..., :-1]
        self.l1_ratios_ = np.asarray([None] if listed_ratios is None else listed_ratios)
        self.l1_ratio_: Any = l1_ratio
        self.coefs_paths_: Any = weights
        self.scores_: Any = paths.scores
        self.n_iter_ = paths.iterations
        if not self._legacy_attributes():
            return

        def legacy(array: Any) -> Any:
            """C before the ratio, and no axis for ratios that were not listed."""
            return array[:, 0] if listed_ratios is None else array.swapaxes(1, 2)

        labels = self.classes_[-weights.shape[3] :]
        self.l1_ratio_ = np.full(
            len(labels), None if listed_ratios is None and self.refit else l1_ratio
        )
        self.coefs_paths_ = {label: legacy(weights[:, :, :, k]) for k, label in enumerate(labels)}
        self.scores_ = {label: legacy(paths.scores) for label in labels}
        self.n_iter_ = legacy(paths.iterations)[None]
