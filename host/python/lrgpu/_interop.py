"""Tells other packages about this one: threadpoolctl, and skl2onnx if it is ever imported."""

import importlib
import importlib.abc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from typing import Any

import threadpoolctl

from . import _native


class _Threads(threadpoolctl.LibController):
    user_api = "openmp"  # as scikit-learn's own threads are, and like them it heeds OMP_NUM_THREADS
    internal_api = "lrgpu"
    filename_prefixes = ("_native.",)
    check_symbols = ("lrgpu_native_module",)

    def get_num_threads(self) -> int:
        return _native.allowed_threads()

    def set_num_threads(self, num_threads: int) -> None:
        _native.limit_threads(num_threads)

    def get_version(self) -> str:
        return _native.__version__


threadpoolctl.register(_Threads)


def _register_converter(estimator: type) -> None:
    linear = importlib.import_module("skl2onnx.operator_converters.linear_classifier")
    shapes = importlib.import_module("skl2onnx.common.shape_calculator")

    def convert(scope: Any, operator: Any, container: Any) -> None:
        model = operator.raw_operator
        if model._has_steps(model._current_model()):
            raise ValueError("This model codes or adds columns: write it with its export().")
        # From these two skl2onnx would guess at a one-against-the-rest model.
        given = model.solver, model.multi_class
        model.solver, model.multi_class = "lbfgs", "deprecated"
        try:
            linear.convert_sklearn_linear_classifier(scope, operator, container)
        finally:
            model.solver, model.multi_class = given

    sys.modules["skl2onnx"].update_registered_converter(
        estimator,
        "LrgpuLinearClassifier",
        shapes.calculate_linear_classifier_output_shapes,
        convert,
        options={
            "zipmap": [True, False, "columns"],
            **{name: [True, False] for name in ("nocl", "output_class_labels", "raw_scores")},
        },
    )


class _OnSkl2onnxImport(importlib.abc.MetaPathFinder):
    """skl2onnx knows estimators by their exact type, and is too slow to import just in case."""

    def __init__(self, estimators: tuple[type, ...]) -> None:
        self._estimators = estimators
        self._searching = False

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != "skl2onnx" or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is not None and spec.loader is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_register(module: Any) -> None:
                execute(module)
                if module.__name__ == name:
                    register_with_skl2onnx(*self._estimators)

            loader.exec_module = execute_and_register
        return spec


def register_with_skl2onnx(*estimators: type) -> None:
    if sys.modules.get("skl2onnx") is None:
        sys.meta_path.insert(0, _OnSkl2onnxImport(estimators))
        return
    for estimator in estimators:
        _register_converter(estimator)
