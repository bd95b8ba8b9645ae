"""One Dask worker's part in a fit. Messages go from worker to worker, on Dask's own connections."""

import asyncio
import importlib
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ._native import OtherRankError
from ._ranks import FOLLOWED, Transport


def _concatenate(parts: tuple[Any, ...]) -> Any:
    if parts[0] is None:
        return None
    parts = tuple(part for part in parts if part.shape[0] > 0) or parts[:1]
    if len(parts) == 1:
        return parts[0]
    if hasattr(parts[0], "columns"):
        return importlib.import_module("dask.dataframe.dispatch").concat(list(parts))
    if hasattr(parts[0], "tocsr"):
        package = "cupyx.scipy" if type(parts[0]).__module__.startswith("cupyx") else "scipy"
        return importlib.import_module(f"{package}.sparse").vstack(parts, format="csr")
    return np.concatenate(parts)


class _Job:
    """Each rank fetches its messages from the others. A dead worker is then a closed connection,
    where waiting for one to be sent would be waiting for ever."""

    def __init__(self, worker: Any, name: str, keys: dict[str, list[Any]]) -> None:
        self._worker, self._name, self._peers = worker, name, list(keys)
        self._rank = self._peers.index(worker.address)
        self._parts = [worker.data[key] for key in keys[worker.address]]
        self._outbox: dict[tuple[int, int], bytes] = {}
        self._changed = asyncio.Condition()
        self._step = 0
        self._why_ended = ""

    async def serve(self, step: int, reader: int) -> bytes:
        async with self._changed:
            await self._changed.wait_for(lambda: (step, reader) in self._outbox or self._why_ended)
        return self._outbox.pop((step, reader), FOLLOWED + self._why_ended.encode())

    async def _fetch(self, peer: str) -> bytes:
        if peer == self._worker.address:
            return await self.serve(self._step, self._rank)
        try:
            ask = getattr(self._worker.rpc(peer), self._name)
            return bytes(await ask(step=self._step, reader=self._rank))
        except OSError as error:
            raise OtherRankError(f"the worker at {peer} was lost: {error}") from None

    async def _exchange(self, messages: list[bytes]) -> list[bytes]:
        if self._why_ended:
            raise OtherRankError(self._why_ended)
        self._step += 1
        async with self._changed:
            self._outbox |= {(self._step, reader): text for reader, text in enumerate(messages)}
            self._changed.notify_all()
        return await asyncio.gather(*map(self._fetch, self._peers))

    async def end(self, why: str) -> None:
        self._parts = []
        async with self._changed:
            self._why_ended = self._why_ended or why
            self._changed.notify_all()

    async def fit(self, estimator: Any) -> Any:
        loop = asyncio.get_running_loop()

        def exchange(messages: list[bytes]) -> list[bytes]:
            return asyncio.run_coroutine_threadsafe(self._exchange(messages), loop).result()

        def run() -> Any:
            x, y, weights, *rest = map(_concatenate, zip(*self._parts, strict=True))
            named = dict(zip(("offset", "trials", "cluster"), rest, strict=True))
            estimator.communicator = Transport(self._rank, len(self._peers), exchange)
            if self._rank > 0:
                estimator.fit(x, y, weights, **named)
                return None
            with warnings.catch_warnings(record=True) as caught:
                estimator.fit(x, y, weights, **named)
            return estimator, [(str(warning.message), warning.category) for warning in caught]

        thread = ThreadPoolExecutor(1)  # of its own: in a shared pool, ranks could wait in line
        try:
            return await loop.run_in_executor(thread, run)
        except BaseException as error:
            await self.end(f"{type(error).__name__}: {error}")
            raise
        finally:
            thread.shutdown(wait=False)


async def open_job(name: str, keys: dict[str, list[Any]], dask_worker: Any) -> None:
    job = dask_worker.extensions[name] = _Job(dask_worker, name, keys)
    dask_worker.handlers[name] = job.serve


async def fit(name: str, estimator: Any, dask_worker: Any) -> Any:
    return await dask_worker.extensions[name].fit(estimator)


async def close_job(name: str, dask_worker: Any) -> None:
    dask_worker.handlers.pop(name, None)
    if job := dask_worker.extensions.pop(name, None):
        await job.end("the client ended the fit")
