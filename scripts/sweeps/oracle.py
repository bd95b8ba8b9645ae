"""The optimum of a problem, by exact (proximal) Newton steps in NumPy.

It shares no code with the solver. Its value is always that of an actual point, scored with margins
in long double, so a model that scores higher is certainly that far from the optimum. It is also
`certified` if no point can be better by more than a share of CERTAINTY.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from sweeps.problems import Array, Problem

CERTAINTY = 1e-10
MOST_STEPS = 100
MOST_PIVOTS = 400  # changes of the active set in one step
MOST_ENTERING = 200
# With a unit diagonal: a Gram matrix is not trusted below the first, nor anything below the second.
FLAT_PIVOT = 1e-9
LEAST_CURVATURE = 1e-19


def dense(matrix: Array) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


class Objective:
    """A function of theta, which has a line an output: the coefficients, then any intercept.

    With an intercept, full columns are centred at their medians, which outliers do not move.
    """

    def __init__(self, problem: Problem) -> None:
        x = problem.x.astype(np.longdouble)
        rows, columns = x.shape
        self.y, self.classes, self.intercept = problem.y, problem.classes, problem.intercept
        self.centres = np.zeros(columns, np.longdouble)
        if self.intercept and sparse.issparse(x):
            full = np.bincount(x.indices, minlength=columns) == rows
            self.centres[full] = np.median(problem.x[:, full].toarray(), axis=0)
            x.data -= self.centres[x.indices]
            x = sparse.hstack([x, sparse.csr_array(np.ones((rows, 1)))], format="csr")
        elif self.intercept:
            self.centres[:] = np.median(problem.x[:: rows // 200 + 1], axis=0)
            x = np.c_[x - self.centres, np.ones(rows)]
        self.exact_x, self.x = x, x.astype(float)
        weights = np.ones(rows) if problem.weights is None else problem.weights
        self.weights = weights / weights.sum()
        self.outputs = 1 if self.classes == 2 else self.classes
        strength = np.zeros((self.outputs, x.shape[1]))
        strength[:, :columns] = 1 / (problem.c * weights.sum())
        self.l1, self.l2 = problem.l1_ratio * strength, (1 - problem.l1_ratio) * strength

    def theta_of(self, coefficients: Array, intercepts: Array) -> Array:
        theta = np.array(coefficients, np.longdouble)
        return np.c_[theta, intercepts + theta @ self.centres] if self.intercept else theta

    def by_class(self, margins: Array) -> Array:
        return np.hstack([0 * margins, margins]) if self.outputs == 1 else margins

    def predict(self, theta: Array) -> tuple[Array, Array, Array]:
        """Each row's loss, probabilities and likeliest class, with no cancellation near 0 or 1."""
        margins, row = self.by_class(self.exact_x @ theta.T), np.arange(len(self.y))
        top = margins.argmax(axis=1)
        behind = (margins - margins[row, top, None]).astype(float)
        odds = np.exp(behind)
        odds[row, top] = 0
        rest = odds.sum(axis=1)
        odds[row, top] = 1
        return np.log1p(rest) - behind[row, self.y], odds / (1 + rest[:, None]), top

    def __call__(self, theta: Array) -> float:
        penalty = self.l1 * abs(theta) + self.l2 / 2 * theta**2
        return float(self.weights @ self.predict(theta)[0] + penalty.sum())

    def rounding(self, theta: Array) -> float:
        """The relative error of a value, and what writing theta in float64 may cost."""
        size = abs(theta).astype(float)
        shift = (size[:, : len(self.centres)] @ abs(self.centres)).astype(float)
        terms = (abs(self.x) @ size.T + shift).max(axis=1)
        errors = np.finfo(np.longdouble).eps * terms + (np.finfo(float).eps * terms) ** 2
        slopes = self.weights * np.minimum(self.predict(theta)[0], 1)
        return 1e-13 + float(slopes @ errors) / self(theta)

    def in_row_space(self, theta: Array) -> tuple["Objective", Array]:
        """The same optimum with a column a row. It holds for an L2 penalty alone."""
        rows, columns = len(self.y), len(self.centres)
        basis = linalg.qr(self.x[:, :columns].T, mode="economic")[0]

        def rotate(lines: Array) -> Array:
            return np.c_[lines[:, :columns].astype(float) @ basis, lines[:, columns:]]

        small = copy.copy(self)
        small.x, small.centres = rotate(self.x), np.zeros(rows, np.longdouble)
        small.exact_x = small.x.astype(np.longdouble)
        small.l1, small.l2 = self.l1[:, columns - rows :], self.l2[:, columns - rows :]
        return small, rotate(theta)

    def is_separable(self) -> bool:
        """Whether some direction raises a row's lead over a rival class and lowers none."""
        from scipy.optimize import linprog  # slow to import, and seldom needed

        x, leads = sparse.csr_array(self.x[self.weights > 0]), []
        x = sparse.csr_array(x / np.maximum(abs(x).max(axis=0).toarray(), 1e-300))
        own = np.eye(self.classes)[self.y[self.weights > 0]]
        for shift in range(1, self.classes):
            signs = own - np.roll(own, shift, axis=1)
            leads.append(sparse.hstack([x * signs[:, [k]] for k in range(1, self.classes)]))
        lead = sparse.vstack(leads)
        total = lead.sum(axis=0)
        limits = np.r_[np.zeros(lead.shape[0]), 1]
        found = linprog(-total, sparse.vstack([-lead, total[None]]), limits, bounds=(None, None))
        return bool(found.success and -found.fun > 0.5)


