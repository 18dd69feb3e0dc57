import numpy as np
import pandas as pd

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.acquisition.journal.writing import write_recording
from isoresponse.analysis import Experiment


def test_the_report_lists_live_stopped_and_offline_tests(tmp_path, cli):
    rng, ids = np.random.default_rng(0), tuple(f"s{at}" for at in range(12))
    stimuli = Stimuli(ids, parameters={"x": np.arange(12.0) % 2, "y": np.arange(12.0) // 2})
    experiment = Experiment(stimuli, ["u1"], window=(0, 0.1))

    def play(name):
        times_s = rng.uniform(0, 0.1, rng.poisson(2 if ids.index(name) % 2 else 40))
        experiment.add(Trial.of_spikes(name, {"u1": times_s}, observed_s=(0, 0.1)))

    for name in ids * 18:
        play(name)
    experiment.start_test("u1", "s2")
    test = experiment.start_test("u1", "s0", matches=["s4", "s5"])
    while test.outcome == "running":
        play(experiment.suggest("iso").stimulus)
    write_recording(experiment.recording(), tmp_path / "day.isor")

    assert cli("analyze", tmp_path / "day.isor", "--out", tmp_path / "out", "--test", "u1")[0] == 0
    table = pd.read_csv(tmp_path / "out" / "tests.csv")
    assert table.groupby("test").test_outcome.first().tolist() == ["undecided", "refuted", "confirmed"]
    assert table.query("test == 2 and role == 'match'").outcome.tolist() == ["confirmed", "refuted"]
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert f"The prediction was refuted after {test.trials} new, interleaved trials" in page
    assert "This was one of 3 tests" in page
    assert (tmp_path / "out" / "figures" / "test-2.svg").is_file()

    assert cli("analyze", tmp_path / "out" / "settings.json", "--out", tmp_path / "again")[0] == 0
    assert pd.read_csv(tmp_path / "again" / "tests.csv").equals(table)
