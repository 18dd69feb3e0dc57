"""What a stimulus table's columns are taken for."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from isoresponse.acquisition import InputError, Parameter, Stimuli, Trial, load_stimuli
from isoresponse.analysis import Experiment
from isoresponse.analysis.features.recognition import how_read, parameters_of, shares_of
from isoresponse.analysis.model.saved import SavedMetrics
from isoresponse.analysis.protocols.splits import stimulus_groups


def table(**columns):
    count = len(next(iter(columns.values())))
    return Stimuli(tuple(f"s{k}" for k in range(count)), parameters={k: np.asarray(v) for k, v in columns.items()})


@pytest.mark.parametrize(
    ("name", "values", "period"),
    [
        ("direction", np.arange(0.0, 360, 30), 360),
        ("driftDirection", np.arange(-135.0, 181, 45), 360),
        ("azimuth (°)", np.arange(-180.0, 181, 30), 360),
        ("direction_deg", [315.0, 330, 345, 0, 15, 30], 360),
        ("heading", np.random.default_rng(0).uniform(0, 360, 40), 360),
        ("orientation", np.arange(0.0, 180, 22.5), 180),
        ("ori", np.arange(0.0, 360, 45), 360),
        ("theta", np.round(np.arange(8) * np.pi / 4, 3), 2 * np.pi),
        ("orientation_rad", np.arange(6) * np.pi / 6, np.pi),
        ("phase", [0, 0.25, 0.5, 0.75], 1),
        ("azimuth", np.arange(-90.0, 91, 30), None),
        ("orientation", np.arange(0.0, 181, 45), None),
        ("dir", np.arange(6.0), None),
        ("delay", np.arange(0.0, 360, 30), None),
        ("size_deg", np.arange(0.5, 6.3, 0.5), None),
        ("speed_deg_per_s", np.arange(30.0, 361, 30), None),
    ],
)
def test_an_angle_is_a_circle_only_if_it_is_named_so_and_goes_round(name, values, period):
    stimuli = table(**{name: np.tile(values, 2)})
    (parameter,) = parameters_of(stimuli)
    assert (parameter.high - parameter.low if parameter.scale == "circular" else None) == pytest.approx(period)
    assert bool(how_read(stimuli)) == bool(period)
    assert parameter.low - 1e-9 <= min(values) and max(values) <= parameter.high + 1e-9


def test_the_ends_of_a_circle_are_neighbours():
    features = Experiment(table(direction=np.arange(0.0, 360, 30))).design.raw
    assert_allclose(np.linalg.norm(features - np.roll(features, 1, 0), axis=1), 2 * np.sin(np.pi / 12))


def test_codes_are_categories_and_amounts_are_not():
    codes = np.tile(np.arange(1.0, 13), 2)
    found = parameters_of(table(odour=codes, odour_dose=codes, speakerNumber=codes, level=codes))
    assert [len(parameter.levels) for parameter in found] == [12, 0, 12, 0]
    assert found[0].levels[-3:] == ("10", "11", "12")


def test_row_numbers_are_left_out_and_real_steps_are_kept(rng):
    grid = {"hz": np.repeat([1e3, 2e3, 4e3], 4), "db": np.tile([30.0, 40, 50, 60], 3)}
    for name, values in (("index", np.arange(12.0)), ("Unnamed: 0", rng.permutation(40)[:12]), ("k", np.arange(1, 13))):
        stimuli = table(**{name: values}, **grid)
        assert [parameter.name for parameter in parameters_of(stimuli)] == ["hz", "db"]
        assert how_read(stimuli) == [f"{name} only numbers the stimuli, so it is not a parameter."]
    assert len(parameters_of(table(semitone=np.arange(12.0)))) == 1
    assert len(parameters_of(table(semitone=np.arange(12.0), jitter=rng.random(12)))) == 2


def test_what_is_declared_overrides_what_is_recognised():
    declared = (Parameter("direction", 0, 330), Parameter("mix", levels=("0", "1", "2")))
    stimuli = table(direction=np.arange(0.0, 360, 30), mix=np.resize([0, 1, 2, np.nan], 12))
    stimuli = Stimuli(stimuli.ids, parameters=stimuli.parameters, declared=declared)
    assert parameters_of(stimuli) == declared and not how_read(stimuli)
    assert_allclose(shares_of(declared, stimuli)[:4, 1], [1 / 6, 0.5, 5 / 6, np.nan])
    assert stimuli.with_extras(stimuli.extras()).declared == declared
    with pytest.raises(InputError, match="mix is declared"):
        Stimuli(stimuli.ids, declared=declared[1:])


def test_a_table_of_scales_declares_parameters(tmp_path):
    (tmp_path / "stimuli.csv").write_text("stimulus,mix,clock\na,1,0\nb,2,4\nc,3,8\nd,1,4\n")
    (tmp_path / "scales.csv").write_text("parameter,low,high,scale,levels\nclock,0,12,circular,\nmix,,,,1|2|3\n")
    expected = Parameter("mix", levels=("1", "2", "3")), Parameter("clock", 0, 12, "circular")
    assert Experiment(load_stimuli(tmp_path)).basis.parameters == expected
    (tmp_path / "scales.csv").write_text("parameter,low,high,scale,levels\nmix,,,,1|2\n")
    with pytest.raises(InputError, match="level of mix"):
        parameters_of(load_stimuli(tmp_path))


@pytest.mark.parametrize("codes", [(999,), (-1,), (-1, 999)])
def test_a_number_that_stands_for_a_blank_is_read_as_an_empty_cell_is(codes, rng, tmp_path):
    directions = np.arange(0.0, 360, 30)
    coded, empty = (table(direction=[*directions, *blanks]) for blanks in (codes, [np.nan] * len(codes)))
    rates = np.r_[1 + 12 * np.exp(2 * np.cos(np.radians(directions - 350)) - 2), np.ones(len(codes))]
    experiments = [Experiment(stimuli, window=(0, 0.1)) for stimuli in (coded, empty)]
    for at in rng.permutation(15 * len(coded)) % len(coded):
        trial = Trial.of_spikes(coded.ids[at], {"u": np.sort(rng.uniform(0, 0.1, rng.poisson(rates[at])))})
        for experiment in experiments:
            experiment.add(trial)
    assert_allclose(*(experiment.predict("u", coded.ids) for experiment in experiments))
    assert_allclose(*(experiment.predict("u", {"direction": [355, 170]}) for experiment in experiments))
    assert f"In direction, {codes[0]} is read as no value, as in a blank." in how_read(coded)
    assert experiments[0].stimuli.parameters["direction"][-1] == codes[-1]
    assert experiments[0].basis.features.covers(coded.subset([len(coded) - 1]))
    SavedMetrics.of(experiments[0].model, [0]).write(tmp_path / "metrics.npz")
    saved, direct = SavedMetrics.read(tmp_path / "metrics.npz"), SavedMetrics.of(experiments[1].model, [0])
    assert_allclose(saved.responses("u", coded), direct.responses("u", empty))


@pytest.mark.parametrize(
    ("name", "values", "blank"),
    [
        ("frequency_hz", (-999, 500, 2000, 16000), True),
        ("temporal_frequency", (-1, 1, 2, 4, 8), True),
        ("direction_rad", (-1, *np.arange(8) * np.pi / 4), True),
        ("contrast", (999, 0.5, 1), True),
        ("contrast", (-1, 0.1, 0.3, 0.6, 1), True),
        ("x", (999, -3, 0, 3), True),
        ("log_contrast", (-1, 0.1, 0.3, 0.6, 1), False),
        ("contrast", (-1, 0, 0.5, 1), False),
        ("contrast", (-1, 1), False),
        ("correlation", (-1, 0, 0.25, 0.5, 0.75, 1), False),
        ("azimuth", (-1, *range(-180, 180, 30)), False),
        ("duration_ms", (999, 10, 20, 50, 100), False),
        ("level_db", (-1, 5, 10, 15, 20), False),
        ("holding_mv", (-99, -60, -50, -40), False),
        ("frequency_hz", (999, 111, 222, 333), False),
    ],
)
def test_a_code_is_a_blank_only_where_it_cannot_be_a_value(name, values, blank):
    stimuli = table(**{name: np.array(values, float)})
    assert np.isnan(shares_of(parameters_of(stimuli), stimuli)[:, 0]).tolist() == [blank] + [False] * (len(values) - 1)


def test_a_stray_code_that_is_read_as_a_value_is_pointed_out():
    assert how_read(table(duration_ms=[10.0, 20, 50, 100, 999])) == [
        "In duration_ms, 999 is read as a value. If it marks a blank, leave that cell empty."
    ]


def test_a_coded_blank_is_in_no_group_of_stimuli():
    assert stimulus_groups(table(sf=[1.0, 2, 4, 8, 999]), "sf").tolist() == [*["sf ≤ 2"] * 2, *["sf > 2"] * 2, ""]


def test_a_declared_column_has_no_blanks():
    stimuli = replace(table(gap=[10.0, 20, 30, 999]), declared=(Parameter("gap", 0, 999),))
    assert shares_of(parameters_of(stimuli), stimuli)[-1] == 1
