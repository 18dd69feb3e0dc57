"""Repeated confidence intervals for each match's distance from the reference, as a share of the controls' distance.

A round plays every stimulus once, and the standard errors are those of contrasts within rounds. A gain that is common
to a round therefore cancels. Every look uses one critical level, which holds the error over all the looks together.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

ERROR = 0.025
"""The chance of ever confirming a match that lies at the margin; and that of ever refuting a test whose matches do."""
FIRST_LOOK = 5
FEWEST_ROUNDS = 3
LEAST_SPIKES = 0.2
"""A reference that evokes fewer in a trial, from all the cells together, counts as silent."""
_SHARES = np.r_[np.arange(0, 150) / 100, np.geomspace(1.5, 20, 40)]
_HANDFUL = 0.5
"""The variance that is added to a mean root of no spikes, for one round, before a match is refuted."""
_TINY = 1e-300


class Look(NamedTuple):
    """What some rounds show. Distances are shares of the controls' distance, and intervals hold over all looks."""

    distance: np.ndarray
    """(..., stimulus) for the matches and then the controls. NaN while the controls do not differ at all."""
    low: np.ndarray
    high: np.ndarray
    """(..., match) each. `high` is infinite while the controls may not differ."""
    separation: np.ndarray
    """(...) the controls' distance, in standard errors."""


def first_look(most_rounds: int) -> int:
    """After how many rounds a test first decides anything."""
    return min(FIRST_LOOK, most_rounds)


@cache
def critical_z(most_rounds: int, error: float) -> float:
    """The level that a standardised random walk exceeds with the chance `error`, at any of a test's looks."""
    from scipy.special import ndtr, ndtri

    first, step = first_look(most_rounds), 0.25
    sums = np.arange(-round(24 * most_rounds**0.5), round(24 * most_rounds**0.5) + 1) * step
    kernel = np.exp(-((np.arange(-20, 21) * step) ** 2) / 2)

    def crossed(level: float) -> float:
        mass = ndtr((sums + step / 2) / first**0.5) - ndtr((sums - step / 2) / first**0.5)
        for rounds in range(first, most_rounds + 1):
            below = ((level * rounds**0.5 - sums) / step + 0.5).clip(0, 1)
            mass = np.convolve(mass * below, kernel / kernel.sum(), "same")
        return 1 - mass.sum()

    level, step_up = -float(ndtri(error)), 1.0
    while abs(step_up) > 2e-4:  # the chance falls with the level almost as one look's does
        level += (step_up := float(ndtri(crossed(level)) - ndtri(error)))
    return level


