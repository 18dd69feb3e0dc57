"""Random requests and commands to a running loop: sound ones, and ones with a field made odd.

`ISORESPONSE_FUZZ=20 pytest tests/app/live/test_fuzz.py` tries twenty seeds.
"""

import json
import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from isoresponse.acquisition import InputError, load
from isoresponse.analysis import Budget, Experiment
from isoresponse.app.live import messages as m
from isoresponse.app.live.rig_server.protocol import FIELDS

from .test_new_stimuli import tones  # noqa: F401

NAN, INF = float("nan"), float("inf")
ODD = [
    *(None, True, False, 0, 1, -1, 2, 0.5, 1e-300, 1e9, 1e14, 1e308, 2**53, 2**70, 10**400, NAN, INF),
    *("", " ", "x" * 999, "\0", "é", "blank", "ux", "s1", "p0001", "iso", "boundary", "end", "../day.isor", "=1+1"),
    *([], [[]], [None], [1, 2], ["s1", "s1"], ["ux", "ux"], ["blank"], [0, 1e-9], {}, {"a": {}}),
]


def sound_fields(rng, stimuli, number):
    """A value for every field of the protocol, by request."""

    def one(*choices):
        return choices[rng.integers(len(choices))]

    def some(count):
        return rng.choice(stimuli, min(count, len(stimuli)), replace=False).tolist()

    (stimulus,), units = some(1), one(["ux"], ["uy"], ["ux", "uy"])
    rate = stimuli.index(stimulus) % 5
    spikes = {unit: rng.uniform(0, 0.1, rng.poisson(gain * rate)).tolist() for unit, gain in (("ux", 4), ("uy", 1))}
    played = {
        "id": number,
        "run": "r",
        "stimulus": stimulus,
        "onset": float(number),
        "conditions": one({}, {}, {"a": 1}),
    }
    aim = one({"goal": "iso", "reference": stimulus}, {"goal": "boundary", "level": 20}, {"goal": "drive"}, {})
    return {
        "next": aim | one({"units": units}, {"allowed": some(4)}, {"count": 3}, {"in_turn": True}),
        "trial": played | {"spikes": spikes, "values": None, "observed": [-0.1, 0.3], "duration": 0.1},
        "played": played | {"timing": None},
        "start_test": {"units": units, "reference": one(None, stimulus), "margin": 0.5, "most_trials": one(None, 40)}
        | {"matches": one(1, some(2)), "controls": one(None, 1, some(1))},
        "stop_test": {},
        "fetch": {"stimulus": stimulus},
        "note": {"text": "deeper", "id": str(number)},
        "sites": {"sites": {"ux": {"probe": "a", "peak_channel": 3, "x_um": 0, "y_um": 340}}},
        "status": {"run": "r"},
    }


def spoilt(value, rng):
    """With one part, at any depth, replaced by an odd value."""
    odd = ODD[rng.integers(len(ODD))]
    if not (value and isinstance(value, dict | list)) or rng.random() < 0.3:
        return odd
    if isinstance(value, list):
        return [spoilt(value[0], rng), *value[1:]]
    key = str(rng.choice(list(value)))
    return value | ({str(odd): value[key]} if rng.random() < 0.2 else {key: spoilt(value[key], rng)})


def command(rng, stimuli):
    stimulus, odd = str(rng.choice(stimuli)), [None, 0, -1, 0.5, 2, 10**9, NAN, INF][rng.integers(8)]
    makers = (
        lambda: m.SetBudget(Budget(trials=odd)),
        lambda: m.SetBudget(Budget(minutes=odd)),
        lambda: m.SetGoal("boundary", ("ux",), level=odd),
        lambda: m.SetGoal("iso", reference=stimulus),
        lambda: m.MakeStimuli("iso", count=odd or 0, every=odd),
        lambda: m.Pin((stimulus,)),
        lambda: m.Ban((stimulus,)),
        m.StopTest,
        m.Skip,
    )
    try:
        return makers[rng.integers(len(makers))]()
    except InputError:
        return m.SetBudget(Budget())


def stored(file):
    queries = ["name, json FROM state WHERE name IN ('tests', 'unit_labels', 'last_note')"]
    queries += [f"count(*) FROM {table}" for table in ("trials", "played", "units", "stimuli")]
    with closing(sqlite3.connect(file)) as database:
        return [database.execute(f"SELECT {query}").fetchall() for query in queries]


def test_every_field_is_fuzzed(rng):
    tried = [sound_fields(rng, ["a", "b"], 1) for _ in range(100)]
    assert {op: {field for one in tried for field in one[op]} for op in FIELDS} == {
        op: set(fields) for op, fields in FIELDS.items()
    }


@pytest.mark.parametrize("seed", range(int(os.environ.get("ISORESPONSE_FUZZ", 1))))
@pytest.mark.parametrize("pool", ["list", "space", "sounds"])
def test_the_loop_refuses_cleanly_or_obeys_and_its_file_resumes(
    serving,
    table,
    tones,  # noqa: F811
    tmp_path,
    monkeypatch,
    pool,
    seed,
):
    monkeypatch.setattr("isoresponse.app.live.loop.watches.scores.LEAST_TRIALS", INF)
    (space := tmp_path / "space.csv").write_text("parameter,low,high,scale\nx,1,9,log\ny,0,360,circular\n")
    rng, acknowledged, served_ops = np.random.default_rng(seed), set(), set()
    with serving(stimuli={"list": table, "space": space, "sounds": tones}[pool]) as rig:
        for number in range(250):
            stimuli, early = list(rig.loop.run.stimuli.ids), number < 60
            op = ("next", "trial", "trial")[number % 3] if early else str(rng.choice([*FIELDS, "next", "trial"]))
            fields = {} if early and op == "next" else sound_fields(rng, stimuli, number)[op]
            if not early and FIELDS[op] and rng.random() < 0.7:
                field = str(rng.choice(FIELDS[op]))
                fields[field] = spoilt(fields.get(field), rng)
            if not early and number % 10 == 0:
                rig.loop.handle(command(rng, stimuli))
            before, reply = stored(rig.file), rig.ask(op=op, **fields)
            json.dumps(reply, allow_nan=False)
            assert not [update.details for update in rig.updates if getattr(update, "details", "")], (op, fields)
            if not reply["ok"]:
                assert len(reply["error"]) < 500 and stored(rig.file) == before, (op, fields, reply)
                rig.loop.handle(m.SetBudget(Budget())) if reply.get("finished") else None
                continue
            served_ops.add(op)
            acknowledged |= {reply["trials"]} if op == "trial" else set()
    assert served_ops >= FIELDS.keys() - {"fetch", "start_test"}
    experiment = Experiment.of(load(rig.file))
    assert len(experiment.trials) == len(acknowledged) and all(test.outcome for test in experiment.tests)
    with serving(m.StartRig(None, rig.file, 0, deadline_s=60, budget=Budget())) as resumed:
        assert resumed.ask(op="next", goal="map")["ok"]
