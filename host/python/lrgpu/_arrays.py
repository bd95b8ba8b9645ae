"""The few places where NumPy, CuPy, PyTorch and JAX differ."""

import contextlib
import functools
import importlib
import sys
from typing import Any

import numpy as np

_CUDA_DEVICE_TYPES = (2, 13)  # in DLPack: device memory, managed memory
_LEGACY_DEFAULT_STREAM = 1


def _package_of(array: Any) -> str:
    """The array library that made the array, or its subclass; else the empty string."""
    return _package_of_type(array.__class__)


@functools.lru_cache
def _package_of_type(array_type: type) -> str:
    for kind in array_type.__mro__:
        package = kind.__module__.partition(".")[0].removesuffix("lib")
        if package in ("numpy", "cupy", "cupyx", "cudf", "torch", "jax", "pyarrow"):
            return package
    return ""


def namespace(array: Any) -> Any:
    names = {"torch": "torch", "jax": "jax.numpy", "cupy": "cupy", "cupyx": "cupy"}
    return sys.modules[names.get(_package_of(array), "numpy")]


def on_gpu(array: Any) -> bool:
    package = _package_of(array)
    if package in ("numpy", "pyarrow") or not hasattr(array, "__dlpack_device__"):
        return package in ("cupyx", "cudf")
    return array.__dlpack_device__()[0] in _CUDA_DEVICE_TYPES


def is_sparse(matrix: Any) -> bool:
    return hasattr(matrix, "tocsr")


def dense(matrix: Any) -> Any:
    return matrix.toarray() if is_sparse(matrix) else matrix


def adopt(array: Any) -> Any:
    """Makes a GPU array one of CuPy's, PyTorch's or JAX's, and a host tensor one of NumPy's."""
    package = _package_of(array)
    if package == "cudf":
        return array.to_cupy()
    if package == "torch":
        array = array.detach()
    if package in ("torch", "jax"):
        if array.dtype == namespace(array).bfloat16:
            array = cast(array, "float32")
        return array if on_gpu(array) else np.asarray(array)
    if not package and hasattr(array, "__dlpack__"):
        return importlib.import_module("cupy" if on_gpu(array) else "numpy").from_dlpack(array)
    return array


def to_host(array: Any) -> Any:
    array = adopt(array)
    if not on_gpu(array):
        return array
    if _package_of(array) == "jax":
        return np.asarray(array)
    return array.cpu().numpy() if _package_of(array) == "torch" else array.get()


def dtype_name(array: Any) -> str:
    return _name_of_dtype(array.dtype)


@functools.lru_cache  # printing a dtype takes as long as scoring a row
def _name_of_dtype(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def cast(array: Any, dtype: str) -> Any:
    """Copies only if the type differs."""
    if dtype_name(array) == dtype:
        return array
    dtype = getattr(namespace(array), dtype)
    return array.to(dtype) if _package_of(array) == "torch" else array.astype(dtype)


def beside(array: Any) -> contextlib.AbstractContextManager[Any]:
    """While this is entered, new arrays of the array's library are made on its device."""
    if not on_gpu(array):
        return contextlib.nullcontext()
    stack = contextlib.ExitStack()
    if _package_of(array) == "jax":
        jax = sys.modules["jax"]
        stack.enter_context(jax.default_device(array.device))
        # Before JAX 0.8, enable_x64 is experimental.
        home = jax if hasattr(jax, "enable_x64") else importlib.import_module("jax.experimental")
        stack.enter_context(home.enable_x64(True))
    elif _package_of(array) == "torch":
        stack.enter_context(sys.modules["torch"].cuda.device(array.device))
        stack.enter_context(array.device)
    else:
        stack.enter_context((array.data if is_sparse(array) else array).device)
    return stack


def share(array: Any) -> Any:
    """The array as the extension takes it. A GPU array's pending work is ordered before ours."""
    if array is None or not on_gpu(array):
        return array
    with beside(array):
        return array.__dlpack__(stream=_LEGACY_DEFAULT_STREAM)