def look(responses: np.ndarray, kinds: Sequence[str], matches: int, margin: float, most_rounds: int) -> Look:
    """The distances and their intervals after some rounds.

    Parameters
    ----------
    responses : array, shape (..., round, stimulus, dimension)
        Of the reference, the matches and the controls, in this order. It needs `FEWEST_ROUNDS`.
    kinds : sequence of str, length dimension
        Distances are between the roots of mean "counts" or "amplitudes", and between means that are "signed".
    matches : int
    margin : float
        A share at which the intervals' ends are exact. Elsewhere they are rounded outwards.
    most_rounds : int
        The test's last look.
    """
    from scipy.special import ndtr, stdtrit

    rounds = responses.shape[-3]
    apart, scatter = _differences(responses, np.asarray(kinds))
    length = np.sqrt((apart**2).sum(-1))
    along = np.einsum("...skr,...sk->...sr", scatter, apart / (length[..., None] + _TINY))
    across = scatter - (apart / (length[..., None] + _TINY))[..., None] * along[..., None, :]
    # Noise across a difference only lengthens it. Its mean is taken off, and its variance is carried along.
    products = across.swapaxes(-1, -2) @ across
    noise = np.einsum("...rr->...r", products)
    squared = length**2 - noise.sum(-1)
    wobble = 2 * ((products**2).sum((-1, -2)) - noise.sum(-1) ** 2 / (rounds - 1)).clip(0)
    wobble *= (rounds - 1) ** 2 / ((rounds - 2) * (rounds + 1))

    control = np.sqrt(squared[..., matches:].mean(-1).clip(0))[..., None, None]
    weights = length[..., matches:] / (np.sqrt((length[..., matches:] ** 2).mean(-1, keepdims=True)) + _TINY)
    control_scatter = (weights[..., None] * along[..., matches:, :]).mean(-2)[..., None, :]
    control_variance = (control_scatter**2).sum(-1, keepdims=True)
    control_wobble = wobble[..., matches:].mean(-1)[..., None, None] / (4 * control**2 + 1e-30)
    shares = np.union1d(_SHARES, margin)
    bound = shares * control

    def standardised(distance: np.ndarray, errors: np.ndarray, more: np.ndarray | float = 0.0) -> np.ndarray:
        """(..., match, share) how far a distance lies below each share of the controls'."""
        shared = (errors * control_scatter).sum(-1, keepdims=True)
        variance = (errors**2).sum(-1, keepdims=True) - 2 * shares * shared + more
        variance = variance + shares**2 * (control_variance + control_wobble)
        return (bound - distance) / np.sqrt(variance.clip(1e-18 * control**2 + _TINY))

    distance = np.sqrt(squared[..., :matches, None].clip(0))
    more = wobble[..., :matches, None] / ((bound + distance) ** 2 + 1e-30)
    seen = standardised(distance, along[..., :matches, :], more)
    # A small difference may truly point anywhere. Its error is largest where it points away from the controls.
    away = -apart[..., matches:, :].sum(-2)
    away /= np.sqrt((away**2).sum(-1, keepdims=True)) + _TINY
    outwards = np.einsum("...sk,...k->...s", apart[..., :matches, :], away)[..., None]
    worst = np.minimum(
        seen, standardised(outwards, np.einsum("...skr,...k->...sr", scatter[..., :matches, :, :], away))
    )

    within, beyond = (stdtrit(rounds - 1, ndtr(critical_z(most_rounds, e))) for e in (ERROR, ERROR / matches))
    too_high = np.logical_and.accumulate((worst > within)[..., ::-1], -1).sum(-1)
    # Squared noise has a long upper tail, and a handful of spikes shows too little of its own scatter.
    handful = ((np.asarray(kinds) == "counts") / (1 + responses.sum(-3).clip(0))).mean((-1, -2))[..., None, None]
    skewed = standardised(distance, along[..., :matches, :], 2 * more + _HANDFUL * handful / rounds)
    too_low = np.logical_and.accumulate(skewed < -beyond, -1).sum(-1)
    control, error = control[..., 0], np.sqrt(control_variance + control_wobble)[..., 0, 0]
    return Look(
        np.sqrt(squared.clip(0)) / np.where(control > 0, control, np.nan),
        np.r_[0, shares][too_low],
        np.r_[np.inf, shares[::-1]][too_high],
        control[..., 0] / (error + 1e-30),
    )


def rounds_needed(
    control: float, noise: float, dimensions: int, matches: int, controls: int, margin: float, most_rounds: int
) -> int:
    """About how many rounds confirm all of some true matches, nine times in ten. It may exceed `most_rounds`.

    `control` is the controls' distance, and `noise` one trial's variance in each dimension, on the same scale.
    """
    from scipy.special import ndtr, ndtri, stdtrit

    rounds = np.arange(FEWEST_ROUNDS, 10_000)
    bound = margin * control + 1e-30
    variance = noise * (1 + (1 + margin) ** 2 + margin**2 / controls) / rounds
    floor = (2 * (dimensions - 1)) ** 0.25 * np.sqrt(2 * noise / rounds)
    level = stdtrit(rounds.clip(max=200) - 1, ndtr(critical_z(most_rounds, ERROR)))
    enough = bound - floor / 3 >= (level + ndtri(0.9 ** (matches**-0.5))) * np.sqrt(variance + floor**4 / bound**2)
    return int(max(rounds[enough.argmax() if enough.any() else -1], first_look(most_rounds)))


def _differences(responses: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(..., other stimulus, dimension) each mean less the reference's; and what each round adds to its error.

    The squares of the second sum to the variance of the first.
    """
    rounds = responses.shape[-3]
    means, signed = responses.mean(-3), kinds == "signed"
    least = np.where(kinds == "counts", 1 / 4 / rounds, 1e-3 * np.abs(means).mean(-2, keepdims=True) + 1e-30)
    roots = np.sqrt(means.clip(0) + least)
    scaled, slopes = np.where(signed, means, roots), np.where(signed, 1, 0.5 / roots)
    scatter = (np.moveaxis(responses, -3, -1) - means[..., None]) * slopes[..., None] / (rounds * (rounds - 1)) ** 0.5
    return scaled[..., 1:, :] - scaled[..., :1, :], scatter[..., 1:, :, :] - scatter[..., :1, :, :]