class QuadraticModel:
    """The smooth part of the objective to second order, in the entries that may move."""

    def __init__(self, f: Objective, theta: Array) -> None:
        self.f = f
        _, self.p, self.top = f.predict(theta)
        others = self.p @ (1 - np.eye(f.classes))  # 1 - p
        residual = np.where(f.y[:, None] == np.arange(f.classes), -others, self.p)
        point = theta.astype(float)
        gradient = self.mean_times_x(residual) + f.l2 * point

        excess = np.where((point != 0) | (f.l1 == 0), np.inf, abs(gradient) - f.l1).ravel()
        wanted, most = np.count_nonzero(excess > 0), np.isinf(excess).sum() + MOST_ENTERING
        self.complete = bool(wanted <= most)
        self.entries = np.sort(np.argsort(-excess)[: min(wanted, most)])
        self.point, self.gradient, self.l1, self.l2 = (
            lines.ravel()[self.entries] for lines in (point, gradient, f.l1, f.l2)
        )

        output, column = np.divmod(self.entries, point.shape[1])
        self.parts = [output == k for k in range(f.outputs)]
        self.blocks = [f.x[:, column[part]] for part in self.parts]
        p, others = self.p[:, -f.outputs :], others[:, -f.outputs :]
        upper = {
            (k, m): dense(
                (self.blocks[k].T * (f.weights * p[:, k] * (others[:, k] if k == m else -p[:, m])))
                @ self.blocks[m]
            )
            for k in range(f.outputs)
            for m in range(k, f.outputs)
        }
        lines = range(f.outputs)
        self.hessian = np.block(
            [[upper[k, m] if k <= m else upper[m, k].T for m in lines] for k in lines]
        )
        self.hessian[np.diag_indices(len(column))] += self.l2

    def mean_times_x(self, by_class: Array) -> Array:
        return (self.f.x.T @ (self.f.weights[:, None] * by_class[:, -self.f.outputs :])).T

    def moves(self, steps: Array) -> Array:
        """The relative change of each probability: rows x classes x steps."""
        margins = [block @ steps[part] for block, part in zip(self.blocks, self.parts, strict=True)]
        moves = self.f.by_class(np.stack(margins, axis=1))
        moves -= moves[np.arange(len(moves)), self.top, None]
        return moves - np.einsum("ik,iks->is", self.p, moves)[:, None]

    def slope(self, step: Array) -> Array:
        change = self.mean_times_x(self.p * self.moves(step[:, None])[:, :, 0])
        return self.gradient + change.ravel()[self.entries] + self.l2 * step

    def factor(self, active: Array) -> Callable[[Array], Array]:
        """Solves with the Hessian of those entries.

        A Gram matrix squares the condition number. So the directions that pivoting leaves as flat
        are measured again on the rows, in a basis in which nothing is left to cancel.
        """
        index = np.flatnonzero(active & (self.hessian.diagonal() > 0))
        if len(index) == 0:
            return np.zeros_like
        scale = self.hessian.diagonal()[index] ** -0.5
        unit = self.hessian[np.ix_(index, index)]
        unit *= scale
        unit *= scale[:, None]
        root, order, rank, _ = linalg.lapack.dpstrf(unit.T, tol=FLAT_PIVOT, overwrite_a=True)
        index, scale = index[order - 1], scale[order - 1, None]
        firm = np.asfortranarray(root[:rank, :rank])
        flat = np.zeros((len(active), len(index) - rank))
        coupling = linalg.solve_triangular(firm, root[:rank, rank:], check_finite=False)
        flat[index] = scale * np.r_[-coupling, np.eye(flat.shape[1])]
        roots = np.sqrt(self.f.weights[:, None] * self.p)[:, :, None] * self.moves(flat)
        roots = roots.reshape(self.p.size, flat.shape[1])
        schur = roots.T @ roots + (flat.T * self.l2) @ flat
        floor = LEAST_CURVATURE * (1 + (coupling**2).sum(axis=0)) + 1e-13 * schur.diagonal()
        schur_root = linalg.cho_factor(schur + np.diag(floor))

        def solve(right: Array) -> Array:
            step = flat @ linalg.cho_solve(schur_root, flat.T @ right)
            first, units = index[:rank], scale[:rank, 0]
            step[first] += units * linalg.cho_solve(
                (firm, False), units * right[first], check_finite=False
            )
            return step

        return solve

    def minimise(self) -> tuple[Array, bool]:
        """The step to the minimum with the L1 term, by active sets, and whether it got there."""
        step, solved = np.zeros(len(self.point)), False
        for _ in range(MOST_PIVOTS):
            point, slope = self.point + step, self.slope(step)
            active = (point != 0) | (self.l1 == 0)
            entering = ~active & (abs(slope) > self.l1 * (1 + 1e-7)) & solved
            sign = np.where(active, np.sign(point), -np.sign(slope))
            while True:
                if solved and not entering.any():
                    return step, self.complete
                change = -self.factor(active | entering)(slope + self.l1 * sign)
                backwards = entering & (change * sign <= 0)
                if not backwards.any():
                    break
                entering &= ~backwards
            crossing = np.flatnonzero((self.l1 > 0) & (change * sign < 0))
            lengths = -point[crossing] / change[crossing]
            length = lengths.min(initial=1)
            step += length * change
            zeroed = crossing[lengths == length]
            step[zeroed], solved = -self.point[zeroed], length == 1
        return step, False


