"""Calls the hooks given to `set_callbacks`, which scikit-learn has from 1.9."""

from collections.abc import Callable
from typing import Any, TypeVar

from numpy.typing import NDArray

from ._fitted import fitted_weights
from ._native import Progress

Method = TypeVar("Method", bound=Callable[..., Any])


def with_callbacks(method: Method) -> Method:
    """Tears the callbacks down however the method ends."""
    try:
        from sklearn import callback
    except ImportError:
        return method
    managed: Method = callback.with_callbacks(method)
    return managed


class Callbacks:
    """Each iteration is a task, which begins with the model that ended the one before."""

    def __init__(
        self, estimator: Any, classes: NDArray[Any], X: Any, y: Any, weights: Any, centre: bool
    ) -> None:
        self.watch: Callable[[Progress], bool] | None = None
        self._root = self._iteration = None
        # No public name tells whether there are callbacks, and watching takes the GIL every time.
        if not (hasattr(estimator, "_skl_callbacks") or hasattr(estimator, "_parent_callback_ctx")):
            return
        metadata = {} if weights is None else {"sample_weight": weights}
        self._arguments = {"estimator": estimator, "X": X, "y": y, "metadata": metadata}
        self._classes, self._centre = classes, centre
        self._root = estimator._init_callback_context(max_subtasks=None)
        self._root.call_on_fit_task_begin(**self._arguments)
        self.watch = self._report

    def _report(self, progress: Progress) -> bool:
        coef, intercept = fitted_weights(progress.model(), self._centre)
        so_far = {"classes_": self._classes, "coef_": coef, "intercept_": intercept}
        arguments = {**self._arguments, "reconstruction_attributes": so_far}
        ended, self._iteration = self._iteration, None
        if ended is not None and ended.call_on_fit_task_end(**arguments):
            return False
        assert self._root is not None
        self._iteration = self._root.subcontext(task_name="iteration")
        self._iteration.call_on_fit_task_begin(**arguments)
        return True

    def finish(self) -> None:
        if self._iteration is not None:  # it began, and there was nothing left to do
            self._iteration.call_on_fit_task_end(**self._arguments)
        if self._root is not None:
            self._root.call_on_fit_task_end(**self._arguments, reconstruction_attributes={})
