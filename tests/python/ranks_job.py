"""What each process runs under mpirun or torchrun. It exits 0 if all is as it should be."""

import os
import pickle
import sys

import lrgpu
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

if sys.argv[1] == "mpi":
    from mpi4py import MPI

    group = MPI.COMM_WORLD.Dup()
    rank, gather = group.rank, group.allgather
else:
    import torch.distributed as dist

    dist.init_process_group("gloo")
    group, rank = dist.group.WORLD, dist.get_rank()

    def gather(value):
        values = [None, None]
        dist.all_gather_object(values, value)
        return values


def same_fit(X, y, first_rows, weights=None, **parameters):
    own = slice(first_rows, None) if rank else slice(first_rows)
    alone = lrgpu.LogisticRegression(**parameters).fit(X, y, weights)
    shared = clone(lrgpu.LogisticRegression(**parameters, communicator=group))
    shared.fit(X[own], y[own], None if weights is None else weights[own])
    info = shared.fit_info_
    assert (info["status"], info["ranks"], info["rows"]) == ("converged", 2, len(y))
    assert info["objective"] == pytest.approx(alone.fit_info_["objective"], rel=1e-7)
    assert info["passes"] <= alone.fit_info_["passes"] + 2
    assert_array_equal(shared.classes_, alone.classes_)
    assert_allclose(shared.predict_proba(X), alone.predict_proba(X), atol=2e-3)
    first, second = gather(pickle.dumps(shared))
    assert_array_equal(pickle.loads(first).coef_, pickle.loads(second).coef_, strict=True)


def fails_everywhere(own_error, cause, X, y, **parameters):
    with pytest.raises(own_error if rank else lrgpu.OtherRankError, match=cause):
        lrgpu.LogisticRegression(**parameters, communicator=group).fit(X, y)


random = np.random.default_rng(0)
X = random.normal(size=(20_000, 20)).astype("f4")
y = (X[:, :3] + random.gumbel(size=(len(X), 3))).argmax(1)
order = y.argsort()
words, one_class = np.array(["a", "bb", "ccc"])[y[order]], int((y == 0).sum())

if sys.argv[2:] == ["die"]:

    class Dies:
        def write(self, text):
            os._exit(9)

    sys.stdout = Dies()  # rank 0 prints its first iteration
    lrgpu.LogisticRegression(communicator=group, verbose=1).fit(X, y)

same_fit(X, y > 0, 7000)
same_fit(X, y, 0, C=np.inf)
same_fit(X[order], words, one_class, random.random(len(y)), class_weight="balanced")
same_fit(X[order], y[order] > 0, one_class, C=0.01, l1_ratio=1)
hashed = (np.ones(100_000), random.integers(40_000, size=100_000), np.arange(0, 100_001, 5))
same_fit(sparse.csr_array(hashed, shape=(len(y), 40_000)), y > 0, 9000, C=0.1)

own = slice(rank, None, 2)
path = lrgpu.fit_path(X[own], y[own], [0.01, 1], communicator=group)
for shared, alone in zip(path, lrgpu.fit_path(X, y, [0.01, 1]), strict=True):
    assert shared.fit_info_["objective"] == pytest.approx(alone.fit_info_["objective"], rel=1e-7)

schools = np.array([f"s{row % 7 + row // 9000}" for row in range(len(y))])
clustered = [
    lrgpu.LogisticRegression(C=np.inf, communicator=ranks)
    .fit(X[rows], y[rows], cluster=schools[rows])
    .summary()
    for ranks, rows in ((group, slice(len(y) * rank)), (None, slice(None)))
]
assert_allclose(clustered[0].covariance, clustered[1].covariance, rtol=1e-3, atol=1e-7)

spoilt = X.copy()
spoilt[5, 2] = np.nan if rank else 0
fails_everywhere(ValueError, "NaN.*row 6, column 3", spoilt, y)
fails_everywhere(ValueError, "inconsistent numbers", X, y[rank:])
fails_everywhere(ValueError, "'tol' parameter", X, y, tol=-rank)
with pytest.raises(ValueError, match="only one class"):
    lrgpu.LogisticRegression(communicator=group).fit(X, 0 * y)
same_fit(X, y, 100)  # the communicator is still in step
print("passed on rank", rank)
if sys.argv[1] == "torch":
    del group
    dist.destroy_process_group()
