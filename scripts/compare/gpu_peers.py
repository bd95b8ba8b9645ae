"""The peers that run on a GPU, with the data already there.

All but cuML also run on the CPU when they are asked for by name, which checks their code.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from scipy import optimize

from .peer import (
    DTYPES,
    LAYOUTS,
    Iterations,
    Once,
    Peer,
    Run,
    Tolerance,
    Work,
    predicting,
    weights_of,
)


def _theta_shape(work: Work) -> tuple[int, int]:
    return 1 if work.case.classes == 2 else work.case.classes, work.X.shape[1] + 1


def _cuml(work: Work) -> Run:
    estimator = import_module("cuml.linear_model").LogisticRegression
    X, y = work.resident()
    y = y.astype(X.dtype)
    penalty = "l1" if work.case.task == "l1" else "l2"
    return lambda tolerance: weights_of(
        estimator(C=work.case.c, penalty=penalty, tol=tolerance, max_iter=5000).fit(X, y)
    )


def _cuml_predict(work: Work) -> Run:
    # cuML takes weights from a scikit-learn model, but not by assignment.
    given = import_module("sklearn.linear_model").LogisticRegression(max_iter=1)
    predicting(given.fit(work.X[:1000], work.y[:1000]), work)
    model = import_module("cuml.linear_model").LogisticRegression.from_sklearn(given)
    X, _ = work.resident()
    return lambda _: model.predict_proba(X).get


def _torch(work: Work) -> Run:
    torch = import_module("torch")
    device, functional = "cuda" if work.device == "gpu" else "cpu", torch.nn.functional
    X, y = torch.from_numpy(work.X).to(device), torch.from_numpy(work.y).to(device)
    binary = work.case.classes == 2
    y = y.to(X.dtype)[:, None] if binary else y.long()
    mean_loss = functional.binary_cross_entropy_with_logits if binary else functional.cross_entropy
    l2 = 1 / (work.case.c * work.case.rows)

    def run(iterations: int) -> Callable[[], Any]:
        theta = torch.zeros(_theta_shape(work), dtype=X.dtype, device=device, requires_grad=True)
        solver = torch.optim.LBFGS(
            [theta],
            max_iter=iterations,
            max_eval=25 * iterations,
            tolerance_grad=0,
            tolerance_change=0,
            history_size=10,
            line_search_fn="strong_wolfe",
        )

        def objective() -> Any:
            solver.zero_grad()
            coef = theta[:, :-1]
            value = mean_loss(X @ coef.T + theta[:, -1], y) + l2 / 2 * coef.square().sum()
            value.backward()
            return value

        solver.step(objective)
        return lambda: theta.detach().cpu().numpy()

    return run


def _jax(work: Work) -> Run:
    jax, jnp, optax = import_module("jax"), import_module("jax.numpy"), import_module("optax")
    jax.config.update("jax_enable_x64", work.X.dtype == np.float64)
    jax.config.update("jax_default_matmul_precision", "highest")  # the default is TF32
    X, y = jax.device_put((work.X, work.y), jax.devices(work.device)[0])
    l2, solver = 1 / (work.case.c * work.case.rows), optax.lbfgs()

    def fit(X: Any, y: Any, iterations: Any) -> Any:
        def objective(theta: Any) -> Any:
            z = X @ theta[:, :-1].T + theta[:, -1]
            if work.case.classes == 2:
                losses = optax.sigmoid_binary_cross_entropy(z[:, 0], y)
            else:
                losses = optax.softmax_cross_entropy_with_integer_labels(z, y)
            return losses.mean() + l2 / 2 * jnp.sum(theta[:, :-1] ** 2)

        def step(_: Any, carried: Any) -> Any:
            theta, state = carried
            value, grad = optax.value_and_grad_from_state(objective)(theta, state=state)
            change, state = solver.update(
                grad, state, theta, value=value, grad=grad, value_fn=objective
            )
            return optax.apply_updates(theta, change), state

        start = jnp.zeros(_theta_shape(work), X.dtype)
        return jax.lax.fori_loop(0, iterations, step, (start, solver.init(start)))[0]

    compiled = jax.jit(fit)
    compiled(X, y, 1).block_until_ready()  # compiling is not timed

    def run(iterations: int) -> Callable[[], Any]:
        theta = compiled(X, y, iterations).block_until_ready()
        return lambda: np.asarray(theta)

    return run


def _stand_in(work: Work) -> Run:
    """Plain L-BFGS on two cuBLAS products a pass, which is the method that cuML uses."""
    native, rows = import_module("lrgpu._native"), import_module("lrgpu._rows")
    data = rows.Rows(work.X, np.arange(work.case.classes), work.y).data()
    summed_loss = native.Loss(data, native.Device[work.device], cublas=work.device == "gpu")
    shape = _theta_shape(work)
    l2 = np.full(shape, 1 / work.case.c)
    l2[:, -1] = 0

    def objective(theta: Any) -> tuple[float, Any]:
        loss, gradient = summed_loss(theta)
        pull = l2.ravel() * theta
        return (loss + pull @ theta / 2) / work.case.rows, (gradient + pull) / work.case.rows

    def run(iterations: int) -> Callable[[], Any]:
        options = {"maxiter": iterations, "maxfun": 25 * iterations, "ftol": 0, "gtol": 0}
        start = np.zeros(l2.size)
        found = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        return lambda: found.x.reshape(shape)

    return run


_SMOOTH = "ridge softmax"

GPU_PEERS = {
    "cuml": Peer("cuML", "cuml", f"{_SMOOTH} sparse l1", _cuml, LAYOUTS, Tolerance(1e-4), "gpu"),
    "cuml-predict": Peer("cuML", "cuml", "predict", _cuml_predict, LAYOUTS, Once(), "gpu"),
    "stand-in": Peer(
        "plain L-BFGS on lrgpu's cublas pipeline (a stand-in, not cuML)",
        "lrgpu",
        f"{_SMOOTH} sparse",
        _stand_in,
        DTYPES,
        Iterations(8),
        "gpu",
    ),
    "torch": Peer("PyTorch L-BFGS", "torch", _SMOOTH, _torch, LAYOUTS, Iterations(8), "gpu"),
    "jax": Peer("JAX with Optax L-BFGS", "optax", _SMOOTH, _jax, DTYPES, Iterations(8), "gpu"),
}
