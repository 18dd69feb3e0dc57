"""Simulated days, on each of which the cells of area B prefer larger sizes than those of A, and a laser halves them."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from isoresponse.acquisition import Recording, Stimuli, Trial, export


def test_areas_days_and_conditions_are_compared_in_a_report_and_across_a_batch(cli, tmp_path, rng):
    size, areas = np.arange(12.0), dict(zip("wxyz", "AABB", strict=True))
    stimuli = Stimuli(tuple(f"s{number}" for number in range(12)), parameters={"size_deg": size})
    truth = []
    for day in range(3):
        best, trials = np.array([3, 3, 8, 8]) + rng.normal(0, 0.2, 4), []
        truth.append(best)
        for at, on in zip(np.concatenate([rng.permutation(12) for _ in range(12)]), rng.random(144) < 0.5, strict=True):
            counts = rng.poisson((2 + 30 * np.exp(-((at - best) ** 2) / 4)) / (1 + on))
            trial = Trial.of_values(f"s{at}", dict(zip(areas, counts, strict=True)))
            trials.append(replace(trial, conditions={"laser": "on" if on else "off"}))
        export(Recording(stimuli, tuple(areas), trials, unit_labels={"area": areas}), tmp_path / f"day{day}")
    cli("analyze", *(tmp_path / f"day{day}" for day in range(3)), "--out", out := tmp_path / "out", "--jobs", 1)
    cells, page = pd.read_csv(out / "day0" / "cells.csv"), (out / "day0" / "report.html").read_text()
    said = cells["sentence"].str.extract(r"^Best at size ([\d.]+)°, [\d.]+° wide; laser (?:halves|lowers) the gain")
    assert said[0].astype(float).to_numpy() == pytest.approx(truth[0], abs=0.4)
    assert re.search(r"With laser on, the mean gain of 4 tuned cells is 0\.[45]\d* \(0\.", page)
    reference = (pd.read_csv(tmp_path / "day0" / "responses.csv").query("unit == 'w'")["laser"] == "off").sum()
    assert f"use only {reference} of 144 trials, with laser off" in page and "--pool laser" not in page
    assert 4 < pd.read_csv(out / "day0" / "groups.csv").set_index("measure").loc["Best size (°)", "difference"] < 6
    gains = pd.read_csv(out / "groups.csv").query("measure == 'Gain with laser on' and label == 'area'")
    assert gains[["mean_1", "mean_2"]].to_numpy() == pytest.approx(0.5, abs=0.05) and len(gains) == 1
    assert "Gain with laser on" in page
    groups = pd.read_csv(out / "groups.csv").query("measure == 'Best size_deg'")
    (area,) = groups.query("label == 'area'").itertuples()
    assert (area.cells_1, area.clusters_1) == (6, 3) and area.low < 5 < area.high and area.q_value < 0.05
    assert (groups.query("label == 'recording'")["q_value"] > 0.05).sum() == 3
    assert "The independent units are recordings" in (out / "summary.html").read_text()
