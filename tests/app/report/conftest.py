import re
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest

from isoresponse.acquisition import load
from isoresponse.acquisition.journal import LogEntry
from isoresponse.analysis import Experiment
from isoresponse.app.report import write_report

ODD_NAME = '../<script>alert("x")</script>,$a$'
UNITS = ("tuned", "other", "=1+1", ODD_NAME, "flat", "silent", "dropped")


@pytest.fixture(scope="session")
def day(tmp_path_factory):
    """Simulated spikes in the table format: four cells follow a parameter from 20 to 60 ms, and three do not."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("recordings") / "day"
    folder.mkdir()
    values, ids = rng.uniform(-1, 1, (36, 2)), np.array([f"s{number}" for number in range(36)])
    played = np.concatenate([rng.permutation(32) for _ in range(5)])
    onsets_s, spikes = 1.0 + np.arange(len(played)) / 2, []
    for cell, unit in enumerate(UNITS):
        evoked = rng.poisson(6 * np.exp(1.5 * values[played, cell % 2]) * (cell < 4))
        times_s = np.r_[np.repeat(onsets_s, evoked) + rng.uniform(0.02, 0.06, evoked.sum()), rng.uniform(0, 82, 800)]
        spikes.append(pd.DataFrame({"unit": unit, "time_s": [0.1] if unit == "silent" else times_s}))
    pd.concat(spikes).to_csv(folder / "spikes.csv", index=False)
    pd.DataFrame({"stimulus": ids, "pitch": values[:, 0], "level": values[:, 1]}).to_csv(
        folder / "stimuli.csv", index=False
    )
    pd.DataFrame({"stimulus": ids[played], "onset_s": onsets_s, "duration_s": 0.1}).to_csv(
        folder / "trials.csv", index=False
    )
    pd.DataFrame({"unit": UNITS, "area": "<i>A1</i>"}).to_csv(folder / "units.csv", index=False)
    return folder


@pytest.fixture(scope="session")
def experiment(day):
    log = (
        LogEntry(1.7e9, 0, "suggested", "Never played before.", "s3"),
        LogEntry(1.7e9 + 5, 9, "note", "=cmd() <img src=x onerror=alert(1)> Łódź\x00"),
    )
    left_out = {"excluded_units": frozenset({"dropped"}), "excluded_trials": frozenset({0, 1, 2, 6})}
    return Experiment.of(replace(load(day), log=log, **left_out))


@pytest.fixture(scope="session")
def report(experiment, tmp_path_factory):
    """The folder of that experiment's report. Only read it."""
    return write_report(experiment, tmp_path_factory.mktemp("report")).parent


@pytest.fixture
def page_text():
    """The words of a report's page, or of one element of it."""

    def read(folder, element=""):
        page = re.sub(r'src="data:[^"]*"', "", (folder / "report.html").read_text("utf-8"))
        if element:
            page = re.search(rf'<(section|article) id="{element}">.*?</\1>', page, re.DOTALL)[0]
        return " ".join(unescape(re.sub(r"<[^>]*>", " ", page)).split())

    return read
