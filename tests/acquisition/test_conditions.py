import pickle
from dataclasses import replace

import numpy as np
import pytest

from isoresponse.acquisition import InputError, Trial
from isoresponse.acquisition.conditions import condition_levels


@pytest.mark.parametrize(
    ("spellings", "level"),
    [
        ([1, 1.0, "1", " 1.00", "1.0e+00", np.int16(1), np.float32(1), b"1"], "1"),
        ([0.1, "0.10", ".1", np.float32(0.1)], "0.1"),
        ([True, np.True_, "TRUE"], "true"),
        (["007"], "007"),
        (["1e3"], "1e3"),
    ],
)
def test_spellings_of_a_level_agree(spellings, level):
    for spelling in spellings:
        assert Trial.of_values("a", {"u": 1}, conditions={"laser": spelling}).conditions == {"laser": level}
        assert Trial.of_spikes("a", {"u": []}, conditions={"laser ": spelling}).conditions == {"laser": level}


def test_a_level_that_is_not_known_is_left_out():
    assert Trial("a", ("u",), conditions={"a": None, "b": np.nan, "c": " "}).conditions == {}
    assert Trial("a", ("u",)).conditions == {}


@pytest.mark.parametrize(
    "bad",
    [
        "on",
        {"": 1},
        {1: 1},
        {"a": [1]},
        {"a": np.inf},
        {"a": 10**400},
        {"a": "x" * 201},
        {"a": "two\nlines"},
        {"a": 1, "a ": 2},
        {f"c{n}": 1 for n in range(33)},
    ],
)
def test_bad_conditions_are_refused(bad):
    with pytest.raises(InputError, match="ondition"):
        Trial.of_values("a", {"u": 1}, conditions=bad)


def test_conditions_stay_with_the_trial():
    given = {"laser": "on"}
    trial = Trial.of_spikes("a", {"u": [0.1]}, conditions=given)
    given["laser"] = "off"
    for copy in (trial.cropped(0, 1), replace(trial, random=True), pickle.loads(pickle.dumps(trial))):
        assert copy.conditions == {"laser": "on"}
    assert condition_levels([{"dose": "10"}, {"dose": "2"}, {}]) == {"dose": ["2", "10"]}
