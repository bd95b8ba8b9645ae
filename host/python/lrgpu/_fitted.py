"""What both estimators do once they are fitted."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from . import _native, _table
from ._arrays import beside, cast, dense, dtype_name, namespace, on_gpu, share, to_host
from ._columns import is_frame
from ._labels import class_names, classes_named
from ._native import Model, Prediction
from ._rows import Rows, check_matrix, check_offsets
from ._summary import Summary, summarise

_FEW_ROWS, _MANY_COEFFICIENTS = 4, 50_000


def model_of(classes: NDArray[Any], coef: Any, intercept: Any) -> Model:
    coef = np.array(dense(coef), np.float64, order="C", ndmin=2)
    return Model(class_names(classes), coef, np.full(len(coef), intercept, np.float64))


def fitted_weights(model: Model, centre: bool) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Softmax is unchanged by adding the same to every class. Without a penalty the library holds
    the first class at zero, where scikit-learn's solvers make the classes sum to zero."""
    coef, intercept = model.coefficients(), model.intercepts()
    if len(intercept) > 1:
        intercept -= intercept.mean()
        if centre:
            coef -= coef.mean(axis=0)
    return coef, intercept


def _same(now: Any, before: Any) -> bool:
    return np.shape(now) == before.shape and bool((now == before).all())


def _columns_used(X: Any) -> Any:
    """The columns that decide a prediction for X, where they are few; else None."""
    few = sparse.issparse(X) and X.format == "csr" and 16 * X.nnz < X.shape[-1]
    return X.indices if few else None


