"""Spaces: their table, their values and their rules."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from isoresponse.acquisition import InputError, Parameter, Space, Stimuli
from isoresponse.acquisition.space_files import load_stimuli_or_space

TABLE = """parameter,low,high,scale,unit,step,levels,exclude
hz,500,32000,log,Hz,,,hz > 16000 and level (dB) > 60
level (dB),0,80,Linear,,5,,
phase,0,360,circular,°,,,
ear,,,,,,left | right | both,
duration,0.1,0.1,,s,,,
,,,,,,,ear = both AND hz < 1e3
"""
PARAMETERS = (
    Parameter("hz", 500, 32000, "log", "Hz"),
    Parameter("level (dB)", 0, 80, step=5),
    Parameter("phase", 0, 360, "circular", "°"),
    Parameter("ear", levels=("left", "right", "both")),
    Parameter("duration", 0.1, 0.1, unit="s"),
)


def read(tmp_path, text):
    (tmp_path / "space.csv").write_text(text, "utf-8")
    return Space.read(tmp_path / "space.csv")


def test_a_table_json_and_a_pickle_give_the_same_space(tmp_path):
    space = read(tmp_path, TABLE)
    assert space == Space(PARAMETERS, ["hz > 16000 and level (dB) > 60", "ear = both AND hz < 1e3"])
    assert read(tmp_path, "My space\n\n" + TABLE.replace(",", ";").replace("0.1", "0,1")) == space
    assert Space.from_data(json.loads(json.dumps(space.to_data()))) == space
    assert pickle.loads(pickle.dumps(space)) == space


def test_shares_follow_each_scale():
    points = Space(PARAMETERS).shares({"hz": [500, 4000], "level (dB)": 20, "phase": [-90, 450], "ear": "right"})
    assert_allclose(points, [[0, 0.25, 0.75, 0.5, 0.5], [0.5, 0.25, 0.25, 0.5, 0.5]])


def test_samples_keep_to_ranges_steps_and_rules(tmp_path):
    space = read(tmp_path, TABLE)
    values = space.values(space.sample(20_000, np.random.default_rng(0)))
    hz, level = values["hz"], values["level (dB)"]
    assert 500 <= hz.min() < 510 and 31_500 < hz.max() <= 32_000
    assert set(level) == set(range(0, 81, 5))
    assert np.mean(level == 0) == pytest.approx(np.mean(level == 5), rel=0.15)
    assert not ((hz > 16_000) & (level > 60)).any() and ((hz > 16_000) & (level == 60)).any()
    assert not ((values["ear"] == "both") & (hz < 1000)).any() and set(values["ear"]) == {"left", "right", "both"}
    assert set(values["duration"]) == {0.1}


@pytest.mark.parametrize("seed", range(20))
def test_any_point_is_played_inside_the_range_and_stays_put(seed):
    rng = np.random.default_rng(seed)
    low, width = 10 ** rng.uniform(-6, 6, 2)
    for scale in ("linear", "log", "circular"):
        for step in (None, width / rng.uniform(1, 30)):
            parameter = Parameter("x", low, low + width, scale, step=step)
            values = parameter.playable(np.r_[0, 1, rng.uniform(-0.5, 1.5, 200)])
            assert low <= values.min() and values.max() <= low + width
            assert_allclose(parameter.playable(parameter.share(values)), values, atol=2e-4 * width, rtol=0)


@pytest.mark.parametrize(
    ("rule", "truth"),
    [
        ("hypot(x, y) > 1", lambda x, y: x**2 + y**2 > 1),
        ("-0.5 < x <= y or not y < 0.9", lambda x, y: ((x > -0.5) & (x <= y)) | (y >= 0.9)),
        ("abs(x - y) ^ 2 ≥ 0.25", lambda x, y: abs(x - y) >= 0.5),
    ],
)
def test_rules_mean_what_they_say(rule, truth):
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 1000))
    space = Space([Parameter("x", -1, 1), Parameter("y", -1, 1)], rule)
    assert (space.allows({"x": x, "y": y}) == ~truth(x, y)).all()


@pytest.mark.parametrize("sign", ["<", "<=", ">", ">=", "==", "!="])
def test_a_rule_holds_on_its_border_as_it_does_in_whole_numbers(sign):
    compare = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "==": np.equal}
    x, y = np.mgrid[:11, :11].reshape(2, -1)
    for tenths in range(1, 10):
        space = Space([Parameter(name, 0, 1, step=0.1) for name in "xy"], f"x + y {sign} {tenths / 10}")
        assert (space.allows({"x": x / 10, "y": y / 10}) == ~compare.get(sign, np.not_equal)(x + y, tenths)).all()


def test_a_parameter_may_be_named_as_the_column_of_a_list_is(tmp_path):
    space = read(tmp_path, "parameter,low,high,levels\nstimulus,,,tone|noise\ndb,0,80,\n")
    assert load_stimuli_or_space(tmp_path / "space.csv") == space


@pytest.mark.parametrize(
    "rule",
    [
        "open('made', 'w') > 1",
        "hz.real > 1",
        "[hz][0] > 1",
        "hz",
        "hz >",
        "Hz > 1",
        "ear = up",
        "ear > left",
        "hz > 1",
        "(" * 190 + "hz" + ")" * 190,
        "-" * 390 + "hz > 0",
        "hz > 1" * 100,
        "hz > 9 ** 9 ** 9 or hz > 0",
        "hz > 0,5",
    ],
)
def test_a_bad_rule_is_refused_and_never_run(rule, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="rule"):
        Space(PARAMETERS, rule)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("hz,0,10,log,", "line 2: .* Start above 0"),
        ("hz,10,1,log,", "smaller number first"),
        ("hz,1,,log,", "both low and high"),
        ("hz,1,2,mel,", "linear, log, circular"),
        ("hz,1,2,,5", "step"),
        ("direction,0,330,circular,30", "give 360 as high"),
        ("orientation,-90,89,circular,", "give 90 as high"),
        (",1,2,,", "name"),
        ("hz,1,2,,\nhz,1,3,,", "more than once"),
        ("hz,1,1,,", "varies"),
    ],
)
def test_a_faulty_table_names_its_fault(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, "parameter,low,high,scale,step\n" + rows)


def test_no_column_is_ignored(tmp_path):
    with pytest.raises(InputError, match="unknown columns steps"):
        read(tmp_path, "parameter,low,high,steps\nhz,1,2,5")


def test_every_earlier_pool_keeps_its_own_ids_as_points_are_added_one_by_one():
    pools = [Stimuli.of_points(Space([Parameter("x", 0, 1)]), {"p0": {"x": 0.0}})]
    for number in range(1, 600):
        pools.append(pools[-1].with_points({f"p{number}": {"x": number / 600}}))
    for pool in pools[::37]:
        assert dict(pool.positions) == {name: position for position, name in enumerate(pool.ids)}
        assert f"p{len(pool)}" not in pool.positions
