import enum
from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

__version__: str

class BadValue(ValueError): ...

class Device(enum.Enum):
    auto = 0
    gpu = 1
    cpu = 2
    reference = 3

class Prediction(enum.Enum):
    margins = 0
    probabilities = 1
    log_probabilities = 2

class Role(enum.Enum):
    number = 0
    category = 1
    label = 2
    weight = 3
    offset = 4
    ignored = 5

class Data:
    """Each array is a NumPy array or a DLPack capsule."""

    @staticmethod
    def dense(values: Any) -> Data: ...
    @staticmethod
    def sparse(values: Any, indices: Any, starts: Any, columns: int) -> Data: ...
    def describe_rows(
        self, classes: int, labels: Any, weights: Any, offsets: Any, folds: Any
    ) -> None: ...

class Column:
    @property
    def name(self) -> str: ...
    @property
    def role(self) -> Role: ...
    @property
    def levels(self) -> list[str]: ...
    @property
    def output(self) -> int: ...

class Model:
    classes: list[str]
    features: list[str]
    def __init__(
        self,
        classes: Sequence[str],
        coefficients: NDArray[np.float64],
        intercepts: NDArray[np.float64],
    ) -> None: ...
    def coefficients(self) -> NDArray[np.float64]: ...
    def intercepts(self) -> NDArray[np.float64]: ...
    @property
    def has_intercept(self) -> bool: ...
    @property
    def separation(self) -> dict[str, Any] | None: ...
    @property
    def columns(self) -> list[Column]: ...
    @property
    def width(self) -> int: ...
    @property
    def named(self) -> bool: ...
    def rows(self) -> list[tuple[Any, ...]]: ...
    def table(self, info: dict[str, Any]) -> str: ...
    @staticmethod
    def load(path: str | PathLike[str]) -> Model: ...
    def save(self, path: str | PathLike[str]) -> None: ...
    def export_onnx(self, path: str | PathLike[str]) -> list[str]: ...
    def export_liblinear(self, path: str | PathLike[str]) -> list[str]: ...

class Options:
    c: float | None
    l2: float | None
    l1_ratio: float
    intercept: bool
    class_weights: list[float]
    iterations: int | None
    tolerance: float | None
    initial: Model | None
    inference: bool
    seed: int
    def __init__(self, device: Device, /) -> None: ...
    def cross_validate(self, folds: int, c_values: Sequence[float], /) -> None: ...

class Progress:
    """Valid only during the call that it is passed to."""

    @property
    def iteration(self) -> int: ...
    @property
    def objective(self) -> float: ...
    @property
    def gap(self) -> float: ...
    def model(self) -> Model: ...

class Loss:
    def __init__(self, data: Data, device: Device, cublas: bool) -> None: ...
    def __call__(self, theta: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]: ...

def train(
    data: Data, options: Options, progress: Callable[[Progress], bool] | None
) -> tuple[Model, dict[str, Any]]: ...
def predict(model: Model, data: Data, what: Prediction, out: Any, device: Device) -> None: ...
def predict_csv(model: Model, path: str, what: Prediction) -> NDArray[np.float64]: ...
