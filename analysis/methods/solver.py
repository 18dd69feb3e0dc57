"""Support vector regression without a bias term, for many targets that share one Gram matrix.

The dual (Kliper 2013, equation 3.20), in β = ν − ν̂, is to minimise ½ βᵀKβ − dᵀβ + ε‖β‖₁ with |β| ≤ C. With no
bias there is no equality constraint, so Douglas-Rachford splitting alternates a linear solve, which is one matrix
product for all targets together, with a threshold on each coefficient. That needs an inverse, which a few targets do
not repay, so rough fits to those descend one coefficient at a time. In both, the duality gap says when to stop.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.linalg import get_lapack_funcs

_STIFFNESS = 0.6
_RELAXATION = 1.8
_CHECK_EVERY = 6
_MOST_STEPS = 20_000
_FEW_TARGETS = 8
_MOST_SWEEPS = 1000


class Solution(NamedTuple):
    coefficients: np.ndarray
    """(target, example) β."""
    gap: np.ndarray
    """(target,) a bound on how far the objective is above its least value, as a share of it."""


def precision(gram: np.ndarray, c: float, tolerance: float) -> type[np.floating]:
    """The cheapest type of number whose rounding errors, grown by the size of C·K, stay well within `tolerance`."""
    return np.float32 if 3e-8 * (c * np.trace(gram) + 1000) < tolerance else np.float64


def solve(gram: np.ndarray, targets: np.ndarray, c: float, epsilon: np.ndarray, tolerance: float) -> Solution:
    """Minimise ½ βᵀKβ + C Σ max(|Kβ − d| − ε, 0) for each row d of `targets`, to a relative gap of `tolerance`.

    `gram` is (example, example), `targets` (target, example) and of order 1, and `epsilon` (target,).
    """
    kind = precision(gram, c, tolerance)
    scaled = np.multiply(gram, c, dtype=kind)  # in these units the coefficients lie between -1 and 1
    targets, epsilon = np.array(targets, kind), np.array(epsilon, kind)
    stiffness = kind(_STIFFNESS)
    resolvent = _inverse(scaled / stiffness)
    found, gaps, left = np.zeros_like(targets), np.zeros(len(targets)), np.arange(len(targets))
    state, boxed, pulled = np.zeros_like(targets), np.zeros_like(targets), targets / stiffness
    for _ in range(_MOST_STEPS // _CHECK_EVERY):
        free = pulled @ resolvent
        for _ in range(_CHECK_EVERY - 1):
            _advance(state, boxed, pulled, free, targets, epsilon, stiffness, kind(_RELAXATION))
            np.matmul(pulled, resolvent, out=free)
        gap = _gaps(free, (pulled - free) * stiffness, boxed, boxed @ scaled, targets, epsilon)
        found[left], gaps[left] = free, gap
        _advance(state, boxed, pulled, free, targets, epsilon, stiffness, kind(_RELAXATION))
        going = gap > tolerance
        if not going.any():
            break
        if not going.all():
            left = left[going]
            state, boxed, pulled, targets, epsilon = (
                array[going] for array in (state, boxed, pulled, targets, epsilon)
            )
    return Solution(found * kind(c), gaps)


def held_out_fits(
    gram: np.ndarray,
    targets: np.ndarray,
    known: np.ndarray,
    held: np.ndarray,
    cs: Sequence[float],
    epsilon: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """(C, target, held) what `solve` on the `known` examples predicts of the `held` ones, under each C."""
    found = np.empty((len(cs), len(targets), len(held)))
    coefficients, fits = np.zeros((2, *targets.shape), gram.dtype)
    for place in np.argsort(cs):  # each starts from the solution under a smaller C
        problem = gram, targets, known, float(cs[place]), epsilon, tolerance
        if len(targets) > _FEW_TARGETS or not _descend(*problem, coefficients, fits):
            break
        found[place] = fits[:, held]
    else:
        return found
    lines = gram[known]
    inner, across = lines.take(known, 1), lines.take(held, 1)
    return np.array([solve(inner, targets[:, known], c, epsilon, tolerance).coefficients @ across for c in cs])


@njit(cache=True, nogil=True, fastmath=True)
def _descend(
    gram: np.ndarray,
    targets: np.ndarray,
    known: np.ndarray,
    c: float,
    epsilon: np.ndarray,
    tolerance: float,
    coefficients: np.ndarray,
    fits: np.ndarray,
) -> bool:
    """Improve the `known` examples' `coefficients` and all the `fits` in place, and say if every gap was reached."""
    for t in range(len(targets)):
        beta, fit, order, state = coefficients[t], fits[t], known.copy(), 1
        for sweep in range(_MOST_SWEEPS + 1):
            primal = dual = 0.0
            for i in known:
                primal += 0.5 * beta[i] * fit[i] + c * max(abs(fit[i] - targets[t, i]) - epsilon[t], 0.0)
                dual += beta[i] * (targets[t, i] - 0.5 * fit[i]) - epsilon[t] * abs(beta[i])
            if primal - dual <= tolerance * max(primal, 1e-6 * c):
                break
            if sweep == _MOST_SWEEPS:
                return False
            for k in range(len(order) - 1, -1, -1):  # in a new order each time, or it would take far longer
                state = state * 48271 % 2147483647
                other = state % (k + 1)
                order[k], order[other] = order[other], order[k]
                i = order[k]
                before, own = beta[i], gram[i, i] + 1e-12
                pull = before * own + targets[t, i] - fit[i]
                beta[i] = min(max((pull - min(max(pull, -epsilon[t]), epsilon[t])) / own, -c), c)
                if beta[i] != before:
                    step, line = beta[i] - before, gram[i]
                    for j in range(len(fit)):
                        fit[j] += step * line[j]
    return True


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """(matrix + I)⁻¹, overwriting the positive semi-definite `matrix`."""
    matrix[np.diag_indices(len(matrix))] += 1
    factorise, invert = get_lapack_funcs(("potrf", "potri"), (matrix,))
    factor, failed = factorise(matrix.T, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The Gram matrix is not positive semi-definite.")
    upper = invert(factor, overwrite_c=True)[0]
    whole = upper + upper.T
    whole[np.diag_indices(len(whole))] /= 2
    return whole


@njit(cache=True, nogil=True, fastmath=True)
def _advance(
    state: np.ndarray,
    boxed: np.ndarray,
    pulled: np.ndarray,
    free: np.ndarray,
    targets: np.ndarray,
    epsilon: np.ndarray,
    stiffness: np.floating,
    relaxation: np.floating,
) -> None:
    """Take one step in place: `boxed` is `state` thresholded and clipped, and `pulled` the next right-hand side."""
    unit = stiffness / stiffness
    give = unit / stiffness
    for t in range(len(state)):
        width = epsilon[t] * give
        for i in range(state.shape[1]):
            value = state[t, i] + relaxation * (free[t, i] - boxed[t, i])
            inside = min(max(value - min(max(value, -width), width), -unit), unit)
            state[t, i], boxed[t, i] = value, inside
            pulled[t, i] = inside + inside - value + targets[t, i] * give


@njit(cache=True, nogil=True, fastmath=True)
def _gaps(
    free: np.ndarray,
    free_fit: np.ndarray,
    boxed: np.ndarray,
    boxed_fit: np.ndarray,
    targets: np.ndarray,
    epsilon: np.ndarray,
) -> np.ndarray:
    """The primal objective at `free` less the dual at `boxed`, over the primal. A fit is K times the coefficients."""
    gaps = np.empty(len(free))
    for t in range(len(free)):
        primal = dual = 0.0
        for i in range(free.shape[1]):
            primal += 0.5 * free[t, i] * free_fit[t, i] + max(abs(free_fit[t, i] - targets[t, i]) - epsilon[t], 0.0)
            dual += boxed[t, i] * (targets[t, i] - 0.5 * boxed_fit[t, i]) - epsilon[t] * abs(boxed[t, i])
        gaps[t] = (primal - dual) / max(primal, 1e-6)
    return gaps
