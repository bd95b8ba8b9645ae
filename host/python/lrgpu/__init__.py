"""Logistic regression on the GPU or the CPU, with scikit-learn's interface."""

from ._cross_validation import LogisticRegressionCV
from ._logistic import LogisticRegression, load
from ._native import __version__
from ._summary import Summary, Term

__all__ = ["LogisticRegression", "LogisticRegressionCV", "Summary", "Term", "__version__", "load"]
