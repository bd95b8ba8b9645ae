"""The table of coefficients that `summary()` returns."""

import importlib
from dataclasses import dataclass
from typing import Any, NamedTuple


class Term(NamedTuple):
    """One coefficient. Statistics that do not apply are NaN."""

    label: str  # the class whose log-odds it belongs to
    term: str
    estimate: float
    standard_error: float
    z: float
    p: float
    lower: float  # of the 95% interval
    upper: float
    odds_ratio: float
    aliased: bool


@dataclass(frozen=True, repr=False)
class Summary:
    """Prints like R's `summary(glm)`. The deviances are None without standard errors."""

    text: str
    terms: list[Term]
    deviance: float | None
    null_deviance: float | None
    aic: float | None

    def __repr__(self) -> str:
        return self.text

    def to_frame(self) -> Any:
        """The terms as a pandas DataFrame, indexed by term, and with softmax by class first."""
        frame = importlib.import_module("pandas").DataFrame(self.terms, columns=Term._fields)
        return frame.set_index(["label", "term"] if frame["label"].nunique() > 1 else "term")