class Fitted:
    """Predicts with the library's own model, which keeps float64 and all that a model file holds.

    scikit-learn lets users assign `coef_` and `intercept_`, so each use checks that they are still
    what the model gave.
    """

    device: str
    classes_: NDArray[Any]
    coef_: Any
    intercept_: NDArray[np.floating[Any]]
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]
    fit_info_: dict[str, Any]

    _model: Model | None = None
    _given: tuple[Any, ...]
    _edited: tuple[Model, tuple[Any, ...]] | None = None  # made from assigned values, and those
    _file_order: NDArray[np.intp] | None = None
    _centre: bool | None = None  # set where coef_ came from fitted_weights()

    def _keep(self, model: Model, classes: NDArray[Any], coef: Any, intercept: Any) -> None:
        self._model, self._given = model, (classes.copy(), coef.copy(), intercept.copy())
        self.classes_, self.coef_, self.intercept_ = classes, coef, intercept
        self._edited = self._file_order = self._centre = None

    def _keep_file(self, model: Model, labels: NDArray[Any] | None = None) -> None:
        """`labels` are the values that the model's classes stand for, if they are known."""
        classes, coef, intercept = (
            classes_named(model.classes) if labels is None else labels,
            model.coefficients(),
            model.intercepts(),
        )
        # scikit-learn's metrics take `classes_` to be sorted, and `--positive` may undo that.
        order = np.argsort(classes)
        if len(classes) > 2:
            coef, intercept = coef[order], intercept[order]
        elif order[0] == 1:
            coef, intercept = -coef, -intercept
        self._keep(model, classes[order], coef, intercept)
        if (np.diff(order) < 0).any():
            self._file_order = order
        names = [column.name for column in _table.input_columns(model)] or model.features
        self.n_features_in_ = len(names)
        positions = all(name == f"c{j + 1}" for j, name in enumerate(names))
        if model.named and not positions and (model.columns or not names[-1].isdecimal()):
            self.feature_names_in_ = np.array(names, object)

    def _current_model(self, columns: Any = None) -> Model:
        """The model for the attributes as they are now, at least in those columns."""
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        if self._model is not None and self._still_has(self._given, columns):
            return self._model
        if self._model is not None and self._has_steps(self._model):
            raise ValueError("coef_ cannot be changed in a model that codes or adds columns.")
        if self._edited is None or not self._still_has(self._edited[1], columns):
            now = np.array(self.classes_), np.array(dense(self.coef_)), np.array(self.intercept_)
            self._edited = self._named(model_of(*now)), now
        return self._edited[0]

    def _still_has(self, values: tuple[Any, ...], columns: Any) -> bool:
        classes, coef, intercept = values
        now = self.coef_
        if columns is not None and getattr(now, "shape", None) == coef.shape and coef.ndim == 2:
            columns = columns[columns < coef.shape[1]]
            now, coef = now[:, columns], coef[:, columns]
        same_rest = _same(self.classes_, classes) and _same(self.intercept_, intercept)
        return same_rest and _same(dense(now), coef)

    def _named(self, model: Model) -> Model:
        if len(getattr(self, "feature_names_in_", ())) == model.width:
            model.features = list(self.feature_names_in_)
        return model

    @staticmethod
    def _has_steps(model: Model) -> bool:
        return model.has_steps

    def _predict(self, X: Any, what: Prediction, offset: Any) -> Any:
        if offset is None and (out := self._softmax_of_few_rows(X, what)) is not None:
            return out
        model = self._current_model(_columns_used(X))
        order = self._file_order if model is self._model else None
        if order is None:
            return self._predict_in_file_order(model, X, what, offset)
        if offset is not None:
            offset = np.asarray(to_host(offset))
            offset = -offset if len(order) == 2 else offset[:, np.argsort(order)]
        out = self._predict_in_file_order(model, X, what, offset)
        return -out if out.shape[1] == 1 else out[:, order]

    def _softmax_of_few_rows(self, X: Any, what: Prediction) -> Any:
        """With a large model, checking `coef_` for changes would take longer than using it. None
        where that is not so, or where the library has a bad value to name."""
        if self._centre is None or type(X) is not np.ndarray or type(self.coef_) is not np.ndarray:
            return None
        if X.size > _FEW_ROWS * self.n_features_in_ or self.coef_.size < _MANY_COEFFICIENTS:
            return None
        with np.errstate(all="ignore"):
            margins = check_matrix(self, X, reset=False) @ self.coef_.T + self.intercept_
        if not np.isfinite(margins).all():
            return None
        if what is Prediction.margins:
            return margins
        link = special.softmax if what is Prediction.probabilities else special.log_softmax
        return link(margins, axis=1)

    def _predict_in_file_order(self, model: Model, X: Any, what: Prediction, offset: Any) -> Any:
        from_table = bool(model.columns)
        if from_table and (self._has_steps(model) or is_frame(X)):
            return _table.predict(model, X, what, offset)
        if from_table and model.named and _table.column_names(X):
            X = _table.select(X, model.features)
        try:
            return self._predict_matrix(model, check_matrix(self, X, reset=False), what, offset)
        except _native.BadValue:
            if not from_table:
                raise
        return _table.predict(model, X, what, offset)  # it knows what stands in for NaN

    def _predict_matrix(self, model: Model, x: Any, what: Prediction, offset: Any) -> Any:
        count, classes = x.shape[0], self.classes_
        rows = Rows(x, classes, offsets=check_offsets(offset, count, len(classes)))
        width = rows.outputs if what is Prediction.margins else len(classes)
        device = _native.Device[self.device]
        single = dtype_name(x) == "float32" and getattr(self.coef_, "dtype", None) == np.float32
        with beside(x):
            xp = namespace(x)
            out = xp.empty((count, width), dtype=xp.float64)
            rows.pass_to(lambda data: _native.predict(model, data, what, share(out), device))
            if what is Prediction.margins and model is self._model and self._centre is not None:
                out = out - self._common_margin(model, out, rows.offsets)
            # JAX arrays are 32-bit unless their user has asked otherwise.
            narrow = single or (xp.__name__ == "jax.numpy" and dtype_name(x) == "float32")
            return cast(out, "float32") if narrow else out

    def _common_margin(self, model: Model, margins: Any, offsets: Any) -> Any:
        """What fitted_weights() takes off every class's margin."""
        if not self._centre:
            return float(model.intercepts().mean())
        means = margins.sum(1) / margins.shape[1]
        if offsets is not None:
            means = means - namespace(margins).asarray(offsets.mean(axis=1))
        return means[:, None]

    def decision_function(self, X: Any, *, offset: Any = None) -> Any:
        """The log-odds of `classes_[1]`, or with more classes, a score for each."""
        margins = self._predict(X, Prediction.margins, offset)
        return margins[:, 0] if margins.shape[1] == 1 else margins

    def predict_proba(self, X: Any, *, offset: Any = None) -> Any:
        """A probability for each row and class. Results for a GPU array stay on its GPU."""
        return self._predict(X, Prediction.probabilities, offset)

    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Any:
        """The logarithms of the probabilities, finite however far out a row lies."""
        return self._predict(X, Prediction.log_probabilities, offset)

    def predict(self, X: Any, *, offset: Any = None) -> Any:
        """The likeliest class of each row. Text labels are always in a NumPy array."""
        margins = self.decision_function(X, offset=offset)
        classes, xp = np.asarray(self.classes_), namespace(margins)
        best = cast(margins > 0, "int32") if margins.ndim == 1 else margins.argmax(1)
        if not on_gpu(best) or classes.dtype.kind not in "biuf":
            return classes.take(to_host(best))
        with beside(best):
            return xp.asarray(classes)[best]

    def _accuracy(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> float:
        predicted = to_host(self.predict(X, offset=offset))
        return float(accuracy_score(to_host(y), predicted, sample_weight=to_host(sample_weight)))

    def summary(self) -> Summary:
        """The coefficients with their errors and odds ratios, joint tests and marginal effects.

        The statistics exist only for a fit with no penalty (`C=numpy.inf`); see `inference`.
        """
        model = self._current_model()
        info = getattr(self, "fit_info_", {}) if model is self._model else {}
        return summarise(model, info)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the JSON model file that `lr_gpu` and `lrgpu.load` read."""
        model = self._current_model()
        try:
            model.save(path)
        except ValueError as error:
            raise OSError(*error.args) from None

    def export(self, path: str | os.PathLike[str], format: str = "onnx") -> list[str]:
        """Writes an "onnx", "sql" or "liblinear" model. Returns what its user must know."""
        model = self._current_model()
        writers = {
            "onnx": model.export_onnx,
            "sql": model.export_sql,
            "liblinear": model.export_liblinear,
        }
        if format not in writers:
            raise ValueError(f"format must be one of {list(writers)}, not {format!r}.")
        return writers[format](path)
