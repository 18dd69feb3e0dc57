"""Simulated cells with known tuning."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.analysis import Experiment, assess, cell_tunings, curves_at
from isoresponse.analysis.tuning.indices import sparseness
from isoresponse.analysis.tuning.stimuli import condition_changes, held_out_embedding
from isoresponse.app.report.sections.findings import Findings

FWHM = 2 * np.sqrt(2 * np.log(2))


def played(parameters, rates, repeats, gain=None):
    """Poisson counts in shuffled blocks. With a `gain`, the laser is on in half the trials."""
    count, rng, rows = len(next(iter(parameters.values()))), np.random.default_rng(0), []
    experiment = Experiment(Stimuli(tuple(f"s{i}" for i in range(count)), parameters=parameters))
    for position in np.concatenate([rng.permutation(count) for _ in range(repeats)]):
        on = bool(gain) and rng.random() < 0.5
        counts = {unit: rng.poisson(rate[position] * (gain if on else 1)) for unit, rate in rates.items()}
        experiment.add(Trial.of_values(f"s{position}", counts, conditions=gain and {"laser": "on" if on else "off"}))
        rows.append({"on": on, **counts, **{name: values[position] for name, values in parameters.items()}})
    return experiment, pd.DataFrame(rows)


def bell(octaves, floor, height, best, width):
    return floor + height * np.exp(-0.5 * ((octaves - best) * FWHM / width) ** 2)


@pytest.fixture(scope="module")
def tones():
    grids = np.meshgrid(1000 * 2 ** np.linspace(0, 4, 17), np.arange(10.0, 80, 15), [0.0, 90])
    hz, db, phase = (grid.ravel() for grid in grids)
    loud = 1 / (1 + np.exp((35 - db) / 5))
    rates = {
        "peak": 1 + loud * bell(np.log2(hz / 4200), 0, 60, 0, 0.8),
        "dip": 30 - bell(np.log2(hz / 4200), 0, 26, 0, 0.8),
        "noise": np.full(len(hz), 5.0),
    }
    experiment, trials = played({"frequency_hz": hz, "level_db": db, "phase_deg": phase}, rates, 10, gain=0.5)
    return experiment, trials, {cell.unit: cell for cell in cell_tunings(experiment)}


def test_the_sentence_gives_the_true_tuning(tones):
    pattern = (
        r"Best at (.+) kHz, (.+) octaves wide, from (.+) dB; laser halves the gain; phase changes it by under \d+%\."
    )
    found = re.fullmatch(pattern, sentence := tones[2]["peak"].sentence)
    assert found, sentence
    assert list(map(float, found.groups())) == pytest.approx([4.2, 0.8, 35], rel=0.1)
    assert re.match(r"Weakest at 4\.\d kHz", tones[2]["dip"].sentence)


def test_a_noise_cell_is_given_no_tuning(tones):
    cell = tones[2]["noise"]
    assert cell.sentence.startswith("Not ") and not cell.columns() and not any(c.modelled for c in cell.curves)


def test_intervals_hold_the_truth_and_a_direct_fit_of_the_means_agrees(tones):
    _, trials, cells = tones
    columns = cells["peak"].columns()
    for name, truth in {"best_frequency_hz": 4200, "width_frequency_hz": 0.8, "threshold_level_db": 35}.items():
        assert columns[f"{name}_low"] < truth < columns[f"{name}_high"] < 1.5 * columns[f"{name}_low"], name
    means = trials.query("not on and level_db > 50").groupby("frequency_hz")["peak"].mean()
    *_, best, width = curve_fit(bell, np.log2(means.index), means, (1, 50, 12, 1))[0]
    assert np.log2(columns["best_frequency_hz"]) == pytest.approx(best, abs=0.08)
    assert columns["width_frequency_hz"] == pytest.approx(width, rel=0.12)


def test_a_chosen_slice_has_the_plain_means_and_errors_of_each_condition(tones):
    experiment, trials, _ = tones
    curves = curves_at(experiment, "peak", {"level_db": 40}, ["phase_deg"])[0]
    assert curves.held == "at 40 dB"
    for condition, on in (("laser off", False), ("laser on", True)):
        plain = trials[(trials["on"] == on) & (trials["level_db"] == 40)].groupby("frequency_hz")["peak"]
        np.testing.assert_allclose(curves.measured[condition][1:3], [plain.mean(), plain.sem()])
        assert curves.modelled[condition].mean.max() == pytest.approx(45 * (0.5 if on else 1), rel=0.15)


@pytest.mark.parametrize("signed", [False, True])
def test_means_of_trials_near_a_slice_are_those_that_the_slice_would_give(signed):
    def rate(points):
        return 1 + 20 * np.exp(-((points - 0.5) ** 2).sum(-1) / 0.1) - 3 * signed

    rng = np.random.default_rng(0)
    points = rng.random((600, 3))
    experiment = Experiment(Stimuli(tuple(map(str, range(600))), parameters=dict(zip("abc", points.T, strict=True))))
    for number, response in enumerate(rng.normal(rate(points)) if signed else rng.poisson(rate(points))):
        experiment.add(Trial.of_values(str(number), {"u": response}))
    curves = curves_at(experiment, "u", {"b": 0.5, "c": 0.5})[0]
    measured = curves.measured[""]
    truth = rate(np.c_[measured.shares, np.full((len(measured.shares), 2), 0.5)])
    assert curves.scaled and curves.held.startswith("near")
    assert measured.mean.sum() == pytest.approx(truth.sum(), rel=0.1)
    assert 0.6 < np.median(np.abs(measured.mean - truth) / measured.error) / 0.67 < 2


def test_a_condition_s_change_is_that_of_the_plain_means(tones):
    experiment, trials, _ = tones
    means = trials.pivot_table("dip", ["level_db", "frequency_hz", "phase_deg"], "on")
    np.testing.assert_allclose(condition_changes(experiment, ["dip"])["laser on"], means[True] - means[False])


def test_direction_indices_are_those_of_the_true_rates():
    degrees = np.arange(0, 360, 22.5)

    def rate(angles):
        return 1 + 40 * np.exp(4 * (np.cos(angles + 0.1) - 1)) + 15 * np.exp(4 * (-np.cos(angles + 0.1) - 1))

    (cell,) = cell_tunings(played({"direction_deg": degrees}, {"u": rate(np.radians(degrees))}, 12)[0])
    (tuning,), angles = cell.parameters, np.linspace(0, 2 * np.pi, 360, endpoint=False)
    for name, harmonic in (("dsi", 1), ("osi", 2)):
        truth = abs(rate(angles) @ np.exp(1j * harmonic * angles)) / rate(angles).sum()
        assert tuning.indices[name].low < truth < tuning.indices[name].high < truth + 0.1
    assert tuning.best.value == pytest.approx(354.3, abs=5) and tuning.best.high - tuning.best.low < 25


def test_suppressed_cells_are_described_by_their_dips_and_flat_tops_by_their_extent():
    hz, db = (grid.ravel() for grid in np.meshgrid(500 * 2 ** np.linspace(0, 6, 19), np.arange(20.0, 90, 15)))
    loud = 1 / (1 + np.exp((45 - db) / 5))
    rates = {
        "broad": 20 - loud * bell(np.log2(hz / 4000), 0, 17, 0, 3),
        "edge": 20 - loud * bell(np.log2(hz / 500), 0, 17, 0, 1.5),
        "band": 1 + 20 * loud * (hz > 1900) * (hz < 17000),
        "two": 1 + loud * (bell(np.log2(hz / 1000), 0, 20, 0, 0.8) + bell(np.log2(hz / 8000), 0, 16, 0, 0.8)),
    }
    broad, edge, band, two = cell_tunings(played({"hz": hz, "level_db": db}, rates, 10)[0])
    pattern = r"Weakest at (.+) kHz, in a dip (.+) octaves wide, falls with level, halfway by (.+) dB\."
    assert (found := re.fullmatch(pattern, broad.sentence)), broad.sentence
    assert list(map(float, found.groups())) == pytest.approx([4, 3, 45], rel=0.2)
    assert broad.columns()["worst_hz_low"] < 4000 < broad.columns()["worst_hz_high"]
    assert broad.curves[0].measured[""].mean.min() < 5
    assert re.match(r"Weakest at \d+ Hz( or below)?, falls with level", edge.sentence)
    assert band.sentence.startswith("Best between") and re.fullmatch(r"[\d.]+–[\d.]+ kHz", band.headline)
    assert re.fullmatch(r"(1|9\d0) k?Hz, (7\.\d|8|8\.\d) kHz", two.headline)


def test_categories_that_tie_are_named_together():
    kinds = np.repeat(["face", "house", "car", "body"], 3)
    rates = {"two": 3 + 15 * np.isin(kinds, ["face", "body"]), "three": 18 - 15 * (kinds == "car")}
    two, three = cell_tunings(played({"kind": kinds}, rates, 15)[0])
    assert two.sentence in ("Best with kind face or body.", "Best with kind body or face.")
    assert (three.sentence, three.headline) == ("Weakest with kind car.", "not car")


def test_sparseness_runs_from_alike_to_one_alone():
    assert sparseness(np.ones(9), np.zeros(9)).value == 0
    assert sparseness(np.eye(9)[0], np.zeros(9)).value == pytest.approx(1)
    assert sparseness(np.array([-1.0, 1, 2]), np.zeros(3)) is None


def test_held_out_stimuli_are_placed_without_their_own_trials():
    size = np.arange(30.0)
    rows = held_out_embedding(played({"size": size}, {"u": 1 + size}, 3)[0], ["u"]).rows
    rates = np.where(np.isin(size, rows), 300, 1 + size)
    found = held_out_embedding(played({"size": size}, {"u": rates}, 3)[0], ["u"])
    assert len(rows) == 6 and abs(np.corrcoef(found.embedding.coordinates[:, 0], size)[0, 1]) > 0.9


def test_a_saturating_cell_is_described_at_the_tip_of_its_response_area():
    hz, db = (grid.ravel() for grid in np.meshgrid(1000 * 2 ** np.linspace(0, 5, 21), np.arange(0.0, 90, 10)))
    octaves = np.log2(hz / 8000)
    rates = {
        "v": 1 + 15 / (1 + np.exp((20 + 25 * abs(octaves) - db) / 4)),
        "already on": 1 + bell(octaves, 0, 1, 0, 1) * (9 + db / 5),
        "sideband": 8 + (bell(octaves, 0, 10, 0, 0.5) - bell(octaves, 0, 7, 1, 0.8)) / (1 + np.exp((30 - db) / 4)),
    }
    experiment, _ = played({"hz": hz, "level_db": db}, rates, 5)
    v, already_on, sideband = cell_tunings(experiment)
    found = re.fullmatch(r"Best at (.+) kHz, (.+) octaves wide at (.+) dB, from (.+) dB\.", v.sentence)
    assert found, v.sentence
    best, width, level, threshold = map(float, found.groups())
    assert [best, width, threshold] == pytest.approx([8, 2 * (level - 20) / 25, 22], rel=0.15)
    assert re.search(r"wide, rises with level, halfway by", already_on.sentence)
    assert sideband.columns()["threshold_level_db"] == pytest.approx(30, abs=5)
    table = Findings(experiment, assess(experiment), [v, already_on, sideband]).frame
    assert table["best_hz"].iloc[0] == v.columns()["best_hz"]


def test_a_contrast_s_threshold_keeps_its_digits():
    degrees, contrast = (grid.ravel() for grid in np.meshgrid(np.arange(0.0, 360, 30), [0, 0.06, 0.12, 0.25, 0.5, 1]))
    rate = 1 + 30 * np.exp(2 * np.cos(np.radians(degrees)) - 2) / (1 + (0.15 / contrast.clip(1e-9)) ** 2)
    (cell,) = cell_tunings(played({"direction_deg": degrees, "contrast": contrast}, {"u": rate}, 10)[0])
    assert float(re.search(r"from contrast (.+)\.", cell.sentence)[1]) == pytest.approx(0.15, abs=0.03)
