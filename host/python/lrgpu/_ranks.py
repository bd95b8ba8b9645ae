"""The processes of one fit, on whatever carries bytes between them.

Every message starts with a tag. A process that fails takes part in one more exchange, with the
cause in place of data, so the others learn of it wherever they are waiting.
"""

import contextlib
import os
import pickle
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._native import OtherRankError

DATA, FAILED, FOLLOWED = b"d", b"f", b"o"  # the last: it ended because another rank did

# Up to this many in all, one exchange's latency matters more than the bytes that it moves.
_SHORT_VALUES = 1 << 16


class Transport(NamedTuple):
    rank: int
    size: int
    # Sends one message to each rank, itself included, and returns the one from each.
    exchange: Callable[[list[bytes]], list[bytes]]


def _torch_transport(group: Any) -> Transport:
    torch, distributed = sys.modules["torch"], sys.modules["torch.distributed"]
    device = "cpu" if "gloo" in distributed.get_backend_config(group) else "cuda"

    def exchange(messages: list[bytes]) -> list[bytes]:
        sending = [len(message) for message in messages]
        lengths = torch.empty(len(messages), dtype=torch.int64, device=device)
        distributed.all_to_all_single(lengths, torch.tensor(sending, device=device), group=group)
        receiving = lengths.tolist()
        sent = torch.frombuffer(bytearray().join(messages), dtype=torch.uint8).to(device)
        received = torch.empty(sum(receiving), dtype=torch.uint8, device=device)
        distributed.all_to_all_single(received, sent, receiving, sending, group=group)
        return [part.numpy().tobytes() for part in received.cpu().split(receiving)]

    return Transport(distributed.get_rank(group), distributed.get_world_size(group), exchange)


def _transport_of(communicator: Any) -> Transport:
    if isinstance(communicator, Transport):
        return communicator
    if hasattr(communicator, "Get_rank"):
        return Transport(communicator.Get_rank(), communicator.Get_size(), communicator.alltoall)
    if isinstance(communicator, getattr(sys.modules.get("torch.distributed"), "ProcessGroup", ())):
        return _torch_transport(communicator)
    raise TypeError(
        "communicator must be an mpi4py communicator or a torch.distributed group, such as "
        f"MPI.COMM_WORLD or torch.distributed.group.WORLD, not {communicator!r}."
    )


class Ranks:
    """What <lrgpu/communicator.h> asks for. Every rank makes the same calls in the same order."""

    def __init__(self, transport: Transport) -> None:
        self.rank, self.size, self._send = transport
        self._ended = False
        own = socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES")
        places = self.gather_objects(own)
        here = [rank for rank, place in enumerate(places) if place[0] == own[0]]
        self.local_rank, self.local_size = here.index(self.rank), len(here)
        # Launchers such as dask-cuda put a different GPU first for each process. Otherwise the
        # library picks one by the local rank.
        self.gpu = 0 if any(places[rank] != own for rank in here) else -1

    def _exchange(self, messages: Sequence[bytes], tag: bytes = DATA) -> list[bytes]:
        self._ended = True  # if the transport fails, nothing more can be said on it
        received = self._send([tag + message for message in messages])
        for wanted in FAILED, FOLLOWED:
            for rank, message in enumerate(received):
                if message[:1] == wanted and tag != FAILED:
                    cause = message[1:].decode(errors="replace")
                    raise OtherRankError(f"the fit failed on rank {rank}: {cause}")
        self._ended = tag != DATA
        return [message[1:] for message in received]

    def gather(self, message: bytes) -> list[bytes]:
        return self._exchange([message] * self.size)

    def gather_objects(self, value: Any) -> list[Any]:
        return [pickle.loads(message) for message in self.gather(pickle.dumps(value))]

    def sum(self, doubles: bytes) -> NDArray[np.float64]:
        """Adds in rank order, so that every rank gets the same bits."""
        values = np.frombuffer(doubles)
        if len(values) * self.size <= _SHORT_VALUES:
            return _add(self.gather(doubles))
        # Each rank adds up one slice and shares it, so it moves the vector twice however many
        # ranks there are.
        own = _add(self._exchange([part.tobytes() for part in np.array_split(values, self.size)]))
        return np.frombuffer(b"".join(self.gather(own.tobytes())))

    def fail(self, error: BaseException) -> None:
        """Tells the others. Raises the first cause, if `error` only followed from it."""
        if not self._ended:
            cause = f"{type(error).__name__}: {error}".encode(errors="replace")
            followed = isinstance(error, OtherRankError)
            self._exchange([cause] * self.size, FOLLOWED if followed else FAILED)


def _add(parts: list[bytes]) -> NDArray[np.float64]:
    if len(set(map(len, parts))) > 1:
        raise ValueError("The processes have taken different steps: they need the same parameters.")
    total = np.frombuffer(parts[0]).copy()
    for part in parts[1:]:
        total += np.frombuffer(part)
    return total


@contextlib.contextmanager
def together(communicator: Any) -> Iterator[Ranks | None]:
    """The block succeeds on every rank of the communicator, or raises on every one."""
    if communicator is None:
        yield None
        return
    ranks = Ranks(_transport_of(communicator))
    try:
        yield ranks
    except BaseException as error:
        ranks.fail(error)
        raise
    ranks.gather(b"")