@dataclass
class Optimum:
    value: float
    certified: bool


def descend(f: Objective, theta: Array) -> Optimum:
    """Newton's method, until its step proves the point.

    A small decrement proves nothing alone: one huge value can make it so. But if the step also
    changes no probability by half of itself, the changed probabilities are a feasible dual point,
    whose duality gap is less than the decrement.
    """
    value = least = f(theta)
    for _ in range(MOST_STEPS):
        model = QuadraticModel(f, theta)
        step, solved = model.minimise()
        decrement = -model.gradient @ step - model.l1 @ (abs(model.point + step) - abs(model.point))
        counted = f.weights[:, None] * model.p > 0
        short = abs(model.moves(step[:, None])[:, :, 0][counted]).max() <= 0.5
        slack = value * f.rounding(theta)
        for length in 0.5 ** np.arange(70):
            trial = theta.copy()
            trial.flat[model.entries] += length * step
            trial.flat[model.entries[model.point + length * step == 0]] = 0
            if (reached := f(trial)) <= value - 1e-4 * length * decrement + slack:
                theta, value, least = trial, reached, min(least, reached)
                break
        else:
            return Optimum(least, False)
        if solved and short and abs(decrement) <= CERTAINTY * value:
            return Optimum(least, True)
    return Optimum(least, False)


def find_optimum(f: Objective, start: Array) -> Optimum:
    """`start` only saves time: the proof does not depend on it."""
    rows, columns = f.x.shape
    if rows < columns - 1 and not sparse.issparse(f.x) and not f.l1.any():
        f, start = f.in_row_space(start)
    zeros = np.zeros_like(start)
    return descend(f, start if f(start) < f(zeros) else zeros)
