"""The order in which the workers answer, in one process."""

import sys
from dataclasses import replace
from queue import SimpleQueue
from types import SimpleNamespace

import numpy as np
import pytest

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.analysis import Experiment, assess
from isoresponse.analysis.evaluation import assessment
from isoresponse.analysis.snapshot import CellScores
from isoresponse.analysis.tuning.summary import CellTuning
from isoresponse.app.live import messages as m
from isoresponse.app.live.ipc.channel import CLOSED
from isoresponse.app.live.workers import scores
from isoresponse.app.live.workers.inbox import Inbox
from isoresponse.app.live.workers.rasters import Rasters

UNITS = tuple(f"u{number}" for number in range(12))
STATUS = m.Status("opened", "", None, 64, UNITS, {})


@pytest.fixture(scope="module")
def experiment():
    """Simulated counts. Only the last two cells are tuned."""
    rng, made = np.random.default_rng(0), Experiment(Stimuli(tuple("abcdefgh"), parameters={"x": np.arange(8.0)}))
    for at in rng.permutation(64) % 8:
        counts = rng.poisson(5 + 3 * at * (np.arange(12) >= 10))
        made.add(Trial.of_values("abcdefgh"[at], dict(zip(UNITS, counts.tolist(), strict=True))))
    return made


def one_round(experiment, selected, after_sending=lambda message, queue: None, earlier=None):
    """After an `earlier` status, the listener has every cell as "too little data"."""
    queue, sent = SimpleQueue(), []
    for message in (STATUS, *selected):
        queue.put(message)
    channel = SimpleNamespace(send=lambda message, latest=False: (sent.append(message), after_sending(message, queue)))
    listener = scores.Listener(channel)
    if earlier:
        listener.status, listener.settings = earlier, earlier.settings
        listener.scores = m.Scores(tuple(CellScores(unit, 9, 9) for unit in UNITS), earlier.trials)
        listener.tunings = {unit: CellTuning(unit, tuned=False) for unit in UNITS}
    scores.Round(listener, Inbox(queue), experiment, STATUS).run()
    return [message for message in sent if not isinstance(message, m.Scoring)]


def test_selected_cells_go_first_and_the_count_of_tuned_cells_only_rises(experiment, monkeypatch):
    monkeypatch.setattr(assessment, "_MOST_CELLS", 3)
    monkeypatch.setattr(scores, "SEND_S", 0)

    def select_another(message, queue):
        if isinstance(message, m.Scores) and len(message.cells) == 4:
            queue.put(m.Select(("u10",)))

    sent = one_round(experiment, [m.Select(("u11",))], select_another)
    assert sent[0].cells["u11"].tuned and not sent[0].more
    rounds = [message for message in sent if isinstance(message, m.Scores)]
    assert [{cell.unit for cell in part.cells} - set(UNITS[:3]) for part in rounds[:3]] == [
        {"u11"},
        {"u11"},
        {"u10", "u11"},
    ]
    tuned = [sum(cell.tuned for cell in part.cells) for part in rounds]
    assert tuned == sorted(tuned) and [part.provisional for part in rounds].index(False) == len(rounds) - 1
    final = {cell.unit: cell.q_value for cell in assess(experiment, tuning=False)}
    assert {cell.unit: cell.q_value for cell in rounds[-1].cells} == pytest.approx(final)
    assert all(cell.q_value >= final[cell.unit] - 1e-12 for part in rounds for cell in part.cells)
    assert {unit for message in sent if isinstance(message, m.Tunings) for unit in message.cells} == set(UNITS)


def test_after_more_stimuli_the_descriptions_stay_and_a_changed_verdict_follows_its_own(experiment):
    described, scored, *_ = one_round(experiment, [m.Select(())], earlier=replace(STATUS, stimulus_count=7))
    assert described.more and {unit for unit, cell in described.cells.items() if cell.tuned} == {"u10", "u11"}
    assert {cell.unit for cell in scored.cells if cell.tuned} == {"u10", "u11"}


@pytest.mark.parametrize(
    ("change", "kept"), [({"excluded_trials": {3}}, 12), ({"trials": 5}, 1), ({"settings": {"window": (0, 1)}}, 1)]
)
def test_older_scores_stay_on_show_unless_they_are_outgrown_or_of_other_settings(experiment, change, kept):
    described, scored, *_ = one_round(experiment, [m.Select(("u11",))], earlier=replace(STATUS, **change))
    assert len(scored.cells) == kept and scored.cells[-1].tuned and described.more == ("settings" not in change)


def test_nothing_is_described_without_a_window(experiment):
    assert {type(message) for message in one_round(experiment, [])} == {m.Scores}


def test_trials_are_sent_while_the_worker_is_busy(experiment, monkeypatch):
    monkeypatch.setattr(sys, "setswitchinterval", lambda seconds: None)
    queue, sent = SimpleQueue(), SimpleQueue()
    rasters = Rasters(SimpleNamespace(send=lambda message, latest: sent.put(message)), queue)
    rasters.after(lambda: experiment)
    for selection in (m.Select(("nobody",)), m.Select(("u11",)), CLOSED):
        queue.put(selection)
        assert rasters.passed_on.get(timeout=60) is selection
    answer = sent.get_nowait()
    assert answer.units == ("u11",) and sent.empty()
    assert answer.raster.response.tolist() == [trial.values[11] for trial in experiment.trials]
