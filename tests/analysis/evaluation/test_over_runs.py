"""What a score or a verdict promises about other runs of the same cells, and about the rest of this one."""

import numpy as np


def test_the_pair_score_s_interval_holds_its_mean_over_fresh_stimuli(rng, scored, blocks):
    best, draws = np.linspace(0.2, 0.8, 12)[:, None], []
    for _ in range(8):
        pitch, order = rng.random(40), blocks(40, 3)
        means = 0.5 + 4 * np.exp(-0.5 * ((pitch - best) / 0.2) ** 2)
        draws.append(scored(pitch, order, rng.poisson(means[:, order]))[["pair_score", "pair_low", "pair_high"]])
    score, low, high = np.moveaxis(draws, 2, 0)
    assert ((low <= score.mean(0)) & (score.mean(0) <= high)).mean() >= 0.88
    assert (high - low).mean() < 7 * score.std(0).mean()


def test_a_cell_that_is_done_stays_done_and_under_its_ceiling(rng, scored, blocks):
    pitch, order = np.linspace(0, 1, 40), blocks(40, 12)
    means = 0.5 + np.geomspace(8, 40, 8)[:, None] * np.exp(-0.5 * ((pitch - 0.4) / 0.25) ** 2)
    counts = rng.poisson(means[:, order])
    tables = [scored(pitch, order[:stop], counts[:, :stop]) for stop in (240, 320, 400, 480)]
    done = np.array([table.verdict == "done" for table in tables])
    assert done[0].sum() >= 3 and (done[:-1] & ~done[1:]).sum() <= 1
    assert not any((table.pair_low > table.pair_ceiling).any() for table in tables)
