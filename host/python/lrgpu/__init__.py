"""Logistic regression on the GPU or the CPU, with scikit-learn's interface."""

from ._cross_validation import LogisticRegressionCV
from ._interop import register_with_skl2onnx as _register_with_skl2onnx
from ._logistic import LogisticRegression, fit_path, load
from ._native import OtherRankError, __version__
from ._summary import Effect, Summary, Term, WaldTest
from ._table import UnseenLevelWarning
from ._table_classifier import TableClassifier

__all__ = [
    "Effect",
    "LogisticRegression",
    "LogisticRegressionCV",
    "OtherRankError",
    "Summary",
    "TableClassifier",
    "Term",
    "UnseenLevelWarning",
    "WaldTest",
    "__version__",
    "fit_path",
    "load",
]

_register_with_skl2onnx(LogisticRegression, LogisticRegressionCV)
