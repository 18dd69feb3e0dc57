from dataclasses import replace

import pytest

from isoresponse.acquisition import Recording, Stimuli, Trial, export, load
from isoresponse.acquisition.journal import write_recording
from isoresponse.acquisition.simulated.cells import CELLS

REAL = Recording(Stimuli(("a",)), ("u",), [Trial.of_values("a", {"u": 2.0})], "Simulated-scotoma day1")


def test_a_name_does_not_make_a_recording_simulated_but_the_simulated_rigs_cells_do():
    assert not REAL.simulated
    assert replace(REAL, trials=(), units=tuple(f"simulated/{cell.name}/1" for cell in CELLS)).simulated


def test_the_kind_of_response_follows_the_trials():
    assert REAL.response_kind == "values"
    assert replace(REAL, trials=[Trial.of_spikes("a", {"u": []})]).response_kind == "spikes"
    assert Recording(REAL.stimuli, (), ()).response_kind is None


@pytest.mark.parametrize("simulated", [False, True])
@pytest.mark.parametrize(("write", "name"), [(write_recording, "day.isor"), (export, "tables")])
def test_being_simulated_survives_saving(tmp_path, write, name, simulated):
    write(replace(REAL, simulated=simulated), tmp_path / name)
    assert load(tmp_path / name).simulated is simulated
